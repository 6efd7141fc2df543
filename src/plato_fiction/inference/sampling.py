"""Drawing replies token by token, each from the model's k likeliest."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from transformers import GenerationConfig

from ..errors import InputError, check_count
from .decoder import Decoder

MAX_CANDIDATES, MAX_TOKENS = 256, 65_536
#: Shrinking the grid copies its cache, so it waits until no more than this share would be left.
_WORTH_SHRINKING = 0.9


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How replies are drawn.

    Attributes:
        top_k, top_p: Each token is one of the k likeliest, and of the fewest of those that hold p of their probability.
        temperature: 0 always takes the likeliest token.
        seed: The same seed gives the same replies. None gives new ones each time.
    """

    candidates: int = 1
    max_new_tokens: int = 64
    top_k: int = 10
    top_p: float = 1.0
    temperature: float = 1.0
    seed: int | None = None

    def __post_init__(self) -> None:
        for name in ("candidates", "max_new_tokens", "top_k"):
            check_count(name, getattr(self, name))
        if not 0 <= self.temperature < math.inf:
            raise InputError(f"temperature must be 0 or more, not {self.temperature!r}.")
        if not 0 <= self.top_p <= 1:
            raise InputError(f"top_p must be from 0 to 1, not {self.top_p!r}.")
        if self.candidates > MAX_CANDIDATES or self.candidates * self.max_new_tokens > MAX_TOKENS:
            raise InputError(
                f"Ask for at most {MAX_CANDIDATES} candidates, and {MAX_TOKENS} new tokens in all of them."
            )

    def steps(self, room: int) -> int:
        """How many tokens to draw when the model can read only `room` more."""
        return min(self.max_new_tokens, room)

    def quantiles(self, places: Iterable[int], steps: int) -> torch.Tensor:
        """(conversations, candidates, steps) random numbers in [0, 1), each of which picks one token.

        A conversation's come from its place in the caller's list, so its replies do not depend on how that is batched.
        """
        seeds = [None if self.seed is None else [self.seed % 2**64, place] for place in places]
        drawn = [np.random.default_rng(seed).random((steps, self.candidates), np.float32).T for seed in seeds]
        return torch.from_numpy(np.stack(drawn))


@dataclass
class Draft:
    """A reply so far. `tokens` leaves out the stop token, and `log_probability` counts it."""

    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0
    finished: bool = False

    @property
    def score(self) -> float:
        return self.log_probability / (len(self.tokens) + self.finished)


def draw(
    decoder: Decoder, quantiles: torch.Tensor, sampling: Sampling, config: GenerationConfig
) -> Iterator[list[list[Draft]]]:
    """Yield the drafts of each conversation, each time they have grown by a token."""
    logits = decoder.first_logits
    device = logits.device
    stops = set(config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id])
    suppressed = torch.tensor(config.suppress_tokens or [], dtype=torch.long, device=device)
    conversations, candidates, steps = quantiles.shape
    drafts = [[Draft() for _ in range(candidates)] for _ in range(conversations)]
    grid, quantiles = [draft for row in drafts for draft in row], quantiles.to(device)

    for step in range(steps):
        logits.index_fill_(-1, suppressed, -math.inf)
        tokens, log_probabilities = _pick(logits, quantiles[..., step], sampling)
        picks = zip(grid, tokens.flatten().tolist(), log_probabilities.flatten().tolist(), strict=True)
        for draft, token, log_probability in picks:
            if not draft.finished:
                draft.log_probability += log_probability
                draft.finished = token in stops
                if not draft.finished:
                    draft.tokens.append(token)
        yield drafts
        if step + 1 == steps or all(draft.finished for draft in grid):
            return
        if not decoder.fixed and any(draft.finished for draft in grid):
            rows, columns = _unfinished(torch.tensor([draft.finished for draft in grid]).view(tokens.shape))
            if columns.numel() <= _WORTH_SHRINKING * len(grid):
                cells = rows[:, None] * tokens.shape[1] + columns
                grid = [grid[cell] for cell in cells.flatten().tolist()]
                tokens, quantiles = tokens.flatten()[cells], quantiles.flatten(0, 1)[cells]
                decoder.keep(rows.to(device), columns.to(device))
        logits = decoder.step(tokens)


def _pick(logits: torch.Tensor, quantiles: torch.Tensor, sampling: Sampling) -> tuple[torch.Tensor, torch.Tensor]:
    """Draw a token for each quantile, and give its log-probability under the model itself, before top-k."""
    logits = logits.float()
    k = min(sampling.top_k, logits.shape[-1]) if sampling.temperature else 1
    best, tokens = logits.topk(k)
    bounds = (best / (sampling.temperature or 1)).softmax(-1).cumsum(-1)
    # The total of the tokens within top-p. Scaled by it, rounding can never reach one whose probability is zero.
    total = bounds.take_along_dim((bounds[..., :-1] < sampling.top_p).sum(-1, keepdim=True), -1)
    place = (bounds < quantiles[..., None] * total).sum(-1, keepdim=True)
    # logsumexp, in place: allocating another vocabulary's worth of memory takes longer than the sum.
    peak = best[..., :1]
    log_probabilities = best - peak - logits.sub_(peak).exp_().sum(-1, keepdim=True).log()
    return tokens.take_along_dim(place, -1)[..., 0], log_probabilities.take_along_dim(place, -1)[..., 0]


def _unfinished(finished: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The smallest grid that holds every unfinished reply: which rows, and which columns of each."""
    left = (~finished).sum(-1)
    rows = left.nonzero()[:, 0]
    return rows, finished[rows].argsort(dim=-1, stable=True)[:, : int(left.max())]
