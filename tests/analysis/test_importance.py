"""Importance on unions of grids, on samples, and on grids with gaps."""

import numpy as np
import pytest

from orchestrator.ranking.study import Study
from orchestrator.ranking.unions import grids_of
from streamsweep import Grid, Stream, merge, plots
from tests.analysis.conftest import quick

SEA = Stream.generate("sea", rows=20)


class Constant:
    def __init__(self, a=0, b=0, c=0):
        pass

    def predict_one(self, x):
        return 0

    def learn_one(self, x, y):
        pass


def panels(results, score):
    """For each panel, the parameters' shares alone."""
    results["made_up"] = results.accuracy * 0 + score
    found = []
    for axes in plots.importance(results, metric="made_up").axes:
        names = [label.get_text() for label in axes.get_yticklabels()]
        found.append(dict(zip(names, axes.containers[0].datavalues.round(6), strict=True)))
    return found


def test_each_grid_of_a_union_has_its_own_shares():
    first, second = Grid(Constant, a=[0, 1], b=[0, 2]), Grid(Constant, a=[50, 53], b=70, c=[5, 6])
    for results in quick(SEA, first + second), merge([quick(SEA, first), quick(SEA, second)]):
        assert panels(results, results.a + results.b + results.c) == [{"b": 80, "a": 20}, {"a": 90, "c": 10}]
    assert panels(results.isel(config=[5, 4]), results.c) == [{"c": 100}]


@pytest.mark.parametrize(
    "parts",
    [
        [Grid(Constant, a=[0, 1, 2]), Grid(Constant, b=[0, 1]), Grid(Constant, c=[1, 2])],
        [Grid(Constant, a=[1, 2]), Grid(Constant, a=[1, 2], b=[3, 4])],
        [Grid("rpl", neurons=[2, 3]), Grid("rpl", neurons=[2, 4], activation=["relu", "rbf"], gamma=[0.1, 3])],
        [Grid("rpl", neurons=[2, 3]), Grid("rpl", sample=5, momentum={"from": 0.1, "to": 0.2})],
        [Grid("temporal", base=Grid("rpl", neurons=[2, 3])), Grid("temporal", base=Grid("rpl", momentum=[0, 0.2]))],
    ],
    ids=["shared defaults", "unstated default", "conditional", "sample", "nested"],
)
def test_the_grids_are_found_again(parts):
    study = Study(quick(SEA, sum(parts)))
    (learner,) = study.settings.of
    found = [[study.settings.dicts[config] for config in grid] for grid in grids_of(study, learner)]
    assert len(found) == len(parts)
    for settings, part in zip(found, parts, strict=True):
        assert len(settings) == len(part)
        assert all(setting in settings for setting in part.settings())


def test_the_parts_of_a_full_grid_count_as_one():
    results = quick(SEA, sum(Grid(Constant, a=[0, 1], b=b) for b in (0, 2)))
    assert panels(results, results.a + results.b) == [{"b": 80, "a": 20}]


def test_parameters_that_vary_together_are_not_counted_twice():
    results = quick(SEA, sum(Grid(Constant, a=n, b=n, c=n) for n in (1, 2)))
    (shares,) = panels(results, results.a)
    assert list(shares.values()) == pytest.approx([100 / 3] * 3)


def test_a_sample_credits_the_parameter_that_matters():
    span = {"from": 0.1, "to": 0.9}
    results = quick(SEA, Grid("rpl", neurons=2, sample=64, momentum=span, learning_rate=span))
    (shares,) = panels(results, results.momentum)
    assert shares["momentum"] > 85
    assert sum(shares.values()) <= 100
    assert np.isfinite(plots.heat_map(results, metric="made_up").axes[0].collections[0].get_array()).any()
