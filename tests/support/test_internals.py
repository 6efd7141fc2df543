"""Canaries: each fails if the private name that it covers moves or changes its meaning."""

import pytest
import tiny
import torch
from datasets import load_dataset_builder
from peft import LoraConfig, get_peft_model
from transformers import Trainer, TrainingArguments

from plato_fiction.support import internals


def test_the_attention_in_use_can_be_asked_for():
    model = tiny.backbone(20)
    model.set_attn_implementation("eager")
    assert internals.attention_of(model.config) == "eager"


def test_trainer_can_be_held_to_one_gpu(tmp_path):
    args = TrainingArguments(tmp_path, use_cpu=True, per_device_train_batch_size=2)
    assert args.n_gpu == 0
    args._n_gpu = 4
    assert args.train_batch_size == 8
    internals.use_one_gpu(args)
    assert args.train_batch_size == 2


def test_a_model_can_be_saved_without_being_pushed(tmp_path, monkeypatch):
    trainer = Trainer(tiny.backbone(20), TrainingArguments(tmp_path, use_cpu=True))
    trainer.args.push_to_hub = True
    monkeypatch.setattr(trainer, "push_to_hub", lambda **_: pytest.fail("It pushed."))
    internals.save_without_pushing(trainer)
    assert (tmp_path / "model.safetensors").is_file()


@pytest.fixture
def adapted():
    return get_peft_model(tiny.backbone(20), LoraConfig(target_modules=["q_proj"], trainable_token_indices=[3, 5]))


def test_trainable_rows_stand_in_for_an_embeddings_own(adapted):
    layer, rows, ids = internals.trainable_rows(adapted.get_input_embeddings())
    torch.nn.init.normal_(rows)
    assert type(layer) is torch.nn.Embedding and torch.equal(adapted.get_input_embeddings()(ids), rows)


def test_lora_can_be_kept_from_casting_its_inputs(adapted):
    layer, seen = adapted.base_model.model.model.layers[0].self_attn.q_proj, []
    layer.lora_A["default"].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].dtype))
    with torch.autocast("cpu", torch.bfloat16):
        with internals.lora_inputs_uncast(adapted):
            layer(torch.ones(32, dtype=torch.bfloat16))
        layer(torch.ones(32, dtype=torch.bfloat16))
    assert seen == [torch.bfloat16, torch.float32]


def test_the_cpu_tells_whether_it_has_bfloat16():
    assert internals.cpu_has_bf16() == torch.cpu.get_capabilities().get("avx512_bf16", False)


def test_a_failed_compilation_can_fall_back():
    def broken(*_):
        raise RuntimeError("no compiler")

    with pytest.raises(Exception, match="no compiler"):
        torch.compile(lambda x: x + 1, backend=broken)(torch.ones(1))
    with internals.eager_if_compiling_fails():
        assert torch.compile(lambda x: x + 2, backend=broken)(torch.ones(1)) == 3


def test_the_softmax_gradient_is_autograds():
    scores, gradient = torch.randn(3, 5, requires_grad=True), torch.randn(3, 5)
    (weights := scores.softmax(-1)).backward(gradient)
    torch.testing.assert_close(internals.softmax_gradient(gradient, weights.detach()), scores.grad)


def test_datasets_finds_our_builder_and_its_own(tmp_path):
    (tmp_path / "a.txt").write_text("The ship sailed.")
    found = [type(load_dataset_builder(name, data_files=str(tmp_path / "a.txt"))) for name in ("plato_fiction", "text")]
    assert [kind.__name__ for kind in found] == ["PlatoFiction", "Text"]
