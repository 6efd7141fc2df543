"""What any release stored must open in every later one. The fixtures are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

import plato_fiction
from plato_fiction import Recipe, load_model, load_sessions
from plato_fiction.model import ChatEncoder
from plato_fiction.runs.folder import RunFolder

FIXTURES = Path(__file__).parent / "fixtures"
V1 = FIXTURES / "v1"
every_version = pytest.mark.parametrize("stored", [V1, FIXTURES / "v2"], ids=["1", "2"])


def check_logits(model, stored):
    expected = json.loads((stored / "expected.json").read_bytes())
    logits = model(torch.tensor([expected["input_ids"]])).logits[0, -1, :16]
    assert logits.tolist() == pytest.approx(expected["logits"], abs=1e-4)


@every_version
def test_the_checkpoint_reads_a_chat_as_it_did(stored):
    model, tokenizer = (kind.from_pretrained(stored / "model") for kind in (AutoModelForCausalLM, AutoTokenizer))
    expected = json.loads((stored / "expected.json").read_bytes())
    assert ChatEncoder(tokenizer, model.config).encode_prompt(expected["messages"]) == expected["input_ids"]
    check_logits(model, stored)


@every_version
def test_the_adapter_opens_on_its_base(stored):
    check_logits(load_model(stored / "model/adapter")[0], stored)


def test_the_sessions_come_back_whole():
    stored = [json.loads(line) for line in (V1 / "sessions.jsonl").read_bytes().splitlines()]
    assert load_sessions(V1 / "sessions.jsonl").to_list() == stored


@every_version
def test_the_recipe_keeps_its_meaning_and_runs(stored, tmp_path):
    recipe = Recipe.load(stored / "recipe.yaml")
    assert (recipe.lora, recipe.strength, recipe.context) == (True, 0.5, "bidirectional")
    resolved = Recipe.load(plato_fiction.train(recipe, out=tmp_path) / "recipe.yaml")
    assert resolved.model_dump(include=recipe.model_fields_set) == recipe.model_dump(include=recipe.model_fields_set)


def test_a_manifest_still_tells_our_files_from_the_users(tmp_path):
    run = RunFolder(shutil.copytree(FIXTURES / "v2/model", tmp_path / "out"))
    (run.path / "tokenizer.json").write_text("mine")
    assert run.owns("model.safetensors") and not run.owns("tokenizer.json")
    assert [share.source for share in run.record().mix] == ["fiction", "letters"]


@pytest.fixture
def old_run(tmp_path):
    """A finished LoRA run of four steps, with a checkpoint at two and no manifest."""
    out = shutil.copytree(V1 / "run", tmp_path / "out")
    for path in [*out.rglob("*.yaml"), *out.rglob("*.json")]:
        path.write_bytes(path.read_bytes().replace(b"/v1/", V1.as_posix().encode() + b"/"))
    (out / "notes.txt").write_text("mine")
    return out


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_finished_run_of_format_1_opens_and_is_left_as_it_is_by_resume(old_run):
    before, run = contents(old_run), RunFolder(old_run)
    assert (run.record().steps, run.recipe().fiction) == (4, [str(V1 / "sessions.jsonl")])
    plato_fiction.train(out=old_run, resume=True)
    assert contents(old_run) == before


def test_an_unfinished_run_of_format_1_resumes(old_run):
    finished = load_file(old_run / "model.safetensors")
    for path in set(old_run.iterdir()) - {old_run / "checkpoints", old_run / "notes.txt"}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(plato_fiction.InputError, match="unfinished run"):
        plato_fiction.train(V1 / "recipe.yaml", out=old_run)
    plato_fiction.train(out=old_run, resume=True)
    torch.testing.assert_close(load_file(old_run / "model.safetensors"), finished, atol=1e-4, rtol=0)
    assert RunFolder(old_run).steps_saved() == [2, 4]


def test_a_run_of_format_1_is_overwritten_but_for_what_the_user_wrote(old_run, settings):
    with (old_run / "README.md").open("a") as card:
        card.write("Thanks to my crew.")
    plato_fiction.train(out=old_run, overwrite=True, **settings)
    assert not (old_run / "adapter").exists() and not (old_run / "checkpoints/checkpoint-2").exists()
    assert (old_run / "notes.txt").read_text() == "mine" and "my crew" in (old_run / "README.md").read_text()


def test_a_model_that_init_made_in_format_1_is_overwritten(tmp_path, tiny_base):
    out = plato_fiction.init(shutil.copytree(V1 / "model/base", tmp_path / "new"), base=tiny_base, overwrite=True)
    assert load_model(out)[0].config.causal_tokens == 1


def test_an_adapter_of_format_1_takes_the_base_that_moved_with_it(tmp_path, tiny_checkpoint):
    moved = shutil.copytree(V1 / "model", tmp_path / "moved")
    (moved / "run.json").write_text("{}")
    other, settings = shutil.copytree(tiny_checkpoint, tmp_path / "out/base"), moved / "adapter/adapter_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"base_model_name_or_path": str(other)}))
    check_logits(load_model(moved / "adapter")[0], V1)
