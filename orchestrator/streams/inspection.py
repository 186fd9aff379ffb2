"""What a stream holds, in figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from learners.bank import Chunk
from learners.baselines import LatestValue, Majority, Mean, NoChange
from learners.schema import Column
from learners.targets import is_labelled
from orchestrator.streams.data import StreamData, block_rows
from orchestrator.streams.screening import Sample
from orchestrator.streams.texts import OPEN_KINDS
from orchestrator.streams.times import early_labels

_ROWS_TO_JUDGE = 100
_WILD_SHARE = 0.8  # of the squared distances from the median
_EXAMPLES = 5
IMBALANCED = 4  # times as many rows in the largest class as in the smallest
IS_REGRESSION = "holds a quantity, so the task is regression"
IS_WILD = "is so far from all others"
GIVES = "alone gives the"  # by which a ranking knows these two among the stored notices


def summarize(data: StreamData) -> dict[str, Any]:
    """A summary that is ready for JSON. Columns that were left out count among the features."""
    width = len(data.schema.columns)
    missing = np.zeros(width, np.int64)
    low = np.full(width, np.nan)
    high = np.full(width, np.nan)
    step = block_rows(width)
    for start in range(0, data.rows, step):
        x = np.asarray(data.x[start : start + step])
        missing += np.isnan(x).sum(axis=0)
        low = np.fmin(low, np.fmin.reduce(x))
        high = np.fmax(high, np.fmax.reduce(x))
    dates = set(data.details.get("dates", ()))
    examples = _examples(data)
    scores = Sample(data).scores()
    columns = [
        _describe(column, i in dates, low[i], high[i], examples.get(i))
        | {"missing": int(missing[i]), "score": scores[i]}
        for i, column in enumerate(data.schema.columns)
    ]
    columns += [
        {"name": name, "type": "left out", "missing": count} for name, count in data.details.get("left_out", ())
    ]
    return {
        "detected": data.details.get("detected", {}),
        "rows": data.rows,
        "features": len(columns),
        "task": data.schema.task,
        "target": data.target,
        "unlabelled_rows": data.rows - sum(len(chunk) for chunk in _labelled_rows(data)),
        "missing_cells": sum(column["missing"] for column in columns),
        **(_of_classes(data) if data.schema.classes else _of_numbers(data)),
        "columns": columns,
        "notices": list(data.notices),
        "warnings": suspicions(data),
    }


def class_counts(data: StreamData) -> np.ndarray:
    """How many rows each class has."""
    counts = np.zeros(len(data.schema.classes), np.int64)
    for chunk in _labelled_rows(data):
        counts += np.bincount(chunk.y, minlength=len(counts))
    return counts


def is_imbalanced(counts: np.ndarray) -> bool:
    """Whether the classes that occur, given their rows, differ so much in size that accuracy misleads."""
    present = counts[counts > 0]
    return len(present) > 1 and bool(present.max() >= IMBALANCED * present.min())


def _labelled_rows(data: StreamData) -> Iterator[Chunk]:
    """The labels as events without features, a block at a time."""
    step = block_rows(1)
    for start in range(0, data.rows, step):
        y = np.asarray(data.y[start : start + step])
        y = y[is_labelled(y)]
        every = np.ones(len(y), bool)
        yield Chunk(np.empty((len(y), 0)), y, every, every)


def _of_classes(data: StreamData) -> dict[str, Any]:
    baselines = {"no_change": NoChange([{}], data.schema, 0), "majority": Majority([{}], data.schema, 0)}
    right = dict.fromkeys(baselines, 0)
    for chunk in _labelled_rows(data):
        for name, baseline in baselines.items():
            right[name] += int(np.sum(baseline.advance(chunk)[:, 0] == chunk.y))
    counts = baselines["majority"].counts
    labelled = int(counts.sum())
    return {
        "classes": int(np.count_nonzero(counts)),
        "class_counts": dict(zip(data.schema.classes, counts.tolist(), strict=True)),
        **{f"{name}_accuracy": count / labelled if labelled else None for name, count in right.items()},
    }


def _of_numbers(data: StreamData) -> dict[str, Any]:
    """The target's range and moments, and the baselines' errors. Each is None if no row has a label."""
    labelled = sum(len(chunk) for chunk in _labelled_rows(data))
    names = ("target_low", "target_high", "target_mean", "target_std", "no_change_rmse", "mean_rmse")
    if not labelled:
        return dict.fromkeys(names)
    mean = sum(chunk.y.sum() for chunk in _labelled_rows(data)) / labelled
    baselines = LatestValue([{}], data.schema, 0), Mean([{}], data.schema, 0)
    squares = np.zeros(3)  # of the distances from the mean, and from each baseline
    for chunk in _labelled_rows(data):
        centres = [mean, *(baseline.advance(chunk)[:, 0] for baseline in baselines)]
        squares += [np.square(chunk.y - centre).sum() for centre in centres]
    figures = np.fmin.reduce(data.y), np.fmax.reduce(data.y), mean, *np.sqrt(squares / labelled)
    return dict(zip(names, map(float, figures), strict=True))


def suspicions(data: StreamData) -> list[str]:
    """A sentence on each column of a table that was found to give the target away, and on a wild target."""
    target = "class" if data.schema.classes else "target"
    giveaways = [
        f"Column {name!r} {GIVES} {target} away. Unless it is known before the {target} is, name it in drop."
        for name in data.details.get("giveaways", ())
    ]
    return giveaways + _wild_target(data) + early_labels(data)


def _wild_target(data: StreamData) -> list[str]:
    """A sentence on the row that holds most of a numeric target's variance, if there is one."""
    known = data.y[np.isfinite(data.y)] if not data.schema.classes else data.y[:0]
    if len(known) < _ROWS_TO_JUDGE or known.min() == known.max():
        return []
    distances = np.abs(data.y / 2 - np.median(known) / 2)
    row = int(np.nanargmax(distances))
    if np.nansum((distances / distances[row]) ** 2) > 1 / _WILD_SHARE:
        return []
    return [
        f"The target of row {row + 1:,}, {data.y[row]:.6g}, {IS_WILD} that it will make up most of "
        "any error that includes it. If it is a mistake, empty that cell."
    ]


def _examples(data: StreamData) -> dict[int, list[str]]:
    """The first few different values of each key and text column, by its position."""
    if data.texts is None:
        return {}
    by_column = zip(data.schema.of_kind(*OPEN_KINDS), data.texts[:100].T, strict=True)
    return {j: list(dict.fromkeys(filter(None, cells)))[:_EXAMPLES] for j, cells in by_column}


def _describe(column: Column, date: bool, low: float, high: float, examples: list[str] | None) -> dict[str, Any]:
    if examples is not None:
        return {"name": column.name, "type": column.kind, "examples": examples}
    if column.categories:
        return {"name": column.name, "type": "nominal", "categories": list(column.categories)}
    bounds = {} if np.isnan(low) else {"low": float(low), "high": float(high)}
    return {"name": column.name, "type": "date" if date or column.kind else "numeric", **bounds}
