"""The critical-difference diagram."""

import numpy as np
from matplotlib.figure import Figure

from learners.errors import InputError
from orchestrator.ranking import maths
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.statistics import ALPHA
from orchestrator.report import style
from orchestrator.report.saving import SIDE_LABEL

TESTS = {"nemenyi": "Nemenyi's test", "wilcoxon": "Wilcoxon's test with Holm's correction"}


def cliques(alike: np.ndarray) -> list[tuple[int, int]]:
    """The first and last of each longest run of entrants in which every pair is alike. That is a square table."""
    runs: list[tuple[int, int]] = []
    for first in range(len(alike)):
        last = first
        while last + 1 < len(alike) and alike[last + 1, first : last + 1].all():
            last += 1
        if last > first and (not runs or last > runs[-1][1]):
            runs.append((first, last))
    return runs


def critical_difference(standings: Standings, test: str = "nemenyi") -> Figure:
    tests = standings.tests
    if tests is None:
        raise InputError(f"A critical-difference diagram needs two {standings.entrant}s with scores on two data sets.")
    ranks = tests.average_ranks.sort_values(kind="stable")
    difference = tests.critical_difference
    study = standings.study
    count = len(ranks)
    if test == "nemenyi":
        groups = cliques(abs(np.subtract.outer(ranks.to_numpy(), ranks.to_numpy())) < difference)
    else:
        groups = cliques(tests.wilcoxon.loc[ranks.index, ranks.index].to_numpy() > ALPHA)
    above = 2.6 if test == "nemenyi" else 1.2  # the room for the axis, and for the critical difference
    half = (count + 1) // 2
    longest = max(len(maths.as_text(study.look.name(name))) for name in ranks.index)
    first_label = 0.6 + 0.4 * len(groups)
    step = 1 if longest <= 28 else 2.2
    depth = first_label + step * (half - 0.4)
    title = f"Average rank by {study.look.name(standings.metric)} on {tests.streams} data sets"
    if standings.averages:
        title += ", conditions averaged"
    subtitle = f"A bar joins those that {TESTS[test]} cannot tell apart at {ALPHA}. Friedman: {tests.friedman_p}."
    if any(selection.method == "hindsight" for selection in standings.selections):
        subtitle += " Settings were chosen in hindsight."
    figure, (axes,) = style.figure(title, subtitle, height=1 + 0.24 * (depth + above))
    axes.set_axis_off()
    if standings.left_out:
        figure.supxlabel(style.plain(" ".join(standings.left_out), 110), fontsize=8, color="#444444")
    right = max(count, 1 + difference) if test == "nemenyi" else count
    gap = 0.04 * (right - 1)
    axes.set(xlim=(1 - 1.5 * gap, right + 1.5 * gap), ylim=(depth, -above))  # the layout makes room for the labels
    axes.plot([1, count], [0, 0], color="black", linewidth=1)
    for tick in range(1, count + 1, -(-count // 12)):
        axes.plot([tick, tick], [0, -0.25], color="black", linewidth=1)
        axes.text(tick, -0.35, str(tick), ha="center", va="bottom", size=9)
    if test == "nemenyi":
        axes.plot([1, 1 + difference], [-1.6, -1.6], color="black", linewidth=1, marker="|")
        widened = ", widened to hold the level" if tests.widened else ""
        axes.text(1, -1.8, f"critical difference {difference:.2f}{widened}", va="bottom", size=9)
    for i, (name, value) in enumerate(ranks.items()):
        if i < half:
            side = -1
            end = 1.0
            level = i
        else:
            side = 1
            end = right
            level = count - 1 - i
        y = first_label + step * level
        colour = style.learner(study, str(name))["color"] if standings.entrant == "learner" else "#444444"
        axes.plot([value, value, end + side * gap], [0, y, y], color=colour, linewidth=1.1)
        label = style.plain(f"{study.look.name(str(name))} ({value:.2f})", 36)
        size = 9 if step == 1 else 7.5
        alignment = "left" if side > 0 else "right"
        axes.text(end + side * 1.5 * gap, y, label, ha=alignment, va="center", size=size, gid=SIDE_LABEL)
    for i, (first, last) in enumerate(groups):
        span = ranks.iloc[first] - gap / 4, ranks.iloc[last] + gap / 4
        axes.plot(span, [0.4 + 0.4 * i] * 2, color="black", linewidth=3, solid_capstyle="round")
    return figure
