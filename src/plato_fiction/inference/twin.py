"""A second view of a model, set up for decoding, which leaves the caller's own untouched."""

import copy
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from ..model import PlatoKForCausalLM
from ..support.hardware import has_fast_bf16
from .attention import ATTENTION

#: Packing copies the weights, so a larger model does without.
MAX_PACKED_BYTES = 4 * 2**30
#: Parts of a block that it calls and never looks into.
_ONLY_CALLED = ("self_attn", "attn", "attention", "mlp", "act_fn", "act")


class PackedLinear(nn.Module):
    """A linear layer whose weights are laid out once for oneDNN, which otherwise does so on every call."""

    def __init__(self, layer: nn.Linear | Conv1D) -> None:
        super().__init__()
        weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), 20)
        self.shift = None if layer.bias is None else layer.bias.detach()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(inputs, self.packed, self.shift, "none", [], "")

    __call__ = forward  # There are no hooks, and looking for them is a measurable part of a step.


class LeanRMSNorm(nn.Module):
    """RMSNorm in fewer operations: one kernel on a GPU, and x * sqrt(n) / hypot(|x|, sqrt(n * epsilon)) on a CPU."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        weight = norm.weight.detach()
        self.arguments = (weight.shape, weight, norm.variance_epsilon)
        self.gain = weight.float() * len(weight) ** 0.5
        self.floor = self.gain.new_tensor((len(weight) * norm.variance_epsilon) ** 0.5)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if not inputs.is_cpu:
            return torch.rms_norm(inputs, *self.arguments)
        exact = inputs.to(torch.float32, copy=True)
        size = torch.linalg.vector_norm(exact, dim=-1, keepdim=True).hypot_(self.floor)
        return exact.div_(size).mul_(self.gain).to(inputs.dtype)

    __call__ = forward


def make_twin(model: PlatoKForCausalLM) -> PlatoKForCausalLM:
    """The same weights in evaluation mode, with shared-context attention and, on a CPU, packed linear layers."""
    config = copy.deepcopy(model.config)
    config._attn_implementation = ATTENTION
    pack = (
        model.device.type == "cpu"
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and torch.backends.mkldnn.is_available()
        and (model.dtype == torch.float32 or (model.dtype == torch.bfloat16 and has_fast_bf16("cpu")))
        and model.get_memory_footprint() <= MAX_PACKED_BYTES
    )

    def mirror(module: Any) -> Any:
        if pack and type(module) in (nn.Linear, Conv1D):
            return PackedLinear(module)
        if type(module).__name__.endswith("RMSNorm"):
            return LeanRMSNorm(module)
        twin = copy.copy(module)
        twin._modules = {name: None if child is None else mirror(child) for name, child in module._modules.items()}
        for name, child in twin._modules.items():  # This spares each call __getattr__ and the search for hooks.
            vars(twin)[name] = child.forward if name in _ONLY_CALLED else child
        twin.training = False
        # A trainer's wrappers, for autocast or compilation, would call the original.
        vars(twin).pop("forward", None)
        if hasattr(module, "config"):
            vars(twin)["config"] = config if isinstance(module.config, type(config)) else config.text_config
        return twin

    return mirror(model)


def fingerprint(model: PlatoKForCausalLM) -> tuple[object, ...]:
    """Changes when the model is trained, moved or given other layers, after which its twin is out of date."""
    weights = list(model.parameters())
    # Fused optimisers leave no mark but the values, and a few of each weight are enough to notice them.
    values = torch.cat([weight.detach()[-1].flatten()[:16].float() for weight in weights])
    return *(weight.data_ptr() for weight in weights), values.cpu().numpy().tobytes()
