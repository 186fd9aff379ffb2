"""Keeping a wild target, which gives every setting the same huge error, from hiding all else in a plot."""

import numpy as np

from orchestrator.evaluation.scoring.errors.metrics import NAIVE
from orchestrator.ranking.boundaries import SWAMPING
from orchestrator.ranking.selection import Selection
from orchestrator.ranking.standings import Standings
from orchestrator.ranking.study import StreamScores

_MOST_WILD = 0.03  # of the periods; more are a part of the data
_FEWEST_PERIODS = 5


def wild_periods(stream: StreamScores) -> np.ndarray:
    """For each period, whether it has a wild target, or no-change repeats one in it.

    Such a period alone has many times the squared deviations of all ordinary ones together.
    """
    wild = np.zeros(stream.periods, bool)
    used = np.count_nonzero(stream.period_rows.any(axis=0))
    if not stream.holds("period_target_std") or used < _FEWEST_PERIODS:
        return wild
    means = stream.array("period_target_mean", "seed", "period")
    variances = stream.array("period_target_std", "seed", "period") ** 2
    squares = np.nansum(stream.period_rows * (variances + (means - np.nanmedian(means)) ** 2), axis=0)
    largest_first = np.sort(squares)[::-1]
    for count in range(max(1, int(_MOST_WILD * used)), 0, -1):
        limit = SWAMPING * largest_first[count:].sum()
        if largest_first[count - 1] > limit > 0:
            echoes = np.nansum(stream.period_rows * stream.by_period("rmse", NAIVE) ** 2, axis=0) > limit
            wild = squares > limit
            return wild | (echoes & (wild.cumsum() > 0))
    return wild


def without_wild_targets(selection: Selection) -> Selection:
    """The same choice, scored without the periods of wild targets if any others are left."""
    wild = wild_periods(selection.stream)
    if not wild.any() or not selection.stream.period_rows[:, selection.start :][:, ~wild[selection.start :]].any():
        return selection
    return selection.on(selection.stream.without(wild))


def compared_without_wild_targets(standings: Standings) -> Standings:
    """The standings of the learners, with each stream scored so."""
    selections = list(map(without_wild_targets, standings.selections))
    return standings if selections == standings.selections else Standings(selections, "learner")
