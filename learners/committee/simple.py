"""The simple blend: one softmax over the voters' probabilities, which a voter with fewer mistakes overrules."""

import numpy as np

from learners.bank import State
from learners.committee.bank import Events
from learners.committee.softmax import CORRECTION_STEP, FIRST_WEIGHTS, adagrad_step, learn_weights
from learners.compiled.jit import inline, kernel
from learners.decision import winner
from learners.params import Setting
from learners.probabilities import softmax

LEAD = 1.0  # by more than this many mistakes, a voter overrules the blend


def initial_state(voters: int, classes: int) -> State:
    """The last mistakes are the blend's."""
    weights = np.ones((2, voters))
    corrections = np.ones((voters, classes, 2))
    weights[0] = FIRST_WEIGHTS / voters
    corrections[..., 0] = 0
    mistakes = np.zeros(voters + 1)
    return {"weights": weights, "corrections": corrections, "mistakes": mistakes, "given": np.zeros(0, np.int64)}


def advance(
    setting: Setting,
    state: State,
    votes: tuple[np.ndarray, ...],
    events: Events,
    scores: np.ndarray,
    history: np.ndarray,
) -> None:
    learned = state["weights"], state["corrections"], state["mistakes"]
    _run(votes, events, learned, (setting["step"], setting["fade"]), np.zeros(scores.shape[1]), scores, history)


@inline
def _blend(
    probabilities: np.ndarray, predictions: np.ndarray, weights: np.ndarray, corrections: np.ndarray, p: np.ndarray
) -> None:
    """Write to p the softmax of the voters' weighted probabilities and corrections."""
    p[:] = 0
    for j in range(len(predictions)):
        for c in range(len(p)):
            p[c] += weights[0, j] * probabilities[j, c]
        p[predictions[j]] += corrections[j, predictions[j], 0]
    softmax(p)


@kernel
def _run(
    votes: tuple[np.ndarray, np.ndarray, np.ndarray],
    events: Events,
    state: tuple[np.ndarray, np.ndarray, np.ndarray],
    rates: tuple[float, float],
    p: np.ndarray,
    scores: np.ndarray,
    history: np.ndarray,
) -> None:
    """Predict and learn each event, from the votes at its `origin`. At `sampled` events, add the weights to `history`.

    A row's votes are each voter's probabilities and class, and the blend's answer, which is filled in here.
    """
    (probabilities, predictions, answers) = votes
    origins, y, asked, labelled, sampled, _ = events
    (weights, corrections, mistakes) = state
    (step, fade) = rates
    samples = 0
    for t, at in enumerate(origins):
        _blend(probabilities[at], predictions[at], weights, corrections, p)
        if asked[t]:
            answers[at] = winner(p)
            leader = 0
            for j in range(len(mistakes) - 1):
                if mistakes[j] < mistakes[leader]:
                    leader = j
            overruled = mistakes[leader] + LEAD < mistakes[-1] and predictions[at, leader] != answers[at]
            for c in range(len(p)):
                scores[t, c] = p[c]
            if overruled:  # by just enough
                scores[t, predictions[at, leader]] = 1.001 * p[answers[at]]
        if sampled[t]:
            for j in range(weights.shape[1]):
                history[samples, j] = weights[0, j]
            samples += 1
        if not labelled[t]:
            continue
        for c in range(len(p)):
            p[c] = (c == y[t]) - p[c]
        mistakes[-1] = fade * mistakes[-1] + (answers[at] != y[t])
        learn_weights(probabilities[at], weights, p, step, fade)
        for j, predicted in enumerate(predictions[at]):
            adagrad_step(corrections[j, predicted], p[predicted], CORRECTION_STEP * step, fade)
            mistakes[j] = fade * mistakes[j] + (predicted != y[t])
