"""The plot of a regressor's predictions against the truth."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from learners.errors import InputError
from orchestrator.ranking.selection import Selection
from orchestrator.ranking.study import StreamScores
from orchestrator.report import style
from orchestrator.report.comparisons import leading
from orchestrator.report.timeline import Timeline
from orchestrator.report.wild_targets import wild_periods

_TRUTH = "#222222"


def against_truth(selection: Selection, top: int = 1) -> Figure:
    stream = selection.stream
    if not stream.holds("latest_target"):
        raise InputError("This plot needs the results of a regression run. For classes, draw over_time.")
    configs = leading(selection, top)
    seeds = stream.study.seeds
    seed = int(stream.scored[configs].sum(axis=0).argmax())  # the first that most of them have
    of_seed = f" With seed {seeds[seed]}." if len(seeds) > 1 else ""
    figure, (whole, latest) = style.figure(
        f"{stream.title}: predictions against the truth",
        f"Means by period above, and the last rows one by one below.{of_seed} {selection}",
        height=5.4,
        heights=(1, 1),
        shared_x=False,
    )
    entries = _draw_periods(whole, stream, configs, seed)
    _draw_latest(latest, stream, configs, seed)
    style.legend(figure, entries)
    return figure


def _draw_periods(axes: Axes, stream: StreamScores, configs: np.ndarray, seed: int) -> dict[str, Artist]:
    timeline = Timeline(stream)
    scored = stream.period_rows[seed] > 0
    x = timeline.at(stream.period_edges().mean(axis=0))[scored]
    means, deviations = (
        stream.array(f"period_target_{name}", "seed", "period")[seed, scored] for name in ("mean", "std")
    )
    predicted = means + stream.array("period_bias", "config", "seed", "period")[configs, seed][:, scored]
    entries: dict[str, Artist] = {}
    (entries["truth"],) = axes.plot(x, means, color=_TRUTH, linewidth=1.6)
    band = means - deviations, means + deviations
    entries["its standard deviation"] = axes.fill_between(x, *band, color="#E4E4E4", linewidth=0)
    for i, (label, look) in enumerate(style.of_settings(stream.study, configs).items()):
        (entries[label],) = axes.plot(x, predicted[i], linewidth=1, markevery=(0.025 * i, 0.1), **look)
    for row in timeline.at(stream.drifts):
        entries["drift"] = axes.axvline(row, color="#AAAAAA", linewidth=2, zorder=1)
    ordinary = ~wild_periods(stream)[scored]
    style.leave_out_extremes(axes, np.vstack([predicted, *band])[:, ordinary])
    axes.set_ylabel("mean of the period")
    timeline.label(axes)
    return entries


def _draw_latest(axes: Axes, stream: StreamScores, configs: np.ndarray, seed: int) -> None:
    rows = stream.array("stream_rows") + stream.study.array("latest", "latest")
    truth = stream.array("latest_target", "seed", "latest")[seed]
    predicted = stream.array("latest_prediction", "config", "seed", "latest")[configs, seed]
    axes.plot(rows, truth, color=_TRUTH, linewidth=1.2, marker=".", markersize=2.5)
    for i, look in enumerate(style.of_settings(stream.study, configs).values()):
        axes.plot(rows, predicted[i], linewidth=1, markevery=(0.025 * i, 0.1), **look)
    style.leave_out_extremes(axes, np.vstack([predicted, truth]))
    axes.set(xlabel="row", ylabel="value")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(x=0)
