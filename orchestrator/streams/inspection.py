"""What a stream holds, in figures."""

from typing import Any

import numpy as np

from learners.bank import Chunk
from learners.baselines import Majority, NoChange
from learners.schema import Column
from learners.targets import is_labelled
from orchestrator.streams.data import StreamData, block_rows

_SAMPLE_ROWS = 20_000  # for finding columns that give the class away
_SAMPLE_CELLS = 10_000_000
_GIVEAWAY = 0.95
GIVES_AWAY = "alone gives the class away"  # by which a ranking knows these among the stored notices


def summarize(data: StreamData) -> dict[str, Any]:
    """A summary that is ready for JSON. Columns that were left out count among the features."""
    width = len(data.schema.columns)
    missing = np.zeros(width, np.int64)
    low = np.full(width, np.nan)
    high = np.full(width, np.nan)
    baselines = {"no_change": NoChange([{}], data.schema, 0), "majority": Majority([{}], data.schema, 0)}
    right = dict.fromkeys(baselines, 0)
    step = block_rows(width)
    for start in range(0, data.rows, step):
        x = np.asarray(data.x[start : start + step])
        y = np.asarray(data.y[start : start + step])
        missing += np.isnan(x).sum(axis=0)
        low = np.fmin(low, np.fmin.reduce(x))
        high = np.fmax(high, np.fmax.reduce(x))
        every = np.ones(len(y), bool)
        for name, baseline in baselines.items():
            predicted = baseline.advance(Chunk(x, y, every, every))[:, 0]
            right[name] += int(np.sum(predicted == y))
    counts = baselines["majority"].counts
    labelled = int(counts.sum())
    dates = set(data.details.get("dates", ()))
    columns = [
        _describe(column, i in dates, low[i], high[i]) | {"missing": int(missing[i])}
        for i, column in enumerate(data.schema.columns)
    ]
    columns += [
        {"name": name, "type": "left out", "missing": count} for name, count in data.details.get("left_out", ())
    ]
    return {
        "detected": data.details.get("detected", {}),
        "rows": data.rows,
        "features": len(columns),
        "classes": int(np.count_nonzero(counts)),
        "target": data.target,
        "class_counts": dict(zip(data.schema.classes, counts.tolist(), strict=True)),
        "unlabelled_rows": data.rows - labelled,
        "missing_cells": sum(column["missing"] for column in columns),
        **{f"{name}_accuracy": count / labelled if labelled else None for name, count in right.items()},
        "columns": columns,
        "notices": list(data.notices),
        "warnings": suspicions(data),
    }


def suspicions(data: StreamData) -> list[str]:
    """A sentence on each column of a table that was found to give the class away."""
    return [
        f"Column {name!r} {GIVES_AWAY}. Unless it is known before the class is, name it in drop."
        for name in data.details.get("giveaways", ())
    ]


def giveaways(data: StreamData) -> list[str]:
    """The columns by which rows can be sorted so that the class hardly changes more often than it must."""
    if not data.schema.classes:
        return []
    random = np.random.default_rng(0)
    count = min(data.rows, _SAMPLE_ROWS, _SAMPLE_CELLS // len(data.schema.columns))
    rows = random.choice(data.rows, count, replace=False)  # shuffled, so that the stream's order breaks no ties
    rows = rows[is_labelled(data.y[rows])]
    x = np.asarray(data.x[rows])
    y = np.asarray(data.y[rows])
    shares = np.unique_counts(y).counts / len(y)
    needed = len(shares) - 1
    by_chance = len(y) * (1 - np.sum(shares**2)) - needed
    if by_chance < 10 or not len(y):  # too few rows to tell
        return []
    names = []
    for column, values in zip(data.schema.columns, x.T, strict=True):
        order = np.argsort(values, kind="stable")
        changes = np.diff(y[order]) != 0
        if column.categories:  # their order means nothing, so only neighbours within one category count
            inside = np.diff(np.nan_to_num(values[order], nan=-1)) == 0
            extra = changes[inside].mean() * len(y) if inside.mean() > 0.5 else by_chance
        else:
            extra = changes.sum() - needed
        if extra <= (1 - _GIVEAWAY) * by_chance:
            names.append(column.name)
    return names


def _describe(column: Column, date: bool, low: float, high: float) -> dict[str, Any]:
    if column.categories:
        return {"name": column.name, "type": "nominal", "categories": list(column.categories)}
    bounds = {} if np.isnan(low) else {"low": float(low), "high": float(high)}
    return {"name": column.name, "type": "date" if date else "numeric", **bounds}
