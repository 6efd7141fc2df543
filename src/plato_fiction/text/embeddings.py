"""Sentence embeddings, and loading the small models that compare texts."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ..errors import InputError

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@cache
def load_encoder(encoder: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return _load(SentenceTransformer, encoder, "encoder")


@cache
def load_reranker(reranker: str) -> Any:
    """A cross-encoder that gives log-odds."""
    from sentence_transformers import CrossEncoder
    from torch.nn import Identity

    return _load(partial(CrossEncoder, activation_fn=Identity()), reranker, "reranker")


def _load(make: Callable[[str], Any], name: str, kind: str) -> Any:
    import torch

    from ..support.hardware import has_fast_bf16
    from ..support.hub_errors import cause_of
    from ..support.offline import cached_if_offline

    try:
        model = make(cached_if_offline(name))
    except OSError as error:
        raise InputError(f"cannot load the {kind} {name}: {cause_of(error, name)}") from error
    if has_fast_bf16(model.device):
        model.to(torch.bfloat16)
    return model


def embed(texts: Sequence[str], encoder: str = MULTILINGUAL) -> np.ndarray:
    """One unit vector for each text, shape (texts, dimensions), so that a dot product is a cosine."""
    vectors = (
        load_encoder(encoder).encode(list(texts) or [""], show_progress_bar=False).astype(np.float32)[: len(texts)]
    )
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
