"""A hidden Markov model of turn-taking. Its state is a pair: who speaks, and to whom."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

#: Whoever cuts in most often speaks to the last speaker, and otherwise to the last listener.
_TO_SPEAKER = 0.6
#: Weights are scaled back to a sum of 1 after so many utterances, long before they could underflow.
_RESCALE = 4


class Moves(NamedTuple):
    """The odds of what happens between two utterances."""

    goes_on: float
    #: The listener replies.
    replies: float
    cuts_in: float
    #: The probability that, whichever of those it is, the speaker turns to another listener.
    turns: float


class Evidence(NamedTuple):
    """The clues to a run of utterances, as weights over the people who may say them."""

    #: (utterance, 4) The `Moves` that lead to it.
    moves: Array
    #: (utterance, person) Who is at hand to cut in or be turned to. Each row sums to 1.
    presence: Array
    #: (utterance, person, person) How well each speaker and listener fit it.
    fit: Array


class Beliefs(NamedTuple):
    #: (utterance, person) The probability that each person says it.
    speakers: Array
    #: (utterance,) The probability that the last speaker goes on, and that the last listener replies.
    goes_on: Array
    replies: Array


def infer(evidence: Evidence) -> Beliefs:
    """The forward-backward algorithm, so that a name late in a conversation also tells who began it."""
    moves, presence, fit = evidence
    goes_on, replies, cuts_in, turns = moves.T[:, :, None]
    newcomer = cuts_in * presence
    # A state is a (speaker, listener) matrix. The listener stays the same, or is the last speaker, and may then change.
    hold = _with_diagonal((1 - _TO_SPEAKER) * newcomer, goes_on)
    hand_over = _with_diagonal(_TO_SPEAKER * newcomer, replies + _TO_SPEAKER * newcomer)
    turn = _with_diagonal(turns * presence, 1 - turns + turns * presence)

    state = np.outer(presence[0], presence[0])
    states, scaled = [np.zeros_like(state)], fit.copy()
    for at, (held, handed, turned, weights) in enumerate(zip(hold, hand_over, turn, scaled, strict=True)):
        state = (held.dot(state) + handed.dot(state.T)).dot(turned.T)
        if at % _RESCALE == 0 or at == len(fit) - 1:
            weights /= np.vdot(state, weights)
        state *= weights
        states.append(state)

    # `ahead` is the weight of an utterance and all that follow it, given who speaks and who spoke before.
    aheads, afters = [], [np.ones_like(state)]
    for held, handed, turned, weights in zip(hold[::-1], hand_over[::-1], turn[::-1], scaled[::-1], strict=True):
        aheads.append(state := (weights * afters[-1]).dot(turned))
        afters.append(held.T.dot(state) + state.T.dot(handed))

    before, ahead, after = np.array(states), np.array(aheads[::-1]), np.array(afters[-2::-1])
    # Whoever is at hand to cut in may be the last speaker, who has then only turned to someone else.
    returns = np.einsum("tab,ta->t", before[:-1], newcomer * ahead.diagonal(0, 1, 2))
    return Beliefs(
        np.einsum("tab,tab->ta", before[1:], after),
        moves[:, 0] * np.einsum("tab,tab->t", before[:-1], ahead) + _TO_SPEAKER * returns,
        moves[:, 1] * np.einsum("tba,tab->t", before[:-1], ahead),
    )


def _with_diagonal(columns: Array, diagonals: Array) -> Array:
    """For each utterance, a square matrix that repeats a column but has its own diagonal."""
    length, size = columns.shape
    matrices = np.repeat(columns, size, axis=1)
    matrices[:, :: size + 1] = diagonals
    return matrices.reshape(length, size, size)
