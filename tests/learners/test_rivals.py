"""The adaptive trees, SAM-kNN, SRP, drift resets, temporal labels and the learners for imbalance."""

import numpy as np
import pandas as pd
import pytest

from learners.registry import find_learner
from learners.schema import Column, Schema
from streamsweep import Grid, Stream, run
from tests.learners.test_moa import FILES, accuracies
from tests.support import build, drive, events, mixed_rows, setting

DETERMINISTIC = {
    "HAT": setting("hat"),
    "EFDT": setting("efdt"),
    "Temporal1-HT": setting("temporal"),
    "DDM-NB": setting("drift-reset"),
    "DDM-HT": setting("drift-reset", base="ht"),
    "EDDM-NB": setting("drift-reset", detector="eddm"),
    "PageHinkley-NB": setting("drift-reset", detector="page-hinkley"),
    "HDDMA-NB": setting("drift-reset", detector="hddm-a"),
}
RANDOM = {"OOB": "oob", "UOB": "uob", "SRP10": "srp", "ROSE": "rose", "SAMkNN": "sam-knn"}
STREAMS = ["ELEC", "RBF1", "RBFD", "LED1"]


def moas(data, name, learner):
    return pd.read_csv(data / "moa/rivals.csv", index_col=["stream", "name"]).accuracy[name, learner]


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("learner", DETERMINISTIC)
def test_predictions_are_moas(data, name, learner):
    stream = Stream(data / FILES[name]).load()
    found = drive(build([DETERMINISTIC[learner]], stream.schema), events(stream.x, stream.y))[:, 0]
    assert 100 * (found == stream.y).mean() == pytest.approx(moas(data, name, learner), abs=0.1)
    if name != "RBFD":
        expected = np.loadtxt(data / f"moa/predictions/{name}_{learner}.txt.gz", int, delimiter=",")[:, 0]
        assert (found == expected).mean() >= 0.999


@pytest.mark.slow
@pytest.mark.parametrize("name", STREAMS)
def test_random_learners_come_near_moa(data, name):
    expected = [moas(data, name, learner) for learner in RANDOM]
    assert accuracies(data / FILES[name], list(RANDOM.values()), seeds=3) == pytest.approx(expected, abs=1.5)


def test_sam_knn_is_moas_until_it_first_compresses(data):
    stream = Stream(data / FILES["RBF1"], rows=5000).load()
    expected = np.loadtxt(data / "moa/predictions/RBF1_SAMkNN.txt.gz", int, delimiter=",")[:5000, 0]
    np.testing.assert_array_equal(
        drive(build([setting("sam-knn")], stream.schema), events(stream.x, stream.y))[:, 0], expected
    )


@pytest.mark.parametrize("base", ["ht", "rpl", "os-elm"])
@pytest.mark.parametrize("delay", [0, 5])
def test_temporal_is_its_base_on_rows_with_the_revealed_labels(base, delay):
    x, y, schema = mixed_rows(600, missing=0)
    lagged = [np.concatenate([np.zeros(delay + lag), y[: -delay - lag]]) for lag in (2, 1)]
    wide = np.column_stack([*lagged, x, np.diff(x[:, :4], axis=0, prepend=x[:1, :4])])
    columns = (Column("a", schema.classes), Column("b", schema.classes), *schema.columns, *map(Column, "cdef"))
    expected = drive(build([setting(base)], Schema(columns, schema.classes)), events(wide, y, delay=delay))
    bank = build([setting("temporal", base=base, labels=2, differences=True)], schema)
    np.testing.assert_array_equal(drive(bank, events(x, y, delay=delay), 70), expected)


def test_every_detector_finds_a_swap_of_the_classes():
    x = np.random.default_rng(0).normal(size=(6000, 2))
    y = (x[:, 0] + 0.5 * np.random.default_rng(1).normal(size=6000) > 0) ^ (np.arange(6000) >= 3000)
    grid = Grid("drift-reset", detector=["ddm", "eddm", "page-hinkley", "hddm-a", "adwin"])
    results = run(
        Stream.from_arrays(x, y, drifts=[3000]), grid + Grid("naive-bayes"), workers=0, progress=False
    ).squeeze()
    assert (results.drift_detection_delay[:5] < 500).all()
    assert (results.accuracy[:5] > results.accuracy[5] + 0.2).all()


@pytest.mark.parametrize("learner", ["arf", "srp", "lb-ht"])
def test_a_forests_planned_memory_covers_what_it_learns(learner):
    data = Stream.generate("rbf", rows=20_000).load()
    drive(bank := build([one := setting(learner)], data.schema), events(data.x, data.y))
    cost = find_learner(learner).cost(one, data.schema.weighing(20_000))
    used = bank._state_bytes(bank.get_state())[0]
    assert used < cost.own_bytes + cost.shared_bytes < 50 * used
