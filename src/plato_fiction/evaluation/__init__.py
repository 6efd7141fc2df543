"""Did it help? Three steps with plain data between them: probes, replies, scores."""

from .books import Books
from .comparing import evaluate_models
from .estimates import Estimate, Measure
from .judge import Judge
from .probes import build_probes
from .reading import read_contexts, read_quiz
from .replies import collect_replies
from .scoring import METRICS, Scorer, Scores, score_replies
from .summary import before_and_after

__all__ = [
    "METRICS",
    "Books",
    "Estimate",
    "Judge",
    "Measure",
    "Scorer",
    "Scores",
    "before_and_after",
    "build_probes",
    "collect_replies",
    "evaluate_models",
    "read_contexts",
    "read_quiz",
    "score_replies",
]
