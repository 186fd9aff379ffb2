"""The metrics of predicted numbers."""

from dataclasses import dataclass

import numpy as np

from orchestrator.evaluation.schedule import SOON_AFTER_DRIFT
from orchestrator.evaluation.scoring.metric import MeanOverRows, Metric, Periods, Pooling, ratio, weighted_sums

NAIVE = "no-change"  # the baseline by whose error MASE is scaled
SUMS = ("squared_errors", "absolute_errors", "signed_errors")  # that a part holds, as settings by bins
LATEST_ROWS = 200  # at the end of a stream, whose predictions are kept one by one


def r_squared(squared_errors: np.ndarray, spread: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """As scikit-learn's: undefined for fewer than two rows, and for a constant target 1 with no error, or else 0."""
    of_constant = np.where(np.isinf(squared_errors), -np.inf, squared_errors == 0)
    explained = np.where(spread > 0, 1 - ratio(squared_errors, spread), of_constant)
    return np.where((rows > 1) & ~np.isnan(squared_errors), explained, np.nan)


def pooled_moments(rows: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the sum of squared deviations of groups, which are the last axis, taken together."""
    counted = rows > 0
    origin = np.where(counted, means, -np.inf).max(axis=-1, keepdims=True, initial=-np.inf)
    shifts = np.where(counted, means - origin, 0)
    mean_shift = ratio((rows * shifts).sum(axis=-1), rows.sum(axis=-1))
    between = rows * (shifts - mean_shift[..., None]) ** 2
    return origin[..., 0] + mean_shift, np.where(counted, spreads + between, 0).sum(axis=-1)


@dataclass(frozen=True)
class FromErrors(MeanOverRows):
    """For a metric of the sum of the errors' sizes, each raised to a power: its root mean."""

    power: int
    needs_detail = False
    term_count = 1

    @property
    def key(self) -> tuple[type, str]:
        return type(self), self.name

    def terms(self, stream: Periods, baseline: str | None) -> list[np.ndarray]:
        rows = stream.period_rows
        return [np.where(rows > 0, stream.by_period(self.name, baseline) ** self.power, 0) * rows]

    def shared_terms(self, stream: Periods) -> dict[str, np.ndarray]:
        return {"rows": stream.period_rows}

    def pooled(self, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
        return ratio(totals[0], shared["rows"]) ** (1 / self.power)


@dataclass(frozen=True)
class ScaledErrors(FromErrors):
    """For the sum of the errors over that of the naive forecast."""

    def shared_terms(self, stream: Periods) -> dict[str, np.ndarray]:
        return {"naive": self.terms(stream, NAIVE)[0]}

    def pooled(self, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
        return ratio(totals[0], shared["naive"])


@dataclass(frozen=True)
class ExplainedVariance(FromErrors):
    """For R squared, which also needs the target's spread about its mean over the same periods."""

    def shared_terms(self, stream: Periods) -> dict[str, np.ndarray]:
        means = stream.array("period_target_mean", "seed", "period")
        variances = stream.array("period_target_std", "seed", "period") ** 2
        return {"rows": stream.period_rows, "means": means, "variances": variances}

    def shared_totals(self, terms: dict[str, np.ndarray], weights: np.ndarray) -> dict[str, np.ndarray]:
        rows = weights[:, None] * terms["rows"]
        _, spread = pooled_moments(rows, terms["means"], rows * terms["variances"])
        return {"rows": weighted_sums(weights, terms["rows"]), "spread": spread}

    def pooled(self, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
        return r_squared(totals[0], shared["spread"], shared["rows"])


def error_metric(description: str, pooling: Pooling | None = None) -> Metric:
    """A metric in the unit of the target, of which less is better."""
    return Metric(description, pooling, fraction=False, sign=-1, has_unit=True)


METRICS = {
    "rmse": error_metric("root mean squared error", FromErrors("rmse", 2)),
    "mae": error_metric("mean absolute error", FromErrors("mae", 1)),
    "r2": Metric("share of the target's variance that is explained", ExplainedVariance("rmse", 2), False, decimals=4),
    "mase": Metric(
        "mean absolute error over that of repeating the latest label",
        ScaledErrors("mae", 1),
        fraction=False,
        sign=-1,
        decimals=3,
        against_baseline=True,
    ),
    "holdout_rmse": error_metric("root mean squared error on the rows that are held out"),
    "holdout_mae": error_metric("mean absolute error on the rows that are held out"),
    "drift_error_ratio": Metric(
        f"mean absolute error of the {SOON_AFTER_DRIFT} rows after a drift, over that before it",
        fraction=False,
        sign=-1,
        decimals=3,
    ),
}
