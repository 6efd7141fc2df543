"""Matrix products in 8-bit integers: on an x86 CPU, over twice the speed of float32 in a quarter of the memory.

A few channels of a transformer are far larger than the rest, and rounding to their scale would lose the others. So both
factors are first turned by the same Hadamard matrix, which spreads those channels out and leaves the product as it was
(QuaRot, Ashkboos et al., 2024).
"""

import math
from functools import cache
from typing import Any

import torch
from torch import nn

from .internals import pack_integers

_BLOCK, _WIDE, _ROWS = 64, 1536, 64
#: Without VNNI, two products are added in 16 bits. Weights of 7 bits cannot overflow that.
_WEIGHT_LIMIT, _INPUT_LIMIT, _ZERO = 63, 127, 128


def has_fast_int8(device: torch.device | str) -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return torch.device(device).type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


def is_worth_rounding(config: Any) -> bool:
    """Narrower layers spend on rounding what they gain by it, and a small model feels the error more."""
    return config.hidden_size >= _WIDE


class Int8Linear(nn.Module):
    """A frozen linear layer. Its output is within about 2% of the exact one."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        super().__init__()
        rounded, row_scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight))
        # A few rows at a time: whole copies in float32 would leave gigabytes of holes in the heap.
        for exact, integers, scales in zip(
            *(x.split(_ROWS) for x in (weight.detach(), rounded, row_scales)), strict=True
        ):
            turned = _turned(exact.contiguous())
            scales.copy_(_largest(turned)[:, 0] / _WEIGHT_LIMIT)
            integers.copy_(turned.div_(scales[:, None]).round_())
        self._multiply = pack_integers(rounded, row_scales, _ZERO)
        self._bias = None if bias is None else bias.detach().float()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = _turned(inputs.flatten(end_dim=-2))
        scales = _largest(rows) / _INPUT_LIMIT
        rounded = rows.div_(scales).add_(_ZERO + 0.5).byte()
        outputs = self._multiply(rounded).mul_(scales)
        if self._bias is not None:
            outputs += self._bias
        return outputs.view(*inputs.shape[:-1], -1).to(inputs.dtype)


class FrozenInt8Linear(nn.Module):
    """The same for training what lies around it: gradients pass through, by a second copy that is transposed."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.ahead, self.back = Int8Linear(layer.weight, layer.bias), Int8Linear(layer.weight.T)

    @torch.compiler.disable
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return _Product.apply(inputs, self)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: torch.Tensor, layer: FrozenInt8Linear) -> torch.Tensor:
        ctx.layer = layer
        return layer.ahead(inputs)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return ctx.layer.back(gradient), None


def to_int8(model: nn.Module) -> None:
    """Make a model for inference only: its linear layers in integers, and the rest in float32."""
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear:
                setattr(parent, name, Int8Linear(layer.weight, layer.bias))
    model.float()


def _largest(rows: torch.Tensor) -> torch.Tensor:
    return torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True)).clamp_(min=1e-20)


def _turned(rows: torch.Tensor) -> torch.Tensor:
    block = math.gcd(rows.shape[-1], _BLOCK)
    with torch.autocast("cpu", enabled=False):
        return (rows.float().reshape(-1, block) @ _hadamard(block)).view(rows.shape)


@cache
def _hadamard(size: int) -> torch.Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), _hadamard(size // 2)) / math.sqrt(2)
