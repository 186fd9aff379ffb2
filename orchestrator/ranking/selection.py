"""Choosing settings on some rows, and reporting their scores on others.

A tie for the lead is decided as follows.

- Among most settings, or before labels of two classes have come: a longer prefix: about `--prefix` of the rows from
  where the settings first differ.
- Among most of one learner's settings: later rows, up to three quarters of the stream. This is done for the leading
  learner, and for all when learners are compared.
- Either, with `other-streams`: the mean score on the other streams, and then the stream's own first rows.
- Any that remains: the grid's order, with diverged settings last.
"""

import copy
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from learners.errors import InputError, suggest
from learners.params import Param
from orchestrator.evaluation.scoring import metric_named
from orchestrator.ranking.boundaries import Boundaries
from orchestrator.ranking.default_metric import AS_RUN
from orchestrator.ranking.study import StreamScores, Study, over_seeds, rounded

METHODS = ("prefix", "online", "other-streams", "hindsight")
PREFIX = Param("prefix", float, 0.2, "The share of each stream on which `prefix` chooses.", above=0, below=1)
_LONGEST_TIE_BREAK = 0.75  # the share of a stream that a tie within one learner may keep from being reported
Row = dict[str, Any]


def places(merit: np.ndarray) -> np.ndarray:
    """Ranks from 1 for the highest, shared by ties, with NaN last."""
    return pd.Series(merit).rank(ascending=False, na_option="bottom").to_numpy()


def deviation(by_seed: np.ndarray) -> float:
    """The sample standard deviation of the seeds that have a score, if those are several and finite."""
    known = by_seed[~np.isnan(by_seed)]
    return float(known.std(ddof=1)) if len(known) > 1 and np.isfinite(known).all() else np.nan


def averaged(rows: list[Row], metric: str) -> Row:
    """The mean of some streams' rows in one metric, seed by seed."""
    if len(rows) == 1:
        return rows[0]
    return rows[0] | {
        metric: float(rounded(np.mean([row[metric] for row in rows]))),
        "by_seed": {metric: np.mean([row["by_seed"][metric] for row in rows], axis=0)},
        "note": "".join(row["note"] for row in rows),
    }


def select_all(study: Study, method: str | None, prefix: float = PREFIX.default) -> list["Selection"]:
    return [Selection(stream, study.metric, method, prefix).shown() for stream in study.streams]


class Selection:
    """One way of choosing, on one stream. Without a `method` it is prefix where that can be done, else hindsight.

    Where most settings tie for the lead, of all or of the leading learner, later rows choose too and are not reported.

    Attributes:
        prefix: The period before which `evidence` ends, if that comes from a prefix. Otherwise 0.
        start: The first period that is reported.
        evidence: What each setting is chosen by: a score, or its average place on other streams.
        merit: The same, signed so that higher is better.
        standing: Each setting's place by that, and by whatever broke its ties.
        order: The settings that have a score, best first. Ties that remain keep the grid's order.
        tie_breaks: For each learner whose tie the stream's own rows broke, the period before which they end.
            A tie among all settings is under "".
    """

    def __init__(self, stream: StreamScores, metric: str, method: str | None, prefix: float = PREFIX.default) -> None:
        if method is not None and method not in METHODS:
            raise InputError(f"There is no selection {method!r}. {suggest(method, METHODS)}")
        prefix = PREFIX.check(prefix, "rank")
        self.task = stream.study.task
        metric = stream.study.metric if metric is AS_RUN else self.task.resolve_metric(metric)
        self.stream = stream
        self.metric = metric
        self.settings = stream.study.settings
        self.sign = metric_named(metric).sign
        self.obstacle = self._obstacle(method) if method in (None, "prefix", "online") else ""
        if self.obstacle and method:
            raise InputError(
                f"Selection by {method} cannot be done on {stream.name!r}: {self.obstacle}. "
                "Select by other-streams or hindsight."
            )
        whole = [name for name in stream.study.reported_metrics if not stream.has_periods(name)]
        if whole and method == "online":
            raise InputError(
                f"{whole[0]} is known only for a whole run of one setting, and online selection follows many. "
                "Select by prefix."
            )
        default = "hindsight" if self.obstacle else "prefix"
        self.method = method or default
        self.boundaries = Boundaries(stream, metric, 0 if self.method == "online" else prefix)
        self.prefix = 0
        self.tie_breaks = dict[str, int]()
        if self.method == "prefix":
            self._choose_on_prefix()
        elif self.method == "other-streams":
            self._choose_elsewhere()
        else:
            self._choose_by(over_seeds(stream.score(metric)), self.sign)
        self._settled: set[str] = set()
        while len(self.order):
            leader = self.settings.learner(self.order[0])
            if leader in self._settled:
                break
            self._settle(leader)

    def __str__(self) -> str:
        after = self.stream.rows(self.start)
        if self.method == "online":
            return f"Each period uses the leader so far (online); scored on the last {after:,} rows."
        if self.method == "hindsight":
            return "Settings are chosen in hindsight, on the very rows that are scored, which flatters the best."
        basis = self._prefix_rows() if self.method == "prefix" else "by their order on other streams,"
        if self.tie_breaks:
            within = ", ".join(filter(None, self.tie_breaks))
            ties = "ties" if "" in self.tie_breaks else f"ties within {within}"
            basis = f"{basis.rstrip(',')}, {ties} on {self._first_rows(self.start)},"
        rest = f"the other {after:,}" if self.start else f"all {after:,} rows{self._after_warm_up}"
        means = f", with {self.metric} as the mean over periods" if self.averages_periods else ""
        return f"Settings are chosen {basis} and scored on {rest}{means}."

    @property
    def start(self) -> int:
        if self.method == "online":
            return max(self.boundaries.usual, self.boundaries.swamped)
        return max([self.prefix, *self.tie_breaks.values()])

    @property
    def lengthened(self) -> bool:
        """Whether more of the stream's rows chose than the method asks for."""
        return bool(self.tie_breaks) or self.prefix > self.boundaries.usual

    @property
    def averages_periods(self) -> bool:
        """Whether the metric is an area that is not stored for the reported rows."""
        return bool(self.start and self.boundaries.stored) and self.start not in self.boundaries.stored

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """The reported scores, settings by seeds, for the metric and those that every ranking shows."""
        names = self.metric, *self.stream.study.shown_metrics, self.task.metric
        return {name: self.stream.score(name, self.start) for name in dict.fromkeys(names)}

    @cached_property
    def reported(self) -> np.ndarray:
        return over_seeds(self.scores[self.metric])

    @cached_property
    def by_learner(self) -> "Selection":
        """This selection with every learner's ties broken. It has the same first setting, but may report less."""
        unsettled = [learner for learner in self.settings.of if learner not in self._settled]
        if not unsettled:
            return self
        settled = self._copy()
        for learner in unsettled:
            settled._settle(learner)
        return self if np.array_equal(settled.standing, self.standing) else settled

    def shown(self) -> "Selection":
        """This selection of only the learners that are to be shown. Their settings and scores are as among all."""
        study = self.stream.study
        return self.only(np.concatenate(list(study.learners.values()))) if study.is_narrowed else self

    def only(self, configs: np.ndarray) -> "Selection":
        """This selection with every learner's ties broken, and then all other settings left out."""
        narrowed = self.by_learner._copy()
        narrowed._settled = set(self.settings.of)
        narrowed.order = narrowed.among(configs)
        return narrowed

    def on(self, stream: StreamScores) -> "Selection":
        """The same choice, with the scores that this version of its stream has."""
        other = self.only(self.order)
        other.stream = stream
        return other

    def _copy(self) -> "Selection":
        other = copy.copy(self)
        other.tie_breaks = dict(self.tie_breaks)
        other._settled = set(self._settled)
        for cached in "scores", "reported", "by_learner":
            vars(other).pop(cached, None)
        return other

    def among(self, configs: np.ndarray) -> np.ndarray:
        return self.order[np.isin(self.order, configs)]

    def top(self, count: int | None = None) -> list[Row]:
        """The first settings, ranked by what chose them. Online, there is only the one that follows the leader."""
        if self.method == "online":
            return [row | {"rank": 1} for row in self.pick(self.order)]
        return self._ranked([self.row(config) for config in self.order[:count]])

    def leaders(self) -> list[Row]:
        """Each learner's first setting, ranked by what chose them."""
        picked = {row["position"]: row for configs in self.settings.of.values() for row in self.pick(configs)}
        return self._ranked([picked[config] for config in self.among(np.array(list(picked)))])

    def _ranked(self, rows: list[Row]) -> list[Row]:
        ranked: list[Row] = []
        keys = [(self.standing[row["position"]], self.stream.scored[row["position"]].sum()) for row in rows]
        for i, row in enumerate(rows):
            ties_previous = i > 0 and keys[i] == keys[i - 1]
            place = ranked[-1]["rank"] if ties_previous else i + 1
            ranked.append(row | {"rank": place})
        return ranked

    def pick(self, configs: np.ndarray) -> list[Row]:
        """The one row that choosing among these settings yields, or none if none has a score."""
        order = self.among(configs)
        if self.method != "online" or len(order) < 2:
            return [self.row(config) for config in order[:1]]
        rivals = np.sort(self._rivals(order))
        merits = (self.sign * over_seeds(scores) for scores in self.stream.running(self.metric, rivals))
        best_so_far = [np.nan_to_num(merit, nan=-np.inf).argmax() for merit in merits]
        leaders = rivals[best_so_far][self.start - 1 : -1]  # each period goes to the leader after the one before
        row = self._row(order[0], {name: self.stream.following(name, leaders) for name in self.scores})
        return [row | {"setting": f"the leader so far, ending with {row['setting']}"}]

    def row(self, config: int) -> Row:
        return self._row(config, {name: scores[config] for name, scores in self.scores.items()})

    def baselines(self) -> list[Row]:
        return [
            self._summary({metric: self.stream.baseline(name, metric, self.start) for metric in self.scores})
            | {"learner": name, "setting": f"{name} (baseline)", "note": ""}
            for name in self.task.baselines
        ]

    def _row(self, config: int, scores: dict[str, np.ndarray]) -> Row:
        statuses = self.stream.status[config].tolist()
        seeds = len(statuses)
        gaps = [f"{count} of {seeds} seeds {status}" for status, count in Counter(statuses).items() if status != "ok"]
        undefined = (np.isnan(scores[self.metric]) & self.stream.scored[config]).sum()
        if 0 < undefined < seeds:
            gaps.append(f"{undefined} of {seeds} seeds undefined")
        return self._summary(scores) | {
            "position": config,
            "config": self.stream.study.configs[config],
            "learner": self.settings.learner(config),
            "setting": self.settings.label(config),
            "chosen_by": np.nan if self.method == "online" else self.evidence[config],
            "note": ", ".join(gaps).replace("1 of 1 seeds ", ""),
        }

    def _summary(self, scores: dict[str, np.ndarray]) -> Row:
        return {name: float(over_seeds(values)) for name, values in scores.items()} | {
            "stream": self.stream.name,
            "select": self.method,
            "spread": deviation(scores[self.metric]),
            "seeds": int(np.count_nonzero(~np.isnan(scores[self.metric]))),
            "by_seed": scores,
            "rows": self.stream.rows(self.start),
        }

    def _obstacle(self, method: str | None) -> str:
        """Why the stream cannot be split in time, if it cannot."""
        metric = metric_named(self.metric)
        if metric.stored_at_splits and method == "online":
            return f"{self.metric} cannot be pooled over the periods of several settings"
        if not self.stream.has_periods(self.metric):
            reason = metric.pooling.why_unknown if metric.pooling else ""
            return f"{self.metric} is known only for the whole stream{reason}"
        return "there is only one period with scored rows" if self.stream.period_rows.any(0).sum() == 1 else ""

    @property
    def _after_warm_up(self) -> str:
        warm_up = self.stream.options.get("warm_up")
        return f" after the warm-up of {warm_up:,}" if warm_up else ""

    def _first_rows(self, stop: int) -> str:
        return f"the first {self.stream.rows(0, stop):,} rows{self._after_warm_up}"

    def _prefix_rows(self) -> str:
        rows = self.stream.rows
        usual = self.boundaries.usual
        first = self.boundaries.first(self.prefix)
        if self.prefix == usual and not first:
            return f"on {self._first_rows(usual)} (prefix)"
        if first:
            chosen_on = f"the {rows(first, self.prefix):,} rows (prefix)"
            skipped = "warm-up and the next" if self._after_warm_up else "first"
            return f"on {chosen_on} after the {skipped} {rows(0, first):,}, which cannot tell them apart,"
        return f"on {self._first_rows(self.prefix)} (prefix), as {rows(0, usual):,} cannot tell them apart,"

    def _choose_on_prefix(self) -> None:
        """Lengthen the prefix until its rows can tell the settings apart."""
        stop: int | None = self.boundaries.usual
        while stop:
            self.prefix = stop
            self._choose_by(self.boundaries.evidence(stop), self.sign)
            blind = stop <= self.boundaries.blind
            tied = self._rivals(self.order) if blind else self._tied(self.order)
            stop = self.boundaries.telling(tied, stop) if len(tied) > 1 else None

    def _choose_elsewhere(self) -> None:
        others = [other for other in self.stream.study.streams if not other.shares_data(self.stream)]
        merits = [metric_named(self.metric).merit(over_seeds(other.score(self.metric))) for other in others]
        merits = [merit for merit in merits if not np.isnan(merit).all()]
        if not merits:
            raise InputError(
                f"Selection by other-streams needs scores on data other than that of {self.stream.name!r}. "
                "Add a stream, or select by prefix."
            )
        self._choose_by(np.mean([places(merit) for merit in merits], axis=0), -1)
        self._mean_elsewhere = over_seeds(np.transpose(merits))
        self._break_ties("", self.order, 1.0)

    def _choose_by(self, evidence: np.ndarray, sign: int) -> None:
        self.evidence = evidence
        self.merit = sign * evidence
        self._set_standing(places(self.merit))

    def _set_standing(self, standing: np.ndarray) -> None:
        """Order the settings that have a score. Those that lack seeds come last, and in a tie those that diverged."""
        seeds = self.stream.scored.sum(1)
        order = np.lexsort((self.stream.diverged, standing, -seeds))
        self.standing = standing
        self.order = order[seeds[order] > 0]

    def _rivals(self, order: np.ndarray) -> np.ndarray:
        """Those of these settings that have as many seeds as the first."""
        seeds = self.stream.scored[order].sum(1)
        return order[seeds == seeds[:1]]

    def _tied(self, order: np.ndarray) -> np.ndarray:
        """The settings that share the lead among these, if most of them do. Otherwise none."""
        rivals = self._rivals(order)
        leading = rivals[self.standing[rivals] == self.standing[rivals[:1]]]
        return leading if len(leading) > max(1, len(rivals) / 2) else leading[:0]

    def _settle(self, learner: str) -> None:
        self._settled.add(learner)
        if self.method in ("prefix", "other-streams"):
            self._break_ties(learner, self.settings.of[learner], _LONGEST_TIE_BREAK)

    def _break_ties(self, name: str, configs: np.ndarray, most: float) -> None:
        """Decide a tie among these settings by their mean on other streams, or on up to `most` of this stream."""
        tied = self._tied(self.among(configs))
        if self.method == "other-streams" and len(tied):
            self._demote(tied, self._mean_elsewhere)
            tied = self._tied(self.among(configs))
        stop: int | None = self.prefix
        while len(tied) and not self._obstacle("prefix"):
            stop = self.boundaries.telling(tied, stop or 0, most, stored_only=not self.averages_periods)
            if stop is None:
                return
            self.tie_breaks[name] = stop
            self._demote(tied, self.sign * self.boundaries.evidence(stop))
            tied = self._tied(self.among(configs))

    def _demote(self, tied: np.ndarray, merit: np.ndarray) -> None:
        """Put tied settings in order of this merit. The best stay level with whatever else they tied with."""
        ranks = places(merit[tied])
        losses = np.zeros(len(merit))
        losses[tied] = (ranks - ranks.min()) / (2 * len(tied))  # less than the half place between two standings
        self._set_standing(places(-(self.standing + losses)))


def order_across(selections: list[Selection]) -> np.ndarray:
    """The settings that have a score, best first by their average place in each stream's choice."""
    merits = [np.where(selection.stream.scored.any(1), -selection.standing, np.nan) for selection in selections]
    ranks = np.mean([places(merit) for merit in merits], axis=0)
    cells = np.sum([selection.stream.scored.sum(1) for selection in selections], axis=0)
    diverged = np.sum([selection.stream.diverged for selection in selections], axis=0)
    order = np.lexsort((diverged, ranks, -cells))
    shown = np.concatenate([selection.order for selection in selections])
    return order[np.isin(order, shown)]
