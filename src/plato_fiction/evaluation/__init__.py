"""Did it help? Three steps with plain data between them: probes, replies, scores."""

from .books import Books
from .estimates import Estimate, Measure
from .judge import Judge
from .probes import build_probes, read_contexts, read_quiz
from .replies import collect_replies
from .scoring import METRICS, Scorer, Scores, score_replies

__all__ = [
    "METRICS",
    "Books",
    "Estimate",
    "Judge",
    "Measure",
    "Scorer",
    "Scores",
    "build_probes",
    "collect_replies",
    "read_contexts",
    "read_quiz",
    "score_replies",
]
