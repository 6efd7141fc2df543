"""A view of a model that is set up for decoding. It shares the weights, and leaves the caller's model as it is."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D
from xxhash import xxh3_128_digest

from ..model import PlatoKForCausalLM
from ..support.hardware import has_fast_bf16
from ..support.int8 import has_fast_int8
from ..support.internals import copy_module, onednn_linear, pack_linear
from .attention import ATTENTION

#: Packing copies the weights, so a larger model does without.
MAX_PACKED_BYTES = 4 * 2**30
#: For this many rows, oneDNN is quicker than torch's default even on weights that are not packed.
_FEW_ROWS = range(16, 128)
#: For each linear layer, a hash of its weight and that weight packed. Packing takes too long to do for every reply.
PackedLayers = dict[nn.Module, tuple[bytes, Callable[..., torch.Tensor]]]


def decoding_view(model: PlatoKForCausalLM, packed: PackedLayers) -> PlatoKForCausalLM:
    """The model as it is now, with shared-context attention and quicker layers. `packed` is brought up to date."""
    config, uses_onednn = copy.deepcopy(model.config), _onednn_pays(model)
    packs = uses_onednn and model.get_memory_footprint() <= MAX_PACKED_BYTES

    def view_of(module: Any) -> Any:
        view = copy_module(module, view_of)
        vars(view).pop("forward", None)  # A trainer's wrapper, for autocast or compiling, would call the original.
        if packs and type(module) in (nn.Linear, Conv1D):
            view.forward = partial(_packed_linear(module, packed), bias=module.bias)
        elif uses_onednn and type(module) is nn.Linear:
            view.forward = partial(_unpacked_linear, module)
        elif type(module).__name__.endswith("RMSNorm"):  # On a GPU, torch's is one kernel.
            weight, epsilon = module.weight, module.variance_epsilon
            view.forward = partial(torch.rms_norm, normalized_shape=weight.shape, weight=weight, eps=epsilon)
        elif "config" in vars(module):
            view.config = config if isinstance(module.config, type(config)) else config.text_config
        return view

    view = view_of(model).eval()
    view.set_attn_implementation(ATTENTION)
    return view


def _onednn_pays(model: PlatoKForCausalLM) -> bool:
    is_native = model.dtype == torch.float32 or (model.dtype == torch.bfloat16 and has_fast_bf16("cpu"))
    return has_fast_int8(model.device) and is_native  # Both ask for oneDNN on an x86 CPU.


def _unpacked_linear(layer: nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    is_few = inputs.shape[:-1].numel() in _FEW_ROWS
    return (onednn_linear if is_few else nn.functional.linear)(inputs, layer.weight, layer.bias)


def _packed_linear(layer: nn.Linear | Conv1D, packed: PackedLayers) -> Callable[..., torch.Tensor]:
    weight = layer.weight.detach()
    # Fused optimisers and writes to `.data` leave no mark but the values. Hashing them all costs about one step.
    digest = xxh3_128_digest(weight.contiguous().view(torch.uint8).numpy().data)
    if layer not in packed or packed[layer][0] != digest:
        packed[layer] = digest, pack_linear(weight.T if isinstance(layer, Conv1D) else weight)
    return packed[layer][1]
