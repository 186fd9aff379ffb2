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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("RBF1", [90.75, 72.02, 71.98, 73.08]),
        ("RBFD", [86.71, 60.15, 60.38, 59.99]),
        ("HYP1", [77.32, 68.68, 68.52, 69.43]),
        ("LED1", [48.78, 15.40, 15.51, 15.40]),
        ("ELEC", [74.46, 74.87, 73.23, 81.70]),
    ],
)
def test_filtered_presets_come_near_moa_behind_a_relu_layer(data, name, expected):
    layer = RAW | {"bias": False}
    filtered = layer | {"base": MOA_SGD | {"learning_rate": 0.0005}}
    grid = [
        Grid("knn-f", **layer),
        Grid("sgd-f", **filtered),
        Grid("lb-sgd-f", base=filtered),
        Grid("ht-sgd-f", leaf=filtered),
    ]
    stream = Stream(data / FILES[name], rows=None if name == "ELEC" else 10_000)
    found = accuracies(stream, grid, seeds=10)
    print(name, found.round(2))
    assert found == pytest.approx(expected, abs=2)
