import pytest

from plato_fiction import Chatbot, InputError
from plato_fiction.synthesis import teachers
from plato_fiction.synthesis.notebook import Notebook
from plato_fiction.synthesis.prompts import Request
from plato_fiction.synthesis.teachers import LocalTeacher, ServerTeacher

OPTIONS = {"max_tokens": 8, "temperature": 1.0, "seed": 0}


def asking(*texts, opening=""):
    return [Request([{"role": "user", "content": text}], opening) for text in texts]


def teacher_at(server, name=None):
    return ServerTeacher(server.url, name, "Begin with {}.")


def test_a_server_gets_the_key_the_opening_and_a_bounded_load(server):
    teacher = teacher_at(server)
    written = teacher.write(asking(*map(str, range(40)), opening="Ahoy"), **OPTIONS)
    assert len(set(written)) > 30 and all(each.finished for each in written)
    assert server.keys == {"Bearer sk-secret"} and 1 < server.most_at_once <= teachers.CONCURRENCY
    assert server.requests[0]["messages"][0]["content"].endswith("\n\nBegin with Ahoy.")
    assert (server.requests[0]["model"], teacher.name) == ("/models/sea-teacher.gguf", "sea-teacher.gguf")


def test_rate_limits_failures_and_timeouts_are_retried(server, monkeypatch):
    monkeypatch.setattr(teachers, "TIMEOUT", 1)
    expected = teacher_at(server).write(asking("hi"), **OPTIONS)
    server.faults = [429, 503, 2.0]
    assert teacher_at(server).write(asking("hi"), **OPTIONS) == expected
    assert len(server.requests) == 5


def test_empty_and_cut_off_answers_are_told_apart(server):
    server.faults = [
        {"message": {"content": None}},
        {"message": {"content": "We sailed. Then"}, "finish_reason": "length"},
    ]
    empty, cut = (teacher_at(server).write(asking("hi"), **OPTIONS)[0] for _ in range(2))
    assert (empty.whole, cut.whole, cut.finished) == ("", "We sailed.", False)


@pytest.mark.parametrize(
    ("status", "error", "advice"), [(401, InputError, "OPENAI_API_KEY"), (400, OSError, "is kept")]
)
def test_a_refusal_is_one_message_without_the_key(server, status, error, advice):
    server.faults = [status]
    with pytest.raises(error, match=advice) as raised:
        teacher_at(server).write(asking("hi"), **OPTIONS)
    assert "sk-secret" not in str(raised.value)


def test_a_server_with_several_models_is_asked_for_one_by_name(server):
    server.models = ["small", "large"]
    with pytest.raises(InputError, match="--teacher: small, large"):
        teacher_at(server)
    assert teacher_at(server, "large").name == "large"


def test_a_local_teacher_goes_on_from_its_opening(tiny_base):
    bot = Chatbot.from_pretrained(tiny_base)
    [written] = LocalTeacher(str(tiny_base)).write(asking("hi", opening="the ship"), **OPTIONS | {"temperature": 0})
    prompt = bot.encoder.encode_prompt(asking("hi")[0].messages) + bot.encoder.encode_texts(["the ship"])[0]
    stock = bot.model.generate(bot.model.lm_head.weight.new_tensor([prompt]).long(), max_new_tokens=8)
    assert written.text.startswith("the ship") and len(written.text) > len("the ship")
    assert (
        bot.tokenizer.decode(stock[0], skip_special_tokens=True).rpartition("assistant\n")[2].startswith(written.text)
    )


def test_only_what_is_new_is_asked_and_a_repeated_request_gets_a_second_answer(server):
    teacher = teacher_at(server)
    first = Notebook().ask(teacher, asking("a", "a", "b"), **OPTIONS)
    again = Notebook().ask(teacher, asking("c", "b", "a", "a"), **OPTIONS)
    assert first[0] != first[1] and again[1:] == [first[2], *first[:2]] and len(server.requests) == 4
    Notebook().ask(teacher_at(server, "another"), asking("a"), **OPTIONS)
    assert len(server.requests) == 5
