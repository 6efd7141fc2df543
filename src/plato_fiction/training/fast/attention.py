"""Attention over packed rows that computes little besides what each token may see.

A batch says that with three numbers a token, in `visible`, (3, rows, length): it sees the keys from `first` to `last`,
and the `shared` keys at the start of its row. Each device has a kernel that is quick for that pattern.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.nn import functional as F
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention
from transformers import AttentionInterface, AttentionMaskInterface

from ...support.internals import softmax_gradient
from ..batches.packing import TILE

NAME = "platok_packed"
_USUAL = AttentionInterface()["sdpa"]


class Tiles(NamedTuple):
    """On a CPU, TILE queries share one list of keys."""

    keys: torch.Tensor  # (tiles, length): the flat positions that each tile looks at
    counts: torch.Tensor  # (tiles,): how many of them are in use, rounded up
    bias: torch.Tensor  # (tiles, TILE, length): 0 where a query sees one, else -inf


class PackedBackbone(torch.nn.Module):
    """A backbone whose attention implementation is NAME, called on packed rows."""

    def __init__(self, backbone: torch.nn.Module) -> None:
        super().__init__()
        self.backbone, self.compiled = backbone, False

    def forward(self, embeddings: torch.Tensor, position_ids: torch.Tensor, visible: torch.Tensor) -> torch.Tensor:
        return self.backbone(
            inputs_embeds=embeddings,
            position_ids=position_ids,
            attention_mask=visible[None],  # Given one in four dimensions, the backbone builds none of its own.
            packed_mask=_make_mask(visible, compiled=self.compiled and self.backbone.training),
            use_cache=False,
        )[0]


def dense_mask(visible: torch.Tensor) -> torch.Tensor:
    return _sees(torch.arange(visible.shape[-1], device=visible.device), *visible[:, :, None, :, None])


def _make_mask(visible: torch.Tensor, *, compiled: bool) -> Tiles | BlockMask | torch.Tensor:
    _, rows, length = visible.shape
    if visible.device.type == "cpu" and length % TILE == 0:
        return _tile(visible.view(3, -1, TILE), torch.arange(length))
    if compiled and visible.is_cuda:
        first, last, shared = visible

        def sees(row: torch.Tensor, _: torch.Tensor, query: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
            return _sees(key, first[row, query], last[row, query], shared[row, query])

        return create_block_mask(sees, rows, None, length, length, visible.device)
    return dense_mask(visible)


def _sees(key: torch.Tensor, first: torch.Tensor, last: torch.Tensor, shared: torch.Tensor) -> torch.Tensor:
    return ((first <= key) & (key <= last)) | (key < shared)


def _tile(visible: torch.Tensor, slots: torch.Tensor) -> Tiles:
    """Each tile's keys are the shared ones, then the range that its queries cover."""
    first, last, shared = visible
    length, head = len(slots), shared.amax(1, keepdim=True)
    skipped = (first.amin(1, keepdim=True) - head).clamp(min=0)
    keys = slots + skipped * (slots >= head)
    counts = (last.amax(1) - skipped[:, 0]) // TILE * TILE + TILE
    bias = torch.where(_sees(keys[:, None], *visible[..., None]), 0.0, -torch.inf).bfloat16()
    row_starts = torch.arange(len(keys))[:, None] * TILE // length * length
    return Tiles(keys.clamp(max=length - 1) + row_starts, counts, bias)


def _attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    packed_mask: Tiles | BlockMask | torch.Tensor | None = None,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Takes (rows, heads, length, size) and gives (rows, length, heads, size), as transformers expects."""
    if packed_mask is None:
        return _USUAL(module, query, key, value, attention_mask, scaling=scaling, **options)
    query, key = query.to(value.dtype), key.to(value.dtype)  # Rotary embeddings leave them in float32.
    scale = scaling or query.shape[-1] ** -0.5
    if isinstance(packed_mask, Tiles):
        tokens = (tensor.transpose(1, 2).flatten(0, 1).contiguous() for tensor in (query * scale, key, value))
        return _tiled(*tokens, *packed_mask).unflatten(0, (len(query), -1)), None
    if isinstance(packed_mask, BlockMask):
        output = flex_attention(query, key, value, block_mask=packed_mask, scale=scale, enable_gqa=True)
    else:
        key, value = (tensor.repeat_interleave(query.shape[1] // key.shape[1], 1) for tensor in (key, value))
        output = F.scaled_dot_product_attention(query, key, value, packed_mask, scale=scale)
    return output.transpose(1, 2).contiguous(), None


AttentionInterface.register(NAME, _attention)
AttentionMaskInterface.register(NAME, AttentionMaskInterface()["sdpa"])


def _groups(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, tiles: Tiles
) -> Iterator[tuple[torch.Tensor, ...]]:
    """For tiles with equally many keys: their numbers, their keys' positions, queries, keys, values and weights.

    The last four are (tiles, key heads, *, *), with the query heads that share a key head stacked as more queries.
    """
    for count in tiles.counts.unique().tolist():
        group = (tiles.counts == count).nonzero()[:, 0]
        positions = tiles.keys[group, :count].flatten()
        k, v = (
            t.index_select(0, positions).unflatten(0, (-1, count)).transpose(1, 2).contiguous() for t in (key, value)
        )
        q = _stacked(query, key.shape[1])[group].flatten(2, 3)
        scores = q @ k.mT
        scores.unflatten(2, (-1, TILE)).add_(tiles.bias[group, None, None, :, :count])
        yield group, positions, q, k, v, torch.softmax(scores, -1, out=scores)


def _stacked(tokens: torch.Tensor, key_heads: int) -> torch.Tensor:
    """View (tokens, heads, size) as (tiles, key heads, heads of each, TILE, size)."""
    return tokens.view(len(tokens) // TILE, TILE, key_heads, -1, tokens.shape[-1]).permute(0, 2, 3, 1, 4)


# An operator, so that the compiler does not look inside: the groups differ from batch to batch.
@torch.library.custom_op("plato_fiction::tiled_attention", mutates_args=())
def _tiled(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    keys: torch.Tensor,
    counts: torch.Tensor,
    bias: torch.Tensor,
) -> torch.Tensor:
    output = torch.empty_like(query)
    with torch.autocast("cpu", enabled=False):
        for group, _, _, _, v, weights in _groups(query, key, value, Tiles(keys, counts, bias)):
            _stacked(output, key.shape[1])[group] = (weights @ v).unflatten(2, (-1, TILE))
    return output


@torch.library.custom_op("plato_fiction::tiled_attention_backward", mutates_args=())
def _tiled_backward(
    grad: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    keys: torch.Tensor,
    counts: torch.Tensor,
    bias: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The weights are computed again rather than kept, as they would be a third of all activations."""
    grad, heads = grad.contiguous(), key.shape[1]
    grad_query = torch.empty_like(query)
    grad_key, grad_value = (torch.zeros_like(key, dtype=torch.promote_types(key.dtype, torch.float32)) for _ in "kv")
    for group, positions, q, k, v, weights in _groups(query, key, value, Tiles(keys, counts, bias)):
        g = _stacked(grad, heads)[group].flatten(2, 3)
        grad_scores = softmax_gradient(g @ v.mT, weights)
        _stacked(grad_query, heads)[group] = (grad_scores @ k).unflatten(2, (-1, TILE))
        for total, part in ((grad_key, grad_scores.mT @ q), (grad_value, weights.mT @ g)):
            part = part.transpose(1, 2).to(total.dtype, memory_format=torch.contiguous_format)
            total.index_add_(0, positions, part.flatten(0, 1))
    return grad_query, grad_key.to(key.dtype), grad_value.to(value.dtype)


_tiled.register_fake(lambda query, *_: torch.empty_like(query))
_tiled_backward.register_fake(lambda grad, *inputs: tuple(map(torch.empty_like, inputs[:3])))
_tiled.register_autograd(
    lambda ctx, grad: (*_tiled_backward(grad, *ctx.saved_tensors), None, None, None),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)
