import json
from pathlib import Path

import datasets
import pyarrow.parquet as pq
import pytest
from shelf import jsonl, said, write
from typer.testing import CliRunner

from plato_fiction import InputError, load_sessions
from plato_fiction.cli.app import app
from plato_fiction.data import find_character, load_cast
from plato_fiction.training.batches.targets import Targets


def book(name, *paragraphs):
    return write(name, "\n\n".join(paragraphs))


@pytest.fixture
def harbour():
    return book(
        "harbour.txt",
        '"The tide has turned," said Penn.',
        '"Then we must go," said Mara.',
        '"Not before I have seen to the engine and had my tea," said Tobias Penn.',
        '"As you like," said Mrs. Penn.',
        '"I do like," said Penn.',
        "* * *",
        '"He is slow," said Mara.',
        '"He is sure," said Mrs. Penn.',
        "* * *",
        '"Who is there?"',
        '"Nobody."',
    )


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_the_cast_has_everyone_with_a_name_and_the_most_talkative_first(harbour):
    cast = load_cast(harbour)
    assert [(each.name, each.turns, each.words) for each in cast] == [
        ("Tobias Penn", 3, 19),
        ("Mara", 2, 7),
        ("Mrs. Penn", 2, 6),
    ]
    assert "Penn" in cast[0].aliases
    assert cast[0].sample == "Not before I have seen to the engine and had my tea."


def test_the_command_prints_the_cast(harbour):
    header, first, _, more = run("cast", harbour, "--count", "2").splitlines()
    assert header.split() == ["name", "aliases", "turns", "words", "sample"]
    assert first.startswith("Tobias Penn") and "had my tea." in first
    assert more == "and 1 more; --count 3 shows them all"


@pytest.mark.parametrize("name", ["Tobias Penn", "penn", "TOBIAS", " Ｐｅｎｎ "])
def test_a_character_is_the_assistant_and_alone_is_trained_on(harbour, name):
    (session,) = load_sessions(harbour, character=name)
    assert [speaker for speaker, _ in said(session)] == ["assistant", "Mara", "assistant", "Mrs. Penn", "assistant"]
    assert session["metadata"] == {"character": "Tobias Penn"}
    assert Targets().mark(session["turns"]) == [False, False, True, False, True]


def test_every_route_gives_the_same_sessions_and_they_can_be_read_again(harbour):
    rows = load_sessions(harbour, character="mrs penn").to_list()
    assert len(rows) == 2
    streamed = datasets.load_dataset(
        "plato_fiction", "speech", data_files=harbour, character="Mrs. Penn", split="train", streaming=True
    )
    assert list(streamed) == rows
    assert "1 without Mrs. Penn" in run("convert", harbour, "--character", "Mrs. Penn", "--out", "a.parquet")
    assert pq.read_table("a.parquet").num_rows == 2
    assert load_sessions("a.parquet", character="Mrs. Penn").to_list() == rows
    assert said(load_sessions("a.parquet", character="Mara")[1]) == [
        ("assistant", "He is slow."),
        ("Mrs. Penn", "He is sure."),
    ]


def test_a_book_without_the_character_is_not_warned_of_but_an_empty_one_is(harbour, caplog):
    Path("mill.txt").write_text('"The wheel has stopped," said Odo.\n\n"Then mend it," said Greta.', encoding="utf-8")
    Path("blank.txt").touch()
    assert {row["source"] for row in load_sessions([harbour, "mill.txt", "blank.txt"], character="Penn")} == {
        "harbour.txt"
    }
    assert "blank.txt" in caplog.text and "mill.txt" not in caplog.text


def test_in_messages_the_character_is_the_assistant_even_when_speaking_first(harbour):
    run("convert", harbour, "--character", "Penn", "--format", "messages", "--out", "a.jsonl")
    messages = json.loads(Path("a.jsonl").read_text(encoding="utf-8"))["messages"]
    assert [message["role"] for message in messages] == ["assistant", "user"] * 2 + ["assistant"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"character": "Pen"}, r"nobody called 'Pen' speaks; the nearest: Tobias Penn \(3 turns\)"),
        ({"character": "Zo"}, r"those who speak most: Tobias Penn \(3 turns\), Mara"),
        ({"character": "Speaker 1"}, "nobody called"),
        ({"character": "?"}, "nobody called"),
        ({"character": " "}, "must be a name"),
        ({"character": "Penn", "style": "narration"}, "narration has no characters"),
    ],
)
def test_a_wrong_character_is_explained(harbour, options, message):
    with pytest.raises(InputError, match=message):
        load_sessions(harbour, **options)


def test_a_sequel_shares_its_cast_and_an_unrelated_book_does_not(harbour):
    sequel = book("sequel.txt", '"Back again," said Penn.', '"So we are," said Mara.')
    other = book("other.txt", '"Good day," said Alfred Penn.', '"Is it?" said Zed.', '"It is," said Penn.')
    cast = load_cast([harbour, sequel, other])
    assert list(find_character(cast, "tobias penn").speakers) == ["harbour.txt", "sequel.txt"]
    assert list(find_character(cast, "Alfred").speakers) == ["other.txt"]
    with pytest.raises(InputError, match=r"'Penn' could be Tobias Penn \(4 turns\), Alfred Penn \(2 turns\)"):
        find_character(cast, "Penn")


def test_plays_and_japanese_books_have_characters():
    play = book("play.txt", *["JACK: Tea?", "LADY GREY: No.", "JACK: Cake?", "LADY GREY: Yes."] * 2)
    assert said(load_sessions(play, character="grey")[0])[:2] == [("Jack", "Tea?"), ("assistant", "No.")]
    story = book("海.txt", "「おはよう」と太郎が言った。", "「早いのね」と花子さんは笑った。")
    assert said(load_sessions(story, character="花子")[0]) == [("太郎", "おはよう。"), ("assistant", "早いのね。")]


def test_in_named_dialogue_the_corpus_s_own_assistant_becomes_context():
    messages = [{"role": "assistant", "content": "Hello."}, {"role": "user", "name": "Ann", "content": "Good day."}]
    corpus = write("chats.jsonl", jsonl([{"messages": messages}]))
    assert [each.name for each in load_cast(corpus, "dialogue")] == ["Ann"]
    assert said(load_sessions(corpus, "dialogue", character="ann")[0]) == [
        ("Assistant", "Hello."),
        ("assistant", "Good day."),
    ]
