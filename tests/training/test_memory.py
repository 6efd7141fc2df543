import gc
import weakref
from types import SimpleNamespace

import pytest
import tiny
import torch
from peft import LoraConfig
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, TrainingArguments

import plato_fiction
from plato_fiction import InputError, PlatoKConfig, PlatoKForCausalLM, PlatoKTrainer, Recipe, load_model
from plato_fiction.runs.folder import RunFolder
from plato_fiction.training import defaults, lora, memory, saving, sizing
from plato_fiction.training.memory import Shape

GPU = torch.device("cuda")
#: Layers, width, the feed-forward width, heads and vocabulary.
SIZES = {
    "135M": (30, 576, 1536, 9, 49152),
    "0.9B": (24, 1536, 5120, 12, 49152),
    "1.7B": (24, 2048, 8192, 32, 49152),
    "8B": (32, 4096, 12288, 32, 128256),
}


def shaped(size, kind="llama"):
    names = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "vocab_size")
    text = dict(zip(names, SIZES[size], strict=True)) | {"model_type": kind, "tie_word_embeddings": True}
    with torch.device("meta"):
        return PlatoKForCausalLM(PlatoKConfig(text_config=text)).bfloat16()


@pytest.fixture
def choose(monkeypatch):
    """What a run would choose on a GPU that is not there."""

    def choose(model, gigabytes, bfloat16, **given):
        card = SimpleNamespace(total_memory=80e9)
        monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda _: gigabytes / 80)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: bfloat16)
        recipe = sizing.choose_method(Recipe.load(base="a/b", **given), model, GPU)
        return recipe.model_copy(update={"training": defaults.whole_arguments(recipe, model, GPU, 512)})

    monkeypatch.setattr(sizing, "check_extra", lambda *_: None)
    return choose


@pytest.mark.parametrize(
    ("size", "gigabytes", "bfloat16", "method", "checkpoints"),
    [("135M", 16, False, (False, 16), False), ("0.9B", 16, False, (True, 16), False),
     ("0.9B", 80, True, (False, 16), False), ("1.7B", 16, False, (True, 16), False),
     ("1.7B", 24, True, (True, 16), False), ("8B", 24, True, (True, 16), True), ("8B", 16, False, (True, 4), False)],
)  # fmt: skip
def test_the_choice_fits_the_card_and_keeps_the_update(choose, size, gigabytes, bfloat16, method, checkpoints):
    recipe = choose(model := shaped(size), gigabytes, bfloat16)
    fields = recipe.training
    assert ((recipe.lora, recipe.base_bits), memory.is_checkpointed(recipe)) == (method, checkpoints)
    assert (fields["bf16"], fields.get("fp16", False)) == (bfloat16, not bfloat16)
    assert fields["per_device_train_batch_size"] * fields["gradient_accumulation_steps"] == 16
    assert memory.peak_memory(recipe, Shape.of(model), GPU) < gigabytes * 1e9


def test_a_larger_card_takes_more_at_once_and_a_resumed_run_keeps_its_choice(choose):
    model = shaped("1.7B")
    small, large = choose(model, 16, False), choose(model, 80, True)
    assert small.training["per_device_train_batch_size"] < large.training["per_device_train_batch_size"] == 16
    assert choose(model, 80, True, lora=small.lora, base_bits=small.base_bits, **small.training) == small


def test_what_is_given_stays_and_gemma_never_gets_float16(choose):
    given = {"per_device_train_batch_size": 16, "activation_checkpointing": False, "bf16": False}
    recipe = choose(model := shaped("1.7B"), 16, False, lora=False, **given)
    assert not recipe.lora and given.items() < recipe.training.items() and "fp16" not in recipe.training
    assert not memory.fits(recipe, Shape.of(model), GPU)
    assert "fp16" not in choose(shaped("1.7B", "gemma2"), 16, False).training


def test_sharding_spreads_the_weights(choose, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "8")
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    assert not choose(shaped("0.9B"), 16, True).lora
    with pytest.raises(InputError, match="cannot be sharded"):
        choose(shaped("8B"), 16, True, base_bits=4)


def test_a_base_that_needs_four_bits_names_the_extra(choose, monkeypatch):
    monkeypatch.setattr(sizing, "check_extra", plato_fiction.errors.check_extra)
    monkeypatch.setattr(plato_fiction.errors, "is_installed", lambda _: False)
    with pytest.raises(InputError, match=r"too large for 16 bits.*qlora"):
        choose(shaped("8B"), 16, True)


def test_the_activations_that_are_counted_are_those_that_a_step_keeps(tmp_path):
    model, tokenizer = tiny.model(context="causal")
    shape, kept = Shape.of(model), {}
    args = TrainingArguments(tmp_path, use_cpu=True, max_steps=1, per_device_train_batch_size=2)
    options = {"processing_class": tokenizer, "peft_config": LoraConfig(r=1), "max_length": 96}
    trainer = PlatoKTrainer(model, args, train_dataset=tiny.sessions(40), **options)
    batch = trainer.data_collator([trainer.train_dataset[0], trainer.train_dataset[1]])

    def note(tensor):
        if tensor.requires_grad and not tensor.is_leaf:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        trainer.compute_loss(trainer.model.train(), batch)
    assert sum(kept.values()) == pytest.approx(4 * shape.features * batch["input_ids"].numel(), rel=0.25)


def test_a_run_short_of_memory_says_so_and_reaches_the_same_weights(settings, tmp_path, monkeypatch, capsys):
    settings = settings | {"lora": True, "max_steps": 2, "max_length": 256, "optim": "sgd", "learning_rate": 1}
    roomy = plato_fiction.train(out=tmp_path / "roomy", **settings)
    said = capsys.readouterr()
    assert "with LoRA, in about a minute.\nOn the CPU: float32, 1,024 tokens at a time, and about" in said.out
    assert "Step 2 of 2 after" in said.err and "\x1b" not in said.err
    monkeypatch.setattr(memory, "memory_of", lambda _: 1e6)
    tight = plato_fiction.train(out=tmp_path / "tight", **settings)
    assert "256 tokens at a time, activation checkpointing" in (said := capsys.readouterr().out)
    assert "may run out of memory" in said
    torch.testing.assert_close(*(load_file(out / "model.safetensors") for out in (roomy, tight)))


@pytest.mark.parametrize("plain", [False, True])
def test_a_large_base_is_merged_in_float16_once_the_trainer_is_gone(settings, tmp_path, monkeypatch, caplog, plain):
    # It may log an exception on import, and pytest would keep that record, its frames and so the model.
    caplog.set_level("ERROR", "bitsandbytes")
    tokenizer = tiny.tokenizer(tiny.CHATML)
    for part in (tiny.backbone(len(tokenizer), "llama", tie_word_embeddings=True).bfloat16(), tokenizer):
        part.save_pretrained(tmp_path / "base")
    save, merge, trained = saving.save, saving.load_merged, []

    def noting(trainer, *args, **kwargs):
        trained.append(weakref.ref(trainer.model.get_base_model().model.backbone))
        save(trainer, *args, **kwargs)

    def merge_alone(*args):
        gc.collect()
        assert trained[0]() is None
        return merge(*args)

    monkeypatch.setattr(saving, "save", noting)
    monkeypatch.setattr(saving, "load_merged", merge_alone)
    monkeypatch.setattr(lora, "HALVED_FROM", 0)
    given = {"base": tmp_path / "base", "lora": True, "plain": plain, "learning_rate": 0.01, "strength": 1}
    out = plato_fiction.train(out=tmp_path / "out", **settings | given)
    assert {weight.dtype for weight in load_file(out / "model.safetensors").values()} == {torch.float16}
    ids, opened = torch.arange(3, 40)[None], AutoModelForCausalLM.from_pretrained(out)
    assert {weight.dtype for weight in opened.parameters()} == {torch.float32}
    exact, untuned = (load_model(out / name)[0](ids).logits for name in ("adapter", "base"))
    assert (opened(ids).logits - exact).norm() < 0.02 * (untuned - exact).norm()


def test_an_adapter_on_four_bits_learns_resumes_and_merges_into_the_exact_base(settings, tmp_path):
    pytest.importorskip("bitsandbytes")
    settings = settings | {"learning_rate": 0.01, "lr_scheduler_type": "constant", "warmup_steps": 0, "strength": 1}
    exact = RunFolder(plato_fiction.train(out=tmp_path / "16", lora=True, **settings)).record().losses
    out = plato_fiction.train(out=tmp_path / "4", base_bits=4, **settings)
    rounded = RunFolder(out).record().losses
    assert rounded["before"] != exact["before"] and rounded["after"] == pytest.approx(exact["after"], rel=0.05)
    assert rounded["after"]["dialogue"] < rounded["before"]["dialogue"]
    plato_fiction.train(out=out, resume=True, max_steps=5)
    assert RunFolder(out).record().steps == 5
    torch.testing.assert_close(*(load_file(tmp_path / name / "base/model.safetensors") for name in ("4", "16")))
    with pytest.raises(InputError, match="needs LoRA"):
        plato_fiction.train(out=tmp_path / "no", base_bits=4, lora=False, **settings)
