"""ROC, precision-recall and calibration curves of the chosen settings. They cover the whole stream."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from learners.errors import InputError
from orchestrator.evaluation.scoring.metric import ratio
from orchestrator.ranking.layout import number
from orchestrator.ranking.selection import Selection
from orchestrator.ranking.study import over_seeds
from orchestrator.report import style
from orchestrator.report.comparisons import leading

FEWEST_ROWS = 10  # of a calibration bin that is drawn
_GUIDE: dict[str, Any] = style.BASELINE["majority"] | {"zorder": 1.5}


def roc(selection: Selection, top: int = 4) -> Figure:
    stream = selection.stream
    rates = stream.study.array("false_positive_rate", "false_positive_rate")
    recalls = over_seeds(stream.array("roc_curve", "config", "false_positive_rate", "seed"))

    def curve(config: int) -> tuple[np.ndarray, ...]:
        return np.r_[0, rates], np.r_[0, recalls[config]]

    figure, axes, entries = _draw(selection, top, "ROC curves", "auc", curve)
    (entries["chance"],) = axes.plot([0, 100], [0, 100], **_GUIDE)
    axes.set(xlabel="false-positive rate (%)", ylabel="recall (%)")
    style.legend(figure, entries)
    return figure


def precision_recall(selection: Selection, top: int = 4) -> Figure:
    stream = selection.stream
    recalls = stream.study.array("recall_level", "recall_level")
    precisions = over_seeds(stream.array("precision_recall_curve", "config", "recall_level", "seed"))
    figure, axes, entries = _draw(
        selection, top, "precision against recall", "average_precision", lambda config: (recalls, precisions[config])
    )
    support = stream.array("support", "seed", "label").sum(0)
    share = support[1] / support.sum() if _binary(selection) else 1 / np.count_nonzero(support)
    entries["chance"] = axes.axhline(100 * share, **_GUIDE)
    axes.set(xlabel="recall (%)", ylabel="precision (%)")
    style.legend(figure, entries)
    return figure


def calibration(selection: Selection, top: int = 4) -> Figure:
    rows, predicted, observed = (
        np.nan_to_num(selection.stream.array(f"calibration_{name}", "config", "probability_bin", "seed"))
        for name in ("rows", "predicted", "observed")
    )

    def curve(config: int) -> tuple[np.ndarray, ...]:
        drawn = rows[config].sum(1) >= FEWEST_ROWS
        weights = rows[config][drawn]
        return tuple(
            ratio((shares[config][drawn] * weights).sum(1), weights.sum(1)) for shares in (predicted, observed)
        )

    figure, axes, entries = _draw(selection, top, "calibration", "brier", curve)
    (entries["calibrated"],) = axes.plot([0, 100], [0, 100], **_GUIDE)
    axes.set(xlabel="probability given (%), in ten bins", ylabel="share that were of the class (%)")
    style.legend(figure, entries)
    return figure


def _binary(selection: Selection) -> bool:
    return selection.stream.array("classes").item() == 2 <= selection.stream.study.results.sizes.get("label", 1)


def _draw(
    selection: Selection, top: int, title: str, metric: str, curve: Callable[[int], tuple[np.ndarray, ...]]
) -> tuple[Figure, Axes, dict[str, Artist]]:
    stream = selection.stream
    scores = over_seeds(stream.array(metric, "config", "seed"))
    known = selection.only(np.flatnonzero(~np.isnan(scores)))
    if len(selection.order) and not len(known.order):
        raise InputError(f"No setting has {metric} on {stream.name!r}, so there is nothing to draw.")
    configs = leading(known, top)
    names = stream.array("class_names", "label")
    positive = "Each class in turn"
    if stream.positive is not None and stream.has_all_classes and (_binary(selection) or title != "calibration"):
        positive = f"The class {str(names[stream.positive])!r}"
    figure, (axes,) = style.figure(
        f"{stream.title}: {title}",
        f"{positive} against the rest, on all {stream.rows():,} rows. Settings are chosen by {selection.metric}.",
    )
    entries: dict[str, Artist] = {}
    for i, (config, (name, look)) in enumerate(
        zip(configs, style.of_settings(stream.study, configs).items(), strict=True)
    ):
        x, y = curve(config)
        look |= {"markevery": (0.025 * i, 0.1) if len(x) > 10 else 1, "linewidth": 1.2}
        label = f"{name} ({stream.study.look.name(metric)} {number(scores[config], metric)})"
        (entries[label],) = axes.plot(100 * x, 100 * y, clip_on=False, **look)
    axes.set(xlim=(0, 100), ylim=(0, 100))
    return figure, axes, entries
