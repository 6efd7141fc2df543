import json
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from shelf import jsonl, story, write
from typer.testing import CliRunner

from plato_fiction import InputError, load_sessions
from plato_fiction.cli.app import app
from plato_fiction.data import pipeline

COMMAND = [sys.executable, "-m", "plato_fiction", "convert"]


def convert(*arguments):
    return CliRunner().invoke(app, ["convert", *arguments], catch_exceptions=False).output


def rows_of(name):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


def test_the_rows_are_load_sessions_and_the_table_names_every_file():
    write("books/[bold]a.txt", story(1))
    write("books/b.epub", "not one")
    table = [line.split(None, 5) for line in convert("books", "--out", "out.jsonl", "--min-words", "20").splitlines()]
    assert rows_of("out.jsonl") == load_sessions("books", min_words=20).to_list()
    assert table[1] == ["[bold]a.txt", "utf-8", "en", "100%", "4"]
    assert (table[2][0], table[2][5].strip()) == ("b.epub", "a corrupt EPUB (not a zip)")


@pytest.mark.parametrize("out", ["out.jsonl", "out.parquet"])
def test_stored_sessions_pass_through_under_any_style(out):
    convert(write("a.txt", story(1)), "--out", out, "--max-turns", "20")
    rows = load_sessions("a.txt", max_turns=20).to_list()
    assert all(load_sessions(out, style).to_list() == rows for style in ("narration", "speech", "dialogue"))


def test_stored_sessions_that_share_an_id_are_told_apart():
    convert(write("one/a.txt", story(1, 4)), "--out", "1.jsonl")
    convert(write("two/a.txt", story(2, 4)), "--out", "2.jsonl")
    assert list(load_sessions(["1.jsonl", "2.jsonl"])["id"]) == ["a.txt#1.0", "a.txt#1.0-2"]


@pytest.mark.parametrize(
    ("speakers", "expected"),
    [
        (["system", "user", "assistant"], ["system", "user", "assistant"]),
        (["Ann", "Bob", "Ann", "Bob"], ["user", "assistant", "user", "assistant"]),
        (["Ann", "Bob", "Cy", "Bob"], ["Ann", "assistant", "Cy", "assistant"]),
        (["narrator"] * 4, ["user", "assistant", "user", "assistant"]),
    ],
)
def test_messages(speakers, expected):
    write("a.jsonl", jsonl([{"turns": [{"speaker": speaker, "text": "Hi."} for speaker in speakers]}]))
    convert("a.jsonl", "--style", "dialogue", "--format", "messages", "--out", "out.jsonl")
    assert [message.get("name", message["role"]) for message in rows_of("out.jsonl")[0]["messages"]] == expected


def test_nothing_is_overwritten_unasked_or_by_a_failure():
    write("out.jsonl", "precious")
    with pytest.raises(InputError, match="--overwrite"):
        convert(write("a.txt", story(1)), "--out", "out.jsonl")
    with pytest.raises(InputError, match="no sessions"):
        convert(write("empty.txt", ""), "--out", "out.jsonl", "--overwrite")
    with pytest.raises(InputError, match="also an input"):
        convert(".", "--out", "out.jsonl", "--overwrite")
    assert Path("out.jsonl").read_text() == "precious"
    convert("a.txt", "--out", "out.jsonl", "--overwrite")
    assert len(rows_of("out.jsonl")) == 8


def test_convert_loads_neither_torch_nor_datasets():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], write("a.txt", story(1)), "--out", "out.jsonl"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "sentencex" in imported
    assert not imported & {"torch", "datasets"}


def test_a_full_disk_leaves_nothing():
    resource = pytest.importorskip("resource")
    done = subprocess.run(
        [*COMMAND, write("a.txt", story(1, 500)), "--out", "out/a.jsonl"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (1, "error: cannot write out/a.jsonl: File too large\n")
    assert not list(Path("out").iterdir())


def test_a_killed_run_leaves_no_output_and_no_workers():
    write("a.jsonl", jsonl([{"text": story(1, 300)}]) * 1500)
    with subprocess.Popen(
        [*COMMAND, "a.jsonl", "--out", "out/a.jsonl", "--num-proc", "2", "--keep-duplicates"], stdout=subprocess.PIPE
    ) as run:
        while run.poll() is None and not any(path.stat().st_size for path in Path("out").glob("*/a.jsonl")):
            time.sleep(0.01)
        run.kill()
        run.communicate(timeout=20)  # the pipe closes only when the workers have gone too
    assert run.returncode < 0
    assert not Path("out/a.jsonl").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, processes have always needed the guard")
def test_a_script_with_no_main_guard_can_use_several_processes():
    write("a.txt", story(1, 30))
    write("script.py", "import plato_fiction\nplato_fiction.load_sessions('a.txt', num_proc=2)\nprint('done')")
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stdout == "done\n"


@pytest.mark.parametrize(("system", "size", "expected"), [("linux", 2000, 4), ("linux", 10, 1), ("darwin", 2000, 1)])
def test_a_run_reads_with_several_processes_only_where_that_is_safe_and_pays(monkeypatch, system, size, expected):
    write("a.txt", "a" * size)
    monkeypatch.setattr(pipeline, "_WORTH_PROCESSES", 1000)
    monkeypatch.setattr(pipeline, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(pipeline.os, "process_cpu_count", lambda: 16)
    assert pipeline.processes_for("a.txt") == expected


def test_a_personal_chat_is_called_private_and_is_quoted_in_no_report():
    from plato_fiction.evaluation import read_contexts

    chat = write("a.txt", "1/3/25, 21:04 - +1 555 0100: Tea?\n1/3/25, 21:05 - Ben: Yes.\n")
    done = subprocess.run([*COMMAND, chat, "--style", "dialogue", "--out", "a.jsonl"], capture_output=True, text=True)
    assert "1 file is a personal chat" in done.stdout
    assert "555" not in done.stdout + done.stderr
    with pytest.raises(InputError, match="personal chat"):
        read_contexts(chat)
