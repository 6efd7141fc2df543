import json
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shelf import convert, jsonl, story, write, zipped

from plato_fiction import InputError, load_sessions
from plato_fiction.data.documents import from_files
from plato_fiction.data.files import remote
from plato_fiction.data.files.finding import find_inputs
from plato_fiction.data.options import Options
from plato_fiction.data.output.writing import export
from plato_fiction.data.pipeline import Conversion
from plato_fiction.sessions import make_turns

NOTES = {"passage": "海が見えた。", "model": "teacher"}


def session(number, metadata=None):
    turns = make_turns([("user", f"Question {number}?"), ("assistant", "Yes.")])
    row = {"id": f"a#1.{number}", "source": "a", "style": "dialogue", "language": "en", "turns": turns}
    return row | ({"metadata": metadata} if metadata else {})


def stream(paths):
    return datasets.load_dataset("plato_fiction", data_files=paths, streaming=True, split="train")


def convert_to(out, path, **keywords):
    export(Conversion(find_inputs(path), Options()), Path(out), overwrite=True, **keywords)
    return out


@settings(max_examples=15)
@given(st.lists(st.dictionaries(st.sampled_from(["page", "章", "1"]), st.text('a海"\n1{}')), min_size=1, max_size=3))
def test_every_route_keeps_metadata_and_adds_none(notes):
    rows = [session(number, metadata) for number, metadata in enumerate(notes)]
    in_a_table = [{"metadata": None, **row} for row in rows] if any(notes) else rows
    write("a.jsonl", jsonl(rows))
    for path in ("a.jsonl", convert_to("a.parquet", "a.jsonl")):
        assert list(load_sessions(path)) == load_sessions(path).to_list() == list(stream(path)) == in_a_table
        assert Path(convert_to("b.jsonl", path)).read_text(encoding="utf-8") == jsonl(rows)
    assert pq.read_schema("a.parquet").names == stream("a.jsonl").column_names == list(session(0, any(notes)))


def test_metadata_is_found_however_late_it_comes():
    rows = jsonl([*map(session, range(1500)), session(1500, NOTES)])
    paths = [
        write("a.txt", story(1)),
        write("b.zip", zipped({"1.jsonl": jsonl([{"text": story(2)}]), "2.jsonl": rows})),
    ]
    assert load_sessions(paths)[-1]["metadata"] == list(stream(paths))[-1]["metadata"] == NOTES


def test_a_remote_stream_is_only_glanced_at_and_loses_nothing_silently(monkeypatch):
    pq.write_table(
        pa.Table.from_pylist([{"metadata": None} | session(0), session(1, NOTES)]), write("hub/a.parquet", "")
    )
    monkeypatch.setattr(remote, "_builder", lambda name: datasets.load_dataset_builder("hub"))
    assert list(stream("ann/taught"))[1]["metadata"] == NOTES
    monkeypatch.setattr(from_files, "_GLANCE", 1)
    with pytest.raises(InputError, match="without streaming"):
        list(stream("ann/taught"))


def test_messages_keep_it():
    convert_to("a.parquet", write("a.jsonl", jsonl([session(0, NOTES)])), format="messages")
    assert json.loads(pq.read_table("a.parquet").to_pylist()[0]["metadata"]) == NOTES


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ({"page": 7, "cast": ["Ann"], "model": None}, {"page": "7", "cast": '["Ann"]'}),
        ([["page", "7"]], {"page": "7"}),
        ("page 7", {"metadata": "page 7"}),
    ],
)
def test_other_shapes_become_a_mapping_of_strings(stored, read):
    assert convert(write("a.jsonl", jsonl([session(0, stored)])))[0] == [session(0, read)]


def test_its_tags_are_judged_and_its_passage_is_not():
    rows = [session(0, json.dumps({key: "underage"})) | {"id": key} for key in ("tags", "passage")]
    assert [row["id"] for row in convert(write("a.jsonl", jsonl(rows)))[0]] == ["passage"]
