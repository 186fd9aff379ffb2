"""How soon each cell comes near the best that any setting reaches after a drift."""

import numpy as np
import xarray as xr

from orchestrator.evaluation.schedule import AFTER_DRIFT
from orchestrator.evaluation.scoring import METRICS
from orchestrator.evaluation.scoring.drift import WINDOW_DIMS, WINDOW_ROWS
from orchestrator.evaluation.scoring.metric import ratio
from orchestrator.results.cells import CASE, CELL
from orchestrator.results.conditions import array_of

NEAR_ACCURACY = 0.05  # below the best setting's
NEAR_ERROR = 1.2  # times the best setting's
WINDOW_SCORES = ("drift_window_accuracy", "drift_window_mae")


def with_recovery(results: xr.Dataset) -> xr.Dataset:
    """Add `drift_recovery`, if the results have scores after drifts. Its level is set by all of their settings."""
    name = next((name for name in WINDOW_SCORES if name in results), None)
    if name is None or WINDOW_ROWS not in results:  # no cell of a drifting stream has finished
        return results
    scores = array_of(results, name, *CELL, *WINDOW_DIMS)
    losses = 1 - scores if name == "drift_window_accuracy" else scores
    rows = np.nan_to_num(array_of(results, WINDOW_ROWS, *CASE, *WINDOW_DIMS))
    recovery = np.full(scores.shape[:3], np.nan)
    for stream, drifts in enumerate(array_of(results, "drift_row", "stream", "drift")):
        gaps = np.diff([*drifts[~np.isnan(drifts)], results["stream_rows"].values[stream]])
        for seed in range(rows.shape[1]):
            by_drift = [
                _rows_until_near(losses[stream, :, seed, i], rows[stream, seed, i], gap, name)
                for i, gap in enumerate(gaps)
                if rows[stream, seed, i].any()
            ]
            if by_drift:
                recovery[stream, :, seed] = np.mean(by_drift, axis=0)
    description = {"description": METRICS["drift_recovery"].description}
    return results.assign(drift_recovery=(CELL, recovery, description))


def _rows_until_near(losses: np.ndarray, rows: np.ndarray, gap: int, name: str) -> np.ndarray:
    """The rows before the first window that is near the level, as are all from it on taken together. Or else `gap`.

    The level is the least loss of any setting in the later half of the scored rows. `losses` is settings by windows.
    """
    scored = np.flatnonzero(rows)
    losses = losses[:, scored]
    rows = rows[scored]
    rows_left = rows[::-1].cumsum()[::-1]
    from_here_on = ratio((losses * rows)[:, ::-1].cumsum(axis=1)[:, ::-1], rows_left)
    halfway = np.flatnonzero(rows_left >= rows_left[0] / 2)[-1]
    level = np.fmin.reduce(from_here_on[:, halfway])
    limit = level + NEAR_ACCURACY if name == "drift_window_accuracy" else level * NEAR_ERROR
    near = np.isfinite(from_here_on) & (np.maximum(losses, from_here_on) <= limit * (1 + 1e-9))
    waited = np.where(near.any(axis=1), AFTER_DRIFT[scored][near.argmax(axis=1)], gap)
    return np.where(np.isnan(losses).all(axis=1), np.nan, waited)
