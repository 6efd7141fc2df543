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
        frequency_penalty, presence_penalty: Taken from a token's logit for each time, and once if ever, that the reply
            has used it.
        seed: The same seed gives the same replies. None gives new ones each time.
    """

    candidates: int = 1
    max_new_tokens: int = 64
    top_k: int = 10
    top_p: float = 1.0
    temperature: float = 1.0
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0
    seed: int | None = None

    def __post_init__(self) -> None:
        for name in ("candidates", "max_new_tokens", "top_k"):
            check_count(name, getattr(self, name))
        if not 0 <= self.temperature < math.inf:
            raise InputError(f"temperature must be 0 or more, not {self.temperature!r}.")
        if not 0 <= self.top_p <= 1:
            raise InputError(f"top_p must be from 0 to 1, not {self.top_p!r}.")
        for name in ("frequency_penalty", "presence_penalty"):
            if not -2 <= getattr(self, name) <= 2:
                raise InputError(f"{name} must be from -2 to 2, not {getattr(self, name)!r}.")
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


def default_length(ranked: bool) -> int:
    """The tokens of a reply to a person. Nobody waits for the end of a streamed one, so it can have more."""
    return 256 if ranked else 1024


@dataclass
class Draft:
    """A reply so far. `tokens` leaves out the stop token, and `log_probability` counts it."""

    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0
    finished: bool = False

    @property
    def score(self) -> float:
        return self.log_probability / (len(self.tokens) + self.finished)


class Drawing:
    """The `drafts` of each conversation, a token long at first. Marking one as finished stops it."""

    def __init__(self, decoder: Decoder, quantiles: torch.Tensor, sampling: Sampling, config: GenerationConfig) -> None:
        device = decoder.first_logits.device
        conversations, candidates, self._steps = quantiles.shape
        self.decoder, self._quantiles, self._sampling = decoder, quantiles.to(device), sampling
        self.drafts = [[Draft() for _ in range(candidates)] for _ in range(conversations)]
        self._stops = set(config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id])
        self._suppressed = torch.tensor(config.suppress_tokens or [], dtype=torch.long, device=device)
        # The drafts that the decoder still holds, and the (conversations, candidates, steps so far) tokens of those.
        self._grid = [draft for row in self.drafts for draft in row]
        self._tokens = self._suppressed.new_empty(conversations, candidates, 0)
        self.extend(decoder.first_logits)

    @property
    def over(self) -> bool:
        return self._tokens.shape[-1] == self._steps or all(draft.finished for draft in self._grid)

    def extend(self, logits: torch.Tensor) -> None:
        """Add a token to each draft."""
        logits.index_fill_(-1, self._suppressed, -math.inf)
        quantiles = self._quantiles[..., self._tokens.shape[-1]]
        tokens, log_probabilities = _pick(logits, quantiles, self._sampling, self._tokens)
        self._tokens = torch.cat([self._tokens, tokens[..., None]], dim=-1)
        picks = zip(self._grid, tokens.flatten().tolist(), log_probabilities.flatten().tolist(), strict=True)
        for draft, token, log_probability in picks:
            if not draft.finished:
                draft.log_probability += log_probability
                draft.finished = token in self._stops
                if not draft.finished:
                    draft.tokens.append(token)

    def unread(self) -> torch.Tensor:
        """The tokens for the decoder's next step. Finished drafts are dropped from it first, where that pays."""
        finished, shape = [draft.finished for draft in self._grid], self._tokens.shape[:2]
        if not self.decoder.fixed and any(finished):
            rows, columns = _unfinished(torch.tensor(finished).view(shape))
            if columns.numel() <= _WORTH_SHRINKING * len(finished):
                cells = rows[:, None] * shape[1] + columns
                self._grid = [self._grid[cell] for cell in cells.flatten().tolist()]
                self._tokens, self._quantiles = self._tokens.flatten(0, 1)[cells], self._quantiles.flatten(0, 1)[cells]
                self.decoder.keep(rows.to(self._tokens.device), columns.to(self._tokens.device))
        return self._tokens[..., -1].contiguous()


def draw(
    decoder: Decoder, quantiles: torch.Tensor, sampling: Sampling, config: GenerationConfig
) -> Iterator[list[list[Draft]]]:
    """Yield the drafts of each conversation, each time they have grown by a token."""
    drawing = Drawing(decoder, quantiles, sampling, config)
    yield drawing.drafts
    while not drawing.over:
        drawing.extend(decoder.step(drawing.unread()))
        yield drawing.drafts


def _pick(
    logits: torch.Tensor, quantiles: torch.Tensor, sampling: Sampling, used: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Draw a token for each quantile, and give its log-probability under the model itself, before any setting."""
    logits = logits.float()
    k = min(sampling.top_k, logits.shape[-1]) if sampling.temperature else 1
    if used.numel() and (sampling.frequency_penalty or sampling.presence_penalty):
        penalties = torch.zeros_like(logits).scatter_(-1, used, sampling.presence_penalty)
        penalties.scatter_add_(-1, used, logits.new_full(used.shape, sampling.frequency_penalty))
        best, tokens = (logits - penalties).topk(k)
        plain, peak = logits.gather(-1, tokens), logits.amax(-1, keepdim=True)
    else:
        best, tokens = logits.topk(k)
        plain, peak = best, best[..., :1]
    bounds = (best / (sampling.temperature or 1)).softmax(-1).cumsum(-1)
    # The total of the tokens within top-p. Scaled by it, rounding can never reach one whose probability is zero.
    total = bounds.take_along_dim((bounds[..., :-1] < sampling.top_p).sum(-1, keepdim=True), -1)
    place = (bounds < quantiles[..., None] * total).sum(-1, keepdim=True)
    # logsumexp, in place: allocating another vocabulary's worth of memory takes longer than the sum.
    log_probabilities = plain - peak - logits.sub_(peak).exp_().sum(-1, keepdim=True).log()
    return tokens.take_along_dim(place, -1)[..., 0], log_probabilities.take_along_dim(place, -1)[..., 0]


def _unfinished(finished: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The smallest grid that holds every unfinished reply: which rows, and which columns of each."""
    left = (~finished).sum(-1)
    rows = left.nonzero()[:, 0]
    return rows, finished[rows].argsort(dim=-1, stable=True)[:, : int(left.max())]
