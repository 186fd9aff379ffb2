"""Means of a score in the windows around the rows where a stream is known to change."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from orchestrator.evaluation.schedule import AFTER_DRIFT, SOON_AFTER_DRIFT, Schedule
from orchestrator.evaluation.scoring.bins import Bins, sums_between
from orchestrator.evaluation.scoring.metric import ratio
from orchestrator.evaluation.scoring.scorer import Figures, Variable

WINDOW_DIMS = ("drift", "drift_window")
WINDOW_ROWS = "drift_window_rows"


class DriftMeans(NamedTuple):
    """Each cell's mean score around each drift, as cells by drifts."""

    before: np.ndarray
    soon_after: np.ndarray
    windows: np.ndarray  # and by the ever longer windows that follow the drift, padded with NaN


def window_sizes(schedules: Sequence[Schedule]) -> dict[str, int]:
    """The lengths of `WINDOW_DIMS`, or nothing if no stream has a drift."""
    windows = [len(edges) - 2 for schedule in schedules for edges in schedule.drift_windows]
    drifts = max(len(schedule.drifts) for schedule in schedules)
    return dict(zip(WINDOW_DIMS, (drifts, max(windows)), strict=True)) if windows else {}


def window_variable(name: str, sizes: Mapping[str, int]) -> dict[str, Variable]:
    """The declaration of a score in the windows after drifts, if there are any."""
    return {name: Variable(WINDOW_DIMS)} if WINDOW_DIMS[0] in sizes else {}


def window_rows(bins: Bins) -> Figures:
    """The scored rows of each window after each drift, if there are any."""
    if not bins.schedule.drifts:
        return {}
    rows = _window_sums(bins.support.sum(axis=1)[None], bins)[0]
    return {WINDOW_ROWS: (WINDOW_DIMS, rows[:, 1:])}


def around_drifts(sums: np.ndarray, bins: Bins) -> DriftMeans:
    """From sums of a score, as cells by bins."""
    totals = _window_sums(sums, bins)
    rows = _window_sums(bins.support.sum(axis=1)[None], bins)
    means = ratio(totals, rows)
    soon = slice(1, 1 + np.searchsorted(AFTER_DRIFT, SOON_AFTER_DRIFT))
    soon_after = ratio(totals[..., soon].sum(axis=-1), rows[..., soon].sum(axis=-1))
    return DriftMeans(means[..., 0], soon_after, means[..., 1:])


def _window_sums(sums: np.ndarray, bins: Bins) -> np.ndarray:
    """As cells by drifts by windows, of which the first lies before the drift."""
    all_edges = bins.schedule.drift_windows
    totals = np.zeros((len(sums), len(all_edges), max(map(len, all_edges)) - 1))
    for i, edges in enumerate(all_edges):
        totals[:, i, : len(edges) - 1] = sums_between(sums, np.searchsorted(bins.starts, edges))
    return totals
