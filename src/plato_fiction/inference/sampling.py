"""Drawing replies token by token, each from the model's k likeliest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from transformers import GenerationConfig

from ..errors import InputError, check_count
from .decoder import Decoder

TOP_K = 10
MAX_CANDIDATES, MAX_TOKENS = 256, 65_536
#: Shrinking the grid copies its cache, so it waits until no more than this share would be left.
_WORTH_SHRINKING = 0.9


@dataclass(frozen=True, kw_only=True)
class Sampling:
    candidates: int
    max_new_tokens: int
    top_k: int
    temperature: float

    def __post_init__(self) -> None:
        for name in ("candidates", "max_new_tokens", "top_k"):
            check_count(name, getattr(self, name))
        if not 0 <= self.temperature < math.inf:
            raise InputError(f"temperature must be 0 or more, not {self.temperature!r}.")
        if self.candidates > MAX_CANDIDATES or self.candidates * self.max_new_tokens > MAX_TOKENS:
            raise InputError(
                f"Ask for at most {MAX_CANDIDATES} candidates, and {MAX_TOKENS} new tokens in all of them."
            )

    def steps(self, room: int) -> int:
        """How many tokens to draw when the model can read only `room` more."""
        return min(self.max_new_tokens, room)


@dataclass
class Draft:
    """A reply so far. `tokens` leaves out the stop token, and `log_probability` counts it."""

    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0
    finished: bool = False


@torch.inference_mode()
def draw(
    decoder: Decoder, chances: torch.Tensor, sampling: Sampling, config: GenerationConfig
) -> Iterator[list[Draft]]:
    """Yield all the drafts, conversation by conversation, each time they have grown by a token.

    Args:
        chances: (conversations, candidates, steps) numbers in [0, 1). They decide every draw, so a reply does not
            depend on what it is batched with.
    """
    logits = decoder.first_logits
    device = logits.device
    stops = set(config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id])
    suppressed = torch.tensor(config.suppress_tokens or [], dtype=torch.long, device=device)
    conversations, candidates, steps = chances.shape
    drafts = [Draft() for _ in range(conversations * candidates)]
    grid, chances = drafts, chances.to(device)

    for step in range(steps):
        tokens, log_probabilities = _pick(logits.index_fill_(-1, suppressed, -math.inf), chances[..., step], sampling)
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
        if step == 0:
            decoder.branch(candidates, steps - 1)
        if decoder.shrinks and any(draft.finished for draft in grid):
            rows, columns = _unfinished(torch.tensor([draft.finished for draft in grid]).view(tokens.shape))
            if columns.numel() <= _WORTH_SHRINKING * len(grid):
                cells = rows[:, None] * tokens.shape[1] + columns
                grid = [grid[cell] for cell in cells.flatten().tolist()]
                tokens, chances = tokens.flatten()[cells], chances.flatten(0, 1)[cells]
                decoder.keep(rows.to(device), columns.to(device))
        logits = decoder.step(tokens)


def _pick(logits: torch.Tensor, chances: torch.Tensor, sampling: Sampling) -> tuple[torch.Tensor, torch.Tensor]:
    """Draw a token for each chance, and give its log-probability under the model itself, before top-k."""
    logits = logits.float()
    k = min(sampling.top_k, logits.shape[-1]) if sampling.temperature else 1
    best, tokens = logits.topk(k)
    bounds = (best / (sampling.temperature or 1)).softmax(-1).cumsum(-1)
    # Scaled by the total, so that rounding can never reach a token whose probability is zero.
    place = (bounds < chances[..., None] * bounds[..., -1:]).sum(-1, keepdim=True)
    # logsumexp, in place: allocating another vocabulary's worth of memory takes longer than the sum.
    peak = best[..., :1]
    log_probabilities = best - peak - logits.sub_(peak).exp_().sum(-1, keepdim=True).log()
    return tokens.take_along_dim(place, -1)[..., 0], log_probabilities.take_along_dim(place, -1)[..., 0]


def _unfinished(finished: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The smallest grid that holds every unfinished reply: which rows, and which columns of each."""
    left = (~finished).sum(-1)
    rows = left.nonzero()[:, 0]
    return rows, finished[rows].argsort(dim=-1, stable=True)[:, : int(left.max())]
