"""Metrics that users define by a formula of others, or of the counts by class."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from learners.errors import InputError, suggest
from learners.tasks import ALIASES
from orchestrator.evaluation.scoring import METRICS, OWN_METRICS
from orchestrator.evaluation.scoring.classes.metrics import FromClassCounts
from orchestrator.evaluation.scoring.metric import Metric, Periods, Pooling

_COUNTS = ("hits", "predicted", "support")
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
        return _joined({name: pooling.shared_terms(stream) for name, pooling in self.inputs.items()})

    def shared_totals(self, terms: dict[str, np.ndarray], weights: np.ndarray) -> dict[str, np.ndarray]:
        inputs = self.inputs.items()
        return _joined({name: pooling.shared_totals(_part(terms, name), weights) for name, pooling in inputs})

    def pooled(self, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
        arguments = {}
        start = 0
        for name, pooling in self.inputs.items():
            stop = start + pooling.term_count
            arguments[name] = pooling.pooled(totals[start:stop], _part(shared, name))
            start = stop
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.asarray(self.formula(**arguments), float)
        shapes = [value.shape[:-1] if name in _COUNTS else value.shape for name, value in arguments.items()]
        if scores.shape != np.broadcast_shapes(*shapes):
            raise InputError(
                f"The formula of {self.name} must give one number for each cell. Work on whole arrays, and take "
                "counts by their last axis, as in hits[..., 1] or hits.sum(-1)."
            )
        return scores


def _joined(by_input: dict[str, dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {f"{name}.{key}": array for name, arrays in by_input.items() for key, array in arrays.items()}


def _part(joined: dict[str, np.ndarray], name: str) -> dict[str, np.ndarray]:
    return {key.removeprefix(f"{name}."): array for key, array in joined.items() if key.startswith(f"{name}.")}


@dataclass(frozen=True)
class _ClassCounts(FromClassCounts):
    """One of the counts by class, with the axes of every cell."""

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
    pooling = FromFormula(name, formula, {argument: _pooling_of(argument, name) for argument in arguments})
    description = f"a formula of {', '.join(arguments)}"
    OWN_METRICS[name] = Metric(description, pooling, fraction=percent, sign=-1 if lower_is_better else 1)


def _pooling_of(argument: str, owner: str) -> Pooling:
    if argument in _COUNTS:
        return _ClassCounts(attrgetter(argument))
    metrics = METRICS | OWN_METRICS | {alias: METRICS[name] for alias, name in ALIASES.items()}
    poolings = {name: each.pooling for name, each in metrics.items() if each.pooling and not each.stored_at_splits}
    if argument not in poolings:
        hint = suggest(argument, [*_COUNTS, *poolings])
        raise InputError(
            f"The formula of {owner} takes {argument}, which is no metric that adds up over periods. {hint}"
        )
    return poolings[argument]
