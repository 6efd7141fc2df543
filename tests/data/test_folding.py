"""Rows that each hold a part of one conversation."""

import datasets
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shelf import convert, jsonl, said, write

from plato_fiction.data import pipeline

CHAT_ROLES = ("user", "assistant")


def talk(number, length):
    return [f"Turn {at} of talk {number}, 海の話をしよう。" for at in range(length)]


def context_row(texts, start, end):
    return {"context": texts[start : end - 1], "response": texts[end - 1]}


def messages_row(texts, start, end):
    turns = [{"role": CHAT_ROLES[at % 2], "content": texts[at]} for at in range(start, end)]
    return {"messages": [{"role": "system", "content": "Be kind."}, *turns]}


def knover_row(texts, start, end):
    return {"src": " [SEP] ".join(texts[start : end - 1]), "tgt": texts[end - 1]}


def read(*files, **options):
    paths = [write(f"{number}.jsonl", jsonl(rows)) for number, rows in enumerate(files) if rows]
    return [said(session) for session in convert(paths, style="dialogue", **options)[0]]


def texts_of(*talks, **options):
    return [[text for _, text in turns] for turns in read([{"dialog": list(texts)} for texts in talks], **options)]


@pytest.mark.parametrize("shape", [context_row, messages_row, knover_row])
@given(
    lengths=st.lists(st.sampled_from([2, 4, 6, 10]), min_size=1, max_size=4),
    window=st.sampled_from([3, 4, 5, 99]),
    stride=st.integers(1, 2),
    keep_duplicates=st.booleans(),
    data=st.data(),
)
def test_prefixes_and_windows_in_any_order_and_file(shape, lengths, window, stride, keep_duplicates, data):
    talks = [talk(number, length) for number, length in enumerate(lengths)]
    rows = [shape(texts, max(0, end - window), end) for texts in talks for end in range(2, len(texts) + 1, stride)]
    rows, cut = data.draw(st.permutations(rows)), data.draw(st.integers(0, len(rows)))
    whole = read([shape(texts, 0, len(texts)) for texts in talks])
    assert sorted(read(rows[:cut], rows[cut:], keep_duplicates=keep_duplicates)) == whole


@given(st.lists(st.lists(st.sampled_from("abc"), min_size=2, max_size=5).map("".join), min_size=1, max_size=8))
def test_no_row_is_lost_and_no_exchange_invented(rows):
    """So few different turns make branches, rings and chance overlaps."""
    found = ["".join(texts) for texts in texts_of(*rows)]
    assert all(any(row in texts for texts in found) for row in rows)
    assert all(any(texts[at : at + 2] in row for row in rows) for texts in found for at in range(len(texts)))


def test_each_branch_keeps_its_reply():
    assert texts_of("ab", "abc", "abd", "abde") == [list("abc"), list("abde")]


def test_invisible_differences_do_not_count():
    assert texts_of(["Hi\xa0there\u200b ", "b\0"], ["Hi there", "b", "c"]) == [["Hi there", "b", "c"]]


def test_whole_repeats_are_duplicates():
    assert texts_of("ab", "abc", "ab", "abc") == [list("abc")]
    assert texts_of("ab", "abc", "ab", "abc", keep_duplicates=True) == [list("abc")] * 2


@pytest.mark.parametrize("talks", [[["Tea?", "Thank you."], ["Thank you.", "Not at all."]], ["xab", "yab", "abc"]])
def test_a_doubtful_overlap_joins_nothing(talks):
    assert texts_of(*talks) == list(map(list, talks))


def test_another_prompt_is_another_conversation():
    assert len(read([{"system": "Be kind.", "dialog": list("ab")}, {"system": "Be rude.", "dialog": list("abc")}])) == 2


def test_an_assistants_reply_is_not_made_a_users():
    a, b, c = talk(1, 3)
    assert len(read([{"prompt": a, "response": b}, {"prompt": b, "response": c}])) == 2


def test_folded_rows_are_counted_but_no_fault():
    rows = [context_row(talk(1, 4), 0, end) for end in (2, 3, 4)]
    [session], reports = convert(write("a.jsonl", jsonl(rows)), style="dialogue")
    report = reports["a.jsonl"]
    assert (session["id"], report.kept, report.warning()) == ("a.jsonl#3.0", report.size, None)
    assert report.notes() == ["2 folded into longer conversations"]


def test_a_stream_is_folded_a_stretch_at_a_time(monkeypatch):
    monkeypatch.setattr(pipeline, "_STREAMED_ROWS", 3)
    write("a.jsonl", jsonl(context_row(talk(1, 6), 0, end) for end in range(2, 7)))
    rows = datasets.load_dataset("plato_fiction", "dialogue", data_files="a.jsonl", streaming=True, split="train")
    assert [len(row["turns"]) for row in rows] == [4, 6]
