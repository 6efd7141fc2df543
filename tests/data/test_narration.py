import subprocess
import sys
from unittest import mock

import pytest
import sentencex
from hypothesis import given, settings
from hypothesis import strategies as st
from shelf import JAPANESE, convert, plain, said, story, write

from plato_fiction.data.narration import narrate
from plato_fiction.sessions import part_of
from plato_fiction.text.sentences import split_long, split_sentences
from plato_fiction.text.words import count_words, split_words

seeded = settings(max_examples=150)
ENGLISH_PIECES = [
    "The",
    "sea",
    "Mr.",
    "it's",
    "ran.",
    "No!",
    '"Go',
    'on,"',
    "'Why?'",
    "“Yes.”",
    "—",
    "3.5",
    "(so)",
    "a…",
]
JAPANESE_PIECES = ["海", "を見た", "。", "、", "「", "」", "と", "！", "コーヒー", "3", "……", "Tom"]


def paragraphs_of(pieces, space):
    return st.lists(st.lists(st.sampled_from(pieces), max_size=60).map(space.join), max_size=6)


@seeded
@given(paragraphs_of(ENGLISH_PIECES, " "), st.integers(1, 15))
def test_narration_loses_and_invents_no_words(paragraphs, min_words):
    texts = list(narrate(paragraphs, "en", min_words=min_words, max_words=2 * min_words))
    words = split_words(" ".join(paragraphs))
    assert split_words(" ".join(texts)) == words
    assert all(min(min_words, len(words)) <= count_words(text) <= 2 * min_words for text in texts)


@seeded
@given(paragraphs_of(JAPANESE_PIECES, ""), st.integers(1, 15))
def test_japanese_narration_loses_and_invents_nothing(paragraphs, min_words):
    paragraphs = [*paragraphs, "終わった。"]
    texts = narrate(paragraphs, "ja", min_words=min_words, max_words=2 * min_words)
    assert "".join(texts).replace(" ", "") == "".join(paragraphs)


@seeded
@given(st.text("ab1_ \n\x1c-.'“”’—é…海"))
def test_the_quick_count_agrees_with_the_words(text):
    assert count_words(text) == len(split_words(text))


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["“Stop! Wait!” cried Ann.", "Nobody did."]),
        ("en", ["'It is late. Go home,' she said.", "He didn't."]),
        ("en", ["It was he—Mr. Penn himself.", "The boys' boat was gone.", "They ran."]),
        ("en", ["They chose Plan B.", "He lived in Baker St.", "She didn’t."]),
        ("en", ["He rose.", "“We sail at dawn."]),
        ("ja", ["「行け。すぐに。」と彼は言った。", "雨だった。", "3人が残った。"]),
        ("ja", ["署名は A\u3000. だった。", "雨だった。"]),
    ],
)
def test_sentences(language, sentences):
    assert split_sentences((" " if language == "en" else "").join(sentences), language) == sentences


@pytest.mark.parametrize(
    ("language", "units"),
    [
        ("en", ["She sat down. ", "“Stop. Wait here!” cried Ann. ", "On and " + "on and " * 25 + "on. "]),
        ("ja", ["雨だった。", "「行け。すぐに。」と彼は言った。", "海と" * 80 + "空。"]),
    ],
)
@given(data=st.data())
def test_a_long_paragraph_is_split_in_windows_with_the_same_result(language, units, data):
    expected = data.draw(st.lists(st.sampled_from(units), min_size=20, max_size=40))
    with (
        mock.patch("plato_fiction.text.sentences._WINDOW", 100),
        mock.patch("sentencex.segment", wraps=sentencex.segment) as segment,
    ):
        assert split_sentences("".join(expected), language) == [sentence.strip() for sentence in expected]
    assert max(len(call.args[1]) for call in segment.call_args_list) <= 100


def test_short_sentences_merge_and_long_ones_stay():
    long = "One two three four five six."
    assert list(narrate([f"Hi. Go on now. {long}", long, "Bye."], "en", min_words=4, max_words=99)) == [
        "Hi. Go on now.",
        long,
        f"{long} Bye.",
    ]


def test_a_long_speech_is_split_at_its_pauses():
    speech = "“" + "We sail at dawn, all of us. " * 50 + "Go.”"
    pieces = split_long(speech, 30)
    assert " ".join(pieces) == speech
    assert all(count_words(piece) <= 30 and piece.endswith((".", ".”")) for piece in pieces)


NAMES = ["Mr. Holmes", "MRS. HALL", "Lieut. Hay", "St. John", "J. H. Watson", "M. le Baron", "No. 5", "_Dr._ Kemp"]


@seeded
@given(
    st.lists(st.sampled_from([*NAMES, "now,", "you know", "It rained.", "he—Wm. Hay", "“Mr. Lee"]), max_size=40),
    st.integers(8, 20),
)
def test_no_cut_parts_a_name_from_its_title(pieces, max_words):
    text = " ".join(pieces)
    for parts in (split_sentences(text), split_long(text, max_words)):
        assert not [part for part in parts if part.rstrip("_").endswith(".") and not part.endswith("rained.")]


@pytest.mark.parametrize("name", ["Mr. Holmes", "Dr.スミス", "Ｊ．Ｈ．ワトソン", "３．５キロ"])
def test_nor_in_japanese(name):
    text = f"雨の朝に、港で待っていたのは{name}だった。" * 6
    assert len(split_sentences(text, "ja")) == 6
    assert all("|".join(split_long(text, most)).count(name) == 6 for most in range(12, 30))


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_a_speech_is_not_cut_at_a_title(gap):
    speech = f"“I have told you all of it. Now, Mr.{gap}Holmes, you know as much as I do,” said Ann."
    [session], _ = convert(write("a.txt", f"{speech}\n\n“I do,” said Bob."), style="speech", max_words=12)
    assert [text for _, text in said(session)] == [
        "I have told you all of it.",
        "Now, Mr. Holmes, you know as much as I do.",
        "I do.",
    ]


def test_sessions_cross_no_chapter_and_leave_no_lone_turn():
    sessions, _ = convert(write("a.txt", plain([[story(1, 9)], [story(2, 3)]])), max_turns=4)
    assert [(session["id"], len(session["turns"])) for session in sessions] == [
        ("a.txt#1.0", 4),
        ("a.txt#1.1", 3),
        ("a.txt#1.2", 2),
        ("a.txt#2.0", 3),
    ]
    assert {(turn["speaker"], turn["role"]) for session in sessions for turn in session["turns"]} == {("narrator", 0)}
    assert len({part_of(session["id"]) for session in sessions}) == 2


def test_japanese_gains_no_spaces():
    sessions, _ = convert(write("a.txt", plain(JAPANESE)))
    assert "".join(turn["text"] for s in sessions for turn in s["turns"]) == "".join(JAPANESE[0] + JAPANESE[1])


def test_speech_is_cut_like_narration():
    lines = [f'"This is remark number {n}," said {name}.' for n in range(5) for name in ("Ann", "Bob")]
    sessions, _ = convert(write("a.txt", "\n\n".join(lines)), style="speech", max_turns=4)
    assert [[turn["role"] for turn in session["turns"]] for session in sessions] == [[0, 1, 0, 1]] * 2 + [[0, 1]]


def test_odd_text_does_not_hang():
    """Quadratic work on any of these would take minutes; a separate process can be stopped."""
    script = """
from plato_fiction import InputError
from plato_fiction.data.books import read_story
from plato_fiction.data.narration import narrate
for unit in ["a", ". ", "'a ", "“a. ", "(", "「あ。",
             "[Illustration ", "_a ", "［＃", "《", "I\\n", " \\n", "Contents\\n\\n", "1."]:
    try:
        book = read_story("Go. " + unit * (100_000 // len(unit)) + " Go.")
    except InputError:
        continue
    for chapter in book.chapters:
        list(narrate(chapter, book.language, min_words=12, max_words=100))
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
