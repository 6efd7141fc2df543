import random

import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st

from plato_fiction.data.selection.held_out import hold_out
from plato_fiction.sessions import make_turns, part_of, session_id

LETTERS = {"en": "abcdefghij ", "ja": "あいうえお海船港"}


def lines(count, seed=0, language="en"):
    rng = random.Random(seed)
    return ["".join(rng.choices(LETTERS[language], k=70)) for _ in range(count)]


def session(source, part, index, texts):
    return {"id": session_id(source, part, index), "source": source, "turns": make_turns(("A", each) for each in texts)}


def book(name, texts, chapters, turns=4):
    runs = [texts[start : start + turns] for start in range(0, len(texts), turns)]
    return [session(name, number * chapters // len(runs), number, run) for number, run in enumerate(runs)]


def split(*parts, share=0.05):
    return hold_out([Dataset.from_list(part) for part in parts], share)


def said(*parts):
    return {turn["text"] for part in parts for row in part for turn in row["turns"]}


@pytest.mark.parametrize(("books", "chapters", "whole"), [(2, 40, part_of), (1, 1, str), (3, 2, str), (60, 2, None)])
def test_about_the_share_is_held_out_in_the_largest_groups_that_fit(books, chapters, whole):
    rows = [row for number in range(books) for row in book(f"{number}.txt", lines(4800 // books, number), chapters)]
    [(kept, held)] = split(rows)
    assert len(kept) + len(held) == 1200 and 54 <= len(held) <= 60
    groups = [set(map(whole, part["id"])) if whole else set(part["source"]) for part in (kept, held)]
    assert not groups[0] & groups[1]


@pytest.mark.parametrize("language", LETTERS)
def test_nothing_held_out_is_trained_on_under_another_name(language):
    novel, others = lines(1200, 1, language), lines(1202, 2, language)
    [(kept, held)] = split(book("novel.txt", novel, 30) + book("collection.txt", others + novel, 1))
    assert len(held) >= 10 and len(kept) >= 0.94 * 900
    assert not said(kept) & said(held)


def test_nor_in_another_source_nor_as_part_of_a_longer_turn():
    speech = lines(800)
    prose = [f"“{line},” she said, {aside}." for line, aside in zip(speech, lines(800, 1), strict=True)]
    (spoken, held), (narrated, _) = split(book("a.txt", speech, 1), book("b.txt", prose, 1))
    text = " ".join(said(spoken, narrated))
    assert len(held) and not any(line in text for line in said(held))


def test_a_line_that_every_conversation_has_is_no_obstacle():
    greeting = "Thank you for calling the harbour office and how may I help you today"
    [(kept, held)] = split([session("calls.jsonl", row, 0, [greeting, line]) for row, line in enumerate(lines(200))])
    assert (len(kept), len(held)) == (190, 10)


@given(
    st.lists(st.lists(st.sampled_from(lines(60)), min_size=1, max_size=3), min_size=1, max_size=16), st.floats(0, 0.5)
)
def test_any_split_keeps_something_to_train_on_and_shares_no_turn(conversations, share):
    [(kept, held)] = split([session("chats", row, 0, texts) for row, texts in enumerate(conversations)], share=share)
    assert len(kept) >= max(1, (1 - share) * len(conversations) - 1)
    assert not said(kept) & said(held)
