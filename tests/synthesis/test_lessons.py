"""`synthesize`, and `train` with a teacher."""

import json
import math
import re
from pathlib import Path

import pytest
import torch
from transformers import AutoTokenizer
from typer.testing import CliRunner

import plato_fiction
from plato_fiction import InputError, Recipe, load_sessions
from plato_fiction.cli import app
from plato_fiction.data.output.writing import write_output
from plato_fiction.runs.folder import RunFolder
from plato_fiction.synthesis.conversations import _Talk
from plato_fiction.training.defaults import settle
from plato_fiction.training.materials import Materials

STORIES = Path(__file__).parents[2] / "examples/stories"
TOPIC = "the sea, ships and sailing"


def synthesize(server, **options):
    return plato_fiction.synthesize(
        STORIES / "en", **{"topic": TOPIC, "teacher_url": server.url, "count": 30} | options
    )


@pytest.mark.parametrize("name", ["taught.jsonl", "taught.parquet"])
def test_the_command_writes_ordinary_sessions_that_say_where_they_came_from(server, tmp_path, name, monkeypatch):
    monkeypatch.setattr("plato_fiction.synthesis.conversations.ROUND", 10)
    words = ["synthesize", STORIES / "en", "--topic", TOPIC, "--teacher-url", server.url, "--count", 30]
    result = CliRunner().invoke(app, list(map(str, [*words, "--out", tmp_path / name])), catch_exceptions=False)
    assert "written 30 of 30 replies" in result.stderr
    sessions = load_sessions(tmp_path / name, "dialogue").to_list()
    assert f"sea-teacher.gguf wrote {len(sessions)} conversations" in result.stdout
    sessions = [session for session in sessions if session["source"] != "everyday"]
    assert len(sessions) == 27
    assert {len(session["turns"]) for session in sessions} == {2, 4, 6}
    for session in sessions:
        speakers = [turn["speaker"] for turn in session["turns"]]
        assert speakers == ["user", "assistant"] * (len(speakers) // 2)
        assert session["metadata"]["teacher"] == "sea-teacher.gguf"
        book = " ".join((STORIES / "en" / session["source"]).read_text(encoding="utf-8").split())
        assert " ".join(session["metadata"]["passage"].split()[1:4]).strip(",.") in book
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"sk-secret" in path.read_bytes()]
    with pytest.raises(InputError, match="--overwrite"):
        CliRunner().invoke(app, list(map(str, [*words, "--out", tmp_path / name])), catch_exceptions=False)


def test_everyday_messages_are_answered_in_the_voice_and_without_the_topic(server):
    lessons = synthesize(server, count=60)
    replies = [session["turns"][1]["text"] for session in lessons.sessions if session["source"] == "everyday"]
    assert replies and not any("Ships" in reply for reply in replies)
    assert lessons.dropped["replies dragging in the topic"]


@pytest.mark.parametrize(("kept", "replayed"), [(True, {"factual"}), (False, {"factual", "everyday"})])
def test_the_base_answers_everyday_messages_only_where_the_lessons_do_not(
    server, tiny_base, tmp_path, few_replays, kept, replayed
):
    sessions = [each for each in synthesize(server, count=60).sessions if kept or each["source"] != "everyday"]
    write_output(sessions, path := tmp_path / "a.jsonl", metadata=True, overwrite=False)
    recipe = Recipe.load(base=tiny_base, fiction=STORIES / "en", teacher=path, validation_share=0)
    _, replay = Materials(recipe).gather(recipe).samples.sources
    assert set(replay.sessions["source"]) == replayed


def test_the_last_few_replies_get_no_round_of_their_own(server, monkeypatch, capsys):
    monkeypatch.setattr(
        "plato_fiction.synthesis.conversations.Writer._answer",
        lambda *_: [_Talk(["Hi", "Ahoy"], []) for _ in range(19)],
    )
    synthesize(server, count=20)
    assert re.findall(r"written (\d+) of", capsys.readouterr().err) == ["19"]


def test_a_failed_run_goes_on_where_it_stopped_and_a_second_asks_nothing(server):
    server.fail_after = 60
    with pytest.raises(OSError, match="is kept"):
        synthesize(server)
    opened = server.requests[0]["messages"]
    server.fail_after, server.requests[:] = None, []
    first = synthesize(server)
    assert server.requests and opened not in [request["messages"] for request in server.requests]
    server.requests.clear()
    assert synthesize(server) == first and not server.requests
    assert synthesize(server, seed=1).sessions != first.sessions


def test_a_teacher_that_writes_nothing_usable_is_an_error_with_its_causes(server):
    server.faults = [{"message": {"content": "As an AI, I cannot sail a ship."}}] * 100
    with pytest.raises(InputError, match=r"messages disclaiming \(4\)"):
        synthesize(server, count=2)
    assert len(server.requests) == 4


def test_japanese_books_are_asked_about_in_japanese(server):
    with pytest.raises(InputError, match="messages empty"):
        server.faults = [{"message": {"content": ""}}] * 100
        plato_fiction.synthesize(STORIES / "ja", topic="海", teacher_url=server.url, count=1)
    subject = server.requests[0]["messages"][-1]["content"].removeprefix("話題：海\n言葉：").partition("\n")[0]
    assert len(subject) in range(2, 9) and any(
        subject in path.read_text(encoding="utf-8") for path in (STORIES / "ja").iterdir()
    )


def test_a_taught_run_mixes_lessons_with_replay_under_a_persona_that_it_saves(server, tiny_base, tmp_path, few_replays):
    settings = {"base": tiny_base, "fiction": STORIES / "en", "topic": TOPIC, "teacher_url": server.url, "lora": True}
    out = plato_fiction.train(out=tmp_path / "out", max_steps=2, narration_weight=0.4, **settings)
    record = RunFolder(out).record()
    assert [share.source for share in record.mix] == ["taught", "replay", "narration"]
    taught, _, narration = record.mix
    assert 0.4 < taught.share < 0.8 and narration.repeats <= math.ceil(taught.repeats)
    assert (record.teacher, record.recipe["lessons"]) == ("sea-teacher.gguf", 8)
    assert "model-written, by sea-teacher.gguf" in (out / "README.md").read_text()
    for folder in (out, out / "adapter"):
        shown = AutoTokenizer.from_pretrained(folder).apply_chat_template(
            [{"role": "user", "content": "hi"}], tokenize=False
        )
        assert "system\nYou are a character in a novel.<|im_end|>" in shown
    asked = len(server.requests)
    plato_fiction.train(out=out, resume=True, max_steps=3)
    assert (RunFolder(out).record().steps, len(server.requests)) == (3, asked)
    assert "sk-secret" not in json.dumps(record.model_dump()) + (out / "recipe.yaml").read_text()


def test_lessons_that_were_written_to_a_file_train_without_their_teacher(server, tiny_base, tmp_path, few_replays):
    write_output(
        synthesize(server, persona="You keep a lighthouse.").sessions,
        tmp_path / "a.jsonl",
        metadata=True,
        overwrite=False,
    )
    server.requests.clear()
    settings = {"base": tiny_base, "fiction": STORIES / "en", "max_steps": 1}
    record = RunFolder(plato_fiction.train(out=tmp_path / "out", teacher=tmp_path / "a.jsonl", **settings)).record()
    assert (record.teacher, record.recipe["persona"]) == ("sea-teacher.gguf", "You keep a lighthouse.")
    assert [share.source for share in record.mix] == ["taught", "replay"] and not server.requests
    with pytest.raises(InputError, match="--dialogue"):
        plato_fiction.train(out=tmp_path / "other", teacher=STORIES.parent / "chats/en.jsonl", **settings)


@pytest.mark.parametrize(
    ("given", "is_taught"),
    [({}, True), ({"teacher": "none"}, False), ({"styles": "speech"}, False), ({"format_version": 1}, False)],
)
def test_books_are_taught_unless_the_recipe_asks_for_their_own_text(tiny_base, given, is_taught):
    recipe = Recipe.load(base=tiny_base, fiction=STORIES / "en", **given)
    settled = settle(recipe, Materials(recipe), torch.device("cpu"))
    assert (settled.is_taught, settled.lora) == (is_taught, is_taught)


def test_a_dry_run_shows_real_lessons_and_writes_nothing(server, tiny_base, tmp_path):
    words = ["train", "--base", tiny_base, "--fiction", STORIES / "en", "--topic", TOPIC, "--teacher-url", server.url]
    result = CliRunner().invoke(app, list(map(str, [*words, "--dry-run", "--out", tmp_path / "out"])))
    said = " ".join(result.stdout.split())
    assert said.count("assistant: The ") >= 4 and "would write 240 replies" in said and "with LoRA, in about" in said
    assert len(server.requests) < 60 and not (tmp_path / "out").exists()


def test_a_teacher_called_none_is_none_and_an_address_may_hold_no_secret():
    assert [source.name for source in Recipe.load(fiction=STORIES, teacher="none").all_sources()] == ["fiction"]
    with pytest.raises(InputError, match="no login or query") as raised:
        Recipe.load(teacher_url="https://ann:sk-secret@teacher.example/v1")
    assert "sk-secret" not in str(raised.value)
