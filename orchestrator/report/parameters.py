"""Plots of one learner's score against its parameters."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from learners.errors import InputError, suggest
from orchestrator.ranking.layout import with_unit
from orchestrator.ranking.selection import Selection
from orchestrator.ranking.settings import is_number
from orchestrator.report import style
from orchestrator.results.conditions import shown

_MOST_TICKS, _MOST_WRITTEN = 24, (12, 16)  # of a heat map; with more columns or rows its cells hold no numbers


def learner_with(selection: Selection, learner: str | None, *parameters: str, count: int = 1) -> str:
    """This learner, or else the best one, of those that vary at least `count` parameters, the named ones included."""
    settings = selection.settings
    if learner is not None and learner not in settings.of:
        raise InputError(f"The results have no learner {learner!r}. {suggest(learner, settings.of)}")
    ranked = dict.fromkeys(map(settings.learner, selection.order[np.isfinite(selection.reported[selection.order])]))
    varied = {name: settings.varying(selection.among(settings.of[name])) for name in ranked if learner in (None, name)}
    for name, own in varied.items():
        if len(own) >= count and set(parameters) <= set(own):
            return name
    wanted = " and ".join(parameters) if len(parameters) >= count else "two parameters" if count > 1 else "a parameter"
    known = dict.fromkeys(name for own in varied.values() for name in own)
    raise InputError(
        f"This plot needs scores of {learner or 'a learner'} on {selection.stream.name!r} with several values of "
        f"{wanted}. What varies there: {', '.join(known) or 'nothing'}."
    )


def by_neurons(selection: Selection, learner: str | None = None, x: str = "neurons", hue: str = "activation") -> Figure:
    learner = learner_with(selection, learner, x)
    settings, scale = selection.settings, style.factor(selection.metric)
    chosen: dict[object, int] = {}
    for config in selection.among(settings.of[learner]):
        if is_number(settings.flat[config].get(x)):
            chosen.setdefault(settings.flat[config].get(hue), config)
    if not chosen:
        raise InputError(f"The values of {x} are not numbers. Draw a heat map instead.")
    made, (axes,) = style.figure(
        f"{learner} on {selection.stream.name}: {selection.metric} against {x}",
        f"The other parameters are held at each curve's chosen values. {selection}",
    )
    entries: dict[str, Artist] = {}
    for i, config in enumerate(sorted(chosen.values())):
        line, params = settings.line(config, x), settings.flat[config]
        label = " ".join(f"{n}={shown(params[n])}" for n in settings.varied[learner] if n in params and n != x)
        points = [settings.flat[c][x] for c in line], scale * selection.reported[line]
        (entries[label or learner],) = axes.plot(*points, **style.series(i))
    low, high = axes.dataLim.intervalx
    if low > 0 and high / low >= 10:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low <= 1000 else (1,)))
        axes.xaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_formatter=NullFormatter())
    axes.set(xlabel=style.plain(x), ylabel=with_unit(selection.metric))
    style.legend(made, entries | style.no_change_line(axes, selection))
    return made


def heat_map(selection: Selection, learner: str | None = None, x: str | None = None, y: str | None = None) -> Figure:
    if x is not None and x == y:
        raise InputError(f"A heat map needs two different parameters, not {x} twice.")
    learner = learner_with(selection, learner, *filter(None, (x, y)), count=2)
    settings, order = selection.settings, selection.among(selection.settings.of[learner])
    rest = [name for name in effects(selection, learner).index if name not in (x, y)]
    rest.sort(key=lambda name: (settings.axes[name].codes[order] < 0).any())  # those that always apply fill the map
    x, y = x or rest.pop(0), y or rest.pop(0)
    columns, rows = (settings.axes[name].codes[order] for name in (x, y))
    cells = pd.DataFrame({"x": columns, "y": rows, "score": style.factor(selection.metric) * selection.reported[order]})
    grid = cells.drop_duplicates(["x", "y"]).pivot(index="y", columns="x", values="score")

    made, (axes,) = style.figure(
        f"{learner} on {selection.stream.name}: {selection.metric} by {x} and {y}",
        f"Each cell shows the setting chosen among those with its two values. {selection}",
        height=min(6.5, max(3.2, 2 + 0.2 * len(grid))),
    )
    image = axes.pcolormesh(grid.to_numpy(), cmap="viridis" if selection.sign > 0 else "viridis_r")
    made.colorbar(image, label=with_unit(selection.metric))
    for axis, name, codes in ((axes.xaxis, x, grid.columns), (axes.yaxis, y, grid.index)):
        step = -(-len(codes) // _MOST_TICKS)
        labels = [style.plain(shown(settings.axes[name].values[code])) if code >= 0 else "n/a" for code in codes]
        axis.set_ticks(np.arange(len(codes))[::step] + 0.5, labels[::step], fontsize=8.5)
        axis.set_label_text(style.plain(name))
        if axis is axes.xaxis and len(labels[::step]) * max(map(len, labels)) > 60:
            axes.tick_params("x", labelrotation=90)
    axes.grid(False)
    if grid.shape[1] <= _MOST_WRITTEN[0] and grid.shape[0] <= _MOST_WRITTEN[1]:
        for (row, column), value in np.ndenumerate(grid.to_numpy()):
            if np.isfinite(value):
                ink = "black" if image.to_rgba(value)[1] > 0.55 else "white"
                text = f"{value:.3g}" if abs(value) < 10 else f"{value:.1f}" if abs(value) < 1000 else f"{value:.0f}"
                axes.text(column + 0.5, row + 0.5, text, color=ink, ha="center", va="center", size=8, in_layout=False)
    return made


def effects(selection: Selection, learner: str) -> pd.DataFrame:
    """For each parameter, the share of the score's variance that it explains alone, and together with others.

    Alone is the variance between its values' means. Together is what remains when all the others are fixed. On a full
    grid these are Sobol's first-order and total indices. Only settings to which the parameter applies add to either.
    """
    settings, own = selection.settings, selection.settings.of[learner]
    scores = pd.Series(selection.reported[own]).where(np.isfinite)
    total, shares = ((scores - scores.mean()) ** 2).sum(), {}
    for name in settings.varying(selection.among(own)):
        codes = settings.axes[name].codes[own]
        used = (codes >= 0) & scores.notna()
        part = scores[used]
        alone = part.groupby(codes[used]).transform("mean") - part.mean()
        together = part - part.groupby(settings.lines(learner, name, dependents=False)[used]).transform("mean")
        shares[name] = [(gap**2).sum() / total if total > 1e-20 else 0.0 for gap in (alone, together)]
    frame = pd.DataFrame(shares, ["alone", "with interactions"]).T
    return frame.sort_values("with interactions", ascending=False, kind="stable")


def importance(selection: Selection, learner: str | None = None) -> Figure:
    learner = learner_with(selection, learner)
    shares = 100 * effects(selection, learner)
    made, (axes,) = style.figure(
        f"{learner} on {selection.stream.name}: which parameters matter",
        f"Over the grid's {len(selection.among(selection.settings.of[learner])):,} settings, "
        f"scored on {selection.stream.rows(selection.start):,} rows. A wider axis makes a parameter matter more.",
        height=1.5 + 0.42 * len(shares),
    )
    entries: dict[str, Artist] = {}
    for i, (name, values) in enumerate(shares.items()):
        bars = axes.barh(
            np.arange(len(values)) + 0.4 * i - 0.2,
            values,
            0.4,
            color=style.COLOURS[4 * i],
            hatch="///" * i,
            edgecolor="white",
        )
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
        entries[str(name)] = bars[0]
    axes.set_yticks(range(len(shares)), [style.plain(name, 30) for name in shares.index])
    axes.set(xlabel=f"share of the variance of {selection.metric} (%)", xlim=(0, max(1, 1.12 * shares.max(axis=None))))
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    style.legend(made, entries)
    return made
