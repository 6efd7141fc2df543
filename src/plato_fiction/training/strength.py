"""Keeping only part of what training changed."""

from collections.abc import Callable

import torch
from torch import nn
from torch.distributed.tensor import DTensor, distribute_tensor


def remember_start(model: nn.Module) -> Callable[[float], None]:
    """Note the trainable weights. The returned function moves them back until `strength` of their change is left."""
    # A LoRA update is B times A, and B starts at zero, so scaling B alone scales the update.
    start = {
        name: parameter.detach().to("cpu", copy=True)
        for name, parameter in model.named_parameters()
        if parameter.requires_grad and "lora_A" not in name
    }

    @torch.no_grad()
    def keep(strength: float) -> None:
        for name, old in start.items():
            new = model.get_parameter(name)
            old = old.to(new.device, new.dtype)
            if isinstance(new, DTensor):
                old = distribute_tensor(old, new.device_mesh, new.placements)
            new.lerp_(old, 1 - strength)

    return keep
