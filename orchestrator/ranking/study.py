"""Results, or any subset of them, as arrays from which a metric is scored over any range of periods."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from learners.errors import InputError, suggest
from orchestrator.evaluation.metrics import Counts, compute, metric_named, ratio
from orchestrator.ranking.settings import Settings
from orchestrator.results.cells import CELL
from orchestrator.results.conditions import array_of, described, matching, values_of, varying
from orchestrator.results.dataset import baseline_variable
from orchestrator.results.netcdf import Results, opened

Where = Mapping[str, Any] | None
BASELINES = ("no-change", "majority")


def over_seeds(scores: np.ndarray) -> np.ndarray:
    """The mean of the seeds that have a score, rounded so that equal scores tie whatever the order of summing."""
    known = ~np.isnan(scores)
    return ratio(np.where(known, scores, 0).sum(-1), known.sum(-1)).round(13)


class Study:
    """Results that have been checked for ranking, with a `StreamScores` for each stream."""

    def __init__(self, results: Results, metric: str = "accuracy", detail: bool = False, where: Where = None) -> None:
        results = opened(results, detail or metric_named(metric).needs not in ("hits", None))
        if where:
            kept = matching(results, where)
            results = results.isel(stream=kept) if "stream" in results.dims else results
        self.results, self.conditions = results, values_of(results)
        self.varied = [name for name in varying(self.conditions) if name != "seed"]
        self.settings = Settings(self.array("setting", "config").tolist())
        status = self.array("status", *CELL)
        if not status.size or not results.sizes.get("period", 1):
            raise InputError("The results hold no cells. Select at least one stream, setting, seed and period.")
        if not all(isinstance(one, str) for one in set(status.ravel())):
            raise InputError("Some cells of the results are masked. Take a subset with .sel or .isel instead.")
        metrics = [name for name in map(str, results.data_vars) if self._is_metric(name)]
        if metric not in metrics and metric_named(metric).of_probabilities:
            raise InputError(
                f"The results have no {metric}, as the run kept no probabilities. Run the sweep again with "
                "probabilities = true under [evaluation], or run(probabilities=True)."
            )
        if metric not in metrics:
            raise InputError(f"The results have no metric {metric!r}. {suggest(metric, metrics)}")
        self.configs, self.seeds, self.periods = map(self._labels, ("config", "seed", "period"))
        self.streams = [StreamScores(self, i, str(name)) for i, name in enumerate(self._labels("stream"))]

    def array(self, name: str, *dims: str) -> np.ndarray:
        return array_of(self.results, name, *dims)

    def groups(self, by: Iterable[str]) -> dict[str, list["StreamScores"]]:
        """The streams under each combination of these conditions."""
        found: dict[str, list[StreamScores]] = {}
        if unknown := [name for name in by if name not in self.conditions]:
            raise InputError(f"The results have no condition {unknown[0]!r}. {suggest(unknown[0], self.conditions)}")
        for stream in self.streams:
            found.setdefault(described({name: stream.conditions[name] for name in by}) or "others", []).append(stream)
        return found

    def named(self, streams: Iterable[str]) -> list[str]:
        """Briefly: where several streams of one data set are meant, the data set stands for them."""
        own: dict[str, list[str]] = {}
        for stream in map(self.stream, dict.fromkeys(streams)):
            own.setdefault(stream.data_set, []).append(stream.name)
        sizes = Counter(stream.data_set for stream in self.streams)
        return [f"{key} ({len(one)} of {sizes[key]} conditions)" if one[1:] else one[0] for key, one in own.items()]

    def stream(self, name: str | Where) -> "StreamScores":
        """The stream of this name or with these conditions, which may be left out if there is only one."""
        if isinstance(name, Mapping):
            first, *others = (self.streams[i] for i in np.flatnonzero(matching(self.results, name)))
            if others:
                raise InputError(f"Both {first.name!r} and {others[0].name!r} have those conditions. Give more.")
            return first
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
        self.diverged = (self.status == "diverged").any(1)  # for each setting, with any seed
        self.cells = Counter(self.status.ravel().tolist())
        self.period_rows = self.array("period_rows", "seed", "period")
        self.periods = self.period_rows.shape[1]
        self.options = json.loads(self.array("options").item())
        self._summable: dict[tuple[str | None, str | None], list[np.ndarray]] = {}
        self.hashes = self.array("content_hash", "seed").tolist()
        self.conditions = {name: values[index] for name, values in study.conditions.items()}
        self.data_set = str(self.conditions.get("data_set", name))

    def array(self, name: str, *dims: str) -> np.ndarray:
        return self.study.array(name, "stream", *dims)[self.index, ...]

    @property
    def notices(self) -> list[str]:
        """What was said when the stream was read, if the results hold that."""
        if "reading_notices" not in self.study.results:
            return []
        return list(filter(None, self.array("reading_notices").item().split("\n")))

    def shares_data(self, other: "StreamScores") -> bool:
        same_source = any(self.options.get(key, 0) == other.options.get(key) for key in ("path", "dataset"))
        return self.data_set == other.data_set or same_source or bool((set(self.hashes) - {""}) & set(other.hashes))

    def has_periods(self, metric: str) -> bool:
        """Whether the metric is known for a part of the stream."""
        results, needs = self.study.results, metric_named(metric).needs
        if needs == "classes":
            return "period_hits" in results and results.sizes.get("label", 1) >= self.array("classes").item()
        if needs == "splits":
            return bool(self.splits)
        return needs == "hits" or (needs == "means" and f"period_{metric}" in results)

    @cached_property
    def splits(self) -> list[int]:
        """The periods at which the stream can be split for AUC and average precision."""
        results = self.study.results
        if "rest_auc" not in results or self.study.periods[: self.all_periods] != list(range(self.all_periods)):
            return []
        return [period for period in self.study.array("split", "split").tolist() if period < self.all_periods]

    @cached_property
    def spacing(self) -> dict[str, Any]:
        """How the run cut this stream into periods, as arguments for a `Schedule`."""
        stated = json.loads(self.study.results.attrs.get("sweep", "{}")).get("evaluation", {})
        if length := stated.get("period_rows"):
            return {"periods": -(-int(self.array("stream_rows")) // length), "period_rows": length}
        return {"periods": stated.get("periods") or self.periods}

    @property
    def all_periods(self) -> int:
        """How many periods the run had, of which these results may hold some."""
        return self.spacing["periods"]

    def rows(self, start: int = 0, stop: int | None = None) -> int:
        """How many rows are scored in these periods."""
        return int(self.period_rows[:, start:stop].sum(1).max())

    def period_edges(self) -> np.ndarray:
        """The first row of each period, and the row after its last."""
        numbers, rows = np.array(self.study.periods), self.array("stream_rows")
        numbers = np.stack([numbers, numbers + 1])
        if length := self.spacing.get("period_rows"):
            return np.minimum(numbers * length, rows).astype(float)
        return np.ceil(numbers * rows / self.all_periods)

    def score(self, metric: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The metric over these periods, or over the whole stream if it is not known by period.

        Where AUC and average precision are not stored for just these periods, they are the mean of those that have one.
        """
        areas = metric_named(metric).needs == "splits"
        if areas and not (start and stop) and (start or stop) in self.splits:
            name, split = (f"rest_{metric}", start) if start else (f"prefix_{metric}", stop)
            scores = self.array(name, "config", "seed", "split")[..., self.splits.index(split or 0)]
        elif self.has_periods(metric) and (start or stop or not areas):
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
        needs = metric_named(metric).needs
        try:
            if needs == "splits" and start in self.splits:
                by_split = self.array(baseline_variable(f"rest_{metric}", name), "seed", "split")
                return by_split[:, self.splits.index(start)]
            if (needs == "splits" and not start) or not self.has_periods(metric):
                return self.array(baseline_variable(metric, name), "seed")
            totals = [counts[:, start:].sum(1) for counts in self._counts(metric, name)]
            return self._metric(metric, totals, start, None)
        except InputError:  # these results do not hold it
            return np.full(len(self.period_rows), np.nan)

    def by_window(self, metric: str, weights: np.ndarray, who: np.ndarray | str) -> np.ndarray:
        """The metric of some settings, or of a baseline, with the periods weighted by each row of `weights`.

        It is windows by settings by seeds. AUC and average precision are the mean of the periods that have one.
        """
        baseline = who if isinstance(who, str) else None
        counts = [array[None] if baseline else array[who] for array in self._counts(metric, baseline)]
        totals = [np.einsum("wp,csp...->wcs...", weights, array) for array in counts]
        shared = {
            name: np.einsum("wp,sp...->ws...", weights, np.diff(sums, axis=1)) for name, sums in self._shared.items()
        }
        return _from_totals(metric, totals, {name: array[:, None] for name, array in shared.items()})

    def _counts(self, metric: str, baseline: str | None = None) -> list[np.ndarray]:
        """What is summed over periods to give the metric: by setting, unless for a baseline, then seed and period."""
        needs = metric_named(metric).needs
        if (key := (needs if needs in ("hits", "classes") else metric, baseline)) not in self._summable:

            def array(name: str, *more: str) -> np.ndarray:
                if baseline:
                    return self.array(baseline_variable(name, baseline), "seed", "period", *more)
                return self.array(name, "config", "seed", "period", *more)

            rows = self.period_rows
            if needs == "classes":
                found = [array("period_hits", "label"), array("period_predicted", "label")]
            elif needs == "hits":
                found = [np.where(rows > 0, np.rint(array("period_accuracy") * rows), 0)]
            else:
                values = array(f"period_{metric}")
                weights = rows * (~np.isnan(values) if needs == "splits" else np.ones_like(values))
                found = [np.where(weights > 0, values * weights, 0), weights]
            self._summable[key] = found
        return self._summable[key]

    @cached_property
    def _shared(self) -> dict[str, np.ndarray]:
        """Counts that are the same for every setting, as totals before each period and after the last."""
        counts = {name: self._counts("accuracy", name)[0] for name in BASELINES}
        counts |= {"rows": self.period_rows, "support": self.array("period_support", "seed", "period", "label")}
        return {name: np.insert(array.cumsum(1), 0, 0, axis=1) for name, array in counts.items()}

    def _metric(self, metric: str, totals: list[np.ndarray], start: int, stop: int | None) -> np.ndarray:
        shared = {name: sums[:, -1 if stop is None else stop] - sums[:, start] for name, sums in self._shared.items()}
        return _from_totals(metric, totals, shared)


def _from_totals(metric: str, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
    if metric_named(metric).of_probabilities:
        return ratio(*totals)
    no_change, majority = (ratio(shared[name], shared["rows"]) for name in BASELINES)
    if metric_named(metric).needs == "classes":
        return compute(metric, Counts(totals[0], totals[1], shared["support"], no_change, majority))
    hits, rows = totals[0][..., None], shared["rows"][..., None]  # as if there were one class
    return compute(metric, Counts(hits, rows, rows, no_change, majority))
