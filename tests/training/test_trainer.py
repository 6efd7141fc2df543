import os
import shutil
import subprocess
import sys
import threading
from functools import partialmethod
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny
import torch
from datasets import Dataset
from peft import AutoPeftModelForCausalLM, LoraConfig
from training import fit
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

from plato_fiction import InputError, PlatoKCollator, PlatoKTrainer, Source, load_model
from plato_fiction.support.hardware import can_compile
from plato_fiction.training.fast import compiling, cpu, loss
from plato_fiction.training.fast.path import embed

SESSIONS = tiny.sessions(12) + tiny.sessions(12, "narration")
IDS = torch.arange(3, 40)[None]


def trainer_for(tmp_path, parts=None, *, arguments=None, **options):
    model, tokenizer = parts or tiny.model()
    fields = {"use_cpu": True, "max_steps": 2, "learning_rate": 1e-2, "save_strategy": "no"} | (arguments or {})
    options = {"train_dataset": SESSIONS, "processing_class": tokenizer, "max_length": 128} | options
    return PlatoKTrainer(model, TrainingArguments(tmp_path, **fields), **options)


def gradients(model, total):
    model.zero_grad()
    total.backward()
    return {name: p.grad.clone() for name, p in model.named_parameters() if p.requires_grad} | {"loss": total.detach()}


def check_against_plain_path(trainer, **tolerance):
    """Packed rows, our attention and the chunked loss, against one sample at a time through the model's `labels`."""
    model, rows = trainer.model.train(), [trainer.train_dataset[row] for row in range(3)]
    fast = gradients(model, trainer.compute_loss(model, trainer.data_collator(rows), num_items_in_batch=100))
    with torch.compiler.set_stance("force_eager"):
        plain = sum(
            model(torch.tensor([sample.input_ids]), labels=torch.tensor([sample.labels]), num_items_in_batch=100).loss
            for row in rows
            for sample in row.samples
        )
        aside, outputs = trainer.compute_loss(model, trainer.data_collator(rows), True, num_items_in_batch=100)
    assert outputs.logits.ndim == 3
    for total in (plain, aside):
        torch.testing.assert_close(fast, gradients(model, total), **{"atol": 1e-5, "rtol": 1e-4} | tolerance)


@pytest.mark.parametrize("kind", ["gpt2", "gpt_neox", "llama", "qwen2", "qwen3", "mistral", "smollm3", "olmo", "phi"])
@pytest.mark.parametrize("context", ["bidirectional", "causal"])
@pytest.mark.parametrize("lora", [False, True])
def test_the_fast_path_gives_the_plain_paths_loss_and_gradients(tmp_path, monkeypatch, kind, context, lora):
    monkeypatch.setitem(loss.CHUNK, "cpu", 1)
    config = LoraConfig(init_lora_weights=False) if lora else None
    parts = tiny.model(kind, context=context, tie_word_embeddings=kind != "gpt_neox")
    trainer = trainer_for(tmp_path, parts, peft_config=config, max_length=256)
    for name, parameter in trainer.model.named_parameters():
        if "trainable_tokens_delta" in name:
            torch.nn.init.normal_(parameter, std=0.2)
    check_against_plain_path(trainer)


@pytest.mark.parametrize(("max_length", "window"), [(100, None), (128, 16)])
def test_odd_rows_and_sliding_windows_are_right_too(tmp_path, max_length, window):
    parts = tiny.model("mistral", context="causal", sliding_window=window)
    check_against_plain_path(trainer_for(tmp_path, parts, max_length=max_length))


@pytest.mark.skipif(not can_compile("cpu"), reason="needs a C++ compiler")
def test_compiled_blocks_are_right(tmp_path):
    trainer = trainer_for(tmp_path, compile=True, arguments={"per_device_train_batch_size": 3})
    trainer.train()
    with torch.profiler.profile() as profile:
        check_against_plain_path(trainer)
    assert sum(event.name == "CompiledFunction" for event in profile.events()) == 2  # once for each block


@pytest.mark.parametrize(("tokens", "bf16", "expected"), [(85e3, True, True), (85e3, False, False), (9e3, True, False)])
def test_a_cpu_compiles_a_shorter_run_in_bfloat16(tmp_path, monkeypatch, tokens, bf16, expected):
    monkeypatch.setattr(compiling, "can_compile", lambda _: True)
    model, args = SimpleNamespace(num_parameters=lambda: 135e6), TrainingArguments(tmp_path, use_cpu=True, bf16=bf16)
    assert compiling.worth_compiling(model, tokens, args) is expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP")
def test_threads_are_parked_only_while_others_take_our_cores(monkeypatch):
    clock = SimpleNamespace(now=0.0, others=0.0)
    monkeypatch.setattr(cpu, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(cpu, "_seconds_of_others", lambda _: clock.others)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    threads, before, parked = cpu.YieldingThreads(), set(threading.enumerate()), []
    for cores_of_others in (0, 1, 1.6, 1.6, 0.1, 2):  # One core is spare.
        clock.now, clock.others = clock.now + 1, clock.others + cores_of_others
        threads.adapt()
        parked.append(len(set(threading.enumerate()) - before))
    threads.close()
    assert parked == [0, 0, 3, 3, 0, 3] and set(threading.enumerate()) <= before


def test_a_broken_compiler_costs_only_speed(tmp_path, monkeypatch):
    attempts = []

    def broken(*_):
        attempts.append(1)
        raise RuntimeError("omp.h: no such file")

    monkeypatch.setattr(torch.nn.Module, "compile", partialmethod(torch.nn.Module.compile, backend=broken))
    torch.compiler.reset()
    assert trainer_for(tmp_path, compile=True).train().global_step == 2
    torch.compiler.reset()
    assert attempts


def test_a_machine_without_a_compiler_does_not_try(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert not can_compile("cpu")


def test_accumulation_and_processes_give_the_same_weights(tmp_path):
    tests = Path(__file__).parents[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    command = [*launcher, "--local-addr=127.0.0.1", fit.__file__, tmp_path]
    result = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tests)}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    two_processes = torch.load(tmp_path / "weights.pt")

    expected = fit.fit(fit.build(tmp_path, 8, 1))
    assert not torch.allclose(expected["lm_head.weight"], tiny.model(tie_word_embeddings=True)[0].lm_head.weight)
    torch.testing.assert_close(fit.fit(fit.build(tmp_path, 2, 4)), expected)
    torch.testing.assert_close(two_processes, expected)


@pytest.mark.parametrize("length", [{"max_steps": -1, "num_train_epochs": 3}, {"max_steps": 12}])
def test_a_run_resumed_inside_its_second_epoch_equals_an_unbroken_one(tmp_path, length):
    arguments = length | {"save_strategy": "steps", "save_steps": 1, "per_device_train_batch_size": 8}
    unbroken = trainer_for(tmp_path, arguments=arguments)
    unbroken.train()
    assert unbroken.mix[0].repeats > 2
    resumed = trainer_for(tmp_path / "again", arguments=arguments)
    resumed.train(resume_from_checkpoint=str(tmp_path / f"checkpoint-{unbroken.state.max_steps // 3 + 1}"))
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(("kind", "template"), [("gpt2", None), ("llama", tiny.CHATML)])
@pytest.mark.parametrize("tied", [True, False])
def test_an_adapter_gives_equal_logits_after_reloading_and_merging(tmp_path, kind, template, tied):
    parts = tiny.model(kind, template=template, tie_word_embeddings=tied)
    trainer = trainer_for(tmp_path, parts, peft_config=LoraConfig(), arguments={"activation_checkpointing": True})
    before = {name: p.clone() for name, p in trainer.model.named_parameters() if p.requires_grad}
    trainer.train()
    assert all(any(part in name for name in before) for part in ("role_emb", "type_emb", "trainable_tokens", "lora_B"))
    assert not any(torch.equal(trainer.model.get_parameter(name), old) for name, old in before.items())

    trainer.save_model()
    assert len({path.stat().st_mode for path in tmp_path.iterdir() if path.is_file()}) == 1
    ids = trainer.data_collator([trainer.train_dataset[0]])["input_ids"]
    expected = trainer.model.eval()(ids).logits
    embeddings = trainer.model.get_input_embeddings()
    assert torch.equal(embed(embeddings, ids), embeddings(ids))
    assert torch.equal(AutoModelForCausalLM.from_pretrained(tmp_path)(ids).logits, expected)
    AutoPeftModelForCausalLM.from_pretrained(tmp_path).merge_and_unload().save_pretrained(tmp_path / "merged")
    merged = AutoModelForCausalLM.from_pretrained(tmp_path / "merged")
    torch.testing.assert_close(merged(ids).logits, expected, atol=1e-4, rtol=1e-4)


def test_it_takes_a_plain_model_and_streamed_sessions_and_logs_each_source(tmp_path, tiny_base, capsys):
    args = TrainingArguments(tmp_path, use_cpu=True, max_steps=2, logging_steps=1, save_strategy="no")
    streamed = Dataset.from_list(SESSIONS).to_iterable_dataset()
    trainer = PlatoKTrainer(AutoModelForCausalLM.from_pretrained(tiny_base), args, train_dataset=streamed)
    trainer.train()
    assert "% of supervised tokens" in capsys.readouterr().out
    for entry in trainer.state.log_history[:2]:
        low, high = sorted([entry["fiction_loss"], entry["dialogue_loss"]])
        assert low < entry["loss"] < high


def test_held_out_loss_is_the_mean_over_supervised_tokens(tmp_path):
    trainer = trainer_for(tmp_path, eval_dataset=SESSIONS)
    samples = trainer.eval_dataset.samples
    total = sum(
        trainer.model(torch.tensor([sample.input_ids]), labels=torch.tensor([sample.labels]), num_items_in_batch=1).loss
        for sample in samples
    )
    assert trainer.evaluate()["eval_loss"] == pytest.approx(total.item() / samples.label_counts.sum(), rel=1e-5)


@pytest.mark.parametrize("context", ["bidirectional", "causal"])
def test_every_way_to_train_gives_the_fast_paths_losses(tmp_path, context):
    def own_loss(outputs, labels, num_items_in_batch):
        logits, labels = outputs.logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten()
        return torch.nn.functional.cross_entropy(logits, labels, reduction="sum") / num_items_in_batch

    def losses(kind, collated=False, **options):
        """Each step takes all the sessions, however they are packed."""
        model, tokenizer = tiny.model(context=context)
        fields = {"num_train_epochs": 3, "per_device_train_batch_size": 64, "logging_steps": 1, "learning_rate": 0.01}
        args = TrainingArguments(tmp_path, use_cpu=True, save_strategy="no", remove_unused_columns=False, **fields)
        options |= {"data_collator": PlatoKCollator(model, tokenizer)} if collated else {"fiction_share": None}
        trainer = kind(model, args, train_dataset=Dataset.from_list(SESSIONS), processing_class=tokenizer, **options)
        trainer.train()
        return [entry["loss"] for entry in trainer.state.log_history[:3]]

    fast = losses(PlatoKTrainer)
    assert fast[2] < fast[0] - 0.3
    assert losses(Trainer, collated=True) == pytest.approx(fast, rel=1e-4)
    assert losses(PlatoKTrainer, collated=True) == pytest.approx(fast, rel=1e-4)
    assert losses(PlatoKTrainer, compute_loss_func=own_loss) == pytest.approx(fast, rel=1e-4)


def test_the_collator_says_why_it_got_no_turns(tmp_path):
    model, tokenizer = tiny.model()
    args = TrainingArguments(tmp_path, use_cpu=True)
    with pytest.raises(InputError, match="remove_unused_columns=False"):
        Trainer(model, args, PlatoKCollator(model, tokenizer), SESSIONS).train()


def test_metrics_get_the_logits_that_the_fast_loss_comes_from(tmp_path):
    def metrics(prediction):
        logits, labels = torch.tensor(prediction.predictions), torch.tensor(prediction.label_ids)
        return {"own": torch.nn.functional.cross_entropy(logits[:, :-1].mT, labels[:, 1:]).item()}

    fast = trainer_for(tmp_path, eval_dataset=SESSIONS).evaluate()
    trainer = trainer_for(tmp_path, eval_dataset=SESSIONS, compute_metrics=metrics)
    found = trainer.evaluate()
    for name in ("loss", "fiction_loss", "dialogue_loss"):
        assert found[f"eval_{name}"] == pytest.approx(fast[f"eval_{name}"], rel=1e-5)
    assert found["eval_own"] == pytest.approx(fast["eval_loss"], rel=1e-5)
    assert trainer.predict(SESSIONS).metrics["test_own"] == found["eval_own"]


def test_each_epoch_takes_new_dialogue(tmp_path):
    sessions = tiny.sessions(6, "narration") + tiny.sessions(200, seed=1)
    trainer = trainer_for(tmp_path, train_dataset=sessions, arguments={"max_steps": -1, "num_train_epochs": 4})
    collate, seen = trainer.data_collator, []

    def watch(rows):
        seen.extend(tuple(sample.input_ids) for row in rows for sample in row.samples if sample.source == "dialogue")
        return collate(rows)

    trainer.data_collator = watch
    trainer.train()
    assert len(set(seen)) == len(seen) == trainer.mix[1].samples > 40


def test_named_sources_are_logged_by_name(tmp_path):
    sources = [Source("plays", tiny.sessions(20), weight=3), Source("letters", tiny.sessions(20, seed=1))]
    trainer = trainer_for(tmp_path, train_dataset=sources, eval_dataset=sources[1:])
    trainer.train()
    assert {name for name in trainer.state.log_history[0] if "loss" in name} == {"loss", "plays_loss", "letters_loss"}
    assert {name for name in trainer.evaluate() if "loss" in name} == {"eval_loss", "eval_letters_loss"}


def test_an_adapter_refuses_a_base_that_has_been_replaced(tmp_path, tiny_checkpoint):
    base = shutil.copytree(tiny_checkpoint, tmp_path / "start")
    trainer_for(tmp_path / "adapter", load_model(base), peft_config=LoraConfig()).save_model()
    load_model(tmp_path / "adapter")
    tiny.model(initializer_range=0.1)[0].save_pretrained(base)
    with pytest.raises(InputError, match="no longer holds it"):
        load_model(tmp_path / "adapter")


def test_saving_an_adapter_leaves_an_edited_readme_alone(tmp_path):
    (tmp_path / "README.md").write_bytes(mine := b"Thanks to my crew.\r\n")
    trainer_for(tmp_path, peft_config=LoraConfig()).save_model()
    assert (tmp_path / "README.md").read_bytes() == mine


def test_label_smoothing_is_refused(tmp_path):
    with pytest.raises(InputError, match="label_smoothing_factor"):
        trainer_for(tmp_path, arguments={"label_smoothing_factor": 0.1})


def test_a_loss_that_is_not_finite_stops_the_run_before_it_is_saved(tmp_path):
    trainer = trainer_for(tmp_path, arguments={"save_strategy": "steps", "save_steps": 1})
    trainer.model.model.type_embeddings.weight.data.fill_(torch.nan)
    with pytest.raises(InputError, match="Lower learning_rate"):
        trainer.train()
    assert not list(tmp_path.glob("checkpoint-*"))


def test_running_out_of_memory_gives_advice(tmp_path):
    trainer = trainer_for(tmp_path)
    trainer.model.model.backbone.norm.register_forward_hook(lambda *_: torch.empty(2**50))
    with pytest.raises(InputError, match="Lower per_device_train_batch_size"):
        trainer.train()
