"""`streamsweep.rank`."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import pandas as pd

from learners.errors import InputError, suggest
from learners.params import Param, Setting, listed
from orchestrator.ranking import layout, tables
from orchestrator.ranking.ablation import Ablation
from orchestrator.ranking.default_metric import AS_RUN
from orchestrator.ranking.look import check_known, nameable
from orchestrator.ranking.pages import Pages
from orchestrator.ranking.selection import PREFIX, Row, deviation, select_all
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.statistics import Comparison
from orchestrator.ranking.study import Study, Where
from orchestrator.results.netcdf import Results

FORMATS = ("table", "csv", "markdown", "latex")
_DIGITS = Param("digits", int, None, "The decimals of the scores.", low=0, high=12)


def rank(
    results: Results,
    metric: str = AS_RUN,
    *,
    select: str | None = None,
    by: str = "setting",
    top: int | None = None,
    prefix: float = PREFIX.default,
    where: Where = None,
    group: str | Sequence[str] = (),
    report: str | Sequence[str] = (),
    learners: Sequence[str] | None = None,
) -> "Ranking":
    """Choose settings on some rows, and report their scores on others, beside the baselines.

    Args:
        results: What `run` returned, a subset of that, a run folder or a results.nc file.
        metric: Any number that the results hold for each cell. Seeds are averaged first. The default is the
            one by which the run ranked: usually "accuracy", which in regression stands for "rmse", or "cost" if every
            stream has `costs`.
        select: "prefix" chooses on the start of each stream and reports on the rest; "online" gives each period to
            the leader so far; "other-streams" chooses on the others; "hindsight" chooses on the rows it reports.
            The default is prefix, or, with a warning, hindsight where a stream or metric cannot be split in time.
        by: "setting", or "learner" for the chosen setting of each learner.
        top: How many settings to show: by default 10, or 5 for each of several streams. All learners are shown.
        prefix: The share of each stream that prefix chooses on, rounded to whole periods. It grows where those
            rows cannot tell the settings apart.
        where: Take only the streams with these conditions, such as `{"labelled": 0.1, "delay": [0, 100]}`.
        group: Conditions, each value of which gets a table and tests of its own. Otherwise the streams of one data
            set are averaged before they are tested.
        report: Further metrics, such as "seconds", to give for the settings that `metric` chose.
        learners: Show and compare only these learners or named grids. Their settings and scores stay as they were.

    >>> rank(results).best()
    {'k': 9, 'learner': 'knn', 'window': 1000}
    """
    study = Study(results, metric, where=where, report=report, learners=learners)
    return Ranking(Standings(select_all(study, select, prefix), by, top), listed(group))


class Ranking:
    """What `rank` returns. It prints as text, and shows as tables in a notebook."""

    def __init__(self, standings: Standings, group: Sequence[str] = ()) -> None:
        self._standings = standings
        self._groups = standings.within(group) if group else {}

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        style = layout.Style(self._standings.study.look)
        shown = Pages(self._standings, self._groups, style, "html").usual(False, None, None)
        return tables.as_html(shown, self._notes(style))

    def render(
        self,
        format: str = "table",
        across: bool = False,
        *,
        names: Mapping[str, str] | None = None,
        reference: str | None = None,
        settings: bool = False,
        caption: str | None = None,
        label: str | None = None,
        table: str | None = None,
        deviations: bool = True,
        ranks: bool = True,
        baselines: bool = True,
        notes: bool = True,
        digits: int | None = None,
    ) -> str:
        """Write the ranking as "table", "csv", "markdown" or "latex".

        Args:
            across: Only the tables across streams: for the metric and each reported one, and for each group.
            names: Display names, over those of the results' look.
            reference: The learner against which wins, ties and losses are counted, and p is given. Holm's
                correction is then over the comparisons with it.
            settings: Add a table of each learner's parameters.
            caption: In place of the title of the table across streams, or of the only table.
            label: That table's label in LaTeX. Further groups add -2 and so on to it, reported metrics their
                names, and the settings -settings.
            table: Only this one: a metric's name, "combined" for the means of all metrics, "ablation" for the
                variants of the `reference`, "data-sets" or "settings".
            deviations: Show the standard deviations over seeds. Likewise `ranks`, `baselines`, and `notes` for the
                sentences under each table.
            digits: The decimals of the scores.
        """
        if format not in FORMATS:
            raise InputError(f"There is no format {format!r}. {suggest(format, FORMATS)}")
        study = self._standings.study
        check_known(names or (), nameable(study.results), "name")
        if table != "ablation":
            self._check_reference(reference)
        if label is not None and not re.fullmatch(r"[\w:./-]+", label, re.ASCII):
            raise InputError(f"The label {label!r} may hold only letters, digits and the signs : . / - _")
        digits = None if digits is None else _DIGITS.check(digits, "render")
        if format == "csv":
            if names or (reference and table != "ablation") or settings or caption or label or digits is not None:
                raise InputError(
                    "CSV is for programs, so it takes no names, settings, caption, label or digits, and a reference "
                    "only for an ablation."
                )
            if table is not None:
                style = layout.Style(reference=reference, baselines=baselines)
                return tables.as_csv(Pages(self._standings, self._groups, style, format).frame(table))
            return tables.as_csv(self._across_frames(baselines) if across else self._frame(baselines))
        style = layout.Style(study.look.with_names(names), reference, deviations, ranks, baselines, digits, notes)
        pages = Pages(self._standings, self._groups, style, format, alone=table is not None)
        shown = pages.usual(across, caption, label) if table is None else pages.named(table, caption, label)
        if settings:
            shown += pages.named("settings", None, label and f"{label}-settings")
        if not notes:
            shown = [replace(each, notes=[]) for each in shown]
        write = {"table": tables.as_text, "markdown": tables.as_markdown, "latex": tables.as_latex}[format]
        return write(shown, self._notes(style, table))

    @property
    def groups(self) -> dict[str, "Ranking"]:
        """The ranking of each `group`, under a name such as "labelled=0.1"."""
        return {name: Ranking(part) for name, part in self._groups.items()}

    def best(self, stream: str | None = None) -> Setting:
        """The setting chosen on one stream, or over all of them, as the keyword arguments of a `Model` or `Grid`.

        On one stream it is the one that `export` takes: the first in the table that has not diverged.
        """
        standings = self._standings
        if stream is None:
            winner = standings.overall_winner()
        else:
            wanted = standings.study.stream(stream)
            selections = [selection for selection in standings.selections if selection.stream is wanted]
            if not selections:
                raise InputError(f"The stream {stream!r} is in another group. Ask that group, or the whole ranking.")
            winner = standings.winner(selections[0])
        if winner is None:
            raise InputError("No setting has a score. Finish the run first.")
        return copy.deepcopy(standings.study.settings.dicts[winner])

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each stream and ranked setting. Percentages are fractions.

        `rank` is the row's place in its printed table, and `config` the label to give `.sel`. Each reported metric has
        a column, and one for its `_spread`.
        """
        return self._frame(baselines=False)

    @property
    def across(self) -> pd.DataFrame:
        """The reported scores, settings or learners by streams."""
        return self._standings.across

    @property
    def tests(self) -> Comparison | None:
        """Friedman, Nemenyi and Wilcoxon-Holm on `across`, averaged by data set, if there are two of those.

        It has `average_ranks`, `chi_square`, `f` (Iman and Davenport's), `p` and its `method`, `critical_difference`,
        `wilcoxon` (corrected over all pairs), `uncorrected` and `against(reference)`.
        """
        return self._standings.tests

    @property
    def warnings(self) -> list[str]:
        """A sentence for each doubt about the ranking."""
        return self._standings.warnings

    def _check_reference(self, reference: str | None) -> None:
        standings = self._standings
        if reference is not None and reference not in standings.entrants:
            hint = suggest(reference, standings.entrants)
            if standings.entrant != "learner":
                hint += " Or rank by learner."
            raise InputError(f"The reference {reference!r} is not among the ranked {standings.entrant}s. {hint}")

    def _notes(self, style: layout.Style, table: str | None = None) -> list[str]:
        """How to read the numbers, unless the `table` itself says so, and the warnings."""
        if table in ("data-sets", "settings"):
            return []
        standings = Ablation(self._standings, style.reference).standings if table == "ablation" else self._standings
        warnings = standings.warnings if style.reference is None else standings.warnings_against(style.reference)
        key = [layout.key(standings, style)] if table is None else []
        return [*key, *(f"Warning: {warning}" for warning in warnings)]

    def _across_frames(self, baselines: bool) -> pd.DataFrame:
        frames = [ranking._across_frame(baselines).assign(group=name) for name, ranking in self.groups.items()]
        return pd.concat(frames) if frames else self._across_frame(baselines)

    def _spreads(self, row: Row) -> Row:
        """The deviation over seeds of each reported metric."""
        return {f"{name}_spread": deviation(row["by_seed"][name]) for name in self._standings.study.reported_metrics}

    @property
    def _reported_columns(self) -> list[str]:
        return [column for name in self._standings.study.reported_metrics for column in (name, f"{name}_spread")]

    def _frame(self, baselines: bool) -> pd.DataFrame:
        standings = self._standings
        counted = ("failed", "diverged", "pending")
        records = []
        for selection, rows in zip(standings.selections, standings.rows, strict=True):
            cell_counts = {f"{status}_cells": selection.stream.cells[status] for status in counted}
            if baselines:
                rows = rows + selection.baselines()
            records += [selection.stream.conditions | row | self._spreads(row) | cell_counts for row in rows]
        columns = ["stream", "rank", "config", "learner", "setting", "select", "chosen_by", standings.metric, "spread"]
        columns += [*self._reported_columns, *standings.study.shown_metrics, "seeds", "rows", "note"]
        columns += [f"{status}_cells" for status in counted]
        frame = pd.DataFrame(records, columns=list(dict.fromkeys([*columns, *standings.study.conditions])))
        return frame.astype(dict.fromkeys(["rank", "config"], "Int64" if baselines else int))

    def _across_frame(self, baselines: bool) -> pd.DataFrame:
        """The table across streams, with a line for each entrant and stream."""
        standings = self._standings
        average = standings.ranks.mean(axis=1)
        records = []
        for name, by_stream in standings.entrants.items():
            for stream in self.across.columns:
                place = standings.stream_ranks[stream].get(name) if stream in standings.stream_ranks else None
                ranks = {"entrant": name, "stream": stream, "average_rank": average.get(name), "rank": place}
                row = by_stream.get(stream)
                records.append(row | self._spreads(row) | ranks if row else ranks)
        for selection in standings.selections if baselines else ():
            records += [row | self._spreads(row) | {"entrant": row["setting"]} for row in selection.baselines()]
        columns = ["entrant", "stream", "select", standings.metric, "spread", "rank", "average_rank", "note"]
        columns += self._reported_columns
        frame = pd.DataFrame(records, columns=columns).astype({"rank": float, "average_rank": float})
        return frame.rename(columns={"entrant": standings.entrant})
