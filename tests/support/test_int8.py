import pytest
import tiny
import torch
from peft import PeftModel
from torch import nn

import plato_fiction
from plato_fiction.runs.folder import RunFolder
from plato_fiction.support.int8 import FrozenInt8Linear, has_fast_int8, to_int8

pytestmark = pytest.mark.skipif(not has_fast_int8("cpu"), reason="needs an x86 CPU")


def error(found, exact):
    return ((found - exact).norm(dim=-1) / exact.norm(dim=-1)).max()


@pytest.mark.parametrize(("width", "bias"), [(256, False), (96, True), (33, False)])
def test_outputs_and_gradients_are_near_the_exact_ones_whatever_the_scale_of_a_row_or_channel(width, bias):
    torch.manual_seed(width)
    layer, inputs = nn.Linear(width, 128, bias=bias), torch.randn(2, 5, width)
    inputs[0, 0] *= 1000
    inputs[1, :, 3] *= 30
    inputs.requires_grad_()
    gradient = torch.randn(2, 5, 128)
    found, exact = FrozenInt8Linear(layer)(inputs), layer(inputs)
    assert error(found, exact) < 0.04
    assert error(*(torch.autograd.grad(each, inputs, gradient)[0] for each in (found, exact))) < 0.04


def test_the_largest_products_do_not_overflow_and_zeros_stay_zero():
    layer = nn.Linear(33, 4, bias=False).requires_grad_(False)  # An odd width is not turned.
    layer.weight.fill_(1)
    found = FrozenInt8Linear(layer)(torch.stack([torch.ones(33), torch.zeros(33)]))
    torch.testing.assert_close(found, torch.tensor([[33.0] * 4, [0.0] * 4]))


def test_a_rounded_model_gives_nearly_the_same_logits_and_can_chat():
    model, tokenizer = tiny.model()
    ids = torch.arange(20, 40)[None]
    exact = model.eval()(ids).logits
    to_int8(model)
    assert 0 < error(model(ids).logits, exact) < 0.1
    assert isinstance(plato_fiction.Chatbot(model, tokenizer).reply([{"role": "user", "content": "hi"}], 2, 4), str)


def test_an_adapter_on_a_rounded_base_learns_as_much_resumes_and_merges_into_the_exact_base(settings, tmp_path):
    settings = settings | {"lora": True, "learning_rate": 0.01}
    exact = RunFolder(plato_fiction.train(out=tmp_path / "16", **settings)).record().losses
    out = plato_fiction.train(out=tmp_path / "8", base_bits=8, **settings)
    rounded = RunFolder(out).record().losses
    assert rounded != exact and rounded["after"] == pytest.approx(exact["after"], rel=0.01)
    assert rounded["after"]["dialogue"] < rounded["before"]["dialogue"]
    plato_fiction.train(out=out, resume=True, max_steps=5)
    assert RunFolder(out).record().steps == 5 and not isinstance(plato_fiction.load_model(out)[0], PeftModel)
