import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import datasets
import pytest
from shelf import JAPANESE, convert, jsonl, plain, story, write, zipped

from plato_fiction import InputError, load_sessions
from plato_fiction.data import builder, load_with_reports, pipeline
from plato_fiction.data.files import remote


@pytest.fixture
def books():
    for seed, name in enumerate(["emma [1815].txt", "the-test-of-time.txt", "a/part.txt", "b/part.txt"]):
        write(f"books/{name}", story(seed))
    write("books/港 の話.txt", plain(JAPANESE).encode("cp932"))
    write("books/more.zip", zipped({"10.txt": story(10), "2.txt": story(11), "again.txt": story(0)}))
    write("books/rows.jsonl", jsonl({"text": story(seed)} for seed in (20, 21)))
    write("books/cover.jpg", b"\xff\xd8\xff")
    write("books/README.md", "These are my books.")
    return "books"


def test_every_way_of_loading_gives_the_same_rows(books):
    rows = load_sessions(books, max_turns=4).to_list()
    for keywords in [
        {"data_files": "books/**"},
        {"data_files": [Path("books").resolve()]},
        {"data_dir": "books"},
        {"data_dir": "books", "data_files": "**"},
        {"data_dir": "books", "streaming": True},
        {"data_dir": "books", "num_proc": 2, "download_mode": "force_redownload"},
    ]:
        assert list(datasets.load_dataset("plato_fiction", max_turns=4, **keywords)["train"]) == rows
    assert list(dict.fromkeys(row["source"] for row in rows)) == [
        *("a/part.txt", "b/part.txt", "emma [1815].txt", "more.zip/2.txt", "more.zip/10.txt"),
        *("rows.jsonl:1", "rows.jsonl:2", "the-test-of-time.txt", "港 の話.txt"),
    ]
    assert len({row["id"] for row in rows}) == len(rows)


def test_named_splits_and_literal_names(books):
    files = {"train": "books/emma [1815].txt", "test": ["books/a/part.txt"]}
    splits = datasets.load_dataset("plato_fiction", data_files=files)
    assert {name: set(split["source"]) for name, split in splits.items()} == {
        "train": {"emma [1815].txt"},
        "test": {"part.txt"},
    }


def test_skipped_files_are_logged_every_time(books, caplog):
    for streaming in (False, False, True):
        caplog.clear()
        list(datasets.load_dataset("plato_fiction", data_dir=books, streaming=streaming, split="train"))
        assert [message for message in caplog.messages if message.startswith("skipped")] == [
            "skipped README.md: a licence or readme",
            "skipped cover.jpg: .jpg is not a supported format",
            "skipped more.zip/again.txt: a duplicate of emma [1815].txt",
        ]


def test_reports_come_from_the_cache_too(books, monkeypatch):
    write("books/bad.jsonl", jsonl([{"text": story(30)}, {"text": None}]))
    rows, reports = convert(books)
    expected = rows, list(reports.values())

    def load():
        sessions, reports = load_with_reports(books, cache_dir="cache")
        return sessions.to_list(), reports

    assert load() == expected
    next(Path("cache").rglob("*.jsonl")).unlink()
    assert load() == expected
    monkeypatch.delattr(builder, "Conversion")
    assert load() == expected


def test_the_cache_follows_content_options_word_list_and_parser(monkeypatch):
    def cached(**options):
        return load_sessions("a.txt", exclude="words.txt", **options).cache_files[0]["filename"]

    write("a.txt", story(1))
    write("words.txt", "whale")
    seen = [cached(), cached(min_words=20)]
    assert cached() == seen[0]
    times = Path("a.txt").stat()
    write("a.txt", story(1).replace("ferry", "barge"))
    os.utime("a.txt", ns=(times.st_atime_ns, times.st_mtime_ns))
    seen.append(cached())
    write("words.txt", "squid")
    seen.append(cached())
    monkeypatch.setattr(builder, "_code_version", lambda: ["another parser"])
    assert len({*seen, cached()}) == 5


@pytest.mark.parametrize(
    ("paths", "options", "message"),
    [
        (["a.txt", "gone.txt"], {}, "gone.txt: no such file"),
        (["a.txt", "*.epub"], {}, r"\*.epub: no such file"),
        ([], {}, "no files"),
        ("empty.txt", {}, "empty.txt: empty"),
        ("a.txt", {"style": "poetry"}, "unknown style"),
        ("a.txt", {"min_word": 3}, "did you mean 'min_words'"),
        ("a.txt", {"min_words": "x"}, "whole number"),
        ("a.txt", {"max_turns": 0}, "whole number"),
        ("a.txt", {"keep": 25}, "share"),
        ("a.txt", {"encoding": "rot13"}, "unknown encoding"),
        ("a.txt", {"exclude": "gone.txt"}, "no such file"),
    ],
)
def test_bad_requests(paths, options, message):
    write("a.txt", story(1))
    write("empty.txt", "")
    with pytest.raises(InputError, match=message):
        load_sessions(paths, **options)


def test_local_files_need_no_network(books, monkeypatch):
    calls = []
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", True)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: calls.append(args) or [])
    assert len(datasets.load_dataset("plato_fiction", data_dir=books, split="train")) == len(load_sessions(books))
    assert not calls


def test_other_builders_still_load(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    assert datasets.load_dataset("text", data_files=write("a.txt", "Hi"), split="train")[0] == {"text": "Hi"}


@pytest.mark.parametrize("streaming", [False, True])
def test_a_hub_dataset(monkeypatch, caplog, streaming):
    """A local repository stands in for the one on the Hub."""
    write("repository/train.jsonl", jsonl([{"dialog": ["Hi.", "Hello."]}]))
    write("repository/test.jsonl", jsonl([{"dialog": ["Held.", "Out."]}]))
    monkeypatch.setattr(remote, "_builder", lambda name: datasets.load_dataset_builder("repository"))
    [row] = datasets.load_dataset("plato_fiction", "dialogue", data_files="ann/chats", streaming=streaming)["train"]
    assert (row["id"], row["turns"][1]["text"]) == ("ann/chats#1.0", "Hello.")
    assert "ann/chats (test)" in caplog.text


def test_a_mistyped_path_is_not_sent_to_the_hub(books):
    assert remote.is_dataset_name("ann/chats:default")
    assert not any(map(remote.is_dataset_name, ["books/sea", "novels/emma.txt", "./a/b", "a/b/c", "books"]))


@pytest.mark.parametrize(
    "imports",
    ["import plato_fiction, datasets", "import datasets, plato_fiction", "import plato_fiction.data.builder, datasets"],
)
def test_any_import_order_works_without_torch(imports):
    write("a.txt", story(1))
    script = f"""{imports}
import multiprocessing, sys
multiprocessing.set_start_method("spawn")
assert len(datasets.load_dataset("plato_fiction", data_files="a.txt", cache_dir="cache", num_proc=2)["train"]) == 8
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=100)


def test_a_worker_that_is_killed_is_named_as_the_cause(monkeypatch):
    write("a.txt", plain())
    monkeypatch.setattr(pipeline, "_follow_parent", partial(os._exit, 1))
    with pytest.raises(OSError, match="process was killed"):
        load_sessions("a.txt", num_proc=2, cache_dir="cache")
