"""The bank of `calibrated`: a committee of one voter, whose blend is the correction."""

from collections.abc import Iterator, Sequence

import numpy as np

from learners.bank import Chunk, State
from learners.committee.bank import Events
from learners.committee.classes import ClassCommittees
from learners.committee.softmax import adagrad_step, add_weighted, learn_weights
from learners.compiled.floats import log
from learners.compiled.jit import inline, kernel
from learners.gpu import DeviceArray
from learners.params import Setting
from learners.probabilities import softmax
from learners.schema import Schema

LOGS, SHARES, PRIOR, FORMS = range(4)  # the base's log probabilities and probabilities, and the classes' log shares
_FLOOR = 1e-4  # added to a probability before its log is taken


class CalibratedBank(ClassCommittees):
    """Platt's scaling (1999), learned online: a softmax over the base's log probabilities, with a bias for each class.

    The probabilities themselves and the classes' log shares are further inputs, so it can bend either end.
    """

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__([setting | {"voters": [setting["base"]]} for setting in settings], schema, seed)

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray | DeviceArray]]:
        yield from super().score_chunk(chunk)
        self.records = []

    def initial_state(self, setting: Setting, voters: int) -> State:
        """It starts by changing nothing."""
        classes = len(self.schema.classes)
        weights = np.ones((2, FORMS))
        weights[0] = np.arange(FORMS) == LOGS
        learned = {"weights": weights, "biases": np.tile([0.0, 1.0], (classes, 1)), "counts": np.zeros(classes)}
        return learned | self.no_votes(voters) | {"given": np.zeros((0, 0))}

    def blend(
        self, setting: Setting, state: State, votes: tuple[np.ndarray, ...], events: Events, out: tuple[np.ndarray, ...]
    ) -> None:
        learned = state["weights"], state["biases"], state["counts"]
        scratch = np.zeros((FORMS + 1, len(self.schema.classes)))
        _run(votes[0], events, learned, (setting["step"], setting["fade"]), scratch, out[0])


@inline
def _take_forms(shares: np.ndarray, counts: np.ndarray, forms: np.ndarray) -> None:
    for c in range(len(shares)):
        forms[LOGS, c] = log(shares[c] + _FLOOR)
        forms[SHARES, c] = shares[c]
        forms[PRIOR, c] = log(counts[c] + 1)


@kernel
def _run(
    shares: np.ndarray,
    events: Events,
    state: tuple[np.ndarray, np.ndarray, np.ndarray],
    rates: tuple[float, float],
    scratch: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Predict and learn each event. A late label is learned with the probabilities that the base gave for its row."""
    weights, biases, counts = state
    step, fade = rates
    forms = scratch[:FORMS]
    errors = scratch[FORMS]
    for t, at in enumerate(events.origins):
        p = scores[t]
        _take_forms(shares[at, 0], counts, forms)
        for c in range(len(p)):
            p[c] = biases[c, 0]
        add_weighted(forms, weights[0], p)
        softmax(p)
        if not events.labelled[t]:
            continue
        for c in range(len(p)):
            errors[c] = (c == events.y[t]) - p[c]
            adagrad_step(biases[c], errors[c], step, fade)
            counts[c] = fade * counts[c] + (c == events.y[t])
        learn_weights(forms, weights, errors, step, fade)
