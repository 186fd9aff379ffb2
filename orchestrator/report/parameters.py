"""Plots of one learner's score against its parameters."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from learners.errors import InputError, suggest
from orchestrator.evaluation.scoring import metric_named
from orchestrator.ranking.selection import Selection
from orchestrator.ranking.settings import Axis, is_number
from orchestrator.ranking.unions import grids_of
from orchestrator.report import style
from orchestrator.report.wild_targets import without_wild_targets
from orchestrator.results.conditions import described, shown

_MOST_TICKS = 24  # of a heat map
_MOST_WRITTEN = (12, 16)  # with more columns or rows its cells hold no numbers
_MOST_GRIDS = 12  # in a plot of importance


def learner_with(selection: Selection, learner: str | None, *parameters: str, count: int = 1) -> str:
    """This learner, or else the best one, of those that vary at least `count` parameters, the named ones included."""
    settings = selection.settings
    if learner is not None and learner not in settings.of:
        raise InputError(f"The results have no learner {learner!r}. {suggest(learner, settings.of)}")
    ranked = dict.fromkeys(map(settings.learner, _scored(selection, selection.order)))
    varied = {
        name: settings.varying(_scored(selection, settings.of[name])) for name in ranked if learner in (None, name)
    }
    for name, names in varied.items():
        if len(names) >= count and set(parameters) <= set(names):
            return name
    if len(parameters) >= count:
        wanted = " and ".join(parameters)
    elif count > 1:
        wanted = "two parameters"
    else:
        wanted = "a parameter"
    known = dict.fromkeys(name for names in varied.values() for name in names)
    raise InputError(
        f"This plot needs scores of {learner or 'a learner'} on {selection.stream.name!r} with several values of "
        f"{wanted}. What varies there: {', '.join(known) or 'nothing'}."
    )


def _subject(selection: Selection, learner: str) -> str:
    return f"{selection.stream.study.look.name(learner)} on {selection.stream.title}"


def by_neurons(selection: Selection, learner: str | None = None, x: str = "neurons", hue: str = "activation") -> Figure:
    selection = without_wild_targets(selection)
    learner = learner_with(selection, learner, x)
    settings = selection.settings
    scale = style.factor(selection.metric)
    chosen: dict[object, int] = {}
    for config in selection.among(settings.of[learner]):
        if is_number(settings.flat[config].get(x)):
            chosen.setdefault(settings.flat[config].get(hue), config)
    if not chosen:
        raise InputError(f"The values of {x} are not numbers. Draw its sensitivity or a heat map instead.")
    figure, (axes,) = style.figure_of(
        selection,
        f"{_subject(selection, learner)}: {selection.metric} against {x}",
        f"The other parameters are held at each curve's chosen values. {selection}",
    )
    entries: dict[str, Artist] = {}
    for i, config in enumerate(sorted(chosen.values())):
        line = settings.line(config, x)
        params = settings.flat[config]
        label = " ".join(f"{n}={shown(params[n])}" for n in settings.varied[learner] if n in params and n != x)
        points = [settings.flat[c][x] for c in line], scale * selection.reported[line]
        (entries[label or selection.stream.study.look.name(learner)],) = axes.plot(*points, **style.series(i))
    low, high = axes.dataLim.intervalx
    if low > 0 and high / low >= 10:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low <= 1000 else (1,)))
        axes.xaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_formatter=NullFormatter())
    if style.needs_log_scale(selection.metric, axes.dataLim.intervaly):
        axes.set_yscale("log")
    axes.set(
        xlabel=style.plain(selection.stream.study.look.name(x)),
        ylabel=style.metric_label(selection.stream.study, selection.metric),
    )
    style.legend(figure, entries | style.no_change_line(axes, selection))
    return figure


def heat_map(selection: Selection, learner: str | None = None, x: str | None = None, y: str | None = None) -> Figure:
    if x is not None and x == y:
        raise InputError(f"A heat map needs two different parameters, not {x} twice.")
    selection = without_wild_targets(selection)
    learner = learner_with(selection, learner, *filter(None, (x, y)), count=2)
    settings = selection.settings
    order = selection.among(selection.settings.of[learner])
    rest = [name for name in effects(selection, learner).index if name not in (x, y)]
    rest.sort(key=lambda name: (settings.axes[name].codes[order] < 0).any())  # those that always apply fill the map
    x = x or rest.pop(0)
    y = y or rest.pop(0)
    columns, rows = (settings.axes[name].codes[order] for name in (x, y))
    cells = pd.DataFrame({"x": columns, "y": rows, "score": style.factor(selection.metric) * selection.reported[order]})
    grid = cells.drop_duplicates(["x", "y"]).pivot(index="y", columns="x", values="score")

    figure, (axes,) = style.figure_of(
        selection,
        f"{_subject(selection, learner)}: {selection.metric} by {x} and {y}",
        f"Each cell shows the setting chosen among those with its two values. {selection}",
        height=min(6.5, max(3.2, 2 + 0.2 * len(grid))),
    )
    norm = "log" if style.needs_log_scale(selection.metric, grid.to_numpy()) else None
    image = axes.pcolormesh(grid.to_numpy(), norm=norm, cmap="viridis" if selection.sign > 0 else "viridis_r")
    figure.colorbar(image, label=style.metric_label(selection.stream.study, selection.metric))
    for axis, name, codes in ((axes.xaxis, x, grid.columns), (axes.yaxis, y, grid.index)):
        step = -(-len(codes) // _MOST_TICKS)
        labels = [style.plain(shown(settings.axes[name].values[code])) if code >= 0 else "n/a" for code in codes]
        axis.set_ticks(np.arange(len(codes))[::step] + 0.5, labels[::step], fontsize=8.5)
        axis.set_label_text(style.plain(selection.stream.study.look.name(name)))
        if axis is axes.xaxis and len(labels[::step]) * max(map(len, labels)) > 60:
            axes.tick_params("x", labelrotation=90)
    axes.grid(False)
    if grid.shape[1] <= _MOST_WRITTEN[0] and grid.shape[0] <= _MOST_WRITTEN[1]:
        for (row, column), value in np.ndenumerate(grid.to_numpy()):
            if np.isfinite(value):
                ink = "black" if image.to_rgba(value)[1] > 0.55 else "white"
                text = _cell_text(value)
                axes.text(column + 0.5, row + 0.5, text, color=ink, ha="center", va="center", size=8, in_layout=False)
    return figure


def _cell_text(value: float) -> str:
    if not 10 <= abs(value) < 1e7:
        return f"{value:.3g}"
    if abs(value) < 1000:
        return f"{value:.1f}"
    return f"{value:.0f}"


def effects(selection: Selection, learner: str, grid: np.ndarray | None = None) -> pd.DataFrame:
    """For each parameter, the share of the score's variance that it explains alone, and together with others.

    Alone is the variance between its values' means. Together is what remains when all the others are fixed. On a full
    grid these are Sobol's first-order and total indices. Only settings to which the parameter applies add to either.
    Where most settings have no neighbour that differs only in it, as in a sample, together is NaN.

    Args:
        grid: The positions of the settings to take. By default, all of the learner's.
    """
    settings = selection.settings
    configs = _scored(selection, settings.of[learner] if grid is None else grid)
    scores = pd.Series(_merits(selection)[configs])
    levels = {}
    together = {}
    for name in settings.varying(configs):
        codes = settings.axes[name].codes[configs]
        used = codes >= 0
        lines = settings.lines(learner, name, dependents=False, among=configs)
        along = scores[used].groupby(lines[used])
        if (along.transform("size") > 1).mean() > 0.5:
            levels[name] = codes
            together[name] = np.square(scores[used] - along.transform("mean")).sum()
        else:
            levels[name] = _binned(settings.axes[name], codes)
            together[name] = np.nan
    squares = pd.DataFrame({"alone": _main_effects(scores, levels), "with interactions": together}, dtype=float)
    total = np.square(scores - scores.mean()).sum()
    shares = squares / total if total > 1e-20 else 0 * squares
    return shares.loc[shares.max(axis=1).sort_values(ascending=False, kind="stable").index]


def _scored(selection: Selection, configs: np.ndarray) -> np.ndarray:
    return configs[np.isfinite(_merits(selection)[configs])]


def _merits(selection: Selection) -> np.ndarray:
    """The reported scores, with errors as logarithms, so that neither their unit nor one huge error decides."""
    return metric_named(selection.metric).merit(selection.reported)


def _binned(axis: Axis, codes: np.ndarray) -> np.ndarray:
    """Put numbers in a few equally filled ranges, since a value that only one setting has would explain everything."""
    numeric = np.array([code >= 0 and is_number(axis.values[code]) for code in codes])
    count = max(2, round(numeric.sum() ** (1 / 3)))
    if len(np.unique(codes[numeric])) <= count:
        return codes
    edges = np.quantile(codes[numeric], np.arange(1, count) / count)
    return np.where(numeric, len(axis.values) + np.searchsorted(edges, codes), codes)


def _main_effects(scores: pd.Series, levels: dict[str, np.ndarray]) -> dict[str, float]:
    """Each parameter's sum of squares between its levels, where -1 stands for none.

    Each gets only what the earlier ones have left, so nothing counts twice where parameters vary together. The result
    is the mean over orders in which each comes first once. On a full grid the order changes nothing.
    """
    names = list(levels)
    squares = dict.fromkeys(levels, 0.0)
    for first in range(len(names)):
        left = scores.copy()
        for name in names[first:] + names[:first]:
            used = levels[name] >= 0
            effect = left[used].groupby(levels[name][used]).transform("mean") - left[used].mean()
            left[used] -= effect
            squares[name] += np.square(effect).sum() / len(names)
    return squares


def importance(selection: Selection, learner: str | None = None) -> Figure:
    selection = without_wild_targets(selection)
    learner = learner_with(selection, learner)
    settings = selection.settings
    grids = [_scored(selection, grid) for grid in grids_of(selection.stream.study, learner)]
    grids = [grid for grid in grids if settings.varying(grid)] or [_scored(selection, settings.of[learner])]
    drawn = grids[:_MOST_GRIDS]
    shares = [100 * effects(selection, learner, grid) for grid in drawn]
    several = len(grids) > 1
    over = f"For each of {len(grids)} grids" if several else f"Over the grid's {len(grids[0]):,} settings"
    if len(drawn) < len(grids):
        over += f" (the first {len(drawn)} are shown)"
    headings_height = 0.45 * len(drawn) if several else 0
    heights = tuple(map(len, shares))
    figure, panels = style.figure_of(
        selection,
        f"{_subject(selection, learner)}: which parameters matter",
        f"{over}, scored on {selection.stream.rows(selection.start):,} rows. "
        "A wider axis makes a parameter matter more.",
        height=1.5 + 0.42 * sum(heights) + headings_height,
        heights=heights,
    )
    entries: dict[str, Artist] = {}
    for axes, grid, grid_shares in zip(panels, drawn, shares, strict=True):
        entries |= _share_bars(axes, grid_shares.rename(selection.stream.study.look.name))
        if several:
            _head_panel(axes, _grid_heading(selection, learner, grid))
    widest = max(grid_shares.max(axis=None) for grid_shares in shares)
    varying = f"log {selection.metric}" if metric_named(selection.metric).has_unit else selection.metric
    panels[-1].set(xlabel=f"share of the variance of {varying} (%)", xlim=(0, max(1, 1.12 * widest)))
    style.legend(figure, entries)
    return figure


def _share_bars(axes: Axes, shares: pd.DataFrame) -> dict[str, Artist]:
    """Draw the shares that are known, and return the legend's entries."""
    entries: dict[str, Artist] = {}
    for i, (name, values) in enumerate(shares.items()):
        known = np.flatnonzero(values.notna())
        if not len(known):
            continue
        look: dict[str, Any] = {"color": style.COLOURS[4 * i], "hatch": "///" * i, "edgecolor": "white"}
        bars = axes.barh(known + 0.4 * i - 0.2, values.dropna(), 0.4, **look)
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
        entries[str(name)] = bars[0]
    axes.set_yticks(range(len(shares)), [style.plain(name, 30) for name in shares.index])
    axes.set_ylim(len(shares) - 0.5, -0.5)
    axes.grid(False, axis="y")
    return entries


def _grid_heading(selection: Selection, learner: str, grid: np.ndarray) -> str:
    """State a grid's size, and the values that it holds fixed where the learner's other settings differ."""
    settings = selection.settings
    varying = settings.varying(grid)
    first = settings.flat[grid[0]]
    fixed = {name: first[name] for name in settings.varied[learner] if name in first and name not in varying}
    heading = f"{len(grid):,} settings"
    if fixed:
        heading += f" with {described(fixed)}"
    return heading


def _head_panel(axes: Axes, heading: str) -> None:
    """Write a heading above the panel and below any subtitle, as text that a copy for print keeps."""
    text = style.plain(heading, 80)
    axes.text(0, 1.02, text, transform=axes.transAxes, va="bottom", size=8.5, weight="bold", wrap=True)
    subtitle = axes.get_title()
    if subtitle:
        axes.set_title(subtitle, fontsize=8.5, color="#444444", pad=22 + 11 * text.count("\n"))
