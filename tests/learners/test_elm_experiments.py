"""The quicker of the ELM family's acceptance experiments. The benchmark runs them all."""

from functools import partial

import pytest

from benchmarks import elm_experiments as experiments


@pytest.mark.slow
@pytest.mark.parametrize(
    "experiment",
    [
        experiments.unlabelled_rows,
        partial(experiments.drift, names=("moons_swap",)),
        experiments.unbalanced_classes,
        partial(experiments.small_partitions, sizes=(25, 100)),
    ],
    ids=["unlabelled", "drift", "unbalanced", "small"],
)
def test_thresholds_are_met(data, experiment):
    _, rows = experiment(data)
    assert all(met for _, met in rows), rows
