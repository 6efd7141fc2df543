"""Sentence embeddings, and choosing the sessions nearest to a topic."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..sessions import SYSTEM, Session
from .options import Options
from .words import join_text

if TYPE_CHECKING:
    from datasets import Dataset

DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@cache
def _load(encoder: str) -> Any:
    import torch
    from sentence_transformers import SentenceTransformer

    try:
        model = SentenceTransformer(encoder)
    except OSError as error:
        raise InputError(f"cannot load the encoder {encoder}: {str(error).partition(chr(10))[0]}") from error
    if model.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        model.to(torch.bfloat16)
    return model


def embed(texts: Sequence[str], encoder: str = DEFAULT) -> np.ndarray:
    """One unit vector for each text, shape (texts, dimensions), so that a dot product is a cosine."""
    vectors = _load(encoder).encode(list(texts) or [""], show_progress_bar=False).astype(np.float32)[: len(texts)]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def session_text(session: Session) -> str:
    return join_text(turn["text"] for turn in session["turns"] if turn["speaker"] != SYSTEM)


def nearest(texts: Callable[[], Iterable[str]], topic: str, *, keep: float) -> np.ndarray:
    target, stream, parts = embed([topic])[0], iter(texts()), []
    while chunk := list(islice(stream, 4096)):
        parts.append(embed(chunk) @ target)
    scores = np.concatenate(parts)
    chosen = np.zeros(len(scores), dtype=bool)
    chosen[np.argsort(-scores, kind="stable")[: math.ceil(keep * len(scores))]] = True
    return chosen


def select_topic(dataset: "Dataset", topic: str, *, keep: float = 0.25) -> "Dataset":
    """The share `keep` of the sessions that is nearest to `topic`, still in reading order."""
    Options(topic=topic, keep=keep)
    if not len(dataset):
        return dataset
    return dataset.select(np.flatnonzero(nearest(lambda: map(session_text, dataset), topic, keep=keep)))
