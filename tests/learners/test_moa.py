"""Agreement with MOA and with the paper, on the real streams."""

import numpy as np
import pytest

from streamsweep import Grid, Stream, run
from tests.support import build, drive, events, setting

FILES = {
    "ELEC": "streams/elecNormNew.arff.xz",
    "COVT": "streams/covtypeNorm.arff.xz",
    "POKR": "streams/poker-lsn.arff.xz",
    **{name: f"moa/{name}.arff.gz" for name in ("RBF1", "RBFD", "HYP1", "LED1")},
}
RAW = {"scale": "none", "encoding": "index"}
MOA_SGD = RAW | {"learning_rate": 0.0001, "multiclass": "moa-binary", "missing": "zero", "row_weights": False}
SETTINGS = {
    "NaiveBayes": setting("naive-bayes"),
    "HoeffdingTree": setting("ht"),
    "kNN": setting("knn"),
    "SGD": setting("sgd", **MOA_SGD),
    "SGDMultiClass": setting("sgd", **MOA_SGD | {"multiclass": "moa-multiclass"}),
}


def accuracies(stream, grid, seeds=1):
    return 100 * run(stream, grid, seeds=range(seeds), workers=0, progress=False).accuracy.mean("seed").values[0]


@pytest.mark.parametrize("name", ["ELEC", "RBF1", "LED1"])
@pytest.mark.parametrize("learner", SETTINGS)
def test_predictions_are_moas(data, name, learner):
    stream = Stream(data / FILES[name]).load()
    expected = np.loadtxt(data / f"moa/predictions/{name}_{learner}.txt.gz", int, delimiter=",")[:, 0]
    found = drive(build([SETTINGS[learner]], stream.schema), events(stream.x, stream.y))[:, 0]
    assert (found == expected).mean() >= 0.9995
    if learner in ("NaiveBayes", "HoeffdingTree"):  # they differ only where MOA's votes underflow, which gives class 0
        assert not expected[found != expected].any()


def test_leaves_on_electricity(data):
    grid = Grid("ht", leaf=["nb-adaptive", "majority", "nb"]) + Grid("ht-knn")
    assert accuracies(data / FILES["ELEC"], grid) == pytest.approx([79.20, 75.72, 77.43, 82.49], abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "expected"), [("COVT", [80.31, 60.70]), ("POKR", [76.07, 68.92])])
def test_tree_and_sgd_on_the_long_streams(data, name, expected):
    assert accuracies(data / FILES[name], Grid("ht") + Grid("sgd", **MOA_SGD)) == pytest.approx(expected, abs=0.3)


@pytest.mark.slow
def test_ensembles_on_electricity(data):
    found = accuracies(data / FILES["ELEC"], ["lb-ht", "arf", "bagging", "adwin-bagging"], seeds=5)
    assert found == pytest.approx([89.8, 89.4, 82.4, 84.4], abs=0.7)


# MOA's kNN-F, SGD-F, LB-SGD-F and HT-SGD-F behind one ReLU layer, drawn by java.util.Random with seed 1.
FILTERED = {
    "RBF1": [90.75, 72.02, 71.98, 73.08],
    "RBFD": [86.71, 60.15, 60.38, 59.99],
    "HYP1": [77.32, 68.68, 68.52, 69.43],
    "LED1": [48.78, 15.40, 15.51, 15.40],
    "ELEC": [74.46, 74.87, 73.23, 81.70],
}


def filtered_accuracies(data, name, seeds):
    layer = RAW | {"bias": False}
    inner = layer | {"base": MOA_SGD | {"learning_rate": 0.0005}}
    grid = [Grid("knn-f", **layer), Grid("sgd-f", **inner), Grid("lb-sgd-f", base=inner), Grid("ht-sgd-f", leaf=inner)]
    return accuracies(Stream(data / FILES[name], rows=None if name == "ELEC" else 10_000), grid, seeds)


def java_gaussians(seed):
    state = seed ^ 0x5DEECE66D

    def bits(count):
        nonlocal state
        state = (state * 0x5DEECE66D + 11) % 2**48
        return state >> (48 - count)

    while True:
        u, v = (2 * ((bits(26) << 27) + bits(27)) / 2**53 - 1 for _ in range(2))
        if 0 < (radius := u * u + v * v) < 1:
            yield from np.array([u, v]) * np.sqrt(-2 * np.log(radius) / radius)


@pytest.mark.slow
@pytest.mark.parametrize("name", FILTERED)
def test_filtered_presets_equal_moa_behind_the_same_layer(data, name, monkeypatch):
    def draw(activation, inputs, neurons, seed):
        numbers = java_gaussians(1)
        for _ in range(0, neurons, 16):
            yield np.fromiter(numbers, np.float32, 16 * inputs).reshape(16, inputs), np.zeros(16)

    monkeypatch.setattr("learners.features.layer.draw_neurons", draw)
    not_bagged = [0, 1, 3]  # bagging has random numbers of its own
    assert filtered_accuracies(data, name, 1)[not_bagged] == pytest.approx(
        np.take(FILTERED[name], not_bagged), abs=0.05
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", FILTERED)
def test_filtered_presets_come_near_moa_with_layers_of_their_own(data, name):
    expected = list(FILTERED[name])
    if name == "LED1":  # here kNN-F ranges from 47.7 to 59.7 over Java's seeds 1 to 10, and this is their mean
        expected[0] = 53.0
    assert filtered_accuracies(data, name, seeds=10) == pytest.approx(expected, abs=2)
