"""Plots of how one method's score changes across data sets: without one of its parts, or with a parameter's value."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from learners.errors import InputError, suggest
from orchestrator.ranking.ablation import Ablation
from orchestrator.ranking.layout import how_chosen
from orchestrator.ranking.selection import Selection
from orchestrator.ranking.settings import is_number
from orchestrator.ranking.standings import Standings
from orchestrator.report import style
from orchestrator.report.wild_targets import compared_without_wild_targets
from orchestrator.results.conditions import shown

_MOST_MARKED = len(style.MARKERS)  # data sets that the legend names
_MOST_TICKS = 8


def ablation(standings: Standings, method: str) -> Figure:
    study = standings.study
    name = study.look.name
    found = Ablation(standings, method)
    figure, (axes,) = style.figure(
        f"Ablation of {name(method)}",
        f"Bars are means over the data sets. {how_chosen(standings)}",
        height=1.7 + 0.6 * len(found.variants),
    )
    factor = 100 if found.about.fraction else 1
    places = np.arange(len(found.variants))
    means = [factor * found.overall(variant) for variant in found.variants]
    colours = [style.learner(study, variant)["color"] for variant in found.variants]
    axes.barh(places, means, 0.7, color=colours, alpha=0.6)
    changes = factor * np.array([found.mean_changes(variant) for variant in found.variants])
    data_sets = list(found.standings.data_sets)
    offsets = np.linspace(-0.35, 0.35, len(data_sets) + 2)[1:-1]
    entries: dict[str, Artist] = {}
    for i, data_set in enumerate(data_sets):
        label, marker = _marked(name(data_set), i, len(data_sets))
        (entries[label],) = axes.plot(changes[:, i], places + offsets[i], linestyle="", **marker)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(places, [style.plain(name(variant), 22) for variant in found.variants])
    axes.set_ylim(len(places) - 0.5, -0.5)
    axes.grid(False, axis="y")
    axes.use_sticky_edges = False
    axes.set_xlabel(style.plain(f"change in {name(standings.metric)}{found.unit}"))
    style.legend(figure, entries)
    return figure


def sensitivity(standings: Standings, x: str, learner: str | None) -> Figure:
    study = standings.study
    name = study.look.name
    standings = compared_without_wild_targets(standings)
    learner = _learner_varying(standings, x, learner)
    axis = study.settings.axes[x]
    configs = study.settings.of[learner]
    codes = np.unique(axis.codes[configs][axis.codes[configs] >= 0])
    values = [axis.values[code] for code in codes]
    groups = [configs[axis.codes[configs] == code] for code in codes]
    scores = pd.DataFrame(
        {
            data_set: np.mean([_chosen_scores(selection, groups) for selection in selections], axis=0)
            for data_set, selections in standings.data_sets.items()
        }
    ).dropna(axis=1, how="all")
    if scores.empty:
        raise InputError(f"{learner} has no score, so there is nothing to draw.")
    changes, unit = _from_the_best(scores, standings)

    figure, (axes,) = style.figure(
        f"{name(learner)}: {name(standings.metric)} against {name(x)}",
        f"The other parameters are chosen anew for each value. {how_chosen(standings)}",
    )
    numeric = all(map(is_number, values))
    places = np.array(values if numeric else range(len(values)), float)
    offsets = np.linspace(-0.25, 0.25, scores.shape[1] + 2)[1:-1]
    entries: dict[str, Artist] = {}
    for i, data_set in enumerate(changes):
        label, marker = _marked(name(str(data_set)), i, scores.shape[1])
        if numeric:
            (entries[label],) = axes.plot(places, changes[data_set], linewidth=0.6, **marker)
        else:  # words have no order, so no line joins them
            (entries[label],) = axes.plot(places + offsets[i], changes[data_set], linestyle="", **marker)
    colour = style.learner(study, learner)["color"]
    mean, means = _means(changes, standings)
    if numeric:
        (entries[mean],) = axes.plot(places, means, color=colour, linewidth=2.2)
    else:
        entries[mean] = axes.hlines(means, places - 0.3, places + 0.3, color=colour, linewidth=2.2)
        axes.grid(False, axis="x")
    if numeric and places[0] > 0 and places[-1] / places[0] >= 5:
        axes.set_xscale("log")
    step = -(-len(values) // _MOST_TICKS) if numeric else 1
    axes.set_xticks(places[::step], [style.plain(name(shown(value)), 14) for value in values[::step]])
    axes.minorticks_off()
    style.note_omitted_rows(axes, standings.selections)
    axes.set_xlabel(style.plain(name(x)))
    axes.set_ylabel(f"{style.plain(name(standings.metric))} against the\nbest value{unit}")
    style.legend(figure, entries)
    return figure


def _means(changes: pd.DataFrame, standings: Standings) -> tuple[str, pd.Series]:
    """The kind of mean over the data sets, and its values. Changes that are shares take the geometric one."""
    if not standings.about.is_ratio_scale:
        return "mean", changes.mean(axis=1, skipna=False)
    roots = (1 + changes / 100) ** (1 / changes.shape[1])
    return "geometric mean", 100 * (roots.prod(axis=1, skipna=False) - 1)


def _marked(data_set: str, position: int, count: int) -> tuple[str, dict[str, Any]]:
    """A data set's entry in the legend, and its look. Colours are left to the learners."""
    named = count <= _MOST_MARKED
    marker = style.MARKERS[position if named else 0]
    look = {"color": "#444444", "marker": marker, "markersize": 5, "markerfacecolor": "white", "markeredgewidth": 0.7}
    return data_set if named else "a data set", look


def _learner_varying(standings: Standings, x: str, learner: str | None) -> str:
    """This learner, or else the best one, of those that have several values of the parameter."""
    varied = standings.study.settings.varied
    if learner is not None and learner not in varied:
        raise InputError(f"The results have no learner {learner!r}. {suggest(learner, varied)}")
    candidates = [name for name in standings.entrants if learner in (None, name)]
    for name in candidates:
        if x in varied[name]:
            return name
    known = dict.fromkeys(parameter for name in candidates for parameter in varied[name])
    raise InputError(
        f"This plot needs scores of {learner or 'a learner'} with several values of {x}. "
        f"What varies: {', '.join(known) or 'nothing'}."
    )


def _chosen_scores(selection: Selection, groups: list[np.ndarray]) -> list[float]:
    """The reported score of what is chosen within each group of settings."""
    picked = map(selection.pick, groups)
    return [rows[0][selection.metric] if rows else np.nan for rows in picked]


def _from_the_best(scores: pd.DataFrame, standings: Standings) -> tuple[pd.DataFrame, str]:
    """Each score against the best of its data set, which is a column; and their unit, after a space."""
    best = scores.max() if standings.sign > 0 else scores.min()
    if standings.about.is_ratio_scale:
        return 100 * (scores / best - 1), " (%)"
    if standings.about.fraction:
        return 100 * (scores - best), " (points)"
    return scores - best, ""
