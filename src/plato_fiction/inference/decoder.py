"""Running the model one token at a time for a grid of replies: a row per conversation, a column per candidate."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from typing import Any

import torch
from transformers import DynamicCache

from ..model import PlatoKForCausalLM, capabilities
from ..model.layout_platok import read_turns
from .attention import AfterOpening, LoneCache, SharedCache, SideBySide
from .cuda_graph import STEPS_WORTH_RECORDING, StepGraph

#: Reading a common opening by itself takes one more pass through the model.
_TOKENS_WORTH_A_PASS = 64
#: Gives the model's `decoding_view`. It is called only if the model can have one.
View = Callable[[], PlatoKForCausalLM]


def can_share_context(model: PlatoKForCausalLM, length: int) -> bool:
    """Whether candidates can read one copy of their prompt, if prompt and reply have `length` tokens together."""
    return (
        capabilities(model.config.text_config, length).shared_context
        and not hasattr(model, "peft_config")  # A view keeps neither an adapter's wrappers nor accelerate's.
        and len(set(getattr(model, "hf_device_map", {}).values())) <= 1
    )


def can_replay_steps(model: PlatoKForCausalLM, length: int) -> bool:
    return model.device.type == "cuda" and capabilities(model.config.text_config, length).graphs


class Decoder:
    """Reads each prompt once, and then up to `steps` tokens of each of its `candidates` replies."""

    def __new__(cls, model: PlatoKForCausalLM, *args: Any) -> Decoder:
        return super().__new__(_UncachedDecoder if model.generation_config.use_cache is False else cls)

    def __init__(
        self, model: PlatoKForCausalLM, view: View, prompts: Sequence[list[int]], candidates: int, steps: int
    ) -> None:
        length = max(map(len, prompts)) + steps + 1
        shares = can_share_context(model, length)
        self.model = view() if shares else model.eval()
        #: Whether every shape and address stays the same. The grid then cannot shrink.
        self.fixed = shares and can_replay_steps(model, length)
        self.graph = StepGraph() if self.fixed and steps >= STEPS_WORTH_RECORDING else None
        #: Whether it can take its steps together with others. A graph is quicker by itself.
        self.joins = shares and not self.fixed
        opening = common_opening(model, prompts, length)
        # With no config it keeps what a sliding window would drop, and the mask applies the window.
        cache = DynamicCache(config=None if shares else model.config)
        self.first_logits, attended = _read(self.model, prompts, opening, cache)
        self.positions = attended.sum(-1, keepdim=True)
        self.cache: Any
        if not shares:
            self.cache = _CopiedCache(cache, attended, candidates)
        elif len(prompts) == candidates == 1 and not self.fixed:
            self.cache = LoneCache(cache, steps)
        else:
            heads = model.config.text_config.num_attention_heads
            self.cache = SharedCache(cache, attended, heads, candidates, steps, fixed=self.fixed)

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        """Read (conversations, candidates) tokens and return (conversations, candidates, vocabulary) logits."""
        return self.graph.run(self._step, tokens) if self.graph else self._step(tokens)

    def keep(self, rows: torch.Tensor, columns: torch.Tensor) -> None:
        """Shrink the grid to these `rows` and, for each, its row of `columns`."""
        self.cache.keep(rows, columns)
        self.positions = self.positions[rows]

    def _step(self, tokens: torch.Tensor) -> torch.Tensor:
        return _one_pass([self], [tokens])[0]


def step_together(decoders: Sequence[Decoder], tokens: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Each decoder's `step`. Several must all be able to join, and then the weights are read once for them all."""
    return _one_pass(decoders, tokens) if len(decoders) > 1 else [decoders[0].step(tokens[0])]


def _one_pass(decoders: Sequence[Decoder], tokens: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    ids, rows = torch.cat([grid.reshape(-1, 1) for grid in tokens]), [grid.numel() for grid in tokens]
    grids = zip(decoders, tokens, strict=True)
    positions = torch.cat([decoder.positions.expand_as(grid).reshape(-1, 1) for decoder, grid in grids])
    turn = {"role_ids": torch.zeros_like(ids), "token_type_ids": torch.ones_like(ids)}
    with ExitStack() as steps:
        past, *others = [steps.enter_context(decoder.cache.step()) for decoder in decoders]
        if others:
            past["shared_cache"] = SideBySide([decoder.cache for decoder in decoders], rows)
        logits = decoders[0].model(ids, position_ids=positions, **turn, **past).logits
    for decoder in decoders:
        decoder.positions.add_(1)
    return [part.view(*grid.shape, -1) for part, grid in zip(logits.split(rows), tokens, strict=True)]


class _UncachedDecoder(Decoder):
    """Reads every reply afresh at each step, for a backbone whose state transformers' cache does not hold."""

    fixed = joins = False

    def __init__(
        self, model: PlatoKForCausalLM, view: View, prompts: Sequence[list[int]], candidates: int, steps: int
    ) -> None:
        self.model, self.grid = model.eval(), [[prompt] * candidates for prompt in prompts]
        self.first_logits = self._last_logits([[prompt] for prompt in prompts])

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        rows = zip(self.grid, tokens.tolist(), strict=True)
        self.grid = [[[*ids, token] for ids, token in zip(*row, strict=True)] for row in rows]
        return self._last_logits(self.grid)

    def keep(self, rows: torch.Tensor, columns: torch.Tensor) -> None:
        kept = zip(rows.tolist(), columns.tolist(), strict=True)
        self.grid = [[self.grid[row][column] for column in its_columns] for row, its_columns in kept]

    def _last_logits(self, grid: list[list[list[int]]]) -> torch.Tensor:
        """A row's candidates are equally long, so none is padded: such a backbone might read the padding."""
        rows = (torch.tensor(row, device=self.model.device) for row in grid)
        return torch.stack([self.model(ids, use_cache=False, logits_to_keep=1).logits[:, 0] for ids in rows])


class _CopiedCache:
    """Gives every candidate a copy of transformers' own cache, which works with any backbone."""

    def __init__(self, prompt: DynamicCache, attended: torch.Tensor, candidates: int) -> None:
        # Recurrent layers have no other way to copy or choose rows than the one made for beam search.
        prompt.reorder_cache(torch.arange(len(attended), device=attended.device).repeat_interleave(candidates))
        self.cache, self.attended, self.candidates = prompt, attended.repeat_interleave(candidates, dim=0), candidates

    @contextmanager
    def step(self) -> Iterator[dict[str, Any]]:
        self.attended = torch.nn.functional.pad(self.attended, (0, 1), value=True)
        yield {"attention_mask": self.attended, "cache": self.cache, "use_cache": True}

    def keep(self, rows: torch.Tensor, columns: torch.Tensor) -> None:
        cells = (rows[:, None] * self.candidates + columns).flatten()
        self.cache.reorder_cache(cells)
        self.attended, self.candidates = self.attended[cells], columns.shape[1]


def common_opening(model: PlatoKForCausalLM, prompts: Sequence[list[int]], length: int) -> int:
    """How many of the first tokens, such as a system prompt, to read and keep once for all the prompts."""
    # A bidirectional opening depends on what follows it, and a sliding window would count the padding after it.
    if model.config.context != "causal" or not can_share_context(model, length):
        return 0
    size = sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, zip(*prompts, strict=False)))
    size = min(size, min(map(len, prompts)) - 1)
    return size if size * (len(set(map(tuple, prompts))) - 1) >= _TOKENS_WORTH_A_PASS else 0


def _read(
    model: PlatoKForCausalLM, prompts: Sequence[list[int]], opening: int, cache: DynamicCache
) -> tuple[torch.Tensor, torch.Tensor]:
    """Fill `cache`. Returns each prompt's last logits and what is not padding. A repeated prompt is read once."""
    distinct = {prompt: row for row, prompt in enumerate(dict.fromkeys(map(tuple, prompts)))}
    longest = max(map(len, distinct))
    ids = torch.tensor([(0,) * (longest - len(prompt)) + prompt for prompt in distinct], device=model.device)
    positions = torch.arange(longest, device=model.device) - ids.new_tensor([[longest - len(p)] for p in distinct])
    roles, types = read_turns(model.config, ids, (positions >= 0).long())
    options = {"cache": cache, "logits_to_keep": 1, "use_cache": True}
    if opening:
        model(ids.new_tensor([prompts[0][:opening]]), **options)
        cache.layers[:] = map(AfterOpening, cache.layers)
    attended = positions >= opening  # The padding lies between the opening and the rest.
    attended[:, :opening] = True
    options |= {"role_ids": roles[:, opening:], "token_type_ids": types[:, opening:]}
    logits = model(ids[:, opening:], attended, positions[:, opening:].clamp(min=0), **options).logits
    rows = ids.new_tensor([distinct[tuple(prompt)] for prompt in prompts])
    if len(distinct) < len(prompts):
        cache.reorder_cache(rows)
    return logits[rows], attended[rows]
