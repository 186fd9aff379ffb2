"""What the plots share. Colours are Okabe and Ito's, then Tol's. No series is told apart by its colour alone."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orchestrator.evaluation.scoring import metric_named
from orchestrator.ranking import maths
from orchestrator.ranking.layout import with_unit
from orchestrator.ranking.selection import Selection
from orchestrator.ranking.study import Study
from orchestrator.ranking.tables import one_line

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#882255", "#999933", "#332288")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">")
BASELINE: dict[str, dict[str, Any]] = {
    "no-change": {"color": "black", "linestyle": (0, (4, 2)), "linewidth": 1},
    "majority": {"color": "#777777", "linestyle": (0, (1, 2)), "linewidth": 1.2},
}
WIDTH = 7.5  # inches
_REACH = 4  # times the range of the bulk of some values, beyond which one is left off a plot


def plain(text: str, width: int = 90) -> str:
    """Wrap text, and let only its formulas be read as mathematics."""
    lines = maths.wrap(one_line(text), width, max_lines=3, placeholder=" ...")
    return maths.written("\n".join(lines), lambda part: part.replace("$", r"\$"), lambda formula: f"${formula.tex}$")


def series(i: int) -> dict[str, Any]:
    return {"color": COLOURS[i % len(COLOURS)], "marker": MARKERS[i % len(MARKERS)], "markersize": 4}


def learner(study: Study, name: str) -> dict[str, Any]:
    """A learner's colour and marker, which are the same in every plot of a study."""
    order = list(dict.fromkeys([*study.look.learners, *study.settings.of]))
    look = series(order.index(name))
    return look | {"color": study.look.colours.get(name, look["color"])}


def of_settings(study: Study, configs: Iterable[int]) -> dict[str, dict[str, Any]]:
    """The label and look of each setting. Those of different learners stand for them, and take their looks."""
    configs = list(configs)
    learners = [study.settings.learner(config) for config in configs]
    if len(set(learners)) < len(learners):
        return {study.label(config): series(i) for i, config in enumerate(configs)}
    labels = map(study.look.name, learners) if study.look.learners else map(study.label, configs)
    distinct = list(dict.fromkeys(labels))
    if len(distinct) < len(configs):  # two have one display name
        distinct = [study.settings.label(config) for config in configs]
    return {label: learner(study, name) for label, name in zip(distinct, learners, strict=True)}


def metric_label(study: Study, metric: str) -> str:
    return plain(with_unit(metric, study.look))


def factor(metric: str) -> int:
    return 100 if metric_named(metric).fraction else 1


def figure(
    title: str, subtitle: str, height: float = 4.2, heights: tuple[int, ...] = (1,), shared_x: bool = True
) -> tuple[Figure, list[Axes]]:
    """A figure that pyplot does not know of, so that nothing has to close it."""
    canvas = Figure(figsize=(WIDTH, height), layout="constrained")
    panels = list(canvas.subplots(len(heights), sharex=shared_x, squeeze=False, height_ratios=heights)[:, 0])
    canvas.suptitle(plain(title, 75), fontweight="bold", fontsize=11)
    panels[0].set_title(plain(subtitle, 100), fontsize=8.5, color="#444444", gid="subtitle")
    return canvas, list(map(dressed, panels))


def figure_of(selection: Selection, title: str, subtitle: str, **layout: Any) -> tuple[Figure, list[Axes]]:
    """A `figure` of one stream's scores."""
    canvas, panels = figure(title, subtitle, **layout)
    note_omitted_rows(panels[0], [selection])
    return canvas, panels


def note_omitted_rows(axes: Axes, selections: Iterable[Selection]) -> None:
    """Tell of any rows that the scores leave out, in text that stays in print."""
    omitted = max(selection.stream.omitted_rows for selection in selections)
    if omitted:
        note = f"without {omitted:,} rows around wild targets"
        ground = {"facecolor": "white", "linewidth": 0, "pad": 1}
        axes.text(1, 0.99, note, transform=axes.transAxes, ha="right", va="top", size=7, bbox=ground, wrap=True)


def dressed(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#E6E6E6", linewidth=0.6)
    axes.set_axisbelow(True)
    return axes


def legend(canvas: Figure, entries: dict[str, Artist]) -> None:
    """Add a legend below the panels, which keep their size."""
    columns = max(1, min(4, 100 // (8 + max(len(maths.as_text(label)) for label in entries))))
    labels = [plain(label, 100) for label in entries]
    lines = -(-len(labels) // columns) + sum(label.count("\n") for label in labels)
    canvas.set_figheight(canvas.get_figheight() + 0.19 * lines)
    canvas.legend(
        list(entries.values()), labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=8.5
    )


def leave_out_extremes(axes: Axes, values: np.ndarray) -> None:
    """Limit the y axis to the values that lie near the bulk of these, such as all but the first prediction of 0."""
    values = values[np.isfinite(values)]
    if not len(values):
        return
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    near = values[(values >= low - _REACH * (high - low)) & (values <= high + _REACH * (high - low))]
    drawn_low, drawn_high = axes.dataLim.intervaly
    if high > low and (drawn_low < near.min() or drawn_high > near.max()):
        margin = 0.05 * np.ptp(near)
        axes.set_ylim(near.min() - margin, near.max() + margin)


def needs_log_scale(metric: str, values: np.ndarray) -> bool:
    """Whether these errors differ so much that the worst would hide the differences among the best."""
    values = values[np.isfinite(values)]
    return metric_named(metric).has_unit and len(values) > 0 and 0 < 10 * values.min() < values.max()


def no_change_line(axes: Axes, selection: Selection) -> dict[str, Artist]:
    level = selection.baselines()[0][selection.metric] * factor(selection.metric)
    if math.isnan(level):
        return {}
    return {selection.stream.study.look.name("no-change (baseline)"): axes.axhline(level, **BASELINE["no-change"])}
