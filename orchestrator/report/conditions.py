"""The plot of a score against a condition, such as the share of labels."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from learners.errors import InputError
from orchestrator.ranking.layout import how_chosen
from orchestrator.ranking.selection import Row, Selection, averaged, deviation
from orchestrator.ranking.settings import is_number
from orchestrator.ranking.standings import Standings
from orchestrator.report import style
from orchestrator.report.wild_targets import compared_without_wild_targets
from orchestrator.results.conditions import described, shown

_MOST_PANELS = 48
_PER_ROW = 4


def by_condition(standings: Standings, x: str, top: int | None = None) -> Figure:
    standings = compared_without_wild_targets(standings)
    study = standings.study
    metric = standings.metric
    named = study.look.name
    best = list(standings.entrants)[:top]
    learners = [name for name in standings.shown if name in best]
    if len(set(study.conditions.get(x, []))) < 2:
        raise InputError(
            f"This plot needs streams that differ in {x}. What varies: {', '.join(study.varied) or 'nothing'}."
        )
    values = sorted(set(study.conditions[x]) - {None})
    numeric = all(map(is_number, values))
    places = values if numeric else list(range(len(values)))
    data_set_order = list(standings.data_sets)
    panels: dict[tuple[str, str], dict[Any, list[Selection]]] = {}
    for selection in sorted(standings.selections, key=lambda s: data_set_order.index(s.stream.data_set)):
        conditions = selection.stream.conditions
        if conditions[x] is None:
            continue
        others = described({name: conditions[name] for name in study.varied if name != x})
        source = selection.stream.data_set if x in study.varied else selection.stream.options.get("generator", "all")
        if source == "all" and standings.about.has_unit:  # errors in different units have no mean
            source = selection.stream.data_set
        panels.setdefault((others, source), {}).setdefault(conditions[x], []).append(selection)
    if len(panels) > _MOST_PANELS:
        raise InputError(f"This would be {len(panels)} panels. Choose some data sets or conditions with where=.")
    data_sets = len({data_set for _, data_set in panels})
    if len(panels) == 4:
        columns = 2
    elif data_sets > 1:
        columns = min(data_sets, _PER_ROW)
    else:
        columns = min(len(panels), _PER_ROW)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(style.WIDTH, 1 + rows * (2.8 if columns < 3 else 1.9)), layout="constrained")
    subtitle = f"{how_chosen(standings)} Bars are standard deviations over seeds."
    figure.suptitle(f"{style.plain(f'{named(metric)} against {named(x)}')}\n{style.plain(subtitle, 115)}", fontsize=9.5)
    entries: dict[str, Artist] = {}
    order = list(dict.fromkeys(others for others, _ in panels))
    for k, (others, data_set) in enumerate(sorted(panels, key=lambda key: order.index(key[0]))):
        axes = style.dressed(figure.add_subplot(rows, columns, k + 1))
        streams = panels[others, data_set]
        at = [place for place, value in zip(places, values, strict=True) if value in streams]
        groups = [streams[value] for value in values if value in streams]
        for name in learners:
            look = style.learner(study, name)
            means, spreads = _points([standings.row(name, group) for group in groups], metric)
            axes.vlines(at, means - spreads, means + spreads, color=look["color"], linewidth=0.7)
            (entries[named(name)],) = axes.plot(at, means, linewidth=1.1, **look)
        baselines = [[selection.baselines()[0] for selection in group] for group in groups]
        means, _ = _points([averaged(baseline_rows, metric) for baseline_rows in baselines], metric)
        if not np.isnan(means).all():
            label = named("no-change (baseline)")
            (entries[label],) = axes.plot(at, means, **style.BASELINE["no-change"])
        if numeric and values[0] > 0 and values[-1] / values[0] >= 10:
            axes.set_xscale("log")
        step = -(-len(values) // 5)
        labels = [f"{100 * value:g}" if x == "labelled" else style.plain(shown(value)) for value in values]
        axes.set_xticks(places[::step], labels[::step])
        axes.minorticks_off()
        style.note_omitted_rows(axes, (selection for group in groups for selection in group))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        headings = named(data_set), others
        axes.set_title("\n".join(style.plain(heading, 28) for heading in headings if heading), size=9)
        axes.set_ylabel(style.metric_label(study, metric) if k % columns == 0 else "")
        x_label = style.plain(study.look.names.get(x, "labelled rows (%)" if x == "labelled" else x))
        axes.set_xlabel(x_label if k >= len(panels) - columns else "")
    style.legend(figure, entries)
    return figure


def _points(rows: list[Row | None], metric: str) -> np.ndarray:
    """The rows' means and spreads, in the plot's units."""
    points = [[row[metric], deviation(row["by_seed"][metric])] if row else [np.nan, np.nan] for row in rows]
    return style.factor(metric) * np.array(points).T
