"""Canaries for the private names of torch that decoding uses."""

import pytest
import torch
from torch import nn

from plato_fiction.support.int8 import has_fast_int8
from plato_fiction.support.internals import copy_module, onednn_linear, pack_integers, pack_linear


def test_a_copied_module_shares_its_weights_and_has_children_of_its_own():
    block = nn.Sequential(nn.Linear(2, 2))
    block.register_module("absent", None)
    block.gain = nn.Parameter(torch.ones(1))
    clone = copy_module(block, lambda child: nn.Identity()).eval()
    assert [type(module) for module in clone.children()] == [nn.Identity] and clone.absent is None
    assert clone.gain is block.gain
    assert block.training and isinstance(block[0], nn.Linear)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("rows", [1, 7, 50])
@pytest.mark.parametrize("bias", [None, torch.arange(24.0)])
def test_a_packed_weight_multiplies_as_the_plain_one_does(rows, bias):
    torch.manual_seed(0)
    weight, inputs = torch.randn(16, 24).T, torch.randn(2, rows, 16)
    torch.testing.assert_close(pack_linear(weight)(inputs, bias), nn.functional.linear(inputs, weight, bias))
    torch.testing.assert_close(onednn_linear(inputs, weight, bias), nn.functional.linear(inputs, weight, bias))


@pytest.mark.skipif(not has_fast_int8("cpu"), reason="needs oneDNN on x86")
def test_packed_integers_multiply_exactly():
    torch.manual_seed(0)
    weight, inputs = torch.randint(-63, 64, (24, 64), dtype=torch.int8), torch.randint(256, (5, 64), dtype=torch.uint8)
    scales = torch.rand(24)
    torch.testing.assert_close(pack_integers(weight, scales, 128)(inputs), (inputs - 128.0) @ weight.float().T * scales)
