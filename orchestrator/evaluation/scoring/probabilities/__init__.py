"""The scorer of probabilities: log loss, Brier score, AUC, average precision and their curves.

The losses are exact to seven digits, and so are the areas of a period of up to 2,048 rows. Longer spans use sketches of
each class's probabilities, which follow their order and so also tell apart those that crowd near 0 or 1. They take 80
kB for each setting and class, however long the stream, and the tests hold them within 0.002 of scikit-learn.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from learners.bank import State
from learners.params import Param
from learners.schema import Schema
from orchestrator.evaluation.schedule import Schedule, split_periods
from orchestrator.evaluation.scoring.bins import Bins
from orchestrator.evaluation.scoring.metric import ratio
from orchestrator.evaluation.scoring.probabilities.metrics import AREAS, CALIBRATION_BINS, CURVE_POINTS, LOSSES, METRICS
from orchestrator.evaluation.scoring.scorer import Price, Scorer, Tally, Variable

_VARIABLES = {
    **dict.fromkeys(METRICS, Variable()),
    **{f"period_{name}": Variable(("period",)) for name in METRICS},
    **{f"{side}_{name}": Variable(("split",)) for side in ("prefix", "rest") for name in AREAS},
    **{f"class_{name}": Variable(("label",)) for name in AREAS},
    "roc_curve": Variable(("false_positive_rate",), np.float32),
    "precision_recall_curve": Variable(("recall_level",), np.float32),
    **{f"calibration_{name}": Variable(("probability_bin",)) for name in ("rows", "predicted", "observed")},
}
_OF_CLASS = "of class "
_LANE_NANOSECONDS = 30  # for each row, of scoring one class's probabilities
_LANE_BYTES = 60_000


class ProbabilityScorer(Scorer):
    name = "probabilities"
    metrics = METRICS
    detail = tuple(name for name, variable in _VARIABLES.items() if variable.dims)
    needs_probabilities = True
    option = Param(name, bool, False, "Whether to score the learners' probabilities too.")
    witness = "brier"

    def __init__(self, positive: int | None = None) -> None:
        self.positive = positive  # if it is not the usual one

    def with_option(self, value: Any) -> Scorer:
        return self if value is True else ProbabilityScorer(int(value.removeprefix(_OF_CLASS)))

    def option_for(self, value: Any, positive: int | None) -> Any:
        return f"{_OF_CLASS}{positive}"

    def start(self, settings: int, schema: Schema, schedule: Schedule, device: str) -> Tally:
        from orchestrator.evaluation.scoring.probabilities.tally import ProbabilityTally

        return ProbabilityTally(settings, len(schema.classes), schedule, device, self.positive)

    def variables(self, sizes: Mapping[str, int]) -> dict[str, Variable]:
        return _VARIABLES

    def axes(self, periods: int, period_rows: int | None) -> dict[str, np.ndarray]:
        steps = np.linspace(0, 1, CURVE_POINTS)
        return {
            "split": split_periods(periods, period_rows),
            "false_positive_rate": steps**2,
            "recall_level": steps,
            "probability_bin": (np.arange(CALIBRATION_BINS) + 0.5) / CALIBRATION_BINS,
        }

    def gather(self, arrays: State, bins: Bins) -> Mapping[str, np.ndarray | None]:
        """A part holds the losses as sums by period, and zeros for the periods that a pruned cell never reached."""
        rows = bins.period_rows
        gathered = {name: arrays[name] for name in _VARIABLES if name in arrays}
        for name in AREAS:
            gathered[f"period_{name}"] = np.where(rows > 0, arrays[f"period_{name}"], np.nan)
        for name in LOSSES:
            sums = np.where(rows > 0, arrays[f"period_{name}"], 0)
            gathered[name] = ratio(sums.sum(axis=1), rows.sum())
            gathered[f"period_{name}"] = ratio(sums, rows)
        return gathered

    def score(self, metric: str, arrays: State, bins: Bins) -> np.ndarray:
        """The mean of the periods in which the metric is defined. For a loss, that is of their sums."""
        values = arrays[f"period_{metric}"][:, : bins.reached]
        return ratio(np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1))

    def price(self, schema: Schema, periods: int) -> Price:
        lanes = len(schema.classes) if len(schema.classes) > 2 else 1
        return Price(_LANE_NANOSECONDS * lanes, _LANE_BYTES * lanes, figures=4 * periods + 2 * CURVE_POINTS)

    def remark(self, arrays: State, learner: str) -> str | None:
        if np.isnan(arrays["period_brier"]).any():
            return f"{learner} gives no probabilities, so its auc, log_loss and the like are NaN."
        return None
