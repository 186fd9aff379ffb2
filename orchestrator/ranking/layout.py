"""The figures and sentences of a ranking, and its tables of one stream and of the settings."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.evaluation.scoring import metric_named
from orchestrator.ranking.cautions import absent_learners, listed
from orchestrator.ranking.look import Look
from orchestrator.ranking.selection import Row, Selection, deviation
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.study import StreamScores
from orchestrator.ranking.tables import BREAK, PrintedTable
from orchestrator.results.conditions import described

_WAYS = {
    "prefix": "on a prefix of each stream and scored on the rest",
    "online": "online, each period using the leader so far",
    "other-streams": "on the other streams",
    "hindsight": "in hindsight, on the very rows that are scored",
}


class Style(NamedTuple):
    """What tables show, and under which names."""

    look: Look = Look()
    reference: str | None = None
    deviations: bool = True
    ranks: bool = True
    baselines: bool = True
    digits: int | None = None
    notes: bool = True  # without which the headings must explain themselves
    stacked: bool = False  # whether a cell's deviation and rank go on a second line


_PLAIN = Style()


def number(value: float, metric: str) -> str:
    return metric_named(metric).text(value)


def with_sign(value: float, metric: str) -> str:
    """A number for a sentence, where a percentage needs its sign."""
    is_percentage = metric_named(metric).fraction and not math.isnan(value)
    return number(value, metric) + ("%" if is_percentage else "")


def score(row: Row, metric: str, style: Style = _PLAIN, mark: str = "", place: str = "") -> str:
    """Format a row's mean over seeds, with their deviation if there are several."""
    spread = deviation(row["by_seed"][metric]) if style.deviations else math.nan
    mean, spread_text = metric_named(metric).texts(row[metric], spread, style.digits)
    return cell(mean, spread_text, style, mark, place)


def cell(mean: str, spread: str, style: Style, mark: str = "", place: str = "") -> str:
    """Put a figure together with what there is of its deviation, mark and rank."""
    if style.stacked and spread:
        return f"{mean}{mark}{BREAK}±{spread} {place}".rstrip()
    figure, space, unit = mean.partition(" ")
    if spread:
        figure += f" ± {spread}"
    return f"{figure}{space}{unit}{mark} {place}".rstrip()


def winners(scores: Sequence[float], metric: str, digits: int | None) -> list[int]:
    """The positions of the best score, and of all that print the same."""
    about = metric_named(metric)
    known = {i: value for i, value in enumerate(scores) if not math.isnan(value)}
    best = max(known.values(), key=lambda value: about.sign * value, default=math.nan)
    return [i for i, value in known.items() if about.text(value, digits) == about.text(best, digits)]


def with_unit(metric: str, look: Look = _PLAIN.look, direction: bool = True) -> str:
    about = metric_named(metric)
    if about.fraction:
        return f"{look.name(metric)} (%)"
    if about.sign < 0 and direction and not about.scales:
        return f"{look.name(metric)} (lower is better)"
    return look.name(metric)


def counted(cells: Counter[str]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in cells.most_common())


def how_chosen(standings: Standings, look: Look | None = None, with_metric: bool = False) -> str:
    """The metric that chose is named on request, if another is shown, or if it is a cost."""
    study = standings.study
    look = look or study.look
    methods = dict.fromkeys(selection.method for selection in standings.selections)
    named = with_metric or standings.metric != study.metric or standings.about.scales
    by = f" by {look.name(study.metric)}" if named else ""
    sentences = [f"Settings are chosen{by} {', or else '.join(_WAYS[method] for method in methods)}."]
    lengthened = [selection.stream.name for selection in standings.selections if selection.lengthened]
    if lengthened:
        sentences.append(f"It took more rows to tell them apart on {listed(map(look.name, study.named(lengthened)))}.")
    by_period = [selection.stream.name for selection in standings.selections if selection.averages_periods]
    if by_period:
        sentences.append(f"On {listed(map(look.name, study.named(by_period)))}, {study.metric} is a mean over periods.")
    shown = study.reported_metrics if with_metric else {standings.metric} - {study.metric}
    whole = [look.name(name) for name in shown if not study.streams[0].has_periods(name)]
    if whole and "hindsight" not in methods:
        sentences.append(f"All rows count for {listed(whole)}.")
    return " ".join(sentences)


def key(standings: Standings, style: Style = _PLAIN, alone: bool = False, titled: bool = False) -> str:
    """The sentence that says how to read the numbers: of the metric `alone`, or of all that a stream's table has.

    A `titled` table has named its metric and unit already.
    """
    metric = standings.metric
    others = [] if alone else [name for name in standings.study.shown_metrics if name != metric]
    in_percent = [name for name in others if metric_named(name).fraction]
    units = f"{'Shown is' if alone else 'Ranked by'} {with_unit(metric, style.look)}"
    if in_percent == others and metric_named(metric).fraction:
        units = "Scores are in percent"
    elif in_percent and in_percent == others:
        units += "; the rest is in percent"
    elif in_percent:
        units += f", with {listed(map(style.look.name, in_percent))} in percent"
    positive = _positive_classes(standings) if "positive_recall" in (metric, *others) else ""
    if titled:
        return f"Figures are given {origin(standings, style)}.{positive}"
    return f"{units}, {origin(standings, style)}.{positive}"


def origin(standings: Standings, style: Style) -> str:
    """Which seeds the figures come from."""
    seeds = len(standings.study.seeds)
    spread = " ± standard deviation" if style.deviations else ""
    return f"as the mean{spread} of {seeds} seeds" if seeds > 1 else "from one seed"


def _positive_classes(standings: Standings) -> str:
    """A sentence, after a space, on which class precision and recall are about."""
    streams = [selection.stream for selection in standings.selections]
    names = [stream.array("positive_class").item() for stream in streams]
    if not any(names):
        return " Precision and recall are means over the classes; the stream option positive names one."
    return f" The positive class is {listed(repr(name) for name in names if name)}."


def stream_table(selection: Selection, rows: list[Row], style: Style, by_score: bool) -> PrintedTable:
    """A stream's rows. Their place is a rank if they are ordered `by_score`, and else the order of choice."""
    stream = selection.stream
    metric = selection.metric
    name = style.look.name
    size = stream.array("stream_rows").item()
    flag = ", normalized over the whole file" if stream.array("normalized").item() else ""
    noun = "row" if size == 1 else "rows"
    title = f"{name(stream.name)}: {size:,.0f} {noun}{flag}; cells: {counted(stream.cells)}"
    evidence = {"prefix": ["on prefix"], "other-streams": ["place elsewhere"]}.get(selection.method, [])
    others = [other for other in stream.study.shown_metrics if other != metric]

    def line(row: Row) -> list[str]:
        cells = [score(row, metric, style), *(metric_named(other).text(row[other], style.digits) for other in others)]
        label = name(row["setting"]) + (f"  [{row['note']}]" if row["note"] else "")
        if "rank" not in row:
            return ["", "", *cells, label] if evidence else ["", *cells, label]
        unranked = math.isnan(row[metric]) and math.isnan(row["chosen_by"])
        place = "" if unranked else str(row["rank"])
        if not evidence:
            return [place, *cells, label]
        if selection.method == "prefix":
            return [place, metric_named(metric).text(row["chosen_by"], style.digits), *cells, label]
        return [place, f"{row['chosen_by']:,.1f}", *cells, label]

    header = ["rank" if by_score else "choice", *evidence, *map(name, (metric, *others)), "setting"]
    baselines = selection.baselines() if style.baselines else []
    lines = [line(row) for row in rows + baselines] if stream.rows() else []
    notes = [str(selection), *absent_learners(stream)] if rows else ["No setting has a score."]
    best = winners([row[metric] for row in rows], metric, style.digits) if lines else []
    bold = {(i, 1 + len(evidence)) for i in best}
    return PrintedTable(title, header, lines, "r" * (len(header) - 1) + "l", notes, bold, last_rows=len(baselines))


def how_averaged(standings: Standings) -> list[str]:
    if not standings.averages:
        return []
    streams = sum(map(len, standings.data_sets.values()))
    count = len(standings.data_sets)
    noun = "data sets" if count > 1 else "data set"
    return [f"The {streams} streams are {count} {noun}, each averaged over its conditions or seeds first."]


def mean_of(standings: Standings, metric: str) -> str:
    """What to call a mean over data sets."""
    return f"geometric mean of {metric} relative to no-change" if standings.is_relative else f"mean {metric}"


def settings_table(standings: Standings, style: Style) -> PrintedTable:
    """For each learner, what all its settings have in common, and what was chosen where."""
    settings = standings.study.settings
    lines = []
    for learner, configs in standings.study.learners.items():
        varied = settings.varied[learner]
        chosen = dict[str, list[StreamScores]]()
        fixed = {name: value for name, value in settings.flat[configs[0]].items() if name not in varied}
        lines.append([style.look.name(learner), "all", style.look.name(described(fixed)) or "no parameters"])
        if not varied:
            continue
        for selection in standings.selections:
            order = selection.by_learner.among(configs)
            if not len(order):
                continue
            values = described({name: settings.flat[order[0]].get(name) for name in varied})
            chosen.setdefault(style.look.name(values), []).append(selection.stream)
        usual = max(chosen, key=lambda values: len(chosen[values]), default=None)
        for values, streams in chosen.items():
            if values != usual:
                lines.append(["", _where(streams, style.look), values])
        if usual:
            lines.append(["", "the others" if len(chosen) > 1 else "all", usual])
    notes = [how_chosen(standings, style.look)]
    return PrintedTable("Settings", ["learner", "streams", "parameters"], lines, "lll", notes)


def _where(streams: list[StreamScores], look: Look) -> str:
    """Name these streams by their data sets, each with its own conditions."""
    study = streams[0].study
    places = []
    for data_set in dict.fromkeys(stream.data_set for stream in streams):
        whole = [stream for stream in study.streams if stream.data_set == data_set]
        own = [stream for stream in whole if stream in streams]
        differing = [name for name in study.conditions if len({stream.conditions[name] for stream in whole}) > 1]
        conditions = [look.name(described({name: stream.conditions[name] for name in differing})) for stream in own]
        if len(whole) == 1:
            places.append(look.name(data_set))
        else:
            places.append(f"{look.name(data_set)} ({'all' if own == whole else ' or '.join(conditions)})")
    return ", ".join(places)
