"""Attention in which all candidates read one copy of their context, and each keeps only its own reply.

Shapes: B conversations, C candidates each, H key heads, G query heads for each of those, D wide.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface, DynamicCache, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

ATTENTION = "plato_fiction_shared_context"


class AfterOpening(DynamicLayer):
    """A layer's cache for prompts that all begin alike. It keeps one copy of that `opening`, apart from the rest."""

    def __init__(self, opening: DynamicLayer) -> None:
        super().__init__()
        self.opening = opening.keys, opening.values

    def update(self, keys: torch.Tensor, values: torch.Tensor, *args: Any, **kwargs: Any) -> tuple[torch.Tensor, ...]:
        pairs = zip(self.opening, super().update(keys, values), strict=True)
        return tuple(torch.cat([shared.expand(len(own), -1, -1, -1), own], dim=-2) for shared, own in pairs)

    def get_seq_length(self) -> int:
        return self.opening[0].shape[-2] + super().get_seq_length()


class SharedCache:
    """Keys and values, in float32, as scores rounded to half precision would shift the distribution.

    A small model's step is bound by the number of operations, so whatever all layers need is prepared once.
    With `fixed`, every step attends to all the slots, masking those not yet written, so that no shape changes.
    """

    def __init__(
        self, prompt: DynamicCache, attended: torch.Tensor, query_heads: int, candidates: int, steps: int, fixed: bool
    ) -> None:
        like = prompt.layers[0].keys
        conversations, self.heads, self.length, self.width = like.shape
        self.group, self.dtype = query_heads // self.heads, like.dtype
        # For each layer, keys of (B * H, D, length) and values of (B * H, length, D).
        self.context = [(at.keys.float().flatten(0, 1).mT, at.values.float().flatten(0, 1)) for at in prompt.layers]
        # The same of (H, length, D), for an opening that all conversations share.
        self.opening = [[each[0].float() for each in at.opening] for at in prompt.layers if type(at) is AfterOpening]
        attended = attended[:, -self.length :]
        self.context_bias = torch.where(attended, 0.0, -math.inf).float().repeat_interleave(self.heads, 0)[:, None]
        # (layers, keys and values, B * H * C, steps, D)
        shape = (len(self.context), 2, conversations * self.heads * candidates, steps, self.width)
        self.replies, self.reply_bias = self.context_bias.new_empty(shape), self.context_bias.new_zeros(steps)
        self.fixed, self.visible = fixed, 0
        if fixed:
            self.replies.zero_()  # Slots not yet written get no weight, but must not hold NaN.
            self.reply_bias[:-1] = -math.inf
            self.slot = torch.zeros(1, dtype=torch.long, device=like.device)
        self._prepare(conversations, candidates)

    @contextmanager
    def step(self) -> Iterator[dict[str, Any]]:
        """Give the model's arguments for one more token, which each layer writes to the last visible slot."""
        self.visible = visible = len(self.reply_bias) if self.fixed else self.visible + 1
        self._bias = self.reply_bias[:visible]
        keys, values = self.replies[:, :, :, :visible].unbind(1)
        conversations, candidates = self._queries.shape[:2]
        newest = self.replies[:, :, :, visible - 1].unflatten(2, (conversations, self.heads, candidates))
        self._layers = list(zip(keys.mT, values, *newest.transpose(3, 4).unbind(1), strict=True))
        # Given a 4D mask, the model builds none of its own.
        yield {"attention_mask": self.context_bias[:, None], "shared_cache": self, "use_cache": False}
        if self.fixed:  # The token moves on to its own slot, whose number is kept on the device.
            self.replies.index_copy_(3, self.slot, self.replies[:, :, :, -1:].clone())
            self.reply_bias.index_fill_(0, self.slot, 0)
            self.slot.add_(1)

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        """One softmax over the context and the reply so far. Inputs are (B * C, heads, 1, D)."""
        (context_keys, context_values), (keys, values, new_key, new_value) = self.context[layer], self._layers[layer]
        together, apart = self._together, self._apart
        self._queries.copy_(query.view_as(self._queries))
        new_key.copy_(key.view_as(new_key))
        new_value.copy_(value.view_as(new_value))

        on_context = self.context_bias.baddbmm(together, context_keys, alpha=scale)
        on_reply = self._bias.baddbmm(apart, keys, alpha=scale).view(*together.shape[:2], -1)
        scores = [on_context, on_reply]
        if self.opening:
            by_head = together.unflatten(0, (-1, self.heads))
            scores.append(torch.einsum("bhqd,hld->bhql", by_head, self.opening[layer][0]).flatten(0, 1) * scale)
        weights = torch.cat(scores, dim=-1).softmax(-1)
        on_context, on_reply, *on_opening = weights.split_with_sizes([each.shape[-1] for each in scores], dim=-1)
        # The queries are spent, so their buffer takes the result.
        torch.bmm(on_reply.view(-1, self.group, self.visible), values, out=apart)
        together.baddbmm_(on_context, context_values)
        if self.opening:
            by_head += torch.einsum(
                "bhql,hld->bhqd", on_opening[0].unflatten(0, (-1, self.heads)), self.opening[layer][1]
            )
        return self._output.copy_(self._queries).view(query.shape[0], 1, -1, self.width)

    def keep(self, rows: torch.Tensor, columns: torch.Tensor) -> None:
        """Keep these conversations and, for each, its row of (conversations, candidates) `columns`."""
        conversations, candidates = self._queries.shape[:2]
        heads = rows[:, None] * self.heads + torch.arange(self.heads, device=rows.device)
        kept = (heads[:, :, None] * candidates + columns[:, None]).flatten()
        for states in self.replies.flatten(0, 1)[:, :, : self.visible]:
            states[: len(kept)] = states.index_select(0, kept)
        self.replies = self.replies[:, :, : len(kept)]
        if len(rows) < conversations:
            heads = heads.flatten()
            self.context_bias = self.context_bias[heads]
            for layer, (keys, values) in enumerate(self.context):
                self.context[layer] = keys.mT.index_select(0, heads).mT, values.index_select(0, heads)
        self._prepare(*columns.shape)

    def _prepare(self, conversations: int, candidates: int) -> None:
        """Make buffers in the order (B, H, C), and views of them in the backbone's order (B, C, H)."""
        queries = self.replies.new_empty(conversations, self.heads, candidates, self.group, self.width)
        self._queries = queries.transpose(1, 2)
        self._together = queries.view(-1, candidates * self.group, self.width)
        self._apart = queries.view(-1, self.group, self.width)
        self._output = queries.new_empty(self._queries.shape, dtype=self.dtype)


class LoneCache:
    """The same for a single reply, which can follow its context in one tensor. That takes half the operations."""

    def __init__(self, prompt: DynamicCache, steps: int) -> None:
        like = prompt.layers[0].keys
        _, heads, self.visible, width = like.shape
        shape = (len(prompt.layers), 2, 1, heads, self.visible + steps, width)
        self.states, self.mask = like.new_empty(shape, dtype=torch.float32), like.new_zeros(1, 1, 1, 1)
        for states, layer in zip(self.states, prompt.layers, strict=True):
            states[..., : self.visible, :] = torch.stack([layer.keys, layer.values])

    @contextmanager
    def step(self) -> Iterator[dict[str, Any]]:
        self.visible += 1
        states = self.states[..., : self.visible, :]
        self._layers = list(zip(*states.unbind(1), *states[..., -1:, :].unbind(1), strict=True))
        yield {"attention_mask": self.mask, "shared_cache": self, "use_cache": False}

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        keys, values, new_key, new_value = self._layers[layer]
        new_key.copy_(key)
        new_value.copy_(value)
        _, heads, _, width = key.shape
        grouped = query.float().reshape(1, heads, -1, width)
        output = torch.nn.functional.scaled_dot_product_attention(grouped, keys, values, scale=scale)
        return output.to(query.dtype).reshape(1, 1, -1, width)


@dataclass
class SideBySide:
    """Several caches in one step, each for its own `rows` of it. None is padded to another's length."""

    caches: Sequence[SharedCache | LoneCache]
    rows: list[int]

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        parts = zip(self.caches, *(each.split_with_sizes(self.rows) for each in (query, key, value)), strict=True)
        return torch.cat([cache.attend(layer, query, key, value, scale) for cache, query, key, value in parts])


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    scaling: float,
    shared_cache: SharedCache | LoneCache | SideBySide | None = None,
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    if shared_cache is None:  # The prompt is read in the usual way.
        return sdpa_attention_forward(module, query, key, value, mask, scaling=scaling, **kwargs)
    return shared_cache.attend(module.layer_idx, query, key, value, scaling), None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
