"""The tables that show a ranking."""

import math
from collections import Counter

from orchestrator.evaluation.metrics import metric_named
from orchestrator.ranking.cautions import absent_learners
from orchestrator.ranking.selection import Row, Selection
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.tables import PrintedTable

_WAYS = {
    "prefix": "on a prefix of each stream and scored on the rest",
    "online": "online, each period using the leader so far",
    "other-streams": "on the other streams",
    "hindsight": "in hindsight, on the very rows that are scored",
}


def number(value: float, metric: str) -> str:
    if math.isnan(value):
        return "n/a"
    if metric_named(metric).fraction:
        return f"{round(100 * value, 2) + 0:.2f}"
    if metric_named(metric).of_probabilities:
        return f"{value:.4f}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def score(row: Row, metric: str) -> str:
    """The mean over seeds, with their deviation if there are several."""
    return number(row[metric], metric) + ("" if math.isnan(row["spread"]) else f" ± {number(row['spread'], metric)}")


def with_unit(metric: str) -> str:
    about = metric_named(metric)
    return metric + (" (%)" if about.fraction else " (lower is better)" if about.sign < 0 else "")


def counted(cells: Counter[str]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in cells.most_common())


def how_chosen(standings: Standings) -> str:
    methods = dict.fromkeys(selection.method for selection in standings.selections)
    return f"Settings are chosen {', or else '.join(_WAYS[method] for method in methods)}."


def key(standings: Standings) -> str:
    """How to read the numbers."""
    metric, seeds = standings.metric, len(standings.study.seeds)
    units = (
        "Scores are in percent"
        if metric_named(metric).fraction
        else f"Ranked by {with_unit(metric)}; the rest is in percent"
    )
    return f"{units}, as the mean ± standard deviation of {seeds} seeds." if seeds > 1 else f"{units}, from one seed."


def stream_table(selection: Selection, rows: list[Row]) -> PrintedTable:
    stream, metric = selection.stream, selection.metric
    size, cells = stream.array("stream_rows").item(), counted(stream.cells)
    flag = ", normalized over the whole file" if stream.array("normalized").item() else ""
    title = f"{stream.name}: {size:,.0f} row{'s' * (size != 1)}{flag}; cells: {cells}"
    evidence = {"prefix": ["on prefix"], "other-streams": ["rank elsewhere"]}.get(selection.method, [])
    others = [name for name in selection.scores if name != metric]

    def line(row: Row) -> list[str]:
        cells = [score(row, metric), *(number(row[name], name) for name in others)]
        label = row["setting"] + (f"  [{row['note']}]" if row["note"] else "")
        if "rank" not in row:
            return ["", *("" for _ in evidence), *cells, label]
        chosen_by = number(row["chosen_by"], metric) if selection.method == "prefix" else f"{row['chosen_by']:,.1f}"
        return [
            "" if math.isnan(row[metric]) and math.isnan(row["chosen_by"]) else str(row["rank"]),
            *(chosen_by for _ in evidence),
            *cells,
            label,
        ]

    header = ["rank", *evidence, metric, *others, "setting"]
    lines = [line(row) for row in rows + selection.baselines()] if stream.rows() else []
    notes = [str(selection), *absent_learners(stream)] if rows else ["No setting has a score."]
    return PrintedTable(title, header, lines, "r" * (len(header) - 1) + "l", notes)


def across_table(standings: Standings) -> PrintedTable:
    """Each entrant's score and rank on each stream."""
    metric, ranks, tests = standings.metric, standings.ranks, standings.tests
    streams, lines, marked = [selection.stream.name for selection in standings.selections], [], False
    for name, by_stream in standings.entrants.items():
        cells = []
        for stream in streams:
            row, place = by_stream.get(stream), ranks[stream].get(name) if stream in ranks else None
            mark = "*" if row and row["note"] else ""
            cells.append(score(row, metric) + mark + (f" ({place:g})" if place else "") if row else "n/a")
            marked |= bool(mark)
        cells.append(f"{ranks.loc[name].mean():.2f}" if name in ranks.index else "n/a")
        if tests:
            tested = name in tests.wilcoxon.index[1:]
            cells.append(f"{tests.wilcoxon.iloc[0][name]:.2g}" if tested else "")
        lines.append([*cells, name])
    header = [*streams, "avg rank", *["p"] * bool(tests), standings.entrant]
    for rows in zip(*(selection.baselines() for selection in standings.selections), strict=True):
        if not all(math.isnan(row[metric]) for row in rows):
            lines.append([*(score(row, metric) for row in rows), "", *[""] * bool(tests), rows[0]["setting"]])

    notes = [how_chosen(standings)]
    cells_in_all = sum((selection.stream.cells for selection in standings.selections), Counter())
    notes += [f"Cells: {counted(cells_in_all)}."] * (set(cells_in_all) != {"ok"})
    if normalized := [s.stream.name for s in standings.selections if s.stream.array("normalized").item()]:
        notes.append(f"Normalized over the whole file: {', '.join(normalized)}.")
    notes += standings.left_out
    notes += ["* marks a score with seeds that diverged or are missing."] * marked
    if tests:
        notes += [str(tests), f"p is Wilcoxon's against the first {standings.entrant}, with Holm's correction."]
    title = f"Across streams: {with_unit(metric)} and rank"
    return PrintedTable(title, header, lines, "r" * (len(header) - 1) + "l", notes)
