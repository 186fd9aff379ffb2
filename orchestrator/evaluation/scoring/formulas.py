"""Metrics that users define by a formula of others, or of the counts by class."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from learners.bank import prefixed, unprefixed
from learners.errors import InputError, suggest
from learners.tasks import ALIASES
from orchestrator.evaluation.scoring import METRICS, OWN_METRICS
from orchestrator.evaluation.scoring.classes.metrics import Counts, FromClassCounts
from orchestrator.evaluation.scoring.metric import Metric, Periods, Pooling, ratio

_COUNTS = ("hits", "predicted", "support")
_BY_CLASS = ("precision", "recall")  # which make a formula one of each class
_CLASSES = "counted classes"  # a further input of such a formula
_NEARLY_NOTHING = 1e-100
_COLUMNS = (  # of the rows of a ranking
    *("stream", "rank", "config", "learner", "setting", "select", "chosen_by", "spread"),
    *("seeds", "by_seed", "rows", "note", "position"),
)


@dataclass(frozen=True, eq=False)
class FromFormula(Pooling):
    """For a formula of several figures, each of which is pooled over the periods first."""

    name: str
    formula: Callable[..., Any]
    inputs: Mapping[str, Pooling]

    @property
    def key(self) -> Hashable:
        return self

    @property
    def term_count(self) -> int:
        return sum(pooling.term_count for pooling in self.inputs.values())

    def is_known(self, stream: Periods) -> bool:
        return all(pooling.is_known(stream) for pooling in self.inputs.values())

    def terms(self, stream: Periods, baseline: str | None) -> list[np.ndarray]:
        return [term for pooling in self.inputs.values() for term in pooling.terms(stream, baseline)]

    def shared_terms(self, stream: Periods) -> dict[str, np.ndarray]:
        terms: dict[str, np.ndarray] = {}
        for name, pooling in self.inputs.items():
            terms |= prefixed(f"{name}.", pooling.shared_terms(stream))
        return terms

    def shared_totals(self, terms: dict[str, np.ndarray], weights: np.ndarray) -> dict[str, np.ndarray]:
        totals: dict[str, np.ndarray] = {}
        for name, pooling in self.inputs.items():
            own_terms = unprefixed(f"{name}.", terms)
            totals |= prefixed(f"{name}.", pooling.shared_totals(own_terms, weights))
        return totals

    def pooled(self, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
        arguments = {}
        start = 0
        for name, pooling in self.inputs.items():
            stop = start + pooling.term_count
            arguments[name] = pooling.pooled(totals[start:stop], unprefixed(f"{name}.", shared))
            start = stop
        if _CLASSES in arguments:
            return self._over_classes(arguments)
        scores = self._applied(arguments)
        shapes = [value.shape[:-1] if name in _COUNTS else value.shape for name, value in arguments.items()]
        if scores.shape != np.broadcast_shapes(*shapes):
            raise InputError(
                f"The formula of {self.name} must give one number for each cell. Work on whole arrays, and take "
                "counts by their last axis, as in hits[..., 1] or hits.sum(-1)."
            )
        return scores

    def _applied(self, arguments: dict[str, np.ndarray]) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self.formula(**arguments), float)

    def _over_classes(self, arguments: dict[str, np.ndarray]) -> np.ndarray:
        """Apply the formula to each class, and take the mean of those that count."""
        counted = arguments.pop(_CLASSES) > 0
        for name in arguments.keys() - {*_COUNTS, *_BY_CLASS}:
            arguments[name] = arguments[name][..., None]
        scores = self._applied(arguments)
        if scores.shape != counted.shape:
            raise InputError(
                f"The formula of {self.name} takes precision or recall, so it must give a number for each class. "
                "For one number in their place, take positive_precision or positive_recall."
            )
        if np.isnan(scores).any():  # such as 0 / 0 for a class with no hits, which gets the formula's limit
            raised = {name: np.maximum(arguments[name], _NEARLY_NOTHING) for name in _BY_CLASS if name in arguments}
            limits = self._applied(arguments | raised).round(15)
            scores = np.where(np.isnan(scores), limits, scores)
        return ratio(np.where(counted, scores, 0).sum(-1), counted.sum(-1))


def _counted_classes(counts: Counts) -> np.ndarray:
    """The positive class if it occurs; or without one, all that occur or are predicted."""
    has_positive = np.any(counts.positive, axis=-1, keepdims=True)
    return np.where(has_positive, counts.positive & (counts.support > 0), counts.support + counts.predicted > 0)


def _precision(counts: Counts) -> np.ndarray:
    return counts.hits / np.where(counts.predicted > 0, counts.predicted, 1)


@dataclass(frozen=True)
class _ClassCounts(FromClassCounts):
    """A figure for each class, with the axes of every cell."""

    def pooled(self, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
        return np.broadcast_to(super().pooled(totals, shared), totals[0].shape).astype(float)


def define_metric(
    name: str, formula: Callable[..., Any], *, lower_is_better: bool = False, percent: bool = False
) -> None:
    """Define a metric for this Python process. It chooses on a prefix, ranks and plots like the others.

    Args:
        name: What `metric` and `report` then take.
        formula: A function of NumPy arrays, whose arguments' names say what it gets for the rows in question: any
            metrics that add up over periods, or the counts `hits`, `predicted` and `support`, with classes last.
            `precision` and `recall` are each class's own, and a formula that takes either is one of each class. The
            score is then the positive class's, or without one the mean over the classes that occur or are predicted,
            as with scikit-learn's "binary" and "macro". A class that is never predicted has precision 0, and where
            the formula is 0 / 0 it gets its limit, which for an F-score is 0.
        lower_is_better: Whether it is a loss.
        percent: Whether it is a fraction that tables show in percent.

    >>> define_metric("f2", lambda precision, recall: 5 * precision * recall / (4 * precision + recall), percent=True)
    >>> rank(results, "f2").table["select"][0]
    'prefix'
    """
    if not isinstance(name, str) or not name.isidentifier():
        raise InputError(f"A metric's name is a word such as f2, not {name!r}.")
    if name in (*METRICS, *ALIASES, *_COUNTS, *_COLUMNS):
        raise InputError(f"{name} has a meaning already. Give your metric another name.")
    arguments = list(inspect.signature(formula).parameters) if callable(formula) else []
    if not arguments:
        raise InputError(f"The formula of {name} must be a function of metrics, such as lambda accuracy: 1 - accuracy.")
    inputs = {argument: _pooling_of(argument, name) for argument in arguments}
    if inputs.keys() & _BY_CLASS:
        inputs[_CLASSES] = _ClassCounts(_counted_classes)
    pooling = FromFormula(name, formula, inputs)
    description = f"a formula of {', '.join(arguments)}"
    OWN_METRICS[name] = Metric(description, pooling, fraction=percent, sign=-1 if lower_is_better else 1)


def _pooling_of(argument: str, owner: str) -> Pooling:
    if argument == "precision":
        return _ClassCounts(_precision)
    if argument in (*_COUNTS, "recall"):
        return _ClassCounts(attrgetter(argument))
    metrics = METRICS | OWN_METRICS | {alias: METRICS[name] for alias, name in ALIASES.items()}
    poolings = {name: each.pooling for name, each in metrics.items() if each.pooling and not each.stored_at_splits}
    if argument not in poolings:
        hint = suggest(argument, [*_COUNTS, *poolings])
        raise InputError(
            f"The formula of {owner} takes {argument}, which is no metric that adds up over periods. {hint}"
        )
    return poolings[argument]
