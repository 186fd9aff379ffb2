"""The sums from which the metrics of intervals are computed. They are kept on the host, whatever device predicts."""

from collections.abc import Sequence

import numpy as np

from learners.bank import Forecast, State, prefixed, unprefixed
from learners.compiled.jit import kernel
from learners.gpu import to_host
from orchestrator.evaluation.conformal import Conformal
from orchestrator.evaluation.scoring.intervals.metrics import SUMS
from orchestrator.evaluation.scoring.scorer import Tally, Truth

CONFORMAL = "conformal."  # how the names of its arrays start in a state


class IntervalTally(Tally):
    """By bin, the rows that got an interval, those inside it, and the widths. The settings are the last axis here."""

    def __init__(self, settings: int, bins: int, level: float) -> None:
        self.level = level
        self.conformal = Conformal(settings)
        self.sums = np.zeros((len(SUMS), bins, settings))

    def add(self, forecast: Forecast, truth: Truth) -> None:
        predictions = np.ascontiguousarray(to_host(forecast.predictions), float)
        half_widths = self.conformal.advance(truth.events, predictions, self.level)
        _add_intervals(predictions, half_widths, truth.y, truth.bins, self.sums)

    def arrays(self) -> State:
        return {name: sums.T.copy() for name, sums in zip(SUMS, self.sums, strict=True)}

    def get_state(self) -> Sequence[State]:
        return [prefixed(CONFORMAL, state) for state in self.conformal.get_state()]

    def set_state(self, arrays: State, states: Sequence[State]) -> None:
        self.sums = np.array([arrays[name].T for name in SUMS], float, order="C")
        self.conformal.set_state([unprefixed(CONFORMAL, state) for state in states])


@kernel
def _add_intervals(
    predictions: np.ndarray, half_widths: np.ndarray, truth: np.ndarray, bins: np.ndarray, sums: np.ndarray
) -> None:
    for t in range(len(truth)):
        if np.isnan(truth[t]):
            continue
        rows = sums[0, bins[t]]
        hits = sums[1, bins[t]]
        widths = sums[2, bins[t]]
        for i in range(len(rows)):
            half_width = half_widths[t, i]
            if half_width < np.inf:
                rows[i] += 1
                hits[i] += abs(predictions[t, i] - truth[t]) <= half_width
                widths[i] += 2 * half_width
