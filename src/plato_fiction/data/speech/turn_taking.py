"""A hidden Markov model of turn-taking. Its state is a pair: who speaks, and to whom."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

#: Whoever cuts in most often speaks to the last speaker, and otherwise to the last listener.
_TO_SPEAKER = 0.6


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
    goes_on, replies, cuts_in, turns = moves.T[:, :, None, None]
    same, newcomer = np.eye(presence.shape[1]), cuts_in * presence[:, :, None]
    # A state is a (speaker, listener) matrix. The listener stays the same, or is the last speaker, and may then change.
    hold = goes_on * same + (1 - _TO_SPEAKER) * newcomer * (1 - same)
    hand_over = replies * same + _TO_SPEAKER * newcomer
    turn = (1 - turns) * same + turns * presence[:, None, :]

    forward, totals = [], []
    state = np.outer(presence[0], presence[0])
    for at, weights in enumerate(fit):
        state = (hold[at].dot(state) + hand_over[at].dot(state.T)).dot(turn[at])
        totals.append(np.vdot(state, weights))
        forward.append(state := state * weights / totals[-1])

    # `ahead` becomes the weight of an utterance and all that follow it, given who speaks and who spoke before.
    ahead, backward = fit / np.array(totals)[:, None, None], [np.ones_like(same)]
    for at in range(len(fit) - 1, 0, -1):
        ahead[at] = state = (ahead[at] * backward[-1]).dot(turn[at].T)
        backward.append(hold[at].T.dot(state) + state.T.dot(hand_over[at]))

    before = np.array([np.zeros_like(same), *forward])
    return Beliefs(
        np.einsum("tab,tab->ta", before[1:], np.array(backward[::-1])),
        moves[:, 0] * np.einsum("tab,tab->t", before[:-1], ahead),
        moves[:, 1] * np.einsum("tba,tab->t", before[:-1], ahead),
    )
