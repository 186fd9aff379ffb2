"""`streamsweep.rank`."""

import copy
from functools import cached_property

import pandas as pd

from learners.errors import InputError, suggest
from learners.params import Setting
from orchestrator.ranking import layout, tables
from orchestrator.ranking.selection import PREFIX, order_across, select_all
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.statistics import Comparison
from orchestrator.ranking.study import Results, Study

FORMATS = ("table", "csv", "markdown", "latex")
_MOST_COLUMNS = 10  # of learners in LaTeX, beyond which they become the rows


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

    >>> rank(results).best()
    {'k': 9, 'learner': 'knn', 'window': 1000}
    """
    return Ranking(Standings(select_all(Study(results, metric), metric, select, prefix), by, top))


def overview(results: Results) -> "Ranking":
    """Each learner's chosen setting, in the order that chose them. So the first is the one that `export` saves."""
    return Ranking(Standings(select_all(Study(results), "accuracy", None), "learner", as_chosen=True))


class Ranking:
    """What `rank` returns. It prints as text."""

    def __init__(self, standings: Standings) -> None:
        self._standings = standings

    def __repr__(self) -> str:
        return self.render()

    def render(self, format: str = "table", across: bool = False) -> str:
        """As "table", "csv", "markdown" or "latex". With `across`, only the table across streams."""
        standings = self._standings
        if format not in FORMATS:
            raise InputError(f"There is no format {format!r}. {suggest(format, FORMATS)}")
        if format == "csv":
            return tables.as_csv(self._across_frame() if across else self._frame(baselines=True))
        shown = [] if across else list(map(layout.stream_table, standings.selections, standings.rows))
        if across or standings.compares:
            table = layout.across_table(standings)
            few = len(standings.entrants) <= max(_MOST_COLUMNS, len(standings.selections))
            shown.append(table.transposed() if format == "latex" and standings.entrant == "learner" and few else table)
        write = {"table": tables.as_text, "markdown": tables.as_markdown, "latex": tables.as_latex}[format]
        return write(shown, [layout.key(standings), *(f"Warning: {warning}" for warning in self.warnings)])

    def best(self, stream: str | None = None) -> Setting:
        """The setting chosen on one stream, or over all of them, as the keyword arguments of a `Model` or `Grid`."""
        standings = self._standings
        selections = (
            standings.selections if stream is None else [standings.selections[standings.study.stream(stream).index]]
        )
        if not len(order := order_across(selections)):
            raise InputError("No setting has a score. Finish the run first.")
        return copy.deepcopy(standings.study.settings.dicts[order[0]])

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each stream and ranked setting. Scores are fractions."""
        return self._frame(baselines=False)

    @property
    def across(self) -> pd.DataFrame:
        """The reported scores, settings or learners by streams."""
        return self._standings.across

    @property
    def tests(self) -> Comparison | None:
        """Friedman, Nemenyi and Wilcoxon-Holm on `across`, if it has two full rows and two columns."""
        return self._standings.tests

    @property
    def warnings(self) -> list[str]:
        return self._standings.warnings

    def _frame(self, baselines: bool) -> pd.DataFrame:
        standings = self._standings
        counted = ("failed", "diverged", "pending")
        records = [
            row | {f"{status}_cells": selection.stream.cells[status] for status in counted}
            for selection, rows in zip(standings.selections, standings.rows, strict=True)
            for row in rows + (selection.baselines() if baselines else [])
        ]
        columns = ["stream", "rank", "config", "learner", "setting", "select", "chosen_by", standings.metric, "spread"]
        columns += ["accuracy", "kappa_t", "seeds", "rows", "note", *(f"{status}_cells" for status in counted)]
        frame = pd.DataFrame(records, columns=list(dict.fromkeys(columns)))
        return frame.astype(dict.fromkeys(["rank", "config"], "Int64" if baselines else int))

    def _across_frame(self) -> pd.DataFrame:
        """The table across streams, with a line for each entrant and stream."""
        standings = self._standings
        average = standings.ranks.mean(axis=1)
        records = [
            by_stream.get(stream, {})
            | {"entrant": name, "stream": stream, "average_rank": average.get(name)}
            | {"rank": standings.ranks[stream].get(name) if stream in standings.ranks else None}
            for name, by_stream in standings.entrants.items()
            for stream in self.across.columns
        ]
        records += [
            row | {"entrant": row["setting"]} for selection in standings.selections for row in selection.baselines()
        ]
        columns = ["entrant", "stream", "select", standings.metric, "spread", "rank", "average_rank", "note"]
        frame = pd.DataFrame(records, columns=columns).astype({"rank": float, "average_rank": float})
        return frame.rename(columns={"entrant": standings.entrant})
