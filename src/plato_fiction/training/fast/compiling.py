"""What is compiled, and what is recorded as a CUDA graph."""

from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel, TrainingArguments
from transformers.modeling_layers import GradientCheckpointingLayer

from ...support.hardware import can_compile

#: Parameters times tokens beyond which compiling saves more time than it takes.
BREAK_EVEN = {"cpu": 135e6 * 250_000, "cuda": 135e6 * 20_000_000}
#: A CPU multiplies bfloat16 so quickly that the rest, which compiling fuses, is a far larger share of a step.
BFLOAT16_CPU_BREAK_EVEN = 135e6 * 40_000


def worth_compiling(model: PreTrainedModel, tokens: float, args: TrainingArguments) -> bool:
    """Whether a run of `tokens`, over all its ranks, repays it."""
    work = model.num_parameters() * tokens / args.world_size
    if args.torch_compile or not can_compile(args.device):
        return False
    is_bfloat16_cpu = args.device.type == "cpu" and args.bf16
    return work > (BFLOAT16_CPU_BREAK_EVEN if is_bfloat16_cpu else BREAK_EVEN[args.device.type])


def compile_blocks(model: nn.Module) -> None:
    """Compile each transformer block. They share one graph, so this takes a fraction of compiling the model."""
    for module in model.modules():
        if isinstance(module, GradientCheckpointingLayer):
            module.compile(dynamic=False)


class CudaGraph:
    """Replays the backbone's forward and backward kernels. Launching them one by one takes longer than they run."""

    def __init__(self, backbone: nn.Module) -> None:
        self._module = backbone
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
