"""Plots that set learners or settings against each other."""

import itertools
import re
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from learners.errors import InputError
from orchestrator.evaluation.scoring import metric_named
from orchestrator.ranking.cautions import absent_learners
from orchestrator.ranking.look import in_order
from orchestrator.ranking.selection import Selection
from orchestrator.ranking.study import over_seeds
from orchestrator.report import style
from orchestrator.report.timeline import Timeline
from orchestrator.report.voters import VOTERS
from orchestrator.report.wild_targets import without_wild_targets

COSTS = {  # each with its word in a title, and its axis
    "seconds": ("time", "time (the setting's share of its bank's)"),
    "model_bytes": ("size", "size of the setting's state at the end"),
}
_ROWS_PER_POINT = 400  # short periods are merged, since noise would hide the curves
_FEWEST_POINTS = 25


def leading(selection: Selection, top: int) -> np.ndarray:
    """The chosen settings of the named or else the best learners, or the best settings of the only learner."""
    if not len(selection.order) or not selection.stream.rows():
        raise InputError(f"No setting has a score on {selection.stream.name!r}, so there is nothing to draw.")
    study = selection.stream.study
    rows = [row for row in selection.leaders() if row["learner"] not in selection.task.baselines]
    if len(rows) < 2:
        return selection.order[:top]
    firsts = {row["learner"]: row["position"] for row in (rows if study.is_narrowed else rows[:top])}
    return np.array([firsts[name] for name in in_order(firsts, study.look.learners)])


def _weights(rows: np.ndarray, starts: np.ndarray, window: int | None, fading: float | None) -> np.ndarray:
    """For each run of periods from `starts`, the weight of every period. `rows` are those that each period has."""
    periods = np.arange(len(rows))
    stops = np.append(starts[1:], len(rows))[:, None]
    ends = rows.cumsum()
    if not (window or fading):
        return 1.0 * (periods >= starts[:, None]) * (periods < stops)
    age = np.maximum(ends[stops - 1] - ends, 0)  # of a period's last row
    middle_age = age + rows / 2
    weights = fading ** (middle_age - 0.5).clip(0) if fading else (age == 0) | (middle_age <= window)
    return 1.0 * weights * (periods < stops)


def over_time(selection: Selection, top: int = 4, window: int | None = None, fading: float | None = None) -> Figure:
    selection = without_wild_targets(selection)
    stream = selection.stream
    study = stream.study
    configs = leading(selection, top)
    looks = style.of_settings(study, configs)
    metric = selection.metric if stream.has_periods(selection.metric) else selection.task.metric
    traces = {
        name.removeprefix("trace_"): over_seeds(stream.array(name, "config", "period", "seed")[configs])
        for name in sorted(map(str, stream.study.results.data_vars))
        if name.startswith("trace_") and not name.startswith(VOTERS)
    }
    traces = {name: values for name, values in traces.items() if not np.isnan(values).all()}
    kinds = list(dict.fromkeys(name.split("_")[0] for name in traces))  # a series and its factors share a panel
    figure, panels = style.figure_of(
        selection,
        f"{stream.title}: {study.look.name(metric)} over time",
        " ".join([str(selection), *absent_learners(stream)]),
        height=3.8 + 1.1 * len(kinds),
        heights=(3, *[1] * len(kinds)),
    )
    axes = panels[0]
    edges = stream.period_edges()
    middles = edges.mean(0)
    rows = stream.period_rows.max(0)
    timeline = Timeline(stream)
    used = np.flatnonzero(rows)
    drifts = stream.drifts
    merged = min(round(_ROWS_PER_POINT / rows[used].mean()), len(used) // _FEWEST_POINTS)
    merged = max(1, merged, len(used) // (200 if len(drifts) else 50))  # the dips after drifts need more points

    reach: float | None = window
    if fading and not window:
        reach = 1 / (1 - fading)
    size = np.median(rows[used])
    if reach and reach < 0.75 * size:
        raise InputError(
            f"A memory of {reach:,.0f} rows is shorter than the periods of {stream.name!r}, which have {size:,.0f}. "
            f"Choose a longer one, or run the sweep with periods = {min(10_000, round(rows.sum() / reach))}."
        )
    stride = max(1, len(used) // 500) if reach else merged
    starts = used[::stride]
    weights = _weights(rows, starts, window, fading)

    def points(who: np.ndarray | str) -> np.ndarray:
        return style.factor(metric) * over_seeds(stream.by_window(metric, weights, who)).T

    if reach:  # a point stands at the end of its rows, and otherwise at their middle
        x = timeline.at(np.maximum.reduceat(edges[1] * (rows > 0), starts))
    else:
        x = timeline.at(np.add.reduceat(middles * rows, starts) / np.add.reduceat(rows, starts))
    entries = dict[str, Artist]()
    look: dict[str, Any]
    for i, (label, scores) in enumerate(zip(looks, points(configs), strict=True)):
        look = looks[label] | {"markevery": (0.025 * i, 0.1) if len(x) > _FEWEST_POINTS else 1, "linewidth": 1.2}
        (entries[label],) = axes.plot(x, scores, **look)
    for panel, kind in zip(panels[1:], kinds, strict=True):
        panel.set_ylabel(style.plain(kind))
        panel_traces = {name: values for name, values in traces.items() if name.split("_")[0] == kind}
        entries |= _draw_traces(panel, timeline.at(middles), panel_traces, list(looks.values()))
    for name, look in zip(selection.task.baselines, style.BASELINE.values(), strict=False):
        if not np.isnan(stream.baseline(name, metric)).all():
            (entries[study.look.name(f"{name} (baseline)")],) = axes.plot(x, points(name)[0], zorder=1.5, **look)
    if selection.task.numeric:
        lines = axes.lines[: len(configs) + 1] if stream.omitted_rows else axes.lines  # the mean never forgets one
        style.leave_out_extremes(axes, np.concatenate([np.ravel(line.get_ydata()) for line in lines]))
    if selection.method == "prefix":
        entries["prefix"] = axes.axvspan(*timeline.at(edges[0, [0, selection.start]]), color="#F0F0F0", zorder=0)
    for row, panel in itertools.product(timeline.at(drifts), panels):
        entries["drift"] = panel.axvline(row, color="#AAAAAA", linewidth=2, zorder=1)
    if fading:
        memory = f"fading by {fading:g}"
    elif window:
        memory = f"in the last {weights[-1] @ rows:,.0f} rows"
    else:
        memory = f"per {merged * size:,.0f} rows"
    axes.set_ylabel(f"{style.metric_label(study, metric)}\n{memory}")
    timeline.label(panels[-1])
    style.legend(figure, entries)
    return figure


def _draw_traces(
    panel: Axes, x: np.ndarray, traces: dict[str, np.ndarray], looks: list[dict[str, Any]]
) -> dict[str, Artist]:
    """Draw the first series for every setting, and the rest, its factors, for the first setting that has them."""
    (_, main), *factors = traces.items()
    for i, values in enumerate(main):
        known = ~np.isnan(values)
        if known.any():
            panel.plot(x[known], values[known], linewidth=1.2, markevery=(0.025 * i, 0.1), **looks[i])
    entries: dict[str, Artist] = {}
    for (name, series), dashes in zip(factors, itertools.cycle(["--", ":", "-."])):
        i = int(np.isnan(series).all(1).argmin())
        known = ~np.isnan(series[i])
        colour = looks[i]["color"]
        (entries[name],) = panel.plot(x[known], series[i, known], color=colour, linestyle=dashes, linewidth=0.9)
    return entries


def front(costs: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """The positions, cheapest first, of the points that no other beats on one count and equals on the other."""
    order = np.lexsort((-merit, costs))
    sorted_merit = merit[order]
    best_before = np.maximum.accumulate(np.concatenate([[-np.inf], sorted_merit[:-1]]))
    return order[sorted_merit > best_before]


def _tick_in_units(axes: Axes, cost: str) -> None:
    """Mark a logarithmic x axis with times or sizes, such as 20 ms."""
    low, high = axes.get_xlim()
    if high / low < 3:
        axes.xaxis.set_major_locator(MaxNLocator(4))
    else:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 100 else (1,)))
    about = metric_named(cost)
    axes.xaxis.set_major_formatter(lambda value, _: re.sub(r"\.0+ |(\.\d*[1-9])0+ ", r"\1 ", about.text(value)))
    axes.xaxis.set_minor_formatter(NullFormatter())


def pareto(selection: Selection, cost: str = "seconds") -> Figure:
    selection = without_wild_targets(selection)
    stream = selection.stream
    study = stream.study
    costs = over_seeds(stream.array(cost, "config", "seed"))
    configs = np.flatnonzero(np.isfinite(selection.reported) & (costs > 0))
    configs = np.intersect1d(configs, selection.order)
    if not len(configs):
        raise InputError(f"No setting has {selection.metric} and {cost} on {stream.name!r}: there is nothing to draw.")
    scores = style.factor(selection.metric) * selection.reported
    figure, (axes,) = style.figure_of(
        selection,
        f"{stream.title}: {study.look.name(selection.metric)} against {COSTS[cost][0]}",
        f"Every setting, scored on {stream.rows(selection.start):,} rows. The front is drawn in hindsight. "
        + " ".join(absent_learners(stream)),
    )
    entries: dict[str, Artist] = {}
    look: dict[str, Any]
    many = len(configs) > 500
    for learner, learner_configs in study.learners.items():
        drawn = np.intersect1d(learner_configs, configs)
        if len(drawn):
            crowded = len(drawn) > 500
            look = style.learner(study, learner) | {
                "markersize": 2 if crowded else 7.5,
                "markeredgewidth": 0,
                "linestyle": "",
            }
            axes.plot(costs[drawn], scores[drawn], alpha=0.35 if crowded else 0.85, rasterized=many, **look)
            look["markersize"] = 7.5
            (entries[study.look.name(learner)],) = axes.plot([], [], **look)
    best = configs[front(costs[configs], selection.sign * scores[configs])]
    look = {"color": "black", "linewidth": 1, "marker": "o", "markersize": 4 if many else 12, "fillstyle": "none"}
    (entries["Pareto front"],) = axes.plot(costs[best], scores[best], drawstyle="steps-post", **look)
    axes.set(
        xscale="log",
        xlabel=style.plain(study.look.names.get(cost, COSTS[cost][1])),
        ylabel=style.metric_label(study, selection.metric),
    )
    _tick_in_units(axes, cost)
    if style.needs_log_scale(selection.metric, scores[configs]):
        axes.set_yscale("log")
    style.legend(figure, entries | style.no_change_line(axes, selection))
    return figure
