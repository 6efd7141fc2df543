import logging
import shutil
import sys
from unittest import mock

import novella
import pytest
import tiny
from huggingface_hub import constants
from hypothesis import given, settings
from hypothesis import strategies as st

from plato_fiction import Chatbot, InputError
from plato_fiction.evaluation.book_quiz import quiz_on_books
from plato_fiction.hub.checkpoint import Checkpoint
from plato_fiction.inference import Candidate, Library, Passage, with_passages
from plato_fiction.inference.lookup.index import Index
from plato_fiction.inference.lookup.queries import Query, Question
from plato_fiction.model.conversion import set_persona

WHO = "Who stole the compass?"
PEOPLE = {"merrin": 9, "tam": 5, "orme": 3, "源蔵": 4, "太吉": 3}


def chat(*texts):
    return [{"role": "assistant" if at % 2 else "user", "content": text} for at, text in enumerate(texts)]


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_ASSETS_CACHE", folder := tmp_path_factory.mktemp("cache"))
        yield folder


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    return novella.write(tmp_path_factory.mktemp("lookup"))


@pytest.fixture(scope="module")
def library(books):
    return Library.from_books(books)


@pytest.mark.parametrize(
    ("persona", "texts", "answer", "place"),
    [
        ("", ["what is merrin's parrot called"], "Biscuit", "compass.txt, chapter 1"),
        ("", [WHO, "Tam did.", "and why did he?"], "learn to steer", "compass.txt, chapter 2"),
        ("", [WHO, "Tam did.", "Why?", "To steer.", "Where did he come from?"], "Portlow", "compass.txt, chapter 2"),
        ("You are Merrin, a pilot.", ["How did you find the compass?"], "footprints", "compass.txt, chapter 2"),
        ("", ["源蔵の小舟の名前は何ですか。"], "千鳥丸", "羅針盤.txt, chapter 1"),
        ("", ["羅針盤を盗んだのは誰？", "太吉です。", "なぜ？"], "舵を習いたかった", "羅針盤.txt, chapter 2"),
        ("あなたは源蔵です。", ["あなたはどこで羅針盤を見つけたの？"], "米櫃", "羅針盤.txt, chapter 2"),
    ],
)
def test_a_question_on_the_books_gets_the_passage_that_answers_it(library, persona, texts, answer, place):
    assert [passage.place for passage in library.look_up(chat(*texts), persona) if answer in passage.text] == [place]


@pytest.mark.parametrize(
    "message",
    [
        *["Good evening, Merrin!", "How are you, Merrin?", "Who are you?", "What is your name?", "Thanks.", ""],
        *["How do I keep flour fresh?", "What is the capital of Peru?", "こんばんは。", "朝ご飯は何がいいですか。"],
        *["Do you think a cabin boy can learn to steer?", "What do you do when the compass is missing?"],
    ],
)
def test_an_everyday_message_gets_none_even_after_a_question_on_the_books(library, message):
    for messages in (chat(message), chat(WHO, "Tam did.", message)):
        assert library.look_up(messages, "You are Merrin, a pilot.") == []


def test_a_passage_comes_with_what_stands_around_it(library):
    [best] = library.search("Who stole the compass?", 1)
    assert "was missing from its box" in best.text and "village of Portlow" in best.text


def test_an_index_reads_books_in_the_encoding_that_is_given(tmp_path):
    (tmp_path / "book.txt").write_text(novella.ENGLISH.replace("Biscuit", "Křen"), encoding="iso8859_2")
    assert "Křen" in Library.from_books(tmp_path / "book.txt", encoding="iso8859_2").search("the parrot")[0].text


def test_a_follow_up_to_an_everyday_message_gets_none(library):
    assert library.look_up(chat("My brother sold his boat.", "Oh dear.", "and why did he?")) == []


def test_pronouns_become_names():
    assert Question("Tell me, Mr. Orme, where is your brig?", "You are Captain Orme.", PEOPLE).text.endswith(
        "is Orme's brig?"
    )
    asked = Question("Where is his home?", "", PEOPLE)
    assert asked.after(Query("Whom did Merrin catch?"), "Merrin caught Tam.").text == "Where is Tam's home?"
    assert not Question("Did Merrin lose her boat?", "", PEOPLE).leans_back()


@settings(max_examples=25)
@given(st.lists(st.text() | st.sampled_from([WHO, "why did he?", "\\1 {0} you?", "彼は?"]), max_size=4), st.text())
def test_any_conversation_gets_at_most_three_passages_of_the_books(library, texts, persona):
    found = library.look_up(chat(*texts), persona)
    whole = " ".join(novella.ENGLISH.split()) + "".join(novella.JAPANESE.split())
    assert len(set(found)) == len(found) <= 3 and all(passage.text in whole for passage in found)


def test_the_passages_are_the_whole_story_in_order(library):
    english = [passage.text for passage in library.passages() if passage.book == "compass.txt"]
    assert " ".join(english).split() == [
        word for line in novella.ENGLISH.splitlines() if "CHAPTER" not in line for word in line.split()
    ]


def test_the_layout_keeps_text_as_text_and_ends_with_the_message():
    laid_out = with_passages("{passages}?", [Passage("a", 1, "best {message}"), Passage("a", 2, "next")])
    assert laid_out.endswith("{passages}?") and "next\n\nbest {message}" in laid_out
    assert with_passages("Hello", []) == "Hello"


def test_the_model_reads_its_persona_then_bare_turns_then_the_passages(library, monkeypatch):
    model, tokenizer = tiny.model(template=tiny.CHATML, max_position_embeddings=2048)
    set_persona(model, tokenizer, "You are Merrin.")
    bot, messages = Chatbot(model, tokenizer, books=library), chat(WHO, "Tam.", "How did you find the compass?")
    read, draw = [], bot._draw
    monkeypatch.setattr(bot, "_draw", lambda prompts, sampling: read.append(prompts[0]) or draw(prompts, sampling))
    assert isinstance(bot.reply(messages, 2, 2), str)
    [raw] = bot.write(messages, max_new_tokens=1)
    assert raw.sources == bot.sources(messages) and "footprints" in raw.sources[0].text
    shown = chat(WHO, "Tam.", with_passages(messages[-1]["content"], raw.sources))
    expected = tokenizer.apply_chat_template(shown, add_generation_prompt=True)["input_ids"]
    assert read == [expected, expected] and "You are Merrin." in tokenizer.decode(expected)


def test_a_short_context_gets_only_the_best_passage(tiny_checkpoint, books, library):
    assert Chatbot.from_pretrained(tiny_checkpoint, books=[books]).sources(WHO) == library.look_up(chat(WHO))[:1] != []


def test_an_index_is_cached_by_content_and_rebuilt_if_damaged(books, cache, tmp_path, monkeypatch, capsys, caplog):
    shutil.copytree(books, moved := tmp_path / "moved")
    (moved / "cover.png").write_bytes(b"PNG")

    def indexes():
        caplog.clear()
        with caplog.at_level(logging.WARNING), mock.patch.object(sys.stderr, "isatty", lambda: True):
            Library.from_books(moved)
        assert "skipped cover.png" in caplog.text
        return "Indexing" in capsys.readouterr().err

    assert [indexes(), indexes()] == [True, False]
    for path in cache.rglob("sentences.parquet"):
        path.write_bytes(b"")
    assert [indexes(), indexes()] == [True, False]
    (moved / "compass.txt").write_text(novella.ENGLISH.replace("Tern", "Gull"))
    assert indexes()
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", moved / "cover.png")
    assert indexes()


def test_a_saved_index_opens_without_the_books_and_replaces_only_an_index(library, tmp_path, monkeypatch):
    for _ in range(2):
        library.save(folder := tmp_path / "index")
    monkeypatch.delattr(Index, "build")
    assert Library.from_books([folder]).search(WHO) == library.search(WHO)
    assert {path.suffix for path in folder.iterdir()} == {".json", ".npy", ".parquet"}
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="something other"):
        library.save(folder)
    assert (folder / "notes.txt").read_text() == "mine"
    (folder / "data.csc.index.npy").write_bytes(b"")
    with pytest.raises(InputError, match=r"index\.npy is missing or damaged"):
        Library.load(folder)


@pytest.mark.parametrize(("name", "cause"), [("nowhere.txt", "no such file"), ("empty.txt", "empty")])
def test_books_that_cannot_be_read_are_named_before_the_model_is_opened(tmp_path, name, cause):
    (tmp_path / "empty.txt").touch()
    with pytest.raises(InputError, match=cause):
        Chatbot.from_pretrained("./no-model", books=[tmp_path / name])


def test_an_index_kept_in_a_model_folder_is_not_published(library, tiny_checkpoint, tmp_path):
    shutil.copytree(tiny_checkpoint, out := tmp_path / "out")
    library.save(out / "library")
    assert Checkpoint.open(out).files().keys() == Checkpoint.open(tiny_checkpoint).files().keys()
    with pytest.raises(InputError, match="no finished model"):
        Checkpoint.open(out / "library")


class Reader(Chatbot):
    """Knows only what it is shown, and then only of parrots."""

    def candidates(self, conversations, *, progress=None, **options):
        progress(len(conversations))
        shown = [" ".join(passage.text for passage in self.sources(asked)) for asked in conversations]
        return [[Candidate("Biscuit." if "Biscuit" in text else "No idea.", 0, True)] for text in shown]


def test_the_quiz_is_asked_without_and_with_lookup(library):
    bot, done = Reader(*tiny.model(max_position_embeddings=2048), books=library), []
    quiz = [("What is Merrin's parrot called?", ["biscuit"]), ("Where did Tam come from?", ["Portlow"])]
    quiz += [("What is Orme's first name?", ["John"]), ("Why is the sky blue?", ["scattering"])]
    figures = {name: each.value for name, each in quiz_on_books(bot, quiz, progress=done.append).estimates().items()}
    assert figures == {"from_memory": 0, "with_lookup": 0.25, "gain": 0.25, "in_sources": 0.5}
    assert done == [4, 8] and bot.library is library
    assert list(quiz_on_books(Chatbot(*tiny.model()), quiz, max_new_tokens=2).estimates()) == ["from_memory"]
