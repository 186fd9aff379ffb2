"""The tables that compare entrants across data sets. Each has a row for each entrant, with its name first."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from orchestrator.ranking import layout
from orchestrator.ranking.layout import Style
from orchestrator.ranking.selection import Row
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.statistics import Comparison
from orchestrator.ranking.tables import PrintedTable


class Column(NamedTuple):
    heading: str
    cells: list[str]  # from the top; the rows below are empty
    bold: Sequence[int] = ()


def table_of(
    title: str, names: Column, columns: list[Column], notes: list[str], last_rows: int = 0, last_columns: int = 0
) -> PrintedTable:
    every = [names, *columns]
    cells = [column.cells + [""] * (len(names.cells) - len(column.cells)) for column in every]
    rows = [list(row) for row in zip(*cells, strict=True)]
    bold = {(i, j) for j, column in enumerate(every) for i in column.bold}
    header = [column.heading for column in every]
    return PrintedTable(
        title, header, rows, "l" + "r" * len(columns), notes, bold, last_rows=last_rows, last_columns=last_columns
    )


def across_table(standings: Standings, style: Style) -> PrintedTable:
    """Each entrant's score and rank on each data set, and over all of them."""
    baselines = _shown_baselines(standings, style)
    scores = [_on_data_set(standings, data_set, baselines, style) for data_set in standings.data_sets]
    summary = []
    if len(scores) > 1:
        heading = f"mean ratio to {style.look.name('no-change')}" if standings.is_relative else "mean"
        summary += _mean_column(standings, heading, baselines, style)
    summary += _rank_column(standings, style)
    summary += comparison_columns(standings, standings.shown, style)
    title = f"Across streams: {layout.with_unit(standings.metric, style.look)}{' and rank' * style.ranks}"
    notes = list(_notes(standings, style))
    names = _name_column(standings, baselines, style)
    return table_of(title, names, scores + summary, notes, last_rows=len(baselines), last_columns=len(summary))


def combined_table(standings: Standings, style: Style) -> PrintedTable:
    """Each entrant's mean in the ranking's metric, and in each reported one."""
    by_metric = [standings, *map(standings.reporting, standings.study.reported_metrics)]
    baselines = _shown_baselines(standings, style)
    notes = [layout.how_chosen(standings, style.look, with_metric=True), *layout.how_averaged(standings)]
    first, *others = standings.data_sets
    columns = []
    if others:
        count = len(standings.scored_data_sets)
        title = f"Means over {_data_sets(count)}"
        for part in by_metric:
            heading = layout.with_unit(part.metric, style.look, direction=False)
            if part.is_relative:
                heading += f" / {style.look.name('no-change')}"
            if len(part.scored_data_sets) != count:
                heading += f" ({_data_sets(len(part.scored_data_sets))})"
            columns += _mean_column(part, heading, baselines, style)
        columns[1:1] = _rank_column(standings, style)
        relative = [style.look.name(part.metric) for part in by_metric if part.is_relative]
        if relative:
            notes.append(_about_relative(" and ".join(relative), style))
    else:
        title = f"On {style.look.name(first)}"
        for part in by_metric:
            column = _on_data_set(part, first, baselines, style._replace(ranks=False))
            columns.append(column._replace(heading=layout.with_unit(part.metric, style.look, direction=False)))
        notes.append(f"Figures are given {layout.origin(standings, style)}.")
    names = _name_column(standings, baselines, style)
    return table_of(title, names, columns, notes + standings.left_out, last_rows=len(baselines))


def _data_sets(count: int) -> str:
    return f"{count} data set{'s' * (count != 1)}"


def conditions_table(standings: Standings, style: Style) -> PrintedTable | None:
    """Each entrant's mean score and average rank within each condition, where conditions vary."""
    if not standings.study.varied:
        return None
    parts = standings.within(standings.study.varied)
    columns = []
    for condition, part in parts.items():
        means = [part.mean_over_data_sets(name) for name in standings.shown]
        cells = [_mean_text(part, mean, style) for mean in means]
        average = part.ranks.mean(axis=1)
        for i, name in enumerate(standings.shown):
            if style.ranks and name in average:
                cells[i] += f" ({average[name]:.2f})"
        cells += [str(part.ranks.shape[1]), f"{part.tests.p:.2g}" if part.tests else "n/a"]
        columns.append(Column(style.look.name(condition), cells, _best_means(part, means, style)))
    names = Column(standings.entrant, [*map(style.look.name, standings.shown), "data sets", "Friedman's p"])
    mean = layout.mean_of(standings, layout.with_unit(standings.metric, style.look))
    methods = dict.fromkeys(part.tests.method for part in parts.values() if part.tests)
    notes = [f"Friedman's p allows for ties, and is {' or '.join(methods)}."] if methods else []
    title = f"Within each condition: {mean}{' and average rank' * style.ranks}"
    return table_of(title, names, columns, notes, last_rows=2)


def comparison_columns(standings: Standings, entrants: list[str], style: Style) -> list[Column]:
    """Wins, ties and losses against a reference, and Wilcoxon's p against that or else against the leader."""
    ranks = standings.ranks
    tests = _shown_tests(standings, style)
    reference = style.reference
    against = reference or standings.leader
    compared = [name != against and name in ranks.index and against in ranks.index for name in entrants]
    columns = []
    if reference:
        records = [""] * len(entrants)
        for i in np.flatnonzero(compared):
            signs = np.sign(ranks.loc[reference] - ranks.loc[entrants[i]])
            records[i] = "/".join(str((signs == sign).sum()) for sign in (1, 0, -1))
        columns.append(Column("W/T/L", records))
    if tests and against in ranks.index:
        p: Any = tests.against(reference) if reference else tests.wilcoxon[against]
        cells = [f"{p[name]:.2g}" if shown else "" for name, shown in zip(entrants, compared, strict=True)]
        heading = "p" if style.notes else f"Wilcoxon p vs. {style.look.name(str(against))}"
        columns.append(Column(heading, cells))
    return columns


def _shown_tests(standings: Standings, style: Style) -> Comparison | None:
    """Without ranks, a table has no leader to test against."""
    return standings.tests if style.ranks or style.reference else None


def comparison_notes(standings: Standings, style: Style) -> Iterator[str]:
    """What the `comparison_columns` hold."""
    if style.reference:
        yield f"W/T/L counts the data sets that each wins, ties and loses against {style.look.name(style.reference)}."
    tests = _shown_tests(standings, style)
    if tests:
        yield _about_p(standings, tests, style)
        if standings.about.has_unit:
            yield f"Wilcoxon's test goes by ratios of {standings.metric}, so no data set's unit counts."


def _about_p(standings: Standings, tests: Comparison, style: Style) -> str:
    """The leader is known only from the scores, so all pairs count for it."""
    entrants = tests.wilcoxon.index
    against = style.look.name(style.reference or str(standings.leader))
    if style.reference is None:
        count = math.comb(len(entrants), 2)
        family = f"all {count} pairs"
    elif style.reference in entrants:
        count = len(entrants) - 1
        family = f"the {count} comparisons with it"
        against = "the same"  # as W/T/L has just named
    else:
        return f"{against} lacks a score, so there is no p against it."
    correction = f", with Holm's correction over {family}" if count > 1 else ""
    return f"p is Wilcoxon's against {against}{correction}."


def _shown_baselines(standings: Standings, style: Style) -> list[str]:
    """Those that have a score."""
    if not style.baselines:
        return []
    return [
        name
        for name in standings.study.task.baselines
        if any(
            not math.isnan(standings.baseline(name, group)[standings.metric]) for group in standings.data_sets.values()
        )
    ]


def _name_column(standings: Standings, baselines: list[str], style: Style) -> Column:
    names = [*standings.shown, *(f"{name} (baseline)" for name in baselines)]
    return Column(standings.entrant, list(map(style.look.name, names)))


def _on_data_set(standings: Standings, data_set: str, baselines: list[str], style: Style) -> Column:
    metric = standings.metric
    selections = standings.data_sets[data_set]
    rows = [standings.row(name, selections) for name in standings.shown]
    ranks = standings.ranks[data_set] if style.ranks and data_set in standings.ranks else {}
    cells = [_cell(row, metric, ranks.get(name), style) for name, row in zip(standings.shown, rows, strict=True)]
    cells += [_cell(standings.baseline(name, selections), metric, None, style) for name in baselines]
    scores = [row[metric] if row else math.nan for row in rows]
    return Column(style.look.name(data_set), cells, layout.winners(scores, metric, style.digits))


def _cell(row: Row | None, metric: str, place: float | None, style: Style) -> str:
    if not row:
        return "n/a"
    return layout.score(row, metric, style, "*" if row["note"] else "", f"({place:g})" if place else "")


def _mean_column(standings: Standings, heading: str, baselines: list[str], style: Style) -> list[Column]:
    """The column of means over the data sets, unless there are none."""
    means = [standings.mean_over_data_sets(name) for name in standings.shown]
    of_baselines = [standings.baseline_mean(name) for name in baselines]
    if np.isnan(means).all():
        return []
    cells = [_mean_text(standings, mean, style) for mean in means]
    cells += ["" if math.isnan(mean) else _mean_text(standings, mean, style) for mean in of_baselines]
    return [Column(heading, cells, _best_means(standings, means, style))]


def _best_means(standings: Standings, means: list[float], style: Style) -> list[int]:
    return layout.winners(means, standings.metric, None if standings.is_relative else style.digits)


def _mean_text(standings: Standings, mean: float, style: Style) -> str:
    is_ratio = standings.is_relative  # whose digits are not those of the scores
    return standings.about.text(mean, None if is_ratio else style.digits)


def _rank_column(standings: Standings, style: Style) -> list[Column]:
    if not style.ranks:
        return []
    average = standings.ranks.mean(axis=1)
    cells = [f"{average[name]:.2f}" if name in average else "n/a" for name in standings.shown]
    best = [i for i, name in enumerate(standings.shown) if average.get(name) == average.min()]
    return [Column("avg rank", cells, best)]


def _about_relative(metrics: str, style: Style) -> str:
    return f"The mean of {metrics} is geometric and relative to {style.look.name('no-change')}, as units differ."


def _notes(standings: Standings, style: Style) -> Iterator[str]:
    yield layout.how_chosen(standings, style.look)
    yield from layout.how_averaged(standings)
    streams = [selection.stream for selection in standings.selections]
    cells = sum((stream.cells for stream in streams), Counter())
    if set(cells) != {"ok"}:
        yield f"Cells: {layout.counted(cells)}."
    normalized = [style.look.name(stream.name) for stream in streams if stream.array("normalized").item()]
    if normalized:
        yield f"Normalized over the whole file: {', '.join(normalized)}."
    yield from standings.left_out
    if any(row["note"] for rows in standings.entrants.values() for row in rows.values()):
        yield "* marks a score with seeds that diverged or are missing."
    if standings.is_relative and len(standings.data_sets) > 1:
        yield _about_relative(style.look.name(standings.metric), style)
    if standings.tests and style.ranks:
        yield str(standings.tests)
    yield from comparison_notes(standings, style)
