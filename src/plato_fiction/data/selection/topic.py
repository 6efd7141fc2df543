"""Choosing the sessions nearest to a topic."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, islice
from typing import Any

import numpy as np

from ...sessions import SYSTEM, Session
from ...text.embeddings import MULTILINGUAL, embed, load_encoder
from ...text.sentences import split_long
from ...text.words import join_text

_CPU_BUDGET = 40_000
_WINDOW_WORDS = 80
_CHUNK = 1024


def nearest(
    sessions: Callable[[], Iterable[Session]], count: int, topic: str, *, keep: float, budget: int | None = None
) -> np.ndarray:
    """Whether each of `count` sessions is among the nearest. `sessions` is called for each pass over them.

    Reading a shelf of novels would take the encoder minutes on a CPU. So a quick score ranks all the sessions, and the
    encoder reads only those closest to the cut, up to `budget` tokens. A corpus within the budget is read in full.
    """
    wanted = math.ceil(round(keep * count, 6))
    if wanted == count:
        return np.ones(count, dtype=bool)
    target = embed([topic])[0]
    scores, lengths = _quick_scores(map(_text, sessions()), target)
    ranking = np.argsort(-scores, kind="stable")
    if budget is None:
        budget = _CPU_BUDGET if load_encoder(MULTILINGUAL).device.type == "cpu" else 100 * _CPU_BUDGET
    by_doubt = np.argsort(np.abs(np.arange(count) - wanted + 0.5), kind="stable")
    places = np.sort(by_doubt[np.cumsum(lengths[ranking[by_doubt]]) <= budget])
    doubtful = np.sort(ranking[places])
    texts = map(_text, compress(sessions(), np.isin(np.arange(count), doubtful)))
    ranking[places] = doubtful[np.argsort(-_full_scores(texts, target), kind="stable")]
    return np.isin(np.arange(count), ranking[:wanted])


def _text(session: Session) -> str:
    return join_text(turn["text"] for turn in session["turns"] if turn["speaker"] != SYSTEM)


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    texts = iter(texts)
    while chunk := list(islice(texts, _CHUNK)):
        yield chunk


def _full_scores(texts: Iterable[str], target: np.ndarray) -> np.ndarray:
    """The encoder sees only the start of a long text, so each is read in pieces, which count by their length."""
    scores = []
    for chunk in _chunks(texts):
        pieces = [split_long(text, _WINDOW_WORDS) for text in chunk]
        vectors = iter(embed([piece for text in pieces for piece in text]))
        scores += [_cosine(sum(len(piece) * next(vectors) for piece in text), target) for text in pieces]
    return np.array(scores)


def _quick_scores(texts: Iterable[str], target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores from what the encoder makes of each distinct token by itself, and the lengths of the texts in tokens.

    Two measures count equally: how near a text's mean token is to the topic, and how dense it is in very near tokens.
    """
    tokenizer, threshold, measures = load_encoder(MULTILINGUAL).tokenizer, None, []
    for chunk in _chunks(texts):
        rows = tokenizer(chunk, add_special_tokens=False, return_attention_mask=False, verbose=False)["input_ids"]
        rows = [np.array(row or [tokenizer.unk_token_id]) for row in rows]
        tokens = np.unique(np.concatenate(rows))
        vectors = _token_vectors(tokens.tolist())
        nearness = vectors @ target / np.linalg.norm(vectors, axis=1)
        if threshold is None:
            threshold = nearness.mean() + nearness.std()
        excess = np.maximum(nearness - threshold, 0)
        places = (np.searchsorted(tokens, row) for row in rows)
        measures.append(np.array([(_cosine(vectors[at].sum(0), target), excess[at].mean(), len(at)) for at in places]))
    table = np.concatenate(measures)
    return (table[:, :2] / (table[:, :2].std(axis=0) + 1e-9)).sum(axis=1), table[:, 2]


_known_tokens: dict[int, np.ndarray] = {}


def _token_vectors(tokens: list[int]) -> np.ndarray:
    import torch

    model = load_encoder(MULTILINGUAL)
    first, last = model.tokenizer.cls_token_id, model.tokenizer.sep_token_id
    new = [token for token in tokens if token not in _known_tokens]
    for start in range(0, len(new), 512):
        batch = new[start : start + 512]
        ids = torch.tensor([[first, token, last] for token in batch], device=model.device)
        with torch.inference_mode():
            vectors = model({"input_ids": ids, "attention_mask": torch.ones_like(ids)})["sentence_embedding"]
        _known_tokens.update(zip(batch, vectors.float().cpu().numpy(), strict=True))
    return np.stack([_known_tokens[token] for token in tokens])


def _cosine(vector: Any, unit: np.ndarray) -> float:
    return float(vector @ unit / (np.linalg.norm(vector) + 1e-9))
