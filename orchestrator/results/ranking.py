"""Ranking settings or learners, on each stream and across streams."""

import copy
import math
from functools import cached_property

import numpy as np
import pandas as pd

from learners.errors import InputError, suggest
from learners.params import Param, Setting
from orchestrator.results import cautions, layout, tables
from orchestrator.results.selection import PREFIX, Row, Selection, order_across, places, select_all
from orchestrator.results.statistics import Comparison, compare
from orchestrator.results.study import Results, Study

TOP = Param("top", int, None, "How many settings to show.", low=1)
BY = Param("by", str, "setting", "What is ranked.", choices=("setting", "learner"))
FORMATS = ("table", "csv", "markdown", "latex")
_MOST_TESTED = 30  # settings across streams, since every pair is tested


def rank(
    results: Results,
    metric: str = "accuracy",
    *,
    select: str | None = None,
    by: str = "setting",
    top: int | None = None,
    prefix: float = PREFIX.default,
) -> "Ranking":
    """Choose settings on some rows, and report their scores on others, beside the baselines.

    Args:
        results: What `run` returned, a subset of that, a run folder or a results.nc file.
        metric: Any number that the results hold for each cell. Seeds are averaged first.
        select: "prefix" chooses on the start of each stream and reports on the rest; "online" gives each period to
            the leader so far; "other-streams" chooses on the others; "hindsight" chooses on the rows it reports.
            The default is prefix, or, with a warning, hindsight where a stream or metric cannot be split in time.
        by: "setting", or "learner" for the chosen setting of each learner.
        top: How many settings to show: by default 10, or 5 for each of several streams. All learners are shown.
        prefix: The share of each stream that prefix chooses on, rounded to whole periods.
    """
    by, top = BY.check(by, "rank"), None if top is None else TOP.check(top, "rank")
    return Ranking(select_all(Study(results, metric), metric, select, prefix), by, top)


class Ranking:
    """Prints as text. Its public parts are `table`, `across`, `tests`, `warnings`, `best` and `render`."""

    def __init__(self, selections: list[Selection], by: str, top: int | None = None) -> None:
        self.selections, self.by, self.top = selections, by, top or (10 if len(selections) == 1 else 5)
        self.study, self.metric, self.sign = selections[0].stream.study, selections[0].metric, selections[0].sign
        # These two methods choose anew for each stream, so across streams they compare learners.
        self.entrant = "learner" if selections[0].method in ("online", "other-streams") else by
        self.rows = self._by_learner if by == "learner" else [selection.top(self.top) for selection in selections]

    def __repr__(self) -> str:
        return self.render()

    def render(self, format: str = "table", across: bool = False) -> str:
        """As "table", "csv", "markdown" or "latex". With `across`, only the table across streams."""
        if format not in FORMATS:
            raise InputError(f"There is no format {format!r}. {suggest(format, FORMATS)}")
        if format == "csv":
            return tables.as_csv(self._across_frame() if across else self._frame(baselines=True))
        shown = [] if across else list(map(layout.stream_table, self.selections, self.rows))
        if across or self.compares:
            table = layout.across_table(self)
            shown.append(table.transposed() if format == "latex" and self.entrant == "learner" else table)
        write = {"table": tables.as_text, "markdown": tables.as_markdown, "latex": tables.as_latex}[format]
        return write(shown, [layout.key(self), *(f"Warning: {warning}" for warning in self.warnings)])

    def best(self, stream: str | None = None) -> Setting:
        """The setting chosen on one stream, or over all of them, as the keyword arguments of a `Model` or `Grid`."""
        selections = self.selections if stream is None else [self.selections[self.study.stream(stream).index]]
        if not len(order := order_across(selections)):
            raise InputError("No setting has a score. Finish the run first.")
        return copy.deepcopy(self.study.settings.dicts[order[0]])

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each stream and ranked setting. Scores are fractions."""
        return self._frame(baselines=False)

    @cached_property
    def across(self) -> pd.DataFrame:
        """The reported scores, settings or learners by streams."""
        streams = [stream.name for stream in self.study.streams]
        scores = [[rows[s][self.metric] if s in rows else np.nan for s in streams] for rows in self.entrants.values()]
        return pd.DataFrame(scores, pd.Index(list(self.entrants), name=self.entrant), streams, dtype=float)

    @cached_property
    def tests(self) -> Comparison | None:
        """Friedman, Nemenyi and Wilcoxon-Holm on `across`, if it has two full rows and two columns."""
        return compare(self._merits) if min(self._merits.shape) > 1 else None

    @cached_property
    def warnings(self) -> list[str]:
        chosen = self.rows if self.by == "learner" else [rows[:1] for rows in self.rows]
        found = list(cautions.gaps(self.selections))
        for selection, rows in zip(self.selections, chosen, strict=True):
            found += cautions.baselines_unbeaten(selection, rows)
        found += [*cautions.edges(self.selections, chosen), *cautions.idle_parameters(self.study)]
        if self.compares or self.by == "learner":
            found += cautions.weak_tests(self.study, self.across.dropna(axis=1, how="all"))
        return found

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Of the entrants that have a score on every stream that has any."""
        return self._merits.rank(ascending=False)

    @cached_property
    def entrants(self) -> dict[str, dict[str, Row]]:
        """Each one's row on each stream. Settings come as they were chosen, and learners by average rank."""
        settings = self.study.settings
        if self.entrant == "setting":
            return {
                settings.label(config): {s.stream.name: s.row(config) for s in self.selections if config in s.order}
                for config in order_across(self.selections)[: min(self.top, _MOST_TESTED)]
            }
        found: dict[str, dict[str, Row]] = {learner: {} for learner in settings.of}
        for row in (row for rows in self._by_learner for row in rows):
            found[row["learner"]][row["stream"]] = row
        scores = pd.DataFrame({name: {s: row[self.metric] for s, row in rows.items()} for name, rows in found.items()})
        average = self._complete(scores.T).rank(ascending=False).mean(axis=1).dropna()
        return dict(sorted(found.items(), key=lambda item: average.get(item[0], math.inf)))

    @property
    def compares(self) -> bool:
        return len(self.selections) > 1 and len(self.entrants) > 1

    @cached_property
    def _merits(self) -> pd.DataFrame:
        return self._complete(self.across)

    def _complete(self, scores: pd.DataFrame) -> pd.DataFrame:
        return self.sign * scores.astype(float).dropna(axis=1, how="all").dropna().dropna(how="all")

    @cached_property
    def _by_learner(self) -> list[list[Row]]:
        """For each stream, each learner's chosen setting, ranked by its reported score."""
        ranked = []
        for selection in self.selections:
            rows = [row for configs in self.study.settings.of.values() for row in selection.pick(configs)]
            order = places(np.array([self.sign * row[self.metric] for row in rows]))
            rows = [row | {"rank": int((order < place).sum()) + 1} for row, place in zip(rows, order, strict=True)]
            ranked.append(sorted(rows, key=lambda row: row["rank"]))
        return ranked

    def _frame(self, baselines: bool) -> pd.DataFrame:
        counted = ("failed", "diverged", "pending")
        records = [
            row | {f"{status}_cells": selection.stream.cells[status] for status in counted}
            for selection, rows in zip(self.selections, self.rows, strict=True)
            for row in rows + (selection.baselines() if baselines else [])
        ]
        columns = ["stream", "rank", "config", "learner", "setting", "select", "chosen_by", self.metric, "spread"]
        columns += ["accuracy", "kappa_t", "seeds", "rows", "note", *(f"{status}_cells" for status in counted)]
        frame = pd.DataFrame(records, columns=list(dict.fromkeys(columns)))
        return frame.astype(dict.fromkeys(["rank", "config"], "Int64" if baselines else int))

    def _across_frame(self) -> pd.DataFrame:
        """One line for each entrant and stream, so that no stream's name has to serve as a column's."""
        average = self.ranks.mean(axis=1)
        records = [
            by_stream.get(stream, {})
            | {"entrant": name, "stream": stream, "average_rank": average.get(name)}
            | {"rank": self.ranks[stream].get(name) if stream in self.ranks else None}
            for name, by_stream in self.entrants.items()
            for stream in self.across.columns
        ]
        records += [row | {"entrant": row["setting"]} for selection in self.selections for row in selection.baselines()]
        columns = ["entrant", "stream", "select", self.metric, "spread", "rank", "average_rank", "note"]
        frame = pd.DataFrame(records, columns=columns).astype({"rank": float, "average_rank": float})
        return frame.rename(columns={"entrant": self.entrant})
