"""How votes for numbers become one answer. The package's docstring has the formulas."""

import math

import numpy as np

from learners.bank import Chunk, State
from learners.committee.bank import CommitteeBank, Events
from learners.compiled.jit import inline, kernel
from learners.params import Setting
from learners.rls.update import predict, start, update

# A row's answers: two averages of the votes, two corrections of the quick one, and the average of those four.
STEADY, QUICK, CORRECTED, _, FINAL = range(5)
REGRETS, SQUARES = range(2)  # of an average's members
LABELS, VARIANCE, LOW, HIGH = range(4)  # the labels so far, the quick average's squared error, and the labels' range

QUICK_FADE = 0.97
CORRECTIONS = ((0.9999, 30.0), (0.998, 100.0))  # the forgetting and ridge of each
VARIANCE_LABELS = 200  # over which the squared error is averaged
FIRST_LABELS = 10  # before which it says too little for a correction
CLIP = 8.0  # times the recent error


class NumberCommittees(CommitteeBank):
    """Committees whose voters each predict a number."""

    pending = ("votes", "given")

    def initial_state(self, setting: Setting, voters: int) -> State:
        return {
            "averages": np.zeros((2, 2, voters)),
            "corrections": np.zeros((len(CORRECTIONS), voters * (voters + 1))),
            "final": np.zeros((2, FINAL)),
            "labels": np.zeros(4),
            "votes": np.zeros((0, voters)),
            "given": np.zeros((0, FINAL + 1)),
        }

    def collect_votes(self, chunk: Chunk) -> tuple[np.ndarray, ...]:
        return (self.panel.advance(chunk),)

    def blend(
        self, setting: Setting, state: State, votes: tuple[np.ndarray, ...], events: Events, out: tuple[np.ndarray, ...]
    ) -> None:
        learned = state["averages"], state["corrections"], state["final"], state["labels"]
        scratch = np.zeros((3, max(votes[0].shape[1], FINAL)))
        _run(votes, events, learned, setting["fade"], scratch, *out)


@inline
def _average(record: np.ndarray, votes: np.ndarray, weights: np.ndarray) -> float:
    """ML-Poly (Gaillard, Stoltz and van Erven, 2014): a vote weighs as its regret over its squared regrets."""
    total = 0.0
    for j in range(len(votes)):
        weights[j] = record[REGRETS, j] / record[SQUARES, j] if min(record[REGRETS, j], record[SQUARES, j]) > 0 else 0.0
        total += weights[j]
    offset = 0.0  # from the first vote, so that equal votes give exactly that
    for j in range(len(votes)):
        weights[j] = weights[j] / total if total > 0 else 1 / len(votes)
        offset += weights[j] * (votes[j] - votes[0])
    return votes[0] + offset


@inline
def _regret(record: np.ndarray, votes: np.ndarray, given: float, label: float, fade: float) -> None:
    """Add what an average would have gained, by the gradient of its squared error, from following each vote."""
    for j in range(len(votes)):
        regret = (given - label) * (given - votes[j])
        record[REGRETS, j] = fade * record[REGRETS, j] + regret
        record[SQUARES, j] = fade * record[SQUARES, j] + regret * regret


@inline
def _held(value: float, labels: np.ndarray) -> float:
    """A value held to the labels' range with half of that again on each side. What is no number goes to the middle."""
    half = (labels[HIGH] - labels[LOW]) / 2
    if math.isnan(value):
        return labels[LOW] + half
    return min(max(value, labels[LOW] - half), labels[HIGH] + half)


@inline
def _in_errors(value: float, error: float) -> float:
    return min(max(value / error, -CLIP), CLIP) if error > 0 else 0.0


@inline
def _add_label(labels: np.ndarray, label: float, given: float) -> None:
    """Add a label to the range, and the quick average's error to its variance. The first had no prediction."""
    labels[LABELS] += 1
    first = labels[LABELS] == 1
    labels[LOW] = label if first else min(labels[LOW], label)
    labels[HIGH] = label if first else max(labels[HIGH], label)
    if not first:
        labels[VARIANCE] += ((label - given) ** 2 - labels[VARIANCE]) / min(labels[LABELS] - 1, VARIANCE_LABELS)


@kernel
def _run(
    all_votes: tuple[np.ndarray, np.ndarray],
    events: Events,
    state: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    fade: float,
    scratch: np.ndarray,
    scores: np.ndarray,
    history: np.ndarray,
) -> None:
    """Predict and learn each event. A late label is judged by the answers that were given for its row."""
    averages, corrections, final, labels = state
    samples = 0
    for t, at in enumerate(events.origins):
        votes = all_votes[0][at]
        given = all_votes[1][at]
        weights = scratch[0]
        distances = scratch[0][: len(votes)]
        error = math.sqrt(labels[VARIANCE])
        if events.asked[t]:
            for j in range(len(votes)):
                votes[j] = _held(votes[j], labels)
            given[QUICK] = _average(averages[QUICK], votes, weights)
            given[STEADY] = _average(averages[STEADY], votes, weights)
        if events.sampled[t]:
            for j in range(len(votes)):
                history[samples, j] = weights[j]
            samples += 1
        for j in range(len(votes)):
            distances[j] = _in_errors(votes[j] - given[QUICK], error)
        if events.asked[t]:
            for k in range(len(corrections)):
                given[CORRECTED + k] = _held(given[QUICK] + error * predict(corrections[k], distances), labels)
            given[FINAL] = _average(final, given[:FINAL], scratch[1])
            scores[t, 0] = given[FINAL]
        if not events.labelled[t]:
            continue
        label = events.y[t]
        _regret(averages[STEADY], votes, given[STEADY], label, fade)
        _regret(averages[QUICK], votes, given[QUICK], label, min(fade, QUICK_FADE))
        _regret(final, given[:FINAL], given[FINAL], label, fade)
        steps = int(labels[LABELS]) - FIRST_LABELS
        for k, rules in enumerate(CORRECTIONS):
            if steps == 0:
                start(corrections[k], len(votes), rules[1])
            if steps >= 0:
                missed = _in_errors(label - given[QUICK], error)
                update(corrections[k], distances, missed, 1.0, rules, steps % len(votes), scratch[1:])
        _add_label(labels, label, given[QUICK])
