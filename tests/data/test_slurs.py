"""The sentences with slurs are model-written, and encoded for the same reason as the list."""

import base64
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shelf import convert, jsonl, plain, said, story, write
from typer.testing import CliRunner

from plato_fiction.cli.app import app
from plato_fiction.data import builder
from plato_fiction.data.selection.slurs import holds_slur
from plato_fiction.sessions import make_turns, part_of

ENCODED = (
    "SGUgY2FsbGVkIGhpbSBhIG5pZ2dlci58VHdvIENISU5BTUVOIGNhbWUufFlvdSBkaXJ0eSBmYWdnb3QhfFRoZSBDaGlua3MgYXJlIGJlbG93"
    "LnxIZSBpcyBzdWNoIGEgcmV0YXJkLnxUaGF0IGtpa2XigJlzIHNob3AufGEgaGFsZi1icmVlZHzjgYLjga7mr5vllJDjgYzmnaXjgZ/jgIJ8"
    "44GK5YmN44Gv5rCX6YGV44GE44Gg44CCfOOBk+OBru+9t+++ge+9tu++nu+9suOCgeOAgnzjgYLjgozjga/jgoHjgY/jgonjgaDjgIJ844Ob"
    "44Oi6YeO6YOO44Go5ZG844KT44Gg44CC"
)
SLURS = base64.b64decode(ENCODED).decode().split("|")


@pytest.mark.parametrize("number", range(len(SLURS)))
def test_slurs_are_found(number):
    assert holds_slur(SLURS[number])


@pytest.mark.parametrize(
    "text",
    [
        "A chink of light fell on the niggardly host, who sniggered.",
        "She brought a faggot of sticks over the dyke, all spic and span.",
        "Frost retarded the crop, and it is such a fag to dig it.",
        "A Maine coon, a raccoon and a Japanese Homo sapiens.",
        "Damn you, you bastard, take off your shirt and come to bed.",
        "朝鮮人参と粘土人形を、かたわらに置いた。",
        "ちびっこはページをめくらないで、聞きちがいだと言った。",
        "雰囲気違うね。非人情なガイジンと片輪車。",
    ],
)
def test_innocent_words_and_other_adult_talk_pass(text):
    assert not holds_slur(text)


@given(st.lists(st.sampled_from([None, None, 0, 7]), max_size=12), st.booleans())
def test_only_the_turn_goes_and_its_neighbours_are_not_joined(slurs, stored):
    texts = ["Hi.", "Hello.", *(f"Line {at}." if slur is None else SLURS[slur] for at, slur in enumerate(slurs))]
    turns = make_turns([("system", "Be kind."), *(("ABC"[at % 3], text) for at, text in enumerate(texts))])
    row = {"id": "a.jsonl#1.0", "source": "a.jsonl", "style": "dialogue", "language": "en"} if stored else {}
    sessions, reports = convert(write("a.jsonl", jsonl([{**row, "turns": turns}])), style="dialogue")

    exchanges = [pair for session in sessions for pair in pairwise(text for _, text in said(session)[1:])]
    assert exchanges == [pair for pair in pairwise(texts) if set(pair).isdisjoint(SLURS)]
    assert all(session["turns"] == make_turns([("system", "Be kind."), *said(session)[1:]]) for session in sessions)
    assert len({session["id"] for session in sessions}) == len(sessions)
    assert {part_of(session["id"]) for session in sessions} == {"a.jsonl#1"}
    assert reports["a.jsonl"].dropped.get("turns with slurs", 0) == len(slurs) - slurs.count(None)


def test_a_prompt_or_a_speakers_name_counts():
    turns = [["Ann", "Hi."], ["Bob", "Hello."], [SLURS[1], "Good day."]]
    [session], _ = convert(write("a.jsonl", jsonl([{"system": SLURS[0], "turns": turns}])), style="dialogue")
    assert said(session) == [("Ann", "Hi."), ("Bob", "Hello.")]


@pytest.mark.parametrize(("flags", "turns"), [([], 4), (["--keep-slurs"], 6)])
def test_convert_counts_them_or_keeps_them(flags, turns):
    write("a.txt", plain([[story(1, 1), SLURS[0], story(2, 3), SLURS[2]]]))
    result = CliRunner().invoke(app, ["convert", "a.txt", "--out", "a.jsonl", "--min-words", "1", *flags])
    assert Path("a.jsonl").read_text().count('"text"') == turns
    assert ("2 turns with slurs" in result.output) == (not flags)


def test_the_cache_key_covers_the_list(monkeypatch):
    before, read = builder._code_version.__wrapped__(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: b"" if path.name == "slurs.b64" else read(path))
    assert builder._code_version.__wrapped__() != before
