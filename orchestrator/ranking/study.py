"""Results, or any subset of them, as arrays from which a metric is scored over any range of periods."""

import copy
import json
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from learners.errors import InputError, suggest
from learners.params import listed
from orchestrator.evaluation.scoring import OWN_METRICS, SCORERS, metric_named, scorer_of
from orchestrator.evaluation.scoring.metric import Pooling, ratio, weighted_sums
from orchestrator.ranking.default_metric import AS_RUN
from orchestrator.ranking.look import Look, check_known, in_order
from orchestrator.ranking.opening import opened_for, resolved_metric
from orchestrator.ranking.settings import Settings
from orchestrator.results.cells import CELL
from orchestrator.results.conditions import array_of, described, matching, values_of, varying
from orchestrator.results.coordinates import entrants_of
from orchestrator.results.dataset import baseline_variable, evaluation_of, positive_in, task_of, with_costs
from orchestrator.results.netcdf import Results

OF_A_RARE_CLASS = ("average_precision", "positive_precision", "positive_recall", "f1", "mcc")
Where = Mapping[str, Any] | None


def rounded(scores: Any) -> np.ndarray:
    """Scores without their round-off, so that equal ones tie whatever the order of summing. Tiny ones keep 30 bits."""
    fractions, exponents = np.frexp(scores)
    tiny = np.ldexp(np.rint(np.ldexp(fractions, 30)), exponents - 30)
    sizes = np.abs(scores)
    return np.select([sizes < 1e-4, sizes < 1e3], [tiny, np.clip(scores, -1e3, 1e3).round(13)], scores)


def over_seeds(scores: np.ndarray) -> np.ndarray:
    """The mean of the seeds that have a score."""
    known = ~np.isnan(scores)
    return rounded(ratio(np.where(known, scores, 0).sum(-1), known.sum(-1)))


class Study:
    """Results that have been checked for ranking, with a `StreamScores` for each stream.

    Attributes:
        metric: The one that chooses.
        reported_metrics: Further ones that the user wants for the chosen settings.
        shown_metrics: All that a stream's table has beside the first.
        learners: The positions of the settings of each learner or named grid that is to be shown.
    """

    def __init__(
        self,
        results: Results,
        metric: str = AS_RUN,
        detail: bool = False,
        where: Where = None,
        report: str | Sequence[str] = (),
        learners: str | Sequence[str] | None = None,
    ) -> None:
        results = opened_for(results, [metric, *listed(report)], detail)
        self.task = task_of(results)
        self.metric = resolved_metric(metric, results)
        reported = dict.fromkeys(resolved_metric(name, results) for name in listed(report))
        self.reported_metrics = [name for name in reported if name != self.metric]
        self.look = Look.of(results)
        if where:
            kept = matching(results, where)
            results = results.isel(stream=kept) if "stream" in results.dims else results
        self.results = results
        self.conditions = values_of(results)
        self.varied = [name for name in varying(self.conditions) if name != "seed"]
        self.settings = Settings(self.array("setting", "config").tolist(), [names[0] for names in entrants_of(results)])
        self.learners = self._shown(learners)
        self.is_narrowed = learners is not None
        status = self.array("status", *CELL)
        if not status.size or not results.sizes.get("period", 1):
            raise InputError("The results hold no cells. Select at least one stream, setting, seed and period.")
        if not all(isinstance(value, str) for value in set(status.ravel())):
            raise InputError("Some cells of the results are masked. Take a subset with .sel or .isel instead.")
        self.shown_metrics = tuple(self.reported_metrics) or self._usual_metrics()
        self.configs = self._labels("config")
        self.distinct = np.unique(self.configs, return_index=True)[1]  # each setting once, whatever its names
        self.seeds = self._labels("seed")
        self.periods = self._labels("period")
        self.streams = [StreamScores(self, i, str(name)) for i, name in enumerate(self._labels("stream"))]
        for name in self.metric, *self.reported_metrics:
            self._check_metric(name)

    def array(self, name: str, *dims: str) -> np.ndarray:
        return array_of(self.results, name, *dims)

    def groups(self, by: Iterable[str]) -> dict[str, list["StreamScores"]]:
        """The streams under each combination of these conditions."""
        found: dict[str, list[StreamScores]] = {}
        unknown = [name for name in by if name not in self.conditions]
        if unknown:
            raise InputError(f"The results have no condition {unknown[0]!r}. {suggest(unknown[0], self.conditions)}")
        for stream in self.streams:
            group = described({name: stream.conditions[name] for name in by}) or "others"
            found.setdefault(group, []).append(stream)
        return found

    def label(self, config: int) -> str:
        """A setting's display name."""
        return self.look.name(self.settings.label(config))

    def named(self, streams: Iterable[str]) -> list[str]:
        """Name these streams briefly: where several are of one data set, the data set stands for them."""
        by_data_set: dict[str, list[str]] = {}
        for stream in map(self.stream, dict.fromkeys(streams)):
            by_data_set.setdefault(stream.data_set, []).append(stream.name)
        sizes = Counter(stream.data_set for stream in self.streams)
        return [
            f"{data_set} ({len(names)} of {sizes[data_set]} conditions)" if len(names) > 1 else names[0]
            for data_set, names in by_data_set.items()
        ]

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

    def _shown(self, learners: str | Sequence[str] | None) -> dict[str, np.ndarray]:
        known = self.settings.of
        wanted = list(known) if learners is None else listed(learners)
        check_known(wanted, list(known), "show")
        if learners is not None and not wanted:
            raise InputError("learners is empty. Name at least one, or leave it out.")
        return {name: known[name] for name in in_order(wanted, self.look.learners)}

    def _usual_metrics(self) -> tuple[str, ...]:
        cost = ("cost",) if "cost" in self.results and any(with_costs(self.results)) else ()
        if self.metric in OF_A_RARE_CLASS and {"f1", "period_hits"} <= self.results.variables.keys():
            return "positive_precision", "positive_recall", "accuracy", *cost
        extra = (name for scorer in self.task.optional_scorers for name in SCORERS[scorer].shown_metrics)
        return *self.task.shown_metrics, *(name for name in extra if name in self.results), *cost

    def _check_metric(self, metric: str) -> None:
        held = [name for name in map(str, self.results.data_vars) if self._is_metric(name)]
        if metric in held:
            return
        if not scorer_of(metric) and all(stream.has_periods(metric) for stream in self.streams):
            return
        if metric in OWN_METRICS:
            raise InputError(
                f"{metric} is {OWN_METRICS[metric].description}, and these results do not hold all of that by period."
            )
        scorer = scorer_of(metric)
        if scorer and scorer.name in self.task.optional_scorers:
            keyword = scorer.request.replace(" = ", "=").replace("true", "True")
            raise InputError(
                f"The results have no {metric}, as the run kept no {scorer.name}. Run the sweep again with "
                f"{scorer.request} under [evaluation], or run({keyword})."
            )
        raise InputError(f"The results have no metric {metric!r}. {suggest(metric, held)}")

    def _is_metric(self, name: str) -> bool:
        variable = self.results.variables[name]
        cell = self.results.variables["status"]
        return variable.dtype.kind == "f" and set(variable.dims) == set(cell.dims)

    def _labels(self, dim: str) -> list[Any]:
        if dim in self.results.coords:
            return self.array(dim, dim).tolist()
        return list(range(self.results.sizes.get(dim, 1)))


class StreamScores:
    """One stream of a study. Scores are settings by seeds, NaN for a cell that has none."""

    def __init__(self, study: Study, index: int, name: str) -> None:
        self.study = study
        self.index = index
        self.name = name
        self.status = self.array("status", "config", "seed")
        self.scored = (self.status == "ok") | (self.status == "diverged")  # a diverged model still predicts
        self.diverged = (self.status == "diverged").any(1)  # for each setting, with any seed
        self.cells = Counter(self.status[study.distinct].ravel().tolist())
        self.period_rows = self.array("period_rows", "seed", "period")
        self.periods = self.period_rows.shape[1]
        self.options = json.loads(self.array("options").item())
        self._terms: dict[tuple[Hashable, str | None], list[np.ndarray]] = {}  # by pooling and baseline
        self._shared_terms: dict[Hashable, dict[str, np.ndarray]] = {}  # by pooling
        self.hashes = self.array("content_hash", "seed").tolist()
        self.conditions = {name: values[index] for name, values in study.conditions.items()}
        self.data_set = str(self.conditions.get("data_set", name))
        self.omitted_rows = 0

    def without(self, periods: np.ndarray) -> "StreamScores":
        """A copy in which the marked periods count for no error."""
        other = copy.copy(self)
        other.period_rows = self.period_rows * ~periods
        other.omitted_rows = self.rows() - other.rows()
        other._terms = {}
        other._shared_terms = {}
        return other

    def array(self, name: str, *dims: str) -> np.ndarray:
        return self.study.array(name, "stream", *dims)[self.index, ...]

    @property
    def title(self) -> str:
        """Its display name."""
        return self.study.look.name(self.name)

    @property
    def notices(self) -> list[str]:
        """What was said when the stream was read, if the results hold that."""
        if "reading_notices" not in self.study.results:
            return []
        return list(filter(None, self.array("reading_notices").item().split("\n")))

    @property
    def drifts(self) -> np.ndarray:
        """The rows at which the stream is known to change."""
        rows = self.array("drift_row", "drift") if self.holds("drift_row") else np.array([])
        return rows[~np.isnan(rows)]

    def shares_data(self, other: "StreamScores") -> bool:
        same_source = any(self.options.get(key, 0) == other.options.get(key) for key in ("path", "dataset"))
        same_content = bool((set(self.hashes) - {""}) & set(other.hashes))
        return self.data_set == other.data_set or same_source or same_content

    @property
    def has_all_classes(self) -> bool:
        """Whether the results, which may be a subset, still have each class of this stream."""
        return self.study.results.sizes.get("label", 1) >= self.array("classes").item()

    @cached_property
    def positive(self) -> int | None:
        """The position of the positive class, if the stream has one."""
        return positive_in(self.study.results, self.index)

    def holds(self, name: str) -> bool:
        return name in self.study.results

    def by_period(self, name: str, baseline: str | None, *dims: str) -> np.ndarray:
        """The variable period_<name>: by setting, unless it is a baseline's, then seed, period and `dims`."""
        if baseline:
            return self.array(baseline_variable(f"period_{name}", baseline), "seed", "period", *dims)
        return self.array(f"period_{name}", "config", "seed", "period", *dims)

    def has_periods(self, metric: str) -> bool:
        """Whether the metric is known for a part of the stream."""
        pooling = metric_named(metric).pooling
        return pooling is not None and pooling.is_known(self)

    @cached_property
    def splits(self) -> list[int]:
        """The periods at which some metrics are also stored for the rows before, and for the rest."""
        stored = any(str(name).startswith("rest_") for name in self.study.results.data_vars)
        if not stored or self.study.periods[: self.all_periods] != list(range(self.all_periods)):
            return []
        return [period for period in self.study.array("split", "split").tolist() if period < self.all_periods]

    @cached_property
    def spacing(self) -> dict[str, Any]:
        """How the run cut this stream into periods, as arguments for a `Schedule`."""
        stated = evaluation_of(self.study.results)
        length = stated.get("period_rows")
        if length:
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
        numbers = np.array(self.study.periods)
        rows = self.array("stream_rows")
        numbers = np.stack([numbers, numbers + 1])
        length = self.spacing.get("period_rows")
        if length:
            return np.minimum(numbers * length, rows).astype(float)
        return np.ceil(numbers * rows / self.all_periods)

    def score(self, metric: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The metric over these periods, or over the whole stream if it is not known by period."""
        at_splits = metric_named(metric).stored_at_splits
        if at_splits and start in self.splits and not stop:
            scores = self.array(f"rest_{metric}", "config", "seed", "split")[..., self.splits.index(start)]
        elif at_splits and stop in self.splits and not start:
            scores = self.array(f"prefix_{metric}", "config", "seed", "split")[..., self.splits.index(stop or 0)]
        elif self.has_periods(metric) and (start or stop or not at_splits):
            totals = [np.einsum("csp...->cs...", terms[:, :, start:stop]) for terms in self._terms_of(metric)]
            scores = self._pooled(metric, totals, start, stop)
        else:
            scores = self.array(metric, "config", "seed")
        return np.where(self.scored, scores, np.nan)

    def running(self, metric: str, configs: np.ndarray) -> Iterator[np.ndarray]:
        """The scores of these settings so far, after each period."""
        all_terms = self._terms_of(metric)
        totals: list[Any] = [0] * len(all_terms)
        for period in range(self.periods):
            totals = [total + terms[configs, :, period] for total, terms in zip(totals, all_terms, strict=True)]
            yield np.where(self.scored[configs], self._pooled(metric, totals, 0, period + 1), np.nan)

    def following(self, metric: str, leaders: np.ndarray) -> np.ndarray:
        """The score by seed over the last periods, when each takes the predictions of its own setting."""
        start = self.periods - len(leaders)
        totals = [terms[leaders, :, np.arange(start, self.periods)].sum(0) for terms in self._terms_of(metric)]
        return np.where(self.scored[leaders].all(0), self._pooled(metric, totals, start, None), np.nan)

    def baseline(self, name: str, metric: str, start: int = 0) -> np.ndarray:
        """A baseline's score by seed, or NaN for a metric that is not known of it."""
        at_splits = metric_named(metric).stored_at_splits
        try:
            if at_splits and start in self.splits:
                by_split = self.array(baseline_variable(f"rest_{metric}", name), "seed", "split")
                return by_split[:, self.splits.index(start)]
            if (at_splits and not start) or not self.has_periods(metric):
                return self.array(baseline_variable(metric, name), "seed")
            totals = [terms[:, start:].sum(1) for terms in self._terms_of(metric, name)]
            return self._pooled(metric, totals, start, None)
        except InputError:  # these results do not hold it
            return np.full(len(self.period_rows), np.nan)

    def by_window(self, metric: str, weights: np.ndarray, who: np.ndarray | str) -> np.ndarray:
        """The metric of some settings, or of a baseline, with the periods weighted by each row of `weights`.

        It is windows by settings by seeds.
        """
        if isinstance(who, str):
            chosen = [terms[None] for terms in self._terms_of(metric, who)]
        else:
            chosen = [terms[who] for terms in self._terms_of(metric)]
        totals = [weighted_sums(weights, np.moveaxis(terms, 1, 2)) for terms in chosen]
        pooling = _pooling_of(metric)
        shared = pooling.shared_totals(pooling.shared_terms(self), weights)
        return pooling.pooled(totals, {name: total[:, None] for name, total in shared.items()})

    def _terms_of(self, metric: str, baseline: str | None = None) -> list[np.ndarray]:
        """What is summed over periods to give the metric."""
        pooling = _pooling_of(metric)
        if (pooling.key, baseline) not in self._terms:
            self._terms[pooling.key, baseline] = pooling.terms(self, baseline)
        return self._terms[pooling.key, baseline]

    def _pooled(self, metric: str, totals: list[np.ndarray], start: int, stop: int | None) -> np.ndarray:
        """The metric over these periods, given the sums of its terms over them."""
        pooling = _pooling_of(metric)
        if pooling.key not in self._shared_terms:
            self._shared_terms[pooling.key] = pooling.shared_terms(self)
        terms = {name: term[:, start:stop] for name, term in self._shared_terms[pooling.key].items()}
        shared = pooling.shared_totals(terms, np.ones((1, self.periods))[:, start:stop])
        return pooling.pooled(totals, {name: total[0] for name, total in shared.items()})


def _pooling_of(metric: str) -> Pooling:
    pooling = metric_named(metric).pooling
    assert pooling, f"{metric} is not known by period"
    return pooling
