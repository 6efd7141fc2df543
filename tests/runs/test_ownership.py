"""We replace or delete only what we wrote and the user has not changed."""

import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
import tiny
import torch
from filelock import FileLock
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, TrainerState

import plato_fiction
from plato_fiction import InputError, load_model
from plato_fiction.evaluation import evaluate_models
from plato_fiction.runs.folder import RunFolder

IDS = torch.arange(3, 40)[None]
HARMLESS = [
    *("README.md", "notes.txt", ".lock", ".partial/a", "base/emma.txt", "adapter/mine.txt", "adapter/README.md"),
    *("checkpoints/mine.pt", "checkpoints/checkpoint-2/notes.txt", "checkpoints/checkpoint-900/plot.png", "本/海.txt"),
]
IN_THE_WAY = [
    *("config.json", "recipe.yaml", "run.json", "evaluation.json", "model.safetensors", "tokenizer.model", "base"),
    *("base/config.json", "checkpoints/recipe.yaml", "checkpoints/checkpoint-4/optimizer.pt", "results.json"),
    *("checkpoints/checkpoint-6/trainer_state.json", "report.html"),
]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(folder, name, text="mine"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, encoding="utf-8")


class Killed(BaseException):
    pass


def kill_after(monkeypatch, writes):
    """From that many renames, deletions and saves on, each fails, so that nothing is tidied away either."""

    def mortal(operation):
        def call(*args, **kwargs):
            nonlocal writes
            if (writes := writes - 1) < 0:
                raise Killed
            return operation(*args, **kwargs)

        return call

    for owner, name in [(Path, "replace"), (Path, "unlink"), (shutil, "move"), (shutil, "rmtree"), (torch, "save")]:
        monkeypatch.setattr(owner, name, mortal(getattr(owner, name)))
    monkeypatch.setattr(TrainerState, "save_to_json", mortal(TrainerState.save_to_json))


@pytest.fixture
def quick_evaluate(tmp_path, monkeypatch):
    from plato_fiction.evaluation import comparing

    build_probes = comparing.build_probes
    monkeypatch.setattr(comparing, "build_probes", lambda contexts, **_: build_probes(contexts)[: len(contexts)])

    def evaluate(model, out, contexts=1, **options):
        put(tmp_path, "contexts.txt", "".join(f"Is ship {number} ready?\n" for number in range(contexts)))
        options |= {"contexts": [tmp_path / "contexts.txt"], "base": False, "samples": 1, "max_new_tokens": 2}
        return evaluate_models([model], out, overwrite=True, **options)

    return evaluate


@pytest.mark.parametrize("seed", range(8))
def test_no_sequence_of_commands_and_kills_changes_a_file_of_the_users(seed, settings, tmp_path, quick_evaluate):
    rng, out, theirs = random.Random(seed), tmp_path / "out", {}
    settings = settings | {"save_steps": 2, "validation_share": 0, "per_device_train_batch_size": 1}
    commands = [
        lambda: plato_fiction.train(out=out, lora=rng.random() < 0.5, **settings),
        lambda: plato_fiction.train(
            out=out, overwrite=True, lora=rng.random() < 0.5, seed=rng.randrange(9), **settings
        ),
        lambda: plato_fiction.train(out=out, resume=True, **settings | {"max_steps": rng.choice([4, 6])}),
        lambda: plato_fiction.init(out, base=settings["base"], overwrite=True),
        lambda: quick_evaluate(out, out),
    ]
    for command in [commands[0], *rng.choices(commands, [1, 4, 3, 1, 2], k=7)]:
        with pytest.MonkeyPatch.context() as patch, suppress(InputError, Killed):
            if rng.random() < 0.5:
                kill_after(patch, rng.randrange(4, 90))
            command()
        assert {name: (out / name).read_text(encoding="utf-8") for name in theirs} == theirs
        for name in [name for name in theirs if name in IN_THE_WAY and rng.random() < 0.7]:
            (out / name).unlink()
            del theirs[name]
        for name in [rng.choice(HARMLESS), rng.choice(HARMLESS + IN_THE_WAY)]:
            with suppress(OSError):  # There may be a folder of that name, or a file where it needs one.
                put(out, name, text := rng.choice(["mine", '{"mine": 1}']))
                theirs[name] = text

    # Whatever a kill left is still known to be ours.
    for name in set(theirs) & set(IN_THE_WAY):
        (out / name).unlink()
        del theirs[name]
    load_model(plato_fiction.train(out=out, overwrite=True, lora=True, **settings) / "adapter")
    assert {name: (out / name).read_text(encoding="utf-8") for name in theirs} == theirs


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_project_of_the_users_is_never_taken_for_a_run(settings, tmp_path, overwrite):
    for name in ("README.md", "config.json", "run.json", "checkpoints/checkpoint-5/model.safetensors"):
        put(tmp_path, name, '{"mine": 1}')
    put(tmp_path, "base/emma.txt", "The ship sailed at dawn, and the whole town came down to the quay to watch her go.")
    before = contents(tmp_path)
    for command in (
        lambda: plato_fiction.train(out=tmp_path, overwrite=overwrite, **settings | {"fiction": tmp_path / "base"}),
        lambda: plato_fiction.train(out=tmp_path, resume=True, **settings),
        lambda: plato_fiction.init(tmp_path, base=settings["base"], overwrite=overwrite),
    ):
        with pytest.raises(InputError, match=r"holds other files. Choose a new or empty folder.$"):
            command()
    assert contents(tmp_path) == before


def test_overwriting_keeps_an_edited_card_and_names_any_other_edit(settings, tmp_path):
    out = plato_fiction.train(out=tmp_path, **settings)
    put(out, "README.md")
    plato_fiction.train(out=out, overwrite=True, lora=True, **settings)
    assert (out / "README.md").read_text() == "mine" and (out / "adapter").is_dir()
    put(out, "generation_config.json", "{}")
    before = contents(out)
    with pytest.raises(InputError, match=r"would be lost: generation_config\.json\."):
        plato_fiction.train(out=out, overwrite=True, **settings)
    assert contents(out) == before


def test_resuming_a_finished_run_changes_nothing(settings, tmp_path, quick_evaluate):
    out = plato_fiction.train(out=tmp_path / "out", **settings)
    quick_evaluate(out, tmp_path / "report")
    put(out, "README.md")
    for _ in ("with checkpoints", "without"):
        before = contents(out)
        plato_fiction.train(out=out, resume=True, logging_steps=1, **settings)
        assert contents(out) == before and out / "evaluation.json" in before
        shutil.rmtree(out / "checkpoints", ignore_errors=True)


def test_the_cards_figures_give_way_only_to_fuller_ones_on_its_topic(settings, tmp_path, quick_evaluate):
    out = plato_fiction.train(out=tmp_path / "out", **settings)
    kept = []
    for contexts, topic in [(3, "ships"), (1, "ships"), (5, "cooking"), (4, "ships")]:
        quick_evaluate(out, tmp_path / "report", contexts, topic=topic)
        kept.append(json.loads((out / "evaluation.json").read_text())["replies"])
    assert kept == [3, 3, 3, 4]


def test_an_evaluation_never_replaces_a_file_of_the_users(tiny_base, tmp_path, quick_evaluate):
    put(tmp_path, "report/results.json", '{"mine": 1}')
    with pytest.raises(InputError, match=r"would be lost: results\.json"):
        quick_evaluate(tiny_base, tmp_path / "report")


def test_an_adapter_never_loads_on_the_base_of_a_later_run(settings, tmp_path):
    tokenizer = tiny.tokenizer(tiny.CHATML)
    for part in (tokenizer, tiny.backbone(len(tokenizer), tie_word_embeddings=True, initializer_range=0.1)):
        part.save_pretrained(tmp_path / "other")
    first = plato_fiction.train(out=tmp_path / "out", lora=True, **settings).rename(tmp_path / "first")
    plato_fiction.train(out=tmp_path / "out", lora=True, **settings | {"base": tmp_path / "other"})
    assert torch.equal(load_model(first / "adapter")[0](IDS).logits, load_model(first)[0](IDS).logits)
    for stock in (AutoPeftModelForCausalLM, AutoModelForCausalLM):
        with pytest.raises((OSError, ValueError), match="content-"):
            stock.from_pretrained(first / "adapter")
    shutil.rmtree(first / "base")
    with pytest.raises(InputError, match="no longer holds it"):
        load_model(first / "adapter")


@pytest.mark.parametrize(
    "change", [{"learning_rate": 0.5}, {"seed": 7}, {"weight_decay": 0.1}, {"per_device_train_batch_size": 1}]
)
def test_resume_refuses_a_setting_that_would_not_take_effect_from_the_start(settings, tmp_path, change):
    plato_fiction.train(out=tmp_path, **settings)
    with pytest.raises(InputError, match=r"cannot change|rows in an update changed"):
        plato_fiction.train(out=tmp_path, resume=True, max_steps=6, **change)


def test_resume_may_lengthen_a_run_and_split_its_updates(settings, tmp_path):
    settings = settings | {"lr_scheduler_type": "constant", "per_device_train_batch_size": 4, "optim": "sgd"}
    settings |= {"learning_rate": 0.1, "strength": 1}
    unbroken = plato_fiction.train(out=tmp_path / "unbroken", **settings | {"max_steps": 6})
    out = plato_fiction.train(out=tmp_path / "out", **settings)
    with pytest.raises(InputError, match="4 steps already"):
        plato_fiction.train(out=out, resume=True, max_steps=2)
    plato_fiction.train(out=out, resume=True, max_steps=6, per_device_train_batch_size=2, gradient_accumulation_steps=2)
    torch.testing.assert_close(*(load_file(folder / "model.safetensors") for folder in (out, unbroken)))
    assert RunFolder(out).steps_saved() == [6]


def test_resume_refuses_changed_books(settings, tmp_path):
    books = Path(shutil.copy(settings["fiction"], tmp_path))
    out = plato_fiction.train(out=tmp_path / "out", **settings | {"fiction": books})
    books.write_text("".join(books.read_text().splitlines(keepends=True)[1:]))
    with pytest.raises(InputError, match="books or dialogue changed"):
        plato_fiction.train(out=out, resume=True, max_steps=6)


def test_a_run_that_diverged_at_once_resumes_with_a_lower_rate(settings, tmp_path):
    with pytest.raises(InputError, match="finite"):
        plato_fiction.train(out=tmp_path, learning_rate=1e30, **settings)
    assert (
        "| learning_rate | 0.001 |"
        in (plato_fiction.train(out=tmp_path, resume=True, learning_rate=1e-3) / "README.md").read_text()
    )


def test_the_lock_is_never_deleted_while_it_is_held(settings, tmp_path, monkeypatch):
    """Windows cannot do that."""
    unlink = Path.unlink

    def unlink_as_windows_does(path, **options):
        if path.name.endswith("lock") and path.exists():
            FileLock(path, timeout=0).acquire().lock.release()
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", unlink_as_windows_does)
    with RunFolder(tmp_path / "unused").claimed():
        pass
    plato_fiction.init(tmp_path / "new", base=settings["base"])
    assert [path.name for path in tmp_path.iterdir()] == ["new"]
