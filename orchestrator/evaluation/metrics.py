"""The table of metrics: what each means, how it is computed, and which way is better. An undefined one is NaN."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

LOSS_ROWS = 500  # after a drift, on which its loss is measured
ECHO_ROWS = 1000  # after a detection, in which further alarms belong to it


CLIP = 1e-15  # the least probability that log loss takes
CURVE_POINTS = 41  # at even steps of recall; for the ROC curve, at the squares of those as false-positive rates
CALIBRATION_BINS = 10


def ratio(top: Any, bottom: Any) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(bottom != 0, np.divide(top, bottom), np.nan)


@dataclass(frozen=True)
class Counts:
    """What metrics are computed from. The first three have classes as their last axis."""

    hits: np.ndarray
    predicted: np.ndarray
    support: np.ndarray
    no_change: Any = np.nan  # the baselines' accuracies on the same rows
    majority: Any = np.nan

    @cached_property
    def accuracy(self) -> np.ndarray:
        return ratio(self.hits.sum(-1), self.support.sum(-1))

    @cached_property
    def recall(self) -> np.ndarray:
        return self.hits / np.where(self.support > 0, self.support, 1)

    def kappa(self, baseline: Any) -> np.ndarray:
        return ratio(self.accuracy - baseline, 1 - baseline)

    def class_mean(self, values: np.ndarray) -> np.ndarray:
        """The mean over the classes that occur."""
        return ratio(np.where(self.support > 0, values, 0).sum(-1), (self.support > 0).sum(-1))


def _cohens_kappa(counts: Counts) -> np.ndarray:
    support = counts.support.astype(float)
    return counts.kappa(ratio((counts.predicted * support).sum(-1), support.sum(-1) ** 2))


def _g_mean(counts: Counts) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.exp(counts.class_mean(np.log(counts.recall)))


def _macro_f1(counts: Counts) -> np.ndarray:
    mentions = counts.predicted + counts.support
    return ratio((2.0 * counts.hits / np.where(mentions > 0, mentions, 1)).sum(-1), (mentions > 0).sum(-1))


def _min_recall(counts: Counts) -> np.ndarray:
    return np.fmin.reduce(np.where(counts.support > 0, counts.recall, np.nan), axis=-1)


class Metric(NamedTuple):
    """`needs` says what gives the metric for a part of the stream, if anything does.

    That is the periods' "hits", their counts by "classes", their own "means", or the values kept for the "splits".
    """

    description: str
    compute: Callable[[Counts], np.ndarray] | None = None  # if it follows from counts
    needs: Literal["hits", "classes", "means", "splits", None] = None
    fraction: bool = True  # whether it is shown in percent
    sign: int = 1  # -1 if lower is better

    @property
    def of_probabilities(self) -> bool:
        return self.needs in ("means", "splits")


def _cost(description: str) -> Metric:
    return Metric(description, fraction=False, sign=-1)


METRICS = {
    "accuracy": Metric("share of scored rows predicted right", lambda c: c.accuracy, "hits"),
    "kappa": Metric("Cohen's kappa", _cohens_kappa, "classes"),
    "kappa_t": Metric("kappa against repeating the latest label", lambda c: c.kappa(c.no_change), "hits"),
    "kappa_m": Metric("kappa against the majority class so far", lambda c: c.kappa(c.majority), "hits"),
    "balanced_accuracy": Metric("mean recall of the classes that occur", lambda c: c.class_mean(c.recall), "classes"),
    "g_mean": Metric("geometric mean of the recalls of the classes that occur", _g_mean, "classes"),
    "macro_f1": Metric("mean F1 of the classes that occur or are predicted", _macro_f1, "classes"),
    "min_recall": Metric("lowest recall of any class that occurs", _min_recall, "classes"),
    "auc": Metric("area under the ROC curve: the mean of each class against the rest", needs="splits"),
    "average_precision": Metric("of the second of two classes, or the mean of more than two", needs="splits"),
    "log_loss": Metric("mean of -ln of the true class's probability", needs="means", fraction=False, sign=-1),
    "brier": Metric("mean squared error of the probabilities", needs="means", fraction=False, sign=-1),
    "model_bytes": _cost("size of the setting's state at the end"),
    "holdout_accuracy": Metric("accuracy on the rows that are held out"),
    "seconds": _cost("the setting's share of its bank's time"),
    "drift_loss": Metric(f"accuracy before a drift, less that of the {LOSS_ROWS} rows after it", sign=-1),
    "drift_recovery": _cost("rows after a drift until accuracy is within 5 points of what it was"),
    "drift_detection_delay": _cost("rows after a drift until the first alarm"),
    "missed_drifts": _cost("drifts with no alarm before the next one"),
    "false_alarms": _cost(f"alarms before the first drift, or more than {ECHO_ROWS} rows after a detection"),
}


def metric_named(name: str) -> Metric:
    """The table's entry, or one for a variable that a user has added to the results."""
    return METRICS.get(name, Metric(name, fraction=False))


def compute(name: str, counts: Counts) -> np.ndarray:
    function = METRICS[name].compute
    assert function
    return function(counts)
