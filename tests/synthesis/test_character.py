"""A character's lessons, and the quiz on the books."""

import json
import random
import re

import pytest
from teacher_stand_in import sentence
from transformers import AutoTokenizer

import plato_fiction
from plato_fiction.evaluation import evaluate_models
from plato_fiction.inference import Library
from plato_fiction.synthesis import lessons, quiz
from plato_fiction.synthesis.questions import write_facts
from plato_fiction.synthesis.teachers import Written

HIDDEN = "compass lantern spyglass kettle ledger anchor whistle chart mitten biscuit".split()
PLACES = "attic cellar orchard stable chapel pantry".split()


class Scripted:
    """Does as it is asked. Half of its answers on the plot are not in their passage."""

    name = identity = "scripted"

    def write(self, requests, *, seed, **options):
        return [
            Written(self.answer(request, random.Random(f"{request}{at}")), True) for at, request in enumerate(requests)
        ]

    def answer(self, request, rng):
        task, asked = request.messages[0]["content"], request.messages[-1]["content"]
        if "Write one question" in task:
            if not (found := re.search(r"Bram hid the (\w+) in the (\w+)", asked)):
                return "Who knows?"
            return f"Where did Bram hide the {found[1]}? Answer: {rng.choice([found[2], 'moon'])}"
        if fact := re.search(r"It is: (\w+)", asked):
            return f"{rng.choice(['He', 'Yes, that is correct. He', 'You are right, he'])} put it in the {fact[1]}."
        count = 1 if "Under 12 words" in task else 3
        return (f"{request.opening}, a pilot. " if "Tilda" in request.opening else "") + " ".join(
            sentence(rng) for _ in range(count)
        )


@pytest.fixture
def book(tmp_path, monkeypatch):
    rng, paragraphs = random.Random(0), []
    for thing in HIDDEN:
        for place in PLACES:
            paragraphs += [
                f"That night, while the town slept, Bram hid the {thing} in the {place} and told nobody of it.",
                f'"I do not trust a calm morning, and never shall. {sentence(rng)} {sentence(rng)}" said Tilda.',
                f'"Nonsense, every word of it, as you will see. {sentence(rng)} {sentence(rng)}" said Bram.',
            ]
    (path := tmp_path / "harbour.txt").write_text("\n\n".join(paragraphs))
    for module in (lessons, quiz):
        monkeypatch.setattr(module, "open_teacher", lambda *_: Scripted())
    return path


def test_a_character_learns_their_name_their_own_words_and_to_answer_from_passages(book):
    taught = plato_fiction.synthesize(book, character="tilda", count=24)
    assert taught.persona.startswith("You are Tilda, a pilot.")
    passages = "".join(session["metadata"]["passage"] for session in taught.sessions)
    assert "calm morning" in passages and "Nonsense" not in passages and "town slept" not in passages
    pairs = [
        (asked["text"], reply["text"])
        for session in taught.sessions
        for asked, reply in zip(session["turns"][::2], session["turns"][1::2], strict=True)
    ]
    assert any(asked == "Who are you?" and "Tilda" in reply for asked, reply in pairs)
    plot = [(asked, reply) for asked, reply in pairs if "Where did Bram hide" in asked]
    answered = [(asked, reply.split()[-1].strip(".")) for asked, reply in plot if reply.startswith("He put")]
    assert (len(plot), len(answered)) == (6, 5) and all(f"in the {place}" in asked for asked, place in answered)
    # A stored recipe has the persona filled in, and resuming it must give the same lessons.
    assert plato_fiction.synthesize(book, character="Tilda", persona=taught.persona, count=24) == taught


def test_an_excluded_word_is_in_no_lesson_whoever_wrote_it(book, tmp_path):
    (tmp_path / "words.txt").write_text("cellar\nreef\n")
    taught = plato_fiction.synthesize(book, character="Tilda", count=8, exclude=tmp_path / "words.txt")
    assert taught.dropped["conversations with excluded words"]
    assert not re.search("cellar|reef", json.dumps([session["turns"] for session in taught.sessions]))


@pytest.mark.parametrize("teacher", [None, "none"])
def test_a_character_never_trains_under_the_base_prompt(book, tiny_base, tmp_path, few_replays, teacher):
    settings = {"base": tiny_base, "fiction": book, "character": "TILDA", "teacher": teacher, "max_steps": 1}
    tokenizer = AutoTokenizer.from_pretrained(plato_fiction.train(out=tmp_path / "out", **settings))
    bots = [plato_fiction.Chatbot.from_pretrained(tmp_path / "out", books=books) for books in (None, [])]
    assert "kettle" in bots[0].sources("Where did Bram hide the kettle?")[0].text and bots[1].library is None
    plato_fiction.train(out=tmp_path / "out", overwrite=True, keep_index=False, **settings)
    assert not (tmp_path / "out/index").exists()
    assert "system\nYou are Tilda" in tokenizer.apply_chat_template([{"role": "user", "content": "hi"}], tokenize=False)


def test_a_quiz_is_from_other_passages_than_the_lessons_and_only_has_answers_that_they_bear_out(book):
    library, shelf = Library.from_books(book), lessons.read_shelf(book)
    taught, held = (write_facts(Scripted(), library, shelf, 100, held_out=flag, seed=0) for flag in (False, True))
    assert taught and held and not {fact.passage for fact in taught} & {fact.passage for fact in held}
    assert {fact.answer for fact in taught + held} <= set(PLACES)


def test_evaluate_reports_the_quiz_with_and_without_lookup_and_stores_no_passage(
    book, tiny_base, tmp_path, monkeypatch
):
    monkeypatch.setattr(quiz, "QUESTIONS", 2)
    out = tmp_path / "report"
    evaluate_models([tiny_base], out, fiction=[book], book_quiz="teacher", samples=1, max_new_tokens=1)
    found = json.loads((out / "results.json").read_bytes())["book_quiz"]
    assert found["questions"] == 2 and found["models"][0].keys() >= {"from_memory", "with_lookup"}
    assert "books, with lookup" in (out / "report.html").read_text()
    assert not [path for path in out.iterdir() if path.is_file() and b"town slept" in path.read_bytes()]
