"""The table of a study's data sets."""

from collections.abc import Callable, Iterable
from statistics import fmean

from orchestrator.evaluation.scoring import metric_named
from orchestrator.ranking.across import Column, table_of
from orchestrator.ranking.layout import Style
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.study import StreamScores, over_seeds
from orchestrator.ranking.tables import PrintedTable
from orchestrator.results.conditions import shown


def data_sets_table(standings: Standings, style: Style) -> PrintedTable:
    """Each data set's shape, drifts and labels, and its baselines' scores on all rows."""
    task = standings.study.task
    groups = [[selection.stream for selection in group] for group in standings.data_sets.values()]
    streams = [stream for group in groups for stream in group]

    def column(heading: str, describe: Callable[[StreamScores], str]) -> Column:
        return Column(heading, [_distinct(map(describe, group)) for group in groups])

    def count(name: str) -> Callable[[StreamScores], str]:
        return lambda stream: f"{stream.array(name).item():,.0f}"

    columns = [column("rows", count("stream_rows")), column("features", count("features"))]
    notes = []
    if not task.numeric:
        columns += [column("classes", count("classes")), Column("largest class (%)", list(map(_largest_class, groups)))]
    if any(len(stream.drifts) for stream in streams):
        columns.append(column("drift points", lambda stream: str(len(stream.drifts))))
    if any(stream.conditions.get("labelled", 1) != 1 for stream in streams):
        columns.append(column("labelled (%)", lambda stream: f"{100 * stream.conditions['labelled']:g}"))
    if any(stream.conditions.get("delay") for stream in streams):
        columns.append(column("label delay", lambda stream: shown(stream.conditions["delay"])))
        notes.append("The delay is in rows.")
    if style.baselines:
        about = metric_named(task.metric)
        for name in task.baselines:
            scores = [fmean(baseline_score(stream, name) for stream in group) for group in groups]
            columns.append(
                Column(style.look.name(f"{name} (baseline)"), [about.text(score, style.digits) for score in scores])
            )
        unit = " in percent," if about.fraction else ""
        notes.append(f"The baselines' {style.look.name(task.metric)} is{unit} over all scored rows.")
    names = Column("data set", list(map(style.look.name, standings.data_sets)))
    return table_of("Data sets", names, columns, notes)


def _distinct(texts: Iterable[str]) -> str:
    return " / ".join(dict.fromkeys(texts))


def _largest_class(streams: list[StreamScores]) -> str:
    """Its share of the scored rows, or the range of that where conditions change it."""
    supports = [stream.array("support", "seed", "label").sum(axis=0) for stream in streams]
    shares = sorted(100 * support.max() / support.sum() for support in supports if support.any())
    return " to ".join(dict.fromkeys(f"{share:.1f}" for share in shares[:1] + shares[-1:])) or "n/a"


def baseline_score(stream: StreamScores, name: str) -> float:
    return float(over_seeds(stream.baseline(name, stream.study.task.metric)))
