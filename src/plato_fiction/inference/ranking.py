"""Which of the drawn replies to give."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Candidate:
    """A reply, the mean log-probability of its tokens, and whether the model ended it within the limit."""

    text: str
    score: float
    finished: bool


def rank(candidates: Iterable[Candidate], context: Iterable[str]) -> list[Candidate]:
    """Sort replies to the turns in `context`, best first."""
    return sorted(candidates, key=lambda candidate: (not candidate.text, not candidate.finished, -candidate.score))
