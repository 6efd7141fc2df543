"""Did it help? Three steps with plain data between them: probes, replies, scores."""

from .books import Books
from .comparing import evaluate_models
from .estimates import Estimate, Measure
from .judges import EncoderJudge, Judge
from .metrics import METRICS
from .probe_files import read_contexts, read_quiz
from .probes import build_probes
from .replies import collect_replies
from .scoring import Scorer, Scores, score_replies

__all__ = [
    "METRICS",
    "Books",
    "EncoderJudge",
    "Estimate",
    "Judge",
    "Measure",
    "Scorer",
    "Scores",
    "build_probes",
    "collect_replies",
    "evaluate_models",
    "read_contexts",
    "read_quiz",
    "score_replies",
]
