"""Choosing settings on some rows, and reporting their scores on others."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from learners.errors import InputError, suggest
from learners.params import Param
from orchestrator.evaluation.metrics import metric_named, ratio
from orchestrator.ranking.study import BASELINES, StreamScores, Study

METHODS = ("prefix", "online", "other-streams", "hindsight")
PREFIX = Param("prefix", float, 0.2, "The share of each stream on which `prefix` chooses.", above=0, below=1)
Row = dict[str, Any]


def over_seeds(scores: np.ndarray) -> np.ndarray:
    """The mean of the seeds that have a score, rounded so that equal scores tie whatever the order of summing."""
    known = ~np.isnan(scores)
    return ratio(np.where(known, scores, 0).sum(-1), known.sum(-1)).round(13)


def places(merit: np.ndarray) -> np.ndarray:
    """Ranks from 1 for the highest, shared by ties, with NaN last."""
    return pd.Series(merit).rank(ascending=False, na_option="bottom").to_numpy()


def averaged(rows: list[Row], metric: str) -> Row:
    """The mean of some streams' rows. The spread is that of the seeds' means."""
    if len(rows) == 1:
        return rows[0]
    by_seed = np.mean([row["by_seed"] for row in rows], axis=0)
    known = by_seed[np.isfinite(by_seed)]
    return rows[0] | {
        metric: round(float(np.mean([row[metric] for row in rows])), 13),
        "spread": known.std(ddof=1) if len(known) > 1 else np.nan,
        "note": "".join(row["note"] for row in rows),
    }


def select_all(study: Study, metric: str, method: str | None, prefix: float = PREFIX.default) -> list["Selection"]:
    return [Selection(stream, metric, method, prefix) for stream in study.streams]


class Selection:
    """One way of choosing, on one stream. Without a `method` it is prefix where that can be done, else hindsight.

    Attributes:
        start: The first period that is reported.
        evidence: What each setting is chosen by: a score, or its average rank on other streams.
        merit: The same, signed so that higher is better.
        scores: The reported scores, settings by seeds, for the metric, accuracy and kappa_t.
    """

    def __init__(self, stream: StreamScores, metric: str, method: str | None, prefix: float = PREFIX.default) -> None:
        if method is not None and method not in METHODS:
            raise InputError(f"There is no selection {method!r}. {suggest(method, METHODS)}")
        prefix = PREFIX.check(prefix, "rank")
        self.stream, self.metric, self.settings = stream, metric, stream.study.settings
        self.sign = metric_named(metric).sign
        self.obstacle = self._obstacle(method) if method in (None, "prefix", "online") else ""
        if self.obstacle and method:
            raise InputError(
                f"Selection by {method} cannot be done on {stream.name!r}: {self.obstacle}. "
                "Select by other-streams or hindsight."
            )
        self.method = method or ("hindsight" if self.obstacle else "prefix")
        self.start = self._split(prefix if self.method == "prefix" else 0) if self.method in METHODS[:2] else 0
        if self.method == "other-streams":
            self.evidence = self._ranks_elsewhere()
            self.merit = -self.evidence
        else:
            self.evidence = over_seeds(stream.score(metric, 0, self.start if self.method == "prefix" else None))
            self.merit = self.sign * self.evidence
        self.scores = {name: stream.score(name, self.start) for name in (metric, "accuracy", "kappa_t")}
        self.reported = over_seeds(self.scores[metric])

    def __str__(self) -> str:
        before, after = self.stream.rows(0, self.start), self.stream.rows(self.start)
        return {
            "prefix": f"Settings are chosen on the first {before:,} rows (prefix) and scored on the other {after:,}.",
            "online": f"Each period uses the leader so far (online); scored on the last {after:,} rows.",
            "other-streams": f"Settings are chosen by their rank on other streams, and scored on all {after:,} rows.",
            "hindsight": "Settings are chosen in hindsight, on the very rows that are scored, which flatters the best.",
        }[self.method]

    @cached_property
    def order(self) -> np.ndarray:
        """The settings that have a score, best first. Those that lack seeds follow the rest; ties keep grid order."""
        seeds = self.stream.scored.sum(1)
        order = np.lexsort((places(self.merit), -seeds))
        return order[seeds[order] > 0]

    def among(self, configs: np.ndarray) -> np.ndarray:
        return self.order[np.isin(self.order, configs)]

    def top(self, count: int | None = None) -> list[Row]:
        """The first settings, ranked by what chose them. Online, there is only the one that follows the leader."""
        if self.method == "online":
            return [row | {"rank": 1} for row in self.pick(self.order)]
        return self._ranked(self.order[:count])

    def leaders(self) -> list[Row]:
        """Each learner's first setting, ranked by what chose them."""
        firsts = {self.settings.learner(config): config for config in self.order[::-1]}
        return self._ranked(self.among(np.array(list(firsts.values()))))

    def _ranked(self, configs: np.ndarray) -> list[Row]:
        rows: list[Row] = []
        keys = list(zip(places(self.merit)[configs], self.stream.scored.sum(1)[configs], strict=True))
        for i, config in enumerate(configs):
            rows.append(self.row(config) | {"rank": rows[-1]["rank"] if i and keys[i] == keys[i - 1] else i + 1})
        return rows

    def pick(self, configs: np.ndarray) -> list[Row]:
        """The one row that choosing among these settings yields, or none if none has a score."""
        order = self.among(configs)
        if self.method != "online" or len(order) < 2:
            return [self.row(config) for config in order[:1]]
        seeds = self.stream.scored.sum(1)
        rivals = np.sort(order[seeds[order] == seeds[order[0]]])
        merits = (self.sign * over_seeds(scores) for scores in self.stream.running(self.metric, rivals))
        leaders = rivals[[np.nan_to_num(merit, nan=-np.inf).argmax() for merit in merits]][self.start - 1 : -1]
        row = self._row(order[0], {name: self.stream.following(name, leaders) for name in self.scores})
        return [row | {"setting": f"the leader so far, ending with {row['setting']}"}]

    def row(self, config: int) -> Row:
        return self._row(config, {name: scores[config] for name, scores in self.scores.items()})

    def baselines(self) -> list[Row]:
        return [
            self._summary({metric: self.stream.baseline(name, metric, self.start) for metric in self.scores})
            | {"learner": name, "setting": f"{name} (baseline)", "note": ""}
            for name in BASELINES
        ]

    def _row(self, config: int, scores: dict[str, np.ndarray]) -> Row:
        status = self.stream.status[config].tolist()
        gaps = [f"{status.count(one)} of {len(status)} seeds {one}" for one in dict.fromkeys(status) if one != "ok"]
        if 0 < (undefined := (np.isnan(scores[self.metric]) & self.stream.scored[config]).sum()) < len(status):
            gaps.append(f"{undefined} of {len(status)} seeds undefined")
        return self._summary(scores) | {
            "position": config,
            "config": self.stream.study.configs[config],
            "learner": self.settings.learner(config),
            "setting": self.settings.label(config),
            "chosen_by": np.nan if self.method == "online" else self.evidence[config],
            "note": ", ".join(gaps).replace("1 of 1 seeds ", ""),
        }

    def _summary(self, scores: dict[str, np.ndarray]) -> Row:
        known = scores[self.metric][~np.isnan(scores[self.metric])]
        return {name: float(over_seeds(values)) for name, values in scores.items()} | {
            "stream": self.stream.name,
            "select": self.method,
            "spread": known.std(ddof=1) if len(known) > 1 and np.isfinite(known).all() else np.nan,
            "seeds": len(known),
            "by_seed": scores[self.metric],
            "rows": self.stream.rows(self.start),
        }

    def _obstacle(self, method: str | None) -> str:
        """Why the stream cannot be split in time, if it cannot."""
        needs = metric_named(self.metric).needs
        if needs == "splits" and method == "online":
            return f"{self.metric} cannot be pooled over the periods of several settings"
        if not self.stream.has_periods(self.metric):
            too_large = ", as this run's class counts by period were not kept" * (needs == "classes")
            return f"{self.metric} is known only for the whole stream{too_large}"
        return "there is only one period with scored rows" if self.stream.period_rows.any(0).sum() == 1 else ""

    def _split(self, share: float) -> int:
        """The boundary between periods that is nearest to this share of the scored rows, with some on each side."""
        before = self.stream.period_rows.sum(0).cumsum()
        inner = (before > 0) & (before < before[-1])
        distances = np.where(inner, abs(before - share * before[-1]), np.inf)
        if metric_named(self.metric).needs == "splits":
            return min(self.stream.splits, key=lambda period: distances[period - 1])
        return int(distances.argmin()) + 1

    def _ranks_elsewhere(self) -> np.ndarray:
        others = [other for other in self.stream.study.streams if not other.shares_data(self.stream)]
        merits = [self.sign * over_seeds(other.score(self.metric)) for other in others]
        ranks = [places(merit) for merit in merits if not np.isnan(merit).all()]
        if not ranks:
            raise InputError(
                f"Selection by other-streams needs scores on data other than that of {self.stream.name!r}. "
                "Add a stream, or select by prefix."
            )
        return np.mean(ranks, axis=0)


def order_across(selections: list[Selection]) -> np.ndarray:
    """The settings that have a score, best first by their average place in each stream's choice."""
    ranks = np.mean([places(np.where(s.stream.scored.any(1), s.merit, np.nan)) for s in selections], axis=0)
    cells = np.sum([s.stream.scored.sum(1) for s in selections], axis=0)
    order = np.lexsort((ranks, -cells))
    return order[cells[order] > 0]
