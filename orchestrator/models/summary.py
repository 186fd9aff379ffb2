"""How a model did on labelled rows, beside the baselines."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from learners.bank import Forecast
from learners.params import Setting
from learners.targets import is_labelled
from learners.tasks import Task, find_task
from orchestrator.evaluation.decisions import cost_table
from orchestrator.evaluation.scoring.classes.metrics import FORMULAS, Counts
from orchestrator.evaluation.scoring.classes.tally import ClassTally
from orchestrator.evaluation.scoring.errors.metrics import r_squared
from orchestrator.evaluation.scoring.metric import ratio
from orchestrator.evaluation.scoring.scorer import Truth
from orchestrator.models.encoding import Encoder, Features
from orchestrator.models.trained import Trained
from orchestrator.ranking.layout import number
from orchestrator.ranking.tables import PrintedTable, as_text
from orchestrator.streams.origin import Origin
from orchestrator.streams.tables.matching import MatchedRows

_METRICS = ("accuracy", "balanced_accuracy", "g_mean")


def summary(
    rows: MatchedRows, predicted: np.ndarray, encoder: Encoder, learned: bool, bounds: np.ndarray | None = None
) -> str:
    """A table of the model's scores. The baselines always learn, by the model's clock, and decide by its costs."""
    schema = encoder.schema
    task = find_task(schema.task)
    labelled = is_labelled(rows.y)
    y = np.asarray(rows.y[labelled])
    baselines = [_baseline_predictions(setting, rows, encoder) for setting in task.baselines.values()]
    predictions = np.column_stack([predicted, *baselines])[labelled]
    table = _of_numbers(y, predictions, task) if task.numeric else _of_classes(y, predictions, task, schema.classes)
    costs = cost_table(encoder.options, schema.classes)
    if costs:
        paid = np.array(costs)[y[:, None], predictions].mean(axis=0)
        table.rows.append([*(number(value, "cost") for value in paid), "cost (mean for a row)"])
    if bounds is not None and bounds.size:
        table.notes.append(_of_intervals(y, *bounds[labelled].T))
    how = "" if learned else ", learning from none (see --learn)"
    return as_text([replace(table, title=table.title + how)], [])


def _baseline_predictions(setting: Setting, rows: MatchedRows, encoder: Encoder) -> np.ndarray:
    only_labels = replace(encoder, schema=replace(encoder.schema, columns=()), ranges=None)
    baseline = Trained(setting, 0, replace(only_labels, origin=Origin(times=encoder.origin.times)))
    x = np.empty((len(rows.y), 0))
    if rows.times.shape[1]:
        return baseline.answer_by_clock(Features(x), rows.y, rows.times, False, None).predictions
    return baseline.answer(x, rows.y).predictions


def _of_classes(y: np.ndarray, predictions: np.ndarray, task: Task, classes: Sequence[str]) -> PrintedTable:
    counts = _count(predictions, y, len(classes))
    figures = {name: FORMULAS[name](counts) for name in _METRICS}
    for k in np.flatnonzero(counts.support):
        figures[f"recall of {classes[k]} ({counts.support[k]:,} rows)"] = counts.recall[:, k]
    rows = [[*(number(value, "accuracy") for value in values), name] for name, values in figures.items()]
    title = f"Accuracy on the {len(y):,} labelled rows: {counts.accuracy[0]:.2%}"
    return PrintedTable(title, ["model", *task.baselines, "in percent"], rows, "rrrl")


def _of_numbers(y: np.ndarray, predictions: np.ndarray, task: Task) -> PrintedTable:
    """The baselines are scored from the second row, since they come to the first knowing nothing."""
    columns = [_errors(y, predictions[:, 0]), *(_errors(y[1:], baseline[1:]) for baseline in predictions.T[1:])]
    rows = [[*(number(column[name], name) for column in columns), name] for name in columns[0]]
    title = f"RMSE on the {len(y):,} labelled rows: {rows[0][0]}"
    return PrintedTable(title, ["model", *task.baselines, "metric"], rows, "r" * len(columns) + "l")


def _errors(y: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    with np.errstate(over="ignore"):
        squares = np.square(predicted - y).sum()
    spread = np.square(y - ratio(y.sum(), len(y))).sum()
    return {
        "rmse": float(np.sqrt(ratio(squares, len(y)))),
        "mae": float(ratio(np.abs(predicted - y).sum(), len(y))),
        "r2": float(r_squared(squares, spread, np.array(len(y)))),
    }


def _of_intervals(y: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> str:
    coverage = np.mean((lower <= y) & (y <= upper))
    width = number(np.mean(upper - lower), "interval_width")
    return f"The intervals cover {coverage:.2%} of them, and have a mean width of {width}."


def _count(predictions: np.ndarray, y: np.ndarray, classes: int) -> Counts:
    """The counts of each column of predictions, all in one bin."""
    tally = ClassTally(predictions.shape[1], 1, classes)
    truth = Truth.in_one_bin(y.astype(np.int32))
    tally.add(Forecast(slice(None), predictions), truth)
    arrays = tally.arrays()
    return Counts(arrays["hits"][:, 0], arrays["predicted"][:, 0], np.bincount(y, minlength=classes))
