"""The ranks on each stream and across streams, from which tables, plots and the report are made."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from learners.params import Param
from orchestrator.evaluation.scoring import metric_named
from orchestrator.evaluation.scoring.metric import ratio
from orchestrator.ranking import cautions
from orchestrator.ranking.look import in_order
from orchestrator.ranking.selection import Row, Selection, averaged, order_across, places
from orchestrator.ranking.statistics import Comparison, compare
from orchestrator.ranking.study import rounded
from orchestrator.results.netcdf import outdated

TOP = Param("top", int, None, "How many settings to show.", low=1)
BY = Param("by", str, "setting", "What is ranked.", choices=("setting", "learner"))
_MOST_TESTED = 30  # settings across streams, since every pair is tested
_DERIVED = ("across", "tests", "warnings", "left_out", "ranks", "stream_ranks", "data_sets", "_merits")


class Standings:
    def __init__(self, selections: list[Selection], by: str, top: int | None = None, as_chosen: bool = False) -> None:
        """With `as_chosen`, each stream's learners are listed by what chose their settings, not by their scores."""
        by = BY.check(by, "rank")
        top = None if top is None else TOP.check(top, "rank")
        self.by = by
        default_top = 10 if len(selections) == 1 else 5
        self.top = top or default_top
        self.as_chosen = as_chosen
        self.study = selections[0].stream.study
        self.metric = selections[0].metric
        self.sign = selections[0].sign
        self.about = metric_named(self.metric)
        # These two methods choose anew for each stream, so across streams they compare learners.
        self.entrant = "learner" if selections[0].method in ("online", "other-streams") else by
        self.selections = selections
        if self.entrant == "learner":
            self.selections = [selection.by_learner for selection in selections]
        if by == "setting":
            self.rows = [selection.top(self.top) for selection in self.selections]
        elif as_chosen:
            self.rows = [selection.leaders() for selection in self.selections]
        else:
            self.rows = self._by_learner

    @property
    def by_score(self) -> bool:
        """Whether each stream's rows are ranked by their reported scores, and not in the order that chose them."""
        return self.by == "learner" and not self.as_chosen

    def candidates(self, selection: Selection) -> np.ndarray:
        """The settings that can win on a stream, in the order of its table."""
        if not self.by_score:
            return selection.by_learner.order if selection.stream.diverged.any() else selection.order
        return np.array([row["position"] for row in self.rows[self.selections.index(selection)]], int)

    def winner(self, selection: Selection) -> int | None:
        """The setting to use on a stream: the first in its table that has not diverged, or else the first."""
        order = self.candidates(selection)
        return int(order[selection.stream.diverged[order].argmin()]) if len(order) else None

    def overall_winner(self) -> int | None:
        """The setting that ranked best on the choosing rows of all streams. By learner, that of the best learner."""
        if len(self.selections) == 1:
            return self.winner(self.selections[0])
        order = order_across(self.selections)
        if self.by_score and self.leader:
            order = order[np.isin(order, self.study.settings.of[self.leader])]
        return int(order[0]) if len(order) else None

    def passed_over(self, selection: Selection) -> list[str]:
        """A sentence that names the winner, if that is not the first in the stream's table."""
        winner = self.winner(selection)
        label = self.study.settings.label
        if winner is None:
            return []
        first = self.candidates(selection)[0]
        if winner == first:
            return []
        return [f"{label(first)} comes first on {selection.stream.name} but diverged, so {label(winner)} is exported."]

    @cached_property
    def across(self) -> pd.DataFrame:
        streams = [selection.stream.name for selection in self.selections]
        scores = [[rows[s][self.metric] if s in rows else np.nan for s in streams] for rows in self.entrants.values()]
        return pd.DataFrame(scores, pd.Index(list(self.entrants), name=self.entrant), streams, dtype=float)

    @property
    def leader(self) -> str | None:
        """The entrant with the best average rank, if any has one."""
        return str(self.ranks.mean(axis=1).idxmin()) if self.ranks.size else None

    @cached_property
    def shown(self) -> list[str]:
        """The entrants in the look's order, or else best first."""
        return in_order(self.entrants, self.study.look.learners if self.entrant == "learner" else ())

    @cached_property
    def tests(self) -> Comparison | None:
        return compare(self._merits) if min(self._merits.shape) > 1 else None

    @cached_property
    def warnings(self) -> list[str]:
        return self.warnings_against(None)

    def warnings_against(self, reference: str | None) -> list[str]:
        """The warnings for a table whose tests are against this entrant, or between all pairs."""
        found = [*cautions.suspicions(self.selections), *cautions.reading(self.selections)]
        found += [*cautions.gaps(self.selections), *cautions.failures(self.selections), *self.advice]
        if self.compares:
            found += [*self.left_out, *cautions.weak_tests(self.selections, self._merits, reference)]
        return found

    @property
    def advice(self) -> list[str]:
        """The warnings that call for another metric, grid or run."""
        chosen = self.rows if self.by == "learner" else [rows[:1] for rows in self.rows]
        notice = outdated(self.study.results)
        found = [notice] if notice else []
        found += cautions.ignored_classes(self.study)
        passed_over = [sentence for selection in self.selections for sentence in self.passed_over(selection)]
        if passed_over:
            found.append(" ".join(passed_over))
        found += [*cautions.imbalance(self.selections), *cautions.misleading_errors(self.selections)]
        found += [*cautions.chosen_by_cost(self.study), *cautions.former_recovery(self.study)]
        found += cautions.unused_costs(self.study)
        found += cautions.baselines_unbeaten(self.selections, chosen)
        return [*found, *cautions.edges(self.selections, chosen), *cautions.idle_parameters(self.study)]

    @cached_property
    def left_out(self) -> list[str]:
        """Sentences that name the entrants and streams that the ranks across streams do not cover, and why."""
        return list(cautions.left_out(self.study, self.across, self.entrants))

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Each entrant's rank on each data set, among those that have a score on every stream that has any."""
        return self._merits.rank(ascending=False)

    @cached_property
    def stream_ranks(self) -> pd.DataFrame:
        return self._complete(self.across).rank(ascending=False)

    @cached_property
    def data_sets(self) -> dict[str, list[Selection]]:
        """The streams of each data set. One on which nothing has a score is left out, if the data set has others."""
        found: dict[str, list[Selection]] = {}
        for selection in self.selections:
            found.setdefault(selection.stream.data_set, []).append(selection)
        scored = self.across.notna().any()
        for name, selections in found.items():
            with_scores = [selection for selection in selections if scored[selection.stream.name]]
            found[name] = with_scores or selections
        return {name: found[name] for name in in_order(found, self.study.look.data_sets)}

    @property
    def averages(self) -> bool:
        """Whether some data set has several streams."""
        return any(len(selections) > 1 for selections in self.data_sets.values())

    def row(self, entrant: str, selections: Sequence[Selection]) -> Row | None:
        """An entrant's mean on these streams, if it has a row on each."""
        rows = [self.entrants[entrant].get(selection.stream.name) for selection in selections]
        return averaged(list(filter(None, rows)), self.metric) if all(rows) else None

    def baseline(self, name: str, selections: Sequence[Selection]) -> Row:
        """A baseline's mean on these streams."""
        position = list(self.study.task.baselines).index(name)
        return averaged([selection.baselines()[position] for selection in selections], self.metric)

    @property
    def is_relative(self) -> bool:
        """Whether means over its data sets are relative to the first baseline, since their targets' units differ."""
        return self.about.has_unit and len({stream.data_set for stream in self.study.streams}) > 1

    def mean_over_data_sets(self, entrant: str) -> float:
        """An entrant's mean score; or if that `is_relative`, the geometric mean of its ratios to the baseline's."""
        return self._mean(lambda selections: self.row(entrant, selections))

    def baseline_mean(self, name: str) -> float:
        """The same for a baseline."""
        return self._mean(lambda selections: self.baseline(name, selections))

    @property
    def scored_data_sets(self) -> list[list[Selection]]:
        """The streams of each data set on which anything has a score. Means are over these."""
        scored = self.across.notna().any()
        return [group for group in self.data_sets.values() if scored[group[0].stream.name]]

    def _mean(self, row_on: Callable[[list[Selection]], Row | None]) -> float:
        groups = self.scored_data_sets
        if not groups:
            return math.nan
        scores = [row[self.metric] if row else math.nan for row in map(row_on, groups)]
        if not self.is_relative:
            return float(rounded(np.mean(scores)))
        first = next(iter(self.study.task.baselines))
        ratios = ratio(np.array(scores), np.array([self.baseline(first, group)[self.metric] for group in groups]))
        return float(np.prod(ratios ** (1 / len(ratios))))

    def within(self, conditions: Sequence[str]) -> dict[str, "Standings"]:
        """The same entrants and choices, under each combination of these conditions."""
        found = {}
        for name, streams in self.study.groups(conditions).items():
            part = self._copy()
            part.selections = [self.selections[stream.index] for stream in streams]
            part.rows = [self.rows[stream.index] for stream in streams]
            found[name] = part
        return found

    def reporting(self, metric: str) -> "Standings":
        """The same entrants and choices, compared across streams in one of the reported metrics."""
        if metric == self.metric:
            return self
        other = self._copy()
        other.metric = metric
        other.about = metric_named(metric)
        other.sign = other.about.sign
        return other

    def among(self, learners: list[str]) -> "Standings":
        """The same choices, with only these learners compared across streams."""
        by_learner = self if self.entrant == "learner" else Standings(self.selections, "learner")
        part = by_learner._copy()
        part.entrants = {name: rows for name, rows in part.entrants.items() if name in learners}
        part.shown = [name for name in part.shown if name in learners]
        return part

    def _copy(self) -> "Standings":
        """A copy with these entrants in this order, which derives all else anew."""
        other = copy.copy(self)
        other.entrants = self.entrants
        other.shown = self.shown
        for cached in _DERIVED:
            vars(other).pop(cached, None)
        return other

    @cached_property
    def entrants(self) -> dict[str, dict[str, Row]]:
        """The settings or learners that are compared across streams, each with its row on each stream."""
        settings = self.study.settings
        if self.entrant == "setting":
            return {
                settings.label(config): {s.stream.name: s.row(config) for s in self.selections if config in s.order}
                for config in order_across(self.selections)[: min(self.top, _MOST_TESTED)]
            }
        found: dict[str, dict[str, Row]] = {learner: {} for learner in self.study.learners}
        for rows in self._by_learner:
            for row in rows:
                found[row["learner"]][row["stream"]] = row
        scores = pd.DataFrame({name: {s: row[self.metric] for s, row in rows.items()} for name, rows in found.items()})
        average = self._by_data_set(scores.T).rank(ascending=False).mean(axis=1).dropna()
        return dict(sorted(found.items(), key=lambda item: average.get(item[0], math.inf)))

    @property
    def compares(self) -> bool:
        return len(self.selections) > 1 and len(self.entrants) > 1

    @cached_property
    def _merits(self) -> pd.DataFrame:
        return self._by_data_set(self.across)

    def _by_data_set(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Average the scores of each data set's streams, since one data set is one observation.

        Errors in the target's unit become logarithms, so that tests go by their ratios.
        """
        merits = self._complete(scores).T
        data_sets = [self.study.stream(name).data_set for name in merits.index]
        means = merits.groupby(data_sets, sort=False).mean()
        return (self.about.merit(self.sign * means) if self.about.has_unit else means).round(13).T

    def _complete(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Sign the scores so that higher is better, and drop streams that have none and entrants that lack any."""
        scored_streams = scores.astype(float).dropna(axis=1, how="all")
        return self.sign * scored_streams.dropna().dropna(how="all")

    @cached_property
    def _by_learner(self) -> list[list[Row]]:
        """For each stream, each learner's chosen setting, ranked by its reported score. Ties are as chosen."""
        ranked = []
        for selection in self.selections:
            rows = selection.leaders()
            diverged = selection.stream.diverged
            order = places(np.array([self.sign * row[self.metric] for row in rows]))
            rows = [row | {"rank": int((order < place).sum()) + 1} for row, place in zip(rows, order, strict=True)]
            ranked.append(sorted(rows, key=lambda row: (row["rank"], diverged[row["position"]])))
        return ranked
