import json
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, pipeline
from typer.testing import CliRunner

import plato_fiction
from plato_fiction import InputError, PlatoKTrainer, Recipe, load_model
from plato_fiction.cli import app
from plato_fiction.runs.folder import RunFolder
from plato_fiction.training import defaults, forecast, materials, saving

RECIPES = Path(__file__).parents[2] / "examples/recipes"
IDS = torch.arange(3, 40)[None]


def weights(out):
    return load_file(out / "model.safetensors")


def test_lora_leaves_a_merged_model_its_adapter_and_a_record(settings, tmp_path):
    out = plato_fiction.train(out=tmp_path / "出力 one", lora=True, learning_rate=0.01, **settings)
    expected = AutoModelForCausalLM.from_pretrained(out)(IDS).logits
    assert not torch.allclose(load_model(settings["base"])[0](IDS).logits, expected, atol=1e-2)
    adapter = AutoPeftModelForCausalLM.from_pretrained(out / "adapter")
    torch.testing.assert_close(adapter(IDS).logits, expected, atol=1e-4, rtol=1e-4)
    chat = pipeline("text-generation", str(out))([{"role": "user", "content": "hi"}], max_new_tokens=3)
    assert chat[0]["generated_text"][-1]["role"] == "assistant"

    record = json.loads((out / "run.json").read_text())
    assert [part["source"] for part in record["mix"]] == ["fiction", "dialogue"]
    assert record["losses"]["after"]["fiction"] < record["losses"]["before"]["fiction"]
    assert record["versions"]["torch"].startswith(torch.__version__.partition("+")[0])
    assert Recipe.load(out / "recipe.yaml").training == record["recipe"]["training"]
    assert (record["base"], record["recipe"]["fiction"]) == (Path(settings["base"]).name, ["narration.jsonl"])
    assert str(tmp_path.parent) not in (out / "run.json").read_text()
    assert len({path.stat().st_mode for path in out.rglob("*") if path.is_file() and path.name != "lock"}) == 1
    assert len(ElementTree.parse(out / "loss.svg").findall("{*}polyline")) == 3

    moved = out.rename(tmp_path / "moved")
    assert torch.equal(load_model(moved / "adapter")[0](IDS).logits, expected)


@pytest.mark.parametrize("lora", [False, True])
def test_strength_keeps_that_share_of_the_change(settings, tmp_path, lora):
    settings = settings | {"turn_embeddings": True}
    whole, half = (
        weights(plato_fiction.train(out=tmp_path / str(strength), strength=strength, lora=lora, **settings))
        for strength in (1.0, 0.5)
    )
    start = load_model(settings["base"])[0].state_dict()
    assert not torch.equal(whole["model.type_embeddings.weight"], start["model.type_embeddings.weight"])
    torch.testing.assert_close(half, {name: (whole[name] + start[name]) / 2 for name in whole}, atol=1e-6, rtol=0)


@pytest.mark.parametrize(("lora", "left_out"), [(False, "fiction"), (True, "dialogue")])
def test_a_plain_model_from_either_source_loads_with_transformers_alone(settings, tmp_path, lora, left_out):
    out = plato_fiction.train(out=tmp_path, plain=True, lora=lora, **settings | {left_out: None})
    assert not list(out.glob("*.py"))
    config, tokenizer = (json.loads((out / name).read_bytes()) for name in ("config.json", "tokenizer_config.json"))
    assert "auto_map" not in config
    assert config["rope_theta"] == config["rope_parameters"]["rope_theta"]
    assert tokenizer["chat_template"]
    assert (out / "Modelfile").read_bytes().startswith(b"FROM .\nTEMPLATE")
    model = AutoModelForCausalLM.from_pretrained(out, trust_remote_code=False)
    assert type(model).__name__ == "LlamaForCausalLM"
    assert not torch.equal(model(IDS).logits, load_model(settings["base"])[0](IDS).logits)
    torch.testing.assert_close(load_model(out)[0](IDS).logits, model(IDS).logits)


def interrupt_after(step, monkeypatch):
    original = PlatoKTrainer.training_step

    def training_step(self, *args):
        if self.state.global_step == step - 1:
            signal.raise_signal(signal.SIGINT)
        return original(self, *args)

    monkeypatch.setattr(PlatoKTrainer, "training_step", training_step)


@pytest.mark.parametrize("lora", [False, True])
def test_ctrl_c_then_a_kill_during_a_save_then_resume_equals_an_unbroken_run(settings, tmp_path, monkeypatch, lora):
    options = settings | {"lora": lora, "strength": 0.5, "per_device_train_batch_size": 4}
    unbroken, out = plato_fiction.train(out=tmp_path / "unbroken", **options), tmp_path / "out"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match=r"step 2.*--resume"):
        interrupt_after(2, patch)
        plato_fiction.train(out=out, **options)
    assert not (out / "config.json").exists()
    torn = shutil.copytree(out / "checkpoints/checkpoint-2", out / "checkpoints/checkpoint-3")
    (torn / "optimizer.pt").write_bytes(b"")
    (torn / "trainer_state.json").write_text('{"glo')

    with pytest.raises(InputError, match="--resume or --overwrite"):
        plato_fiction.train(out=out, **options)
    with pytest.raises(InputError, match="cannot change"):
        plato_fiction.train(out=out, resume=True, lora=not lora)
    plato_fiction.train(out=out, resume=True)
    torch.testing.assert_close(weights(out), weights(unbroken), rtol=0, atol=0)
    plato_fiction.train(out=out, resume=True)
    torch.testing.assert_close(weights(out), weights(unbroken), rtol=0, atol=0)


def test_a_result_is_replaced_only_when_asked_and_only_by_a_whole_one(settings, tmp_path, monkeypatch):
    out = plato_fiction.train(out=tmp_path, lora=True, **settings)
    before = weights(out)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds a result"):
        plato_fiction.train(out=out, **settings)
    with RunFolder(out).claimed(), pytest.raises(InputError, match="Another job"):
        plato_fiction.train(out=out, overwrite=True, **settings)

    def disk_full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(saving, "draw_losses", disk_full)
        plato_fiction.train(out=out, overwrite=True, **settings)
    torch.testing.assert_close(weights(out), before, rtol=0, atol=0)

    plato_fiction.train(out=out, overwrite=True, **settings)
    assert not (out / "adapter").exists() and not (out / "base").exists()
    assert (out / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("room", [20_000, 150_000], ids=["for no weights", "for weights but not the optimiser"])
def test_a_failed_write_is_named_and_the_run_resumes(settings, tmp_path, room):
    unbroken = plato_fiction.train(out=tmp_path / "unbroken", **settings)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=r"No space is left .* --resume") as raised:
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
            plato_fiction.train(out=tmp_path / "out", **settings)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not isinstance(raised.value.__cause__, OSError)
    out = plato_fiction.train(out=tmp_path / "out", resume=True)
    torch.testing.assert_close(weights(out), weights(unbroken), rtol=0, atol=0)


def test_an_adapter_keeps_a_context_that_differs_from_its_converted_base(settings, tmp_path, tiny_checkpoint):
    out = plato_fiction.train(out=tmp_path, lora=True, context="causal", **settings | {"base": tiny_checkpoint})
    assert [load_model(path)[0].config.context for path in (out, out / "adapter")] == ["causal", "causal"]
    with pytest.raises(InputError, match="base is inside"):
        plato_fiction.train(out=out, overwrite=True, **settings | {"base": out})


def test_a_run_that_failed_before_any_checkpoint_can_be_run_again(settings, tmp_path):
    with pytest.raises(InputError, match="finite"):
        plato_fiction.train(out=tmp_path, learning_rate=1e30, **settings)
    assert (plato_fiction.train(out=tmp_path, **settings) / "config.json").exists()


def test_further_sources_are_mixed_logged_and_recorded_by_name(settings, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "examples/stories/en/the-keeper.txt", tmp_path / "play.txt")
    text = "sources:\n- {name: plays, paths: play.txt, styles: speech, weight: 3, min_reply_words: 2}\n"
    (tmp_path / "r.yaml").write_text(text)
    out = plato_fiction.train(tmp_path / "r.yaml", out=tmp_path / "out", fiction_share=0.5, **settings)
    mix = RunFolder(out).record().mix
    assert {share.source: share.share for share in mix} == pytest.approx(
        {"fiction": 1 / 8, "dialogue": 1 / 8, "plays": 6 / 8}, abs=0.05
    )
    assert "| plays |" in (out / "README.md").read_text() and "plays loss" in (out / "loss.svg").read_text()
    assert Recipe.load(out / "recipe.yaml").sources[0].paths == [str(tmp_path / "play.txt")]


def test_books_are_read_once(tiny_base, tmp_path, monkeypatch):
    read, styles = materials.load_with_reports, []
    monkeypatch.setattr(
        materials, "load_with_reports", lambda *given, **options: styles.append(given[1]) or read(*given, **options)
    )
    plato_fiction.train(
        out=tmp_path, base=tiny_base, fiction=RECIPES.parent / "stories/en", teacher="none", max_steps=1
    )
    assert styles == ["speech"]


@pytest.mark.parametrize(
    ("change", "stated"),
    [
        ({"fiction": None, "topic": "whales"}, {"topic": None, "keep": None, "fiction_share": None, "lora_rank": None}),
        ({"keep": 1, "topic": "whales"}, {"topic": None, "fiction_share": "0.9"}),
        ({"max_length": 4096}, {"max_length": "256"}),
    ],
)
def test_the_card_states_only_what_happened(settings, tmp_path, change, stated):
    card = (plato_fiction.train(out=tmp_path, **settings | change) / "README.md").read_text()
    rows = dict(re.findall(r"^\| (\w+) \| (\S+) \|$", card, re.MULTILINE))
    assert {name: rows.get(name) for name in stated} == stated
    assert "whales" not in card


@pytest.mark.parametrize(
    "text",
    [
        "fiction: a\nfiction: b",
        "training:\n  seed: 1\n  seed: 2",
        "seed: 1\ntraining:\n  seed: 2",
        "fiction: a\nsources: [{name: fiction, paths: b}]",
    ],
)
def test_a_setting_given_twice_is_refused(tmp_path, text):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(InputError, match="is given twice"):
        Recipe.load(tmp_path / "r.yaml")


@pytest.mark.parametrize("flags", [["--set", "seed=1", "--set", "seed=2"], ["--set", "fiction=a", "--fiction", "b"]])
def test_a_flag_given_twice_is_refused(flags):
    with pytest.raises(InputError, match="is given twice"):
        CliRunner().invoke(app, ["train", *flags, "--out", "unused"], catch_exceptions=False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fiction": "no/such/books"}, "no such file"),
        ({"fiction": None, "dialogue": None}, "nothing to train on"),
        ({"base": "./nowhere"}, "no model folder"),
        ({"learning_rat": 0.1}, "Did you mean 'learning_rate'"),
        ({"fiction_shar": 0.1}, "Did you mean 'fiction_share'"),
        ({"fiction_share": 2}, "fiction_share: .* less than 1"),
        ({"sources": [{"name": "a", "paths": "b", "styles": ["speech", "taught"]}]}, "source of their own"),
        ({"learning_rate": "fast"}, "learning_rate: .* number"),
        ({"lr_scheduler_type": "wavy"}, "wavy"),
        ({"label_smoothing_factor": 0.1}, "label_smoothing_factor"),
        ({"plain": True, "context": "bidirectional"}, "no prefix mask"),
    ],
)
def test_bad_settings_give_one_line_and_leave_nothing(settings, tmp_path, change, message):
    with pytest.raises(InputError, match=message) as raised:
        plato_fiction.train(out=tmp_path / "out", **settings | change)
    assert "\n" not in str(raised.value)
    assert not (tmp_path / "out").exists()


def test_the_command_under_a_launcher_saves_one_model_and_says_so_once(settings, tmp_path):
    options = [
        f"--set={name}={value}" for name, value in (settings | {"use_cpu": True, "turn_embeddings": True}).items()
    ]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    command = [*launcher, "--local-addr=127.0.0.1", "-m", "plato_fiction", "train", *options, "--no-compare"]
    result = subprocess.run([*command, "--lora", "--out", tmp_path], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Saved in") == 1
    assert load_model(tmp_path)[0].model.type_embeddings.weight.any()


def test_a_mistyped_path_is_refused_before_torch_loads(tmp_path):
    program = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))\n"
    program += "from plato_fiction.cli import main; main()"
    command = [sys.executable, "-c", program, "train", "--fiction", "boks", "--max-steps", "3", "--out", "out"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("False\n", "error: boks: no such file or folder\n")


def test_a_second_job_is_told_of_the_first_whatever_that_has_written(settings, tmp_path):
    with RunFolder(tmp_path).claimed():
        (tmp_path / "checkpoints/checkpoint-1").mkdir(parents=True)
        with pytest.raises(InputError, match="Another job"):
            plato_fiction.train(out=tmp_path, **settings)


@pytest.mark.parametrize(("bfloat16", "steps"), [(True, 40), (False, 22)])
def test_a_default_run_on_a_cpu_is_shorter_without_bfloat16(monkeypatch, bfloat16, steps):
    monkeypatch.setattr(forecast, "has_fast_bf16", lambda _: bfloat16)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    assert defaults.run_length(Recipe(), 10**7, 2048, 135_000_000, torch.device("cpu")) == steps


@pytest.mark.parametrize(
    ("language", "cores", "gigabytes", "lesson_tokens", "size"),
    [("en", 2, 16, 41_000, "1.7B"), ("en", 8, 16, 41_000, "3B"), ("en", 8, 8, 41_000, "1.7B"),
     ("en", 1, 16, 41_000, "360M"), ("en", 8, 16, None, "135M"), ("ja", 8, 16, 41_000, "3B"),
     ("ja", 2, 16, None, "350m")],
)  # fmt: skip
def test_the_default_base_is_the_largest_that_speaks_the_language_and_takes_under_an_hour(
    monkeypatch, language, cores, gigabytes, lesson_tokens, size
):
    for name, value in {"has_fast_bf16": False, "has_fast_int8": True, "memory_of": gigabytes * 1e9}.items():
        monkeypatch.setattr(forecast, name, lambda _, value=value: value)
    monkeypatch.setattr(torch, "get_num_threads", lambda: cores)
    assert size in forecast.choose_base(language, torch.device("cpu"), lesson_tokens).split("-")


def test_turns_with_slurs_are_counted_as_a_run_begins(settings, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("plato_fiction.data.selection.slurs.holds_slur", lambda text: "zzz" in text)
    turns = [
        {"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(["hi", "tea", "zzz", "no"])
    ]
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": turns, "salt": str(tmp_path)}))
    for keep in (False, True):
        given = {"dialogue": tmp_path / "chats.jsonl", "keep_slurs": keep}
        plato_fiction.train(out=tmp_path / str(keep), **settings | given)
        assert ("Left out of the dialogue: 1 turns with slurs" in capsys.readouterr().out) is not keep


def test_an_empty_book_fails_the_command_with_one_line(tmp_path):
    (tmp_path / "empty.txt").touch()
    command = [sys.executable, "-m", "plato_fiction", "train", "--fiction", "empty.txt", "--out", "out"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    [line] = result.stderr.strip().splitlines()
    assert "empty.txt: empty" in line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_is_read_as_people_write_it_and_flags_override_it(tmp_path, encoding):
    (tmp_path / "books").mkdir()
    text = "fiction: books\ntopic: 海\nlora: yes\nlearning_rate: 1e-4\ntraining:\n  save_strategy: no\n  max_steps: 9\n"
    (tmp_path / "r.yaml").write_text(text, encoding=encoding, newline="\r\n")
    recipe = Recipe.load(tmp_path / "r.yaml", max_steps=3, lora=False)
    assert (recipe.fiction, recipe.topic, recipe.lora) == ([str(tmp_path / "books")], "海", False)
    assert recipe.training == {"learning_rate": 1e-4, "save_strategy": "no", "max_steps": 3}


def test_the_commands_pretrain_a_preset_on_japanese(tmp_path):
    lines = [
        f"{who}は{where}へ行きました。" for who in ("猫", "船長", "姉") for where in ("港", "がっこう", "海", "山")
    ]
    chats = [
        {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]}
        for question in lines
        for answer in lines
    ]
    corpus = tmp_path / "chats.jsonl"
    corpus.write_text("".join(json.dumps(chat) + "\n" for chat in chats))

    def run(*words):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    run("init", "--preset", "plato-k-tiny", "--corpus", corpus, "--out", tmp_path / "new")
    options = ["--max-steps", 10, "--set", "max_length=64", "--set", "per_device_train_batch_size=4", "--no-compare"]
    run(
        "train",
        RECIPES / "1-pretrain.yaml",
        "--base",
        tmp_path / "new",
        "--dialogue",
        corpus,
        *options,
        "--out",
        tmp_path / "out",
    )
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert record["losses"]["after"]["dialogue"] < 0.7 * record["losses"]["before"]["dialogue"]
    assert (record["languages"], record["recipe"]["context"]) == (["ja"], "bidirectional")

    shown = run("inspect", corpus, "--style", "dialogue", "--model", tmp_path / "out")
    assert lines[0] in shown
    assert [line.split()[0] for line in shown.strip().splitlines()[-4:]] == ["token", "role", "type", "label"]
