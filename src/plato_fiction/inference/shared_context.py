"""Decoding in which all candidates attend to one copy of their context, and each keeps only its own reply."""

import functools
import math
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from ..model import PlatoKForCausalLM
from .decoder import Decoder

ATTENTION = "plato_fiction_shared_context"
#: Backbones whose attention is a plain softmax, and whose step never waits for the device.
BACKBONES = ("gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3")
#: Recording a step costs about as much as taking three.
_STEPS_WORTH_RECORDING = 6


def can_share_context(model: PlatoKForCausalLM, length: int) -> bool:
    """Whether these decoders are right for a prompt and reply of `length` tokens together."""
    config = model.config.text_config
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default")
    return (
        config.model_type in BACKBONES
        and rope not in ("dynamic", "longrope")
        and length <= (getattr(config, "sliding_window", None) or length)
        and len(set(getattr(model, "hf_device_map", {}).values())) <= 1
    )


class SharedDecoder(Decoder):
    """Takes a model whose attention implementation is `ATTENTION`.

    Keys and values are held in float32, as scores rounded to half precision would shift the distribution.
    """

    def branch(self, candidates: int, steps: int) -> None:
        # Per layer, keys and values of (conversations, heads, length, width).
        self.contexts = [[layer.keys.float(), layer.values.float()] for layer in self.cache.layers]
        del self.cache
        keys = self.contexts[0][0]
        conversations, heads, self.length, width = keys.shape
        # Per layer, keys and values of (conversations * candidates, heads, steps, width).
        shape = (conversations * candidates, heads, steps, width)
        self.replies = [[keys.new_empty(shape), keys.new_empty(shape)] for _ in self.contexts]
        self.starts = self.attended.sum(-1, keepdim=True)
        self.bias = keys.new_full((conversations, 1, 1, self.length + steps), -math.inf)
        self.bias[:, 0, 0, : self.length].masked_fill_(self.attended, 0)
        self.slot = self.starts.new_zeros(1)
        self.visible = 0

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        self.visible += 1
        return self._forward(tokens)

    def keep(self, rows: torch.Tensor, cells: torch.Tensor) -> None:
        for pair in self.replies:
            for index, states in enumerate(pair):
                states[: len(cells), :, : self.visible] = states[:, :, : self.visible].index_select(0, cells)
                pair[index] = states[: len(cells)]
        if len(rows) < len(self.starts):
            self.starts, self.bias = self.starts[rows], self.bias[rows]
            for pair in self.contexts:
                pair[:] = [states.index_select(0, rows) for states in pair]

    def _forward(self, tokens: torch.Tensor) -> torch.Tensor:
        ids = tokens.reshape(-1, 1)
        self.bias.index_fill_(-1, self.length + self.slot, 0)
        hidden = self.model.model(
            ids,
            attention_mask=self.bias[..., : self.length + self.visible],
            position_ids=(self.starts + self.slot).expand_as(tokens).reshape(-1, 1),
            role_ids=torch.zeros_like(ids),
            token_type_ids=torch.ones_like(ids),
            use_cache=False,
            decoder=self,
        ).last_hidden_state
        self.slot.add_(1)
        return self.model.lm_head(hidden).view(*tokens.shape, -1)

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor, scale: float
    ) -> torch.Tensor:
        """One softmax over the context and the reply so far. Inputs are (replies, heads, 1, width)."""
        (context_keys, context_values), (keys, values) = self.contexts[layer], self.replies[layer]
        keys = keys.index_copy_(2, self.slot, key.float())[:, :, : self.visible]
        values = values.index_copy_(2, self.slot, value.float())[:, :, : self.visible]
        conversations, heads, length, width = context_keys.shape
        candidates = len(query) // conversations

        def by_conversation(states: torch.Tensor) -> torch.Tensor:
            """(replies, heads, group, size) to (conversations, heads, candidates * group, size)."""
            if candidates == 1:
                return states
            return states.view(conversations, candidates, *states.shape[1:]).transpose(1, 2).flatten(2, 3)

        def by_reply(states: torch.Tensor) -> torch.Tensor:
            if candidates == 1:
                return states
            return states.view(conversations, heads, candidates, -1, states.shape[-1]).transpose(1, 2).flatten(0, 1)

        # The query heads that share a key head form a group.
        queries = query.float().reshape(len(query), heads, -1, width)
        scores = torch.cat([by_conversation(queries) @ context_keys.mT, by_conversation(queries @ keys.mT)], dim=-1)
        weights = bias.add(scores, alpha=scale).softmax(-1)
        mixed = (by_reply(weights[..., length:]) @ values).add_(by_reply(weights[..., :length] @ context_values))
        return mixed.to(query.dtype).view(len(query), 1, -1, width)


class StaticDecoder(SharedDecoder):
    """Keeps every shape and address fixed, so that a GPU can replay the step as one CUDA graph.

    A small model otherwise spends most of each step launching kernels. Unlike compiling, recording is immediate.
    """

    shrinks = False

    def branch(self, candidates: int, steps: int) -> None:
        super().branch(candidates, steps)
        self.visible = steps
        for pair in self.replies:
            for states in pair:
                states.zero_()  # Slots not yet written get no weight, but must not hold NaN.
        self.tokens = self.starts.new_zeros(len(self.starts), candidates)
        self.graph: torch.cuda.CUDAGraph | None = None

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        self.tokens.copy_(tokens)
        if not tokens.is_cuda or self.visible < _STEPS_WORTH_RECORDING:
            return self._forward(self.tokens)
        with torch.cuda.device(tokens.device):
            if self.graph is None:
                return self._step_and_record()
            self.graph.replay()
        return self.logits

    def _step_and_record(self) -> torch.Tensor:
        """Take a real step, which also warms up the stream, and then record the next without running it."""
        stream = _recording_stream(self.tokens.device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            logits = self._forward(self.tokens)
        self.graph = torch.cuda.CUDAGraph()
        # This waits for the device first, so the step above is complete.
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.logits = self._forward(self.tokens)
        return logits


@functools.cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)  # One for good, as cuBLAS keeps a workspace for each stream it has seen.


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor,
    scaling: float,
    decoder: SharedDecoder | None = None,
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    if decoder is None:  # The prompt is read in the usual way.
        return sdpa_attention_forward(module, query, key, value, mask, scaling=scaling, **kwargs)
    return decoder.attend(module.layer_idx, query, key, value, mask, scaling), None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
