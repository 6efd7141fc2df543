"""Running the model one token at a time for a grid of replies: a row per conversation, a column per candidate."""

import functools
import math
from collections.abc import Sequence
from itertools import takewhile

import torch
from transformers import DynamicCache

from ..model import PlatoKForCausalLM, capabilities
from ..model.layout_platok import read_turns
from .attention import SharedCache

#: Recording a step costs about as much as taking three.
_STEPS_WORTH_RECORDING = 6
#: Reading a common opening by itself takes one more pass through the model.
_TOKENS_WORTH_A_PASS = 64


def can_share_context(model: PlatoKForCausalLM, length: int) -> bool:
    """Whether `SharedDecoder` is right for a prompt and reply of `length` tokens together."""
    return (
        capabilities(model.config.text_config, length).shared_context
        and not hasattr(model, "peft_config")  # An unmerged adapter reads the layers that a twin replaces.
        and len(set(getattr(model, "hf_device_map", {}).values())) <= 1
    )


class Decoder:
    """Reads each prompt once, then gives every candidate a copy of its cache. This works with any backbone."""

    #: Whether leaving finished replies out of the grid saves time.
    shrinks = True

    def __init__(self, model: PlatoKForCausalLM, prompts: Sequence[list[int]]) -> None:
        self.model = model
        places = {prompt: place for place, prompt in enumerate(dict.fromkeys(map(tuple, prompts)))}
        # A plain cache keeps what a sliding window would drop; the mask still applies the window.
        self.cache = DynamicCache()
        logits, attended = self._read(list(places))
        rows = torch.tensor([places[tuple(prompt)] for prompt in prompts], device=model.device)
        if len(places) < len(prompts):
            self.cache.batch_select_indices(rows)
        self.attended = attended[rows]
        #: (conversations, 1, vocabulary), for the first token of every candidate.
        self.first_logits = logits[rows]

    def _read(self, prompts: list[tuple[int, ...]]) -> tuple[torch.Tensor, torch.Tensor]:
        """Fill the cache. Return each prompt's last logits, and which of the cache's slots are not padding."""
        model, longest = self.model, max(map(len, prompts))
        ids = torch.tensor([(0,) * (longest - len(prompt)) + prompt for prompt in prompts], device=model.device)
        lengths = torch.tensor([len(prompt) for prompt in prompts], device=model.device)
        positions = torch.arange(longest, device=model.device) - (longest - lengths[:, None])
        roles, types = read_turns(model.config, ids, (positions >= 0).long())
        options = {"cache": self.cache, "logits_to_keep": 1, "use_cache": True}
        if start := self._common_opening(prompts):
            model(ids.new_tensor([prompts[0][:start]]), **options)
            self.cache.batch_repeat_interleave(len(prompts))
        attended = positions >= start  # The padding lies between the opening and the rest.
        attended[:, :start] = True
        options |= {"role_ids": roles[:, start:], "token_type_ids": types[:, start:]}
        return model(ids[:, start:], attended, positions[:, start:].clamp(min=0), **options).logits, attended

    def _common_opening(self, prompts: list[tuple[int, ...]]) -> int:
        """How many of the first tokens, such as a system prompt, to read once for all the prompts."""
        return 0  # A sliding window would count the padding after them.

    def branch(self, candidates: int, steps: int) -> None:
        """Prepare for `steps` more tokens in each of `candidates` replies to every prompt."""
        self.candidates = candidates
        self.cache.batch_repeat_interleave(candidates)
        self.attended = self.attended.repeat_interleave(candidates, dim=0)

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        """Read (conversations, candidates) tokens and return (conversations, candidates, vocabulary) logits."""
        ids = tokens.reshape(-1, 1)
        positions = self.attended.sum(-1, keepdim=True)
        self.attended = torch.nn.functional.pad(self.attended, (0, 1), value=True)
        turn = {"role_ids": torch.zeros_like(ids), "token_type_ids": torch.ones_like(ids)}
        logits = self.model(ids, self.attended, positions, self.cache, use_cache=True, **turn).logits
        return logits.view(*tokens.shape, -1)

    def keep(self, rows: torch.Tensor, columns: torch.Tensor) -> None:
        """Shrink the grid to these `rows` and, for each, its row of `columns`."""
        cells = (rows[:, None] * self.candidates + columns).flatten()
        self.cache.batch_select_indices(cells)
        self.attended, self.candidates = self.attended[cells], columns.shape[1]


class SharedDecoder(Decoder):
    """Keeps one copy of each prompt's cache. It takes a model whose attention implementation is `ATTENTION`."""

    def _common_opening(self, prompts: list[tuple[int, ...]]) -> int:
        if self.model.config.context != "causal":  # The opening then depends on what follows it.
            return 0
        size = sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, zip(*prompts, strict=False)))
        size = min(size, min(map(len, prompts)) - 1)
        return size if size * (len(prompts) - 1) >= _TOKENS_WORTH_A_PASS else 0

    def branch(self, candidates: int, steps: int) -> None:
        heads = self.model.config.text_config.num_attention_heads
        self.shared = SharedCache(self.cache, self.attended, heads, candidates, steps)
        self.positions = self.attended.sum(-1, keepdim=True)
        del self.cache

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._forward(tokens, self.shared.visible + 1)

    def keep(self, rows: torch.Tensor, columns: torch.Tensor) -> None:
        self.shared.keep(rows, columns)
        self.positions = self.positions[rows]

    def _forward(self, tokens: torch.Tensor, visible: int) -> torch.Tensor:
        ids = tokens.reshape(-1, 1)
        self.shared.begin_step(visible)
        hidden = self.model.model(
            ids,
            attention_mask=self.shared.context_bias[:, None],  # Given a 4D mask, the model builds none of its own.
            position_ids=self.positions.expand_as(tokens).reshape(-1, 1),
            role_ids=torch.zeros_like(ids),
            token_type_ids=torch.ones_like(ids),
            use_cache=False,
            shared_cache=self.shared,
        ).last_hidden_state
        self.positions.add_(1)
        return self.model.lm_head(hidden).view(*tokens.shape, -1)


class StaticDecoder(SharedDecoder):
    """Keeps every shape and address fixed, so that a GPU can replay the step as one CUDA graph.

    A small model otherwise spends most of each step launching kernels. Unlike compiling, recording is immediate.
    """

    shrinks = False

    def branch(self, candidates: int, steps: int) -> None:
        super().branch(candidates, steps)
        self.steps = steps
        self.shared.replies.zero_()  # Slots not yet written get no weight, but must not hold NaN.
        self.shared.reply_bias[:-1] = -math.inf
        self.slot = self.positions.new_zeros(1)
        self.tokens = self.positions.new_zeros(len(self.positions), candidates)
        self.graph: torch.cuda.CUDAGraph | None = None

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        self.tokens.copy_(tokens)
        if not tokens.is_cuda or self.steps < _STEPS_WORTH_RECORDING:
            return self._fixed_step()
        with torch.cuda.device(tokens.device):
            if self.graph is None:
                return self._step_and_record()
            self.graph.replay()
        return self.logits

    def _fixed_step(self) -> torch.Tensor:
        """The new token always goes to the last slot, and is then moved to its own, whose number is on the device."""
        logits = self._forward(self.tokens, self.steps)
        self.shared.replies.index_copy_(3, self.slot, self.shared.replies[:, :, :, -1:].clone())
        self.shared.reply_bias.index_fill_(0, self.slot, 0)
        self.slot.add_(1)
        return logits

    def _step_and_record(self) -> torch.Tensor:
        """Take a real step, which also warms up the stream, and then record the next without running it."""
        stream = _recording_stream(self.tokens.device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            logits = self._fixed_step()
        self.graph = torch.cuda.CUDAGraph()
        # This waits for the device first, so the step above is complete.
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.logits = self._fixed_step()
        return logits


@functools.cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)  # One for good, as cuBLAS keeps a workspace for each stream it has seen.
