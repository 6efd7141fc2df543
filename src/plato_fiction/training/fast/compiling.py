"""The fast path: what is compiled, what is recorded as a CUDA graph, and how memory is kept."""

import ctypes
import platform
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.modeling_layers import GradientCheckpointingLayer

from ...support.hardware import can_compile
from .attention import make_mask

#: Parameters times tokens beyond which compiling saves more time than it takes.
BREAK_EVEN = {"cpu": 135e6 * 250_000, "cuda": 135e6 * 20_000_000}


def worth_compiling(model: PreTrainedModel, tokens: int, device: torch.device) -> bool:
    return can_compile(device) and model.num_parameters() * tokens > BREAK_EVEN[device.type]


def compile_blocks(model: nn.Module) -> None:
    """Compile each transformer block. They share one graph, so this takes a fraction of compiling the model."""
    for module in model.modules():
        if isinstance(module, GradientCheckpointingLayer):
            module.compile(dynamic=False)


def eager_if_compiling_fails() -> AbstractContextManager[None]:
    """A compiler that lacks headers or OpenMP then costs speed and a warning, and not the run."""
    return torch._dynamo.config.patch(suppress_errors=True)


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_threshold, 2**30)


class RecordedBackbone:
    """Replays the backbone's forward and backward kernels. Launching them one by one takes longer than they run."""

    def __init__(self, backbone: nn.Module, *, compiled: bool) -> None:
        self._module = _Backbone(backbone, compiled)
        self._replay: Any = None
        self._trainable: list[Any] = [parameter for parameter in backbone.parameters() if parameter.requires_grad]
        self._calls = 0

    def __call__(self, embeddings: torch.Tensor, position_ids: torch.Tensor, visible: torch.Tensor) -> torch.Tensor:
        if self._replay is None:
            # Recording happens on a stream of its own, which is what that warning is about.
            torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)
            example = (
                embeddings.detach().clone().requires_grad_(embeddings.requires_grad),
                position_ids.clone(),
                visible.clone(),
            )
            with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
                self._replay = torch.cuda.make_graphed_callables(self._module, example, 2, allow_unused_input=True)
        # An update's first gradients are the graph's own buffers, which the next replay would overwrite.
        held = [parameter for parameter in self._trainable if parameter.grad is not None]
        self._calls = self._calls + 1 if held else 0
        for parameter in held if self._calls == 1 else []:
            parameter.grad = parameter.grad.clone()
        return self._replay(embeddings, position_ids, visible)


class _Backbone(nn.Module):
    def __init__(self, backbone: nn.Module, compiled: bool) -> None:
        super().__init__()
        self.backbone, self.compiled = backbone, compiled

    def forward(self, embeddings: torch.Tensor, position_ids: torch.Tensor, visible: torch.Tensor) -> torch.Tensor:
        mask = make_mask(visible, compiled=self.compiled)
        return self.backbone(inputs_embeds=embeddings, position_ids=position_ids, use_cache=False, packed_mask=mask)[0]
