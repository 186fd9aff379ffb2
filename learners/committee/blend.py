"""How votes become one answer. docs/committee.md has the formulas."""

import math

import numpy as np

from learners.bank import State
from learners.compiled.floats import exp
from learners.compiled.jit import inline, kernel
from learners.decision import winner

FIRST_WEIGHTS = 4.0  # of all voters together
CORRECTION_STEP = 0.2  # of the weights' step
LEAD = 1.0  # by more than this many mistakes, a voter overrules the blend
_FLOOR = 0.01  # under the squared gradients


def blank(voters: int, classes: int) -> State:
    """Each weight and correction has its summed squared gradients beside it. The last mistakes are the blend's."""
    weights = np.ones((2, voters))
    corrections = np.ones((voters, classes, 2))
    weights[0] = FIRST_WEIGHTS / voters
    corrections[..., 0] = 0
    return {"weights": weights, "corrections": corrections, "mistakes": np.zeros(voters + 1)}


@inline
def _blend(shares: np.ndarray, named: np.ndarray, weights: np.ndarray, corrections: np.ndarray, p: np.ndarray) -> None:
    p[:] = 0
    for j in range(len(named)):
        for c in range(len(p)):
            p[c] += weights[0, j] * shares[j, c]
        p[named[j]] += corrections[j, named[j], 0]
    highest = p[winner(p)]
    total = 0.0
    for c in range(len(p)):
        p[c] = exp(p[c] - highest)
        total += p[c]
    for c in range(len(p)):
        p[c] /= total


@inline
def _descend(own: np.ndarray, gradient: float, step: float, fade: float) -> None:
    """AdaGrad, on a value and its squared gradients."""
    own[1] = fade * own[1] + gradient * gradient
    own[0] += step * gradient / math.sqrt(own[1] + _FLOOR)


@kernel
def run(
    ballots: tuple[np.ndarray, np.ndarray, np.ndarray],
    events: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    state: tuple[np.ndarray, np.ndarray, np.ndarray],
    rates: tuple[float, float],
    p: np.ndarray,
    scores: np.ndarray,
    history: np.ndarray,
) -> None:
    """Predict and learn each event, from the ballot at its `origin`. At `sampled` events, add the weights to `history`.

    A ballot is each voter's probabilities and class, and the class that the blend then gave, which is filled in here.
    """
    (shares, named, given) = ballots
    (origins, y, asked, sampled) = events
    (weights, corrections, mistakes) = state
    (step, fade) = rates
    samples = 0
    for t, at in enumerate(origins):
        _blend(shares[at], named[at], weights, corrections, p)
        if asked[t]:
            given[at] = winner(p)
            leader = 0
            for j in range(len(mistakes) - 1):
                leader = j if mistakes[j] < mistakes[leader] else leader
            overruled = mistakes[leader] + LEAD < mistakes[-1] and named[at, leader] != given[at]
            for c in range(len(p)):
                scores[t, c] = p[c]
            if overruled:  # by just enough
                scores[t, named[at, leader]] = 1.001 * p[given[at]]
        if sampled[t]:
            for j in range(weights.shape[1]):
                history[samples, j] = weights[0, j]
            samples += 1
        if y[t] < 0:
            continue
        for c in range(len(p)):
            p[c] = (c == y[t]) - p[c]
        mistakes[-1] = fade * mistakes[-1] + (given[at] != y[t])
        for j, own in enumerate(named[at]):
            gradient = 0.0
            for c in range(len(p)):
                gradient += p[c] * shares[at, j, c]
            _descend(weights[:, j], gradient, step, fade)
            _descend(corrections[j, own], p[own], CORRECTION_STEP * step, fade)
            mistakes[j] = fade * mistakes[j] + (own != y[t])
