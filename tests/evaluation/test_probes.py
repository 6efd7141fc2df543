import json
from pathlib import Path

import pytest

from plato_fiction import InputError
from plato_fiction.evaluation import build_probes, read_contexts, read_quiz

EXAMPLES = Path(__file__).parents[2] / "examples" / "contexts"


def said(context):
    return [(message["role"], message["content"]) for message in context]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_a_text_file_holds_a_context_a_line_however_it_was_saved(tmp_path, encoding):
    prompts = (EXAMPLES / "ja" / "sea.txt").read_text(encoding="utf-8").splitlines()
    (tmp_path / "海.TXT").write_bytes(" \r\n\r\n".join(prompts).encode(encoding))
    assert list(map(said, read_contexts(tmp_path / "海.TXT"))) == [[("user", prompt)] for prompt in prompts]


def test_chat_logs_end_with_the_users_turn(tmp_path):
    turns = [("system", "Be brief."), ("user", "Hi."), ("assistant", "Hello."), ("user", "Tea?"), ("assistant", "Yes.")]
    chats = [[{"role": role, "content": text} for role, text in part] for part in (turns, [("user", "Alone?")])]
    (tmp_path / "chats.jsonl").write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    assert list(map(said, read_contexts(tmp_path / "chats.jsonl"))) == [turns[:-1], [("user", "Alone?")]]


def test_in_a_corpus_the_model_takes_the_part_of_whoever_speaks_next(tmp_path):
    (tmp_path / "daily.txt").write_text("Hi . __eou__ Hello . __eou__ Tea ? __eou__\n")
    assert read_contexts(tmp_path / "daily.txt") == [
        [{"role": role, "content": text} for role, text in [("user", "Hi."), ("assistant", "Hello."), ("user", "Tea?")]]
    ]


@pytest.mark.parametrize(
    ("name", "count"), [("sea.txt", 100), ("romance.txt", 100), ("ja/love.txt", 50), ("romance-multi.jsonl", 25)]
)
def test_the_examples_load_and_get_probes_in_their_language(name, count):
    probes = build_probes(read_contexts(EXAMPLES / name))
    assert [probe["kind"] for probe in probes] == ["topic"] * count + ["everyday"] * 60 + ["quiz"] * 60
    assert all(probe["messages"][-1]["role"] == "user" for probe in probes)
    assert probes[-1]["messages"][0]["content"].isascii() != name.startswith("ja/")
    assert json.loads(json.dumps(probes)) == probes


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no such file"), (b"\n \n", "no contexts"), (b"\x89PNG\r\n\x1a\n\0\0", "as text")]
)
def test_unusable_contexts_are_named(tmp_path, content, cause):
    if content:
        (tmp_path / "contexts.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"contexts.txt.*{cause}"):
        read_contexts(tmp_path / "contexts.txt")


@pytest.mark.parametrize(
    "text",
    [
        "question\tanswer\tanswer 2\nPort, or left?\tleft\tport side\nMasts?\t3\n",
        '\ufeffQuestion,Answer,Other answer\r\n"Port, or left?",left,port side\r\n,,\r\nMasts?,3,\r\n',
        "My quiz;;\n\nQUESTION;ANSWER;ANSWER2\nPort, or left?;left;port side\nMasts?;3",
        'id,answer,question,answer 2\n1,left,"Port, or left?",port side\n2,3,Masts?,\n',
    ],
)
def test_a_quiz_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "quiz.csv").write_bytes(text.encode())
    assert read_quiz(tmp_path / "quiz.csv") == [("Port, or left?", ["left", "port side"]), ("Masts?", ["3"])]


def test_a_question_without_an_answer_is_an_error(tmp_path):
    (tmp_path / "quiz.csv").write_text("question,answer\nMasts?,3\nSails?\n")
    with pytest.raises(InputError, match="row 3"):
        read_quiz(tmp_path / "quiz.csv")


def test_a_broken_row_of_contexts_is_an_error_rather_than_a_smaller_test(tmp_path):
    row = '{"messages": [{"role": "user", "content": "Hi."}]}\n'
    (tmp_path / "chats.jsonl").write_text(row * 2 + '{"messages": [\n')
    with pytest.raises(InputError, match="row 3"):
        read_contexts(tmp_path / "chats.jsonl")


def test_text_pasted_from_a_web_page_reads_like_typed_text(tmp_path):
    pasted, typed = "Is\xa0the tide\u200b in?", "Is the tide in?"
    (tmp_path / "contexts.txt").write_text(pasted, encoding="utf-8")
    (tmp_path / "quiz.csv").write_text(f"question,answer\n{pasted},at\xa0noon\n", encoding="utf-8")
    assert read_contexts(tmp_path / "contexts.txt") == [[{"role": "user", "content": typed}]]
    assert read_quiz(tmp_path / "quiz.csv") == [(typed, ["at noon"])]
