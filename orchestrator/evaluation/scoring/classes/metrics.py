"""The metrics of predicted classes, all of which follow from counts."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from orchestrator.evaluation.schedule import SOON_AFTER_DRIFT
from orchestrator.evaluation.scoring.metric import MeanOverRows, Metric, Periods, Pooling, ratio

BASELINES = ("no-change", "majority")  # against which the kappas are taken


@dataclass(frozen=True)
class Counts:
    """What metrics are computed from. The first three have classes as their last axis."""

    hits: np.ndarray
    predicted: np.ndarray
    support: np.ndarray
    no_change: Any = np.nan  # the baselines' accuracies on the same rows
    majority: Any = np.nan
    positive: Any = False  # for each class, whether it is the positive one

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

    def of_positive(self, top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        """A ratio for the positive class, or without one the mean of all. Only classes that occur count."""
        positive = np.broadcast_to(self.positive, self.support.shape)
        counted = (positive | ~positive.any(-1, keepdims=True)) & (self.support > 0)
        ratios = top / np.where(bottom > 0, bottom, 1)
        return ratio(np.where(counted, ratios, 0).sum(-1), counted.sum(-1))


def positive_mask(positive: int | None, classes: int) -> np.ndarray:
    return np.arange(classes) == (-1 if positive is None else positive)


def _mcc(counts: Counts) -> np.ndarray:
    """Matthews' correlation, in Gorodkin's form for any number of classes. A constant answer scores 0."""
    support = counts.support.astype(float)
    predicted = counts.predicted.astype(float)
    rows = support.sum(-1)
    covariance = counts.hits.sum(-1) * rows - (predicted * support).sum(-1)
    variances = np.maximum(rows**2 - (predicted**2).sum(-1), 0) * (rows**2 - (support**2).sum(-1))
    return np.where((variances > 0) | (rows == 0), ratio(covariance, np.sqrt(variances)), 0)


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


def _hits(stream: Periods, baseline: str | None) -> np.ndarray:
    rows = stream.period_rows
    return np.where(rows > 0, np.rint(stream.by_period("accuracy", baseline) * rows), 0)


@dataclass(frozen=True)
class FromHits(Pooling):
    """For a metric that needs only the number of right predictions."""

    formula: Callable[[Counts], np.ndarray]
    needs_detail = False
    term_count = 1

    @property
    def key(self) -> Hashable:
        return type(self)

    def is_known(self, stream: Periods) -> bool:
        return stream.holds("period_accuracy")

    def terms(self, stream: Periods, baseline: str | None) -> list[np.ndarray]:
        return [_hits(stream, baseline)]

    def shared_terms(self, stream: Periods) -> dict[str, np.ndarray]:
        return {"rows": stream.period_rows} | {name: _hits(stream, name) for name in BASELINES}

    def pooled(self, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
        accuracies = [ratio(shared[name], shared["rows"]) for name in BASELINES]
        rows = shared["rows"][..., None]  # as if there were one class
        return self.formula(Counts(totals[0][..., None], rows, rows, *accuracies))


@dataclass(frozen=True)
class FromClassCounts(Pooling):
    """For a metric that needs the counts of each class."""

    formula: Callable[[Counts], np.ndarray]
    why_unknown = ", as this run's class counts by period were not kept"

    @property
    def key(self) -> Hashable:
        return type(self)

    def is_known(self, stream: Periods) -> bool:
        return stream.holds("period_hits") and stream.has_all_classes

    def terms(self, stream: Periods, baseline: str | None) -> list[np.ndarray]:
        return [stream.by_period(name, baseline, "label") for name in ("hits", "predicted")]

    def shared_terms(self, stream: Periods) -> dict[str, np.ndarray]:
        support = stream.array("period_support", "seed", "period", "label")
        positive = np.broadcast_to(positive_mask(stream.positive, support.shape[-1]), support.shape)
        return {"support": support, "positive": positive.astype(float)}

    def pooled(self, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
        return self.formula(Counts(totals[0], totals[1], shared["support"], positive=shared["positive"] > 0))


FORMULAS: dict[str, Callable[[Counts], np.ndarray]] = {
    "accuracy": lambda counts: counts.accuracy,
    "kappa": _cohens_kappa,
    "kappa_t": lambda counts: counts.kappa(counts.no_change),
    "kappa_m": lambda counts: counts.kappa(counts.majority),
    "balanced_accuracy": lambda counts: counts.class_mean(counts.recall),
    "g_mean": _g_mean,
    "macro_f1": _macro_f1,
    "min_recall": _min_recall,
    "positive_precision": lambda counts: counts.of_positive(counts.hits, counts.predicted),
    "positive_recall": lambda counts: counts.of_positive(counts.hits, counts.support),
    "f1": lambda counts: counts.of_positive(2.0 * counts.hits, counts.predicted + counts.support),
    "mcc": _mcc,
}


def _of_classes(name: str, description: str) -> dict[str, Metric]:
    return {name: Metric(description, FromClassCounts(FORMULAS[name]))}


def _of_hits(name: str, description: str, against_baseline: bool = False) -> dict[str, Metric]:
    return {name: Metric(description, FromHits(FORMULAS[name]), against_baseline=against_baseline)}


METRICS = {
    **_of_hits("accuracy", "share of scored rows predicted right"),
    **_of_classes("kappa", "Cohen's kappa"),
    **_of_hits("kappa_t", "kappa against repeating the latest label", against_baseline=True),
    **_of_hits("kappa_m", "kappa against the majority class so far", against_baseline=True),
    **_of_classes("balanced_accuracy", "mean recall of the classes that occur"),
    **_of_classes("g_mean", "geometric mean of the recalls of the classes that occur"),
    **_of_classes("macro_f1", "mean F1 of the classes that occur or are predicted"),
    **_of_classes("min_recall", "lowest recall of any class that occurs"),
    **_of_classes("positive_precision", "share of the rows predicted as the positive class that are of it"),
    **_of_classes("positive_recall", "share of the positive class's rows that are predicted as it"),
    **_of_classes("f1", "harmonic mean of the positive class's precision and recall"),
    **_of_classes("mcc", "Matthews' correlation between the predicted and the true classes"),
    "cost": Metric(
        "mean cost of a row, by the stream's costs", MeanOverRows("cost"), fraction=False, sign=-1, has_unit=True
    ),
    "holdout_accuracy": Metric("accuracy on the rows that are held out"),
    "drift_loss": Metric(f"accuracy before a drift, less that of the {SOON_AFTER_DRIFT} rows after it", sign=-1),
}
