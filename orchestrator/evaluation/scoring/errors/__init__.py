"""The scorer of predicted numbers: their errors, summed by bin."""

from collections.abc import Mapping

import numpy as np

from learners.bank import State
from learners.schema import Schema
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring.bins import Bins
from orchestrator.evaluation.scoring.drift import around_drifts, window_rows, window_variable
from orchestrator.evaluation.scoring.errors.metrics import LATEST_ROWS, METRICS, NAIVE, SUMS, pooled_moments, r_squared
from orchestrator.evaluation.scoring.metric import ratio
from orchestrator.evaluation.scoring.scorer import Figures, Gathered, Price, Scorer, Tally, Variable

_VARIABLES = {
    **dict.fromkeys(["rmse", "mae", "r2", "holdout_rmse", "holdout_mae"], Variable()),
    **dict.fromkeys(["period_rmse", "period_mae", "period_r2", "period_bias"], Variable(("period",))),
    "latest_prediction": Variable(("latest",)),
}


class ErrorScorer(Scorer):
    name = "errors"
    metrics = METRICS
    binned = (*SUMS, "shared_moments")
    detail = ("period_bias", "period_r2", "period_mase", "latest_prediction", "drift_window_mae")

    def start(self, settings: int, schema: Schema, schedule: Schedule, device: str) -> Tally:
        from orchestrator.evaluation.scoring.errors.tally import ErrorTally

        return ErrorTally(settings, schedule, device)

    def variables(self, sizes: Mapping[str, int]) -> dict[str, Variable]:
        return _VARIABLES | window_variable("drift_window_mae", sizes)

    def axes(self, periods: int, period_rows: int | None) -> dict[str, np.ndarray]:
        return {"latest": np.arange(-LATEST_ROWS, 0)}

    def gather(self, arrays: State, bins: Bins) -> Mapping[str, np.ndarray | None]:
        squared, absolute, signed = (bins.by_period(arrays[name]) for name in SUMS)
        rows = bins.period_rows
        means, spreads = _moments_by_period(arrays, bins)
        _, spread = pooled_moments(rows, means, spreads)
        gathered = {
            "rmse": np.sqrt(ratio(squared.sum(axis=1), rows.sum())),
            "mae": ratio(absolute.sum(axis=1), rows.sum()),
            "r2": r_squared(squared.sum(axis=1), spread, rows.sum()),
            "period_rmse": np.sqrt(ratio(squared, rows)),
            "period_mae": ratio(absolute, rows),
            "period_r2": r_squared(squared, spreads, rows),
            "period_bias": ratio(signed, rows),
        }
        if not bins.whole:
            return gathered
        held_rows = bins.support[bins.held_out].sum()
        gathered["holdout_rmse"] = np.sqrt(ratio(arrays["squared_errors"][:, bins.held_out].sum(axis=1), held_rows))
        gathered["holdout_mae"] = ratio(arrays["absolute_errors"][:, bins.held_out].sum(axis=1), held_rows)
        gathered["latest_prediction"] = arrays["latest_predictions"]
        if bins.schedule.drifts:
            errors = around_drifts(arrays["absolute_errors"], bins)
            gathered["drift_error_ratio"] = ratio(errors.soon_after, errors.before).mean(axis=1)
            gathered["drift_window_mae"] = errors.windows
        return gathered

    def gather_shared(self, arrays: State, bins: Bins) -> Figures:
        means, spreads = _moments_by_period(arrays, bins)
        return {
            "period_target_mean": (("period",), means),
            "period_target_std": (("period",), np.sqrt(ratio(spreads, bins.period_rows))),
            "latest_target": (("latest",), arrays["shared_latest_targets"]),
            **window_rows(bins),
        }

    def finish(self, cells: Gathered, baselines: Mapping[str, Gathered]) -> Figures:
        _, mae = cells.figures["mae"]
        _, period_mae = cells.figures["period_mae"]
        _, naive_mae = baselines[NAIVE].figures["period_mae"]
        rows = cells.support.sum(axis=-1)
        naive_sums = np.where(rows > 0, naive_mae[:, 0] * rows, 0)
        naive_on_same_rows = ratio(cells.so_far(naive_sums), cells.so_far(rows))
        scaled: Figures = {
            "mase": ((), ratio(mae, naive_on_same_rows)),
            "period_mase": (("period",), ratio(period_mae, naive_mae)),
        }
        return cells.figures | scaled

    def price(self, schema: Schema, periods: int) -> Price:
        values = len(SUMS) * periods + LATEST_ROWS
        return Price(memory=8 * values, counts=8 * values, figures=5 * periods + LATEST_ROWS)

    def diverged(self, arrays: State) -> np.ndarray | bool:
        return np.isinf(arrays["squared_errors"].sum(axis=1))


def _moments_by_period(arrays: State, bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    """The target's mean in each period, and its sum of squared deviations from that."""
    _, bin_means, bin_spreads = arrays["shared_moments"].T
    rows = bins.support[:, 0]
    periods = np.searchsorted(bins.schedule.period_starts, bins.starts, "right") - 1
    origins = np.full(bins.schedule.periods, np.nan)  # a value of each period, which keeps its offset out of the sums
    origins[periods[rows > 0]] = bin_means[rows > 0]
    shifts = np.where(rows > 0, bin_means - origins[periods], 0)
    mean_shifts = ratio(bins.by_period((rows * shifts)[None])[0], bins.period_rows)
    between = np.where(rows > 0, rows * (shifts - mean_shifts[periods]) ** 2, 0)
    return origins + mean_shifts, bins.by_period((bin_spreads + between)[None])[0]
