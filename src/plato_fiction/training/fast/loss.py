"""Cross-entropy straight from hidden states, a chunk of logits at a time."""

from typing import Any

import torch
from torch import nn
from torch.distributed.tensor import DTensor
from torch.nn import functional as F

from ...model import PlatoKForCausalLM
from ...support.internals import trainable_rows

#: How many logits exist at once.
CHUNK = {"cpu": 2**25, "cuda": 2**29}


def head_cross_entropy(
    hidden: torch.Tensor, model: PlatoKForCausalLM, targets: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """The summed loss of (n, width) states against (n,) targets, and each one's loss, which has no gradient."""
    layer, rows, row_ids = trainable_rows(model.lm_head)  # If only a few rows train, the rest need no gradient.
    sharded = type(layer) is nn.Linear and (isinstance(layer.weight, DTensor) or isinstance(rows, DTensor))
    if type(layer) is not nn.Linear or sharded or layer.bias is not None:
        losses = F.cross_entropy(model.to_logits(hidden).float(), targets, reduction="none")
        return losses.sum(), losses.detach()

    device = hidden.device.type
    bf16 = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.bfloat16
    dtype = torch.bfloat16 if bf16 else torch.promote_types(hidden.dtype, torch.float32)
    scale, cap = model.config.logit_scale, model.config.logit_cap
    hidden = (hidden if scale == 1 else hidden * scale).to(dtype)
    with torch.autocast(device, enabled=False):
        return _ChunkedLoss.apply(hidden, layer.weight, rows, row_ids, targets, cap, torch.is_grad_enabled())


class _ChunkedLoss(torch.autograd.Function):
    """Takes each chunk's gradients while its logits exist, so that they are neither kept nor computed twice."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: torch.Tensor,
        weight: torch.Tensor,
        rows: torch.Tensor | None,
        row_ids: torch.Tensor,
        targets: torch.Tensor,
        cap: float | None,
        training: bool,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        grad_hidden, grad_weight, grad_rows = ctx.gradients = [
            torch.zeros_like(tensor) if training and needed and tensor is not None else None
            for tensor, needed in zip((hidden, weight, rows), ctx.needs_input_grad, strict=False)
        ]
        matrix = weight.to(hidden.dtype)
        losses = hidden.new_empty(len(hidden), dtype=torch.float32)
        if rows is not None:
            rows = rows.to(hidden.dtype)
        step = max(256, CHUNK.get(hidden.device.type, CHUNK["cpu"]) // len(weight))
        for start in range(0, len(hidden), step):
            chunk = slice(start, start + step)
            states, wanted = hidden[chunk], targets[chunk, None]
            scores = states @ matrix.T
            if rows is not None:
                scores[:, row_ids] = states @ rows.T
            if cap:
                squashed = scores.div_(cap).tanh_()
                scores = squashed * cap
            torch.softmax(scores, -1, out=scores)
            chance = scores.gather(1, wanted)
            losses[chunk] = -chance[:, 0].float().clamp(min=torch.finfo(torch.float32).tiny).log()
            scores.scatter_(1, wanted, chance - 1)  # Now the gradient of the logits.
            if cap:
                scores.addcmul_(scores, squashed.square_(), value=-1)
            if grad_hidden is not None:
                torch.mm(scores, matrix, out=grad_hidden[chunk])
                if rows is not None:
                    grad_hidden[chunk] += scores[:, row_ids] @ (rows - matrix[row_ids])
            if grad_weight is not None:
                grad_weight += scores.T @ states
            if grad_rows is not None:
                grad_rows += scores[:, row_ids].T @ states
        ctx.mark_non_differentiable(losses)
        return losses.sum(), losses

    @staticmethod
    def backward(ctx: Any, scale: torch.Tensor, _: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        return *(None if gradient is None else gradient.mul_(scale) for gradient in gradients), *[None] * 4
