"""Results, or any subset of them, as arrays from which a metric is scored over any range of periods."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from learners.errors import InputError, suggest
from orchestrator.evaluation.metrics import Counts, compute, metric_named, ratio
from orchestrator.ranking.settings import Settings
from orchestrator.results.dataset import CELL
from orchestrator.results.netcdf import read
from orchestrator.store.migrations import RESULTS

Results = xr.Dataset | str | os.PathLike[str]
BASELINES = ("no-change", "majority")


class Study:
    """Results that have been checked for ranking, with a `StreamScores` for each stream."""

    def __init__(self, results: Results, metric: str = "accuracy") -> None:
        if isinstance(results, str | os.PathLike):
            results = read(results, detail=metric_named(metric).needs == "classes")
        if not isinstance(results, xr.Dataset):
            raise InputError(f"Give the Dataset that `run` returns, or a run folder, not {type(results).__name__}.")
        self.results = results = RESULTS.upgrade(results, results.attrs.get("format_version", 1), "The Dataset")
        self.settings = Settings(self.array("setting", "config").tolist())
        status = self.array("status", *CELL)
        if not status.size or not results.sizes.get("period", 1):
            raise InputError("The results hold no cells. Select at least one stream, setting, seed and period.")
        if not all(isinstance(one, str) for one in set(status.ravel())):
            raise InputError("Some cells of the results are masked. Take a subset with .sel or .isel instead.")
        metrics = [name for name in map(str, results.data_vars) if self._is_metric(name)]
        if metric not in metrics:
            raise InputError(f"The results have no metric {metric!r}. {suggest(metric, metrics)}")
        self.configs, self.seeds, self.periods = map(self._labels, ("config", "seed", "period"))
        self.streams = [StreamScores(self, i, str(name)) for i, name in enumerate(self._labels("stream"))]

    def array(self, name: str, *dims: str) -> np.ndarray:
        """A variable with these dimensions, even if `sel` has dropped one or `where` has added one."""
        if name not in self.results.variables:
            raise InputError(f"The results have no {name!r}. Give them whole, or a subset taken with .sel or .isel.")
        variable = self.results.variables[name]
        variable = variable.isel({dim: 0 for dim in variable.dims if dim not in dims})
        return variable.set_dims({dim: self.results.sizes.get(dim, 1) for dim in dims}).values

    def stream(self, name: str | None) -> "StreamScores":
        """The stream of this name, which may be left out if there is only one."""
        by_name = {stream.name: stream for stream in self.streams}
        if name is None and len(by_name) == 1:
            return self.streams[0]
        if name not in by_name:
            problem = (
                "Name one of the results' streams with --stream (stream= in Python)."
                if name is None
                else f"There is no stream {name!r}."
            )
            raise InputError(f"{problem} {suggest(name, by_name)}")
        return by_name[name]

    def _is_metric(self, name: str) -> bool:
        variable, cell = self.results.variables[name], self.results.variables["status"]
        return variable.dtype.kind == "f" and set(variable.dims) == set(cell.dims)

    def _labels(self, dim: str) -> list[Any]:
        if dim in self.results.coords:
            return self.array(dim, dim).tolist()
        return list(range(self.results.sizes.get(dim, 1)))


class StreamScores:
    """One stream of a study. Scores are settings by seeds, NaN for a cell that has none."""

    def __init__(self, study: Study, index: int, name: str) -> None:
        self.study, self.index, self.name = study, index, name
        self.status = self.array("status", "config", "seed")
        self.scored = (self.status == "ok") | (self.status == "diverged")  # a diverged model still predicts
        self.cells = Counter(self.status.ravel().tolist())
        self.period_rows = self.array("period_rows", "seed", "period")
        self.periods = self.period_rows.shape[1]
        self.options = json.loads(self.array("options").item())
        self.hashes = self.array("content_hash", "seed").tolist()

    def array(self, name: str, *dims: str) -> np.ndarray:
        return self.study.array(name, "stream", *dims)[self.index, ...]

    def shares_data(self, other: "StreamScores") -> bool:
        same_source = any(self.options.get(key, 0) == other.options.get(key) for key in ("path", "dataset"))
        return same_source or not set(self.hashes).isdisjoint(other.hashes)

    def has_periods(self, metric: str) -> bool:
        if metric_named(metric).needs == "classes":
            results = self.study.results
            return "period_hits" in results and results.sizes.get("label", 1) >= self.array("classes").item()
        return metric_named(metric).needs == "hits"

    def rows(self, start: int = 0, stop: int | None = None) -> int:
        """How many rows are scored in these periods."""
        return int(self.period_rows[:, start:stop].sum(1).max())

    def period_edges(self) -> np.ndarray:
        """The first row of each period, and the row after its last."""
        periods = json.loads(self.study.results.attrs.get("sweep", "{}")).get("evaluation", {}).get("periods")
        numbers = np.array(self.study.periods)
        return np.ceil(np.stack([numbers, numbers + 1]) * self.array("stream_rows") / (periods or self.periods))

    def score(self, metric: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The metric over these periods, or over the whole stream if it is not known by period."""
        if self.has_periods(metric):
            totals = [np.einsum("csp...->cs...", counts[:, :, start:stop]) for counts in self._counts(metric)]
            scores = self._metric(metric, totals, start, stop)
        else:
            scores = self.array(metric, "config", "seed")
        return np.where(self.scored, scores, np.nan)

    def running(self, metric: str, configs: np.ndarray) -> Iterator[np.ndarray]:
        """The scores of these settings so far, after each period."""
        totals: list[Any] = [0 for _ in self._counts(metric)]
        for period in range(self.periods):
            totals = [t + counts[configs, :, period] for t, counts in zip(totals, self._counts(metric), strict=True)]
            yield np.where(self.scored[configs], self._metric(metric, totals, 0, period + 1), np.nan)

    def following(self, metric: str, leaders: np.ndarray) -> np.ndarray:
        """By seed, the score over the last periods when each takes the predictions of its own setting."""
        start = self.periods - len(leaders)
        totals = [counts[leaders, :, np.arange(start, self.periods)].sum(0) for counts in self._counts(metric)]
        return np.where(self.scored[leaders].all(0), self._metric(metric, totals, start, None), np.nan)

    def baseline(self, name: str, metric: str, start: int = 0) -> np.ndarray:
        """A baseline's score by seed, or NaN for a metric that is not known of it."""
        if metric_named(metric).needs != "hits":
            return np.full(len(self.period_rows), np.nan)
        return self._metric(metric, [self._shared[name][:, -1] - self._shared[name][:, start]], start, None)

    def _counts(self, metric: str) -> list[np.ndarray]:
        return self._by_class if metric_named(metric).needs == "classes" else [self._right]

    @cached_property
    def _right(self) -> np.ndarray:
        return self._hits("period_accuracy", "config")

    @cached_property
    def _by_class(self) -> list[np.ndarray]:
        return [self.array(name, "config", "seed", "period", "label") for name in ("period_hits", "period_predicted")]

    @cached_property
    def _shared(self) -> dict[str, np.ndarray]:
        """Counts that are the same for every setting, as totals before each period and after the last."""
        counts = {name: self._hits(f"period_{name.replace('-', '_')}_accuracy") for name in BASELINES}
        counts |= {"rows": self.period_rows, "support": self.array("period_support", "seed", "period", "label")}
        return {name: np.insert(array.cumsum(1), 0, 0, axis=1) for name, array in counts.items()}

    def _hits(self, name: str, *dims: str) -> np.ndarray:
        return np.where(self.period_rows > 0, np.rint(self.array(name, *dims, "seed", "period") * self.period_rows), 0)

    def _metric(self, metric: str, totals: list[np.ndarray], start: int, stop: int | None) -> np.ndarray:
        shared = {name: sums[:, -1 if stop is None else stop] - sums[:, start] for name, sums in self._shared.items()}
        no_change, majority = (ratio(shared[name], shared["rows"]) for name in BASELINES)
        if metric_named(metric).needs == "classes":
            return compute(metric, Counts(totals[0], totals[1], shared["support"], no_change, majority))
        hits, rows = totals[0][..., None], shared["rows"][..., None]  # as if there were one class
        return compute(metric, Counts(hits, rows, rows, no_change, majority))
