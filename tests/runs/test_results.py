import json
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from sklearn import metrics

from orchestrator.results.coordinates import config_coordinates
from streamsweep import Grid, InputError, Model, Stream, cube, load, rank, run
from tests.support import build, drive, events, mixed_rows

GRID = Grid("rpl", activation=["relu", "rbf"], gamma=[0.1, 1], neurons=[5, 30]) + Grid("no-change")


def quick(*args, **options):
    return run(*args, workers=0, progress=False, **options)


@pytest.fixture(scope="module")
def stream():
    x, y, _ = mixed_rows(503, classes=4)
    return Stream.from_arrays(x, y, labelled=0.7, delay=2, holdout=0.15)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, stream):
    folder = tmp_path_factory.mktemp("run")
    quick({"mixed é": stream, "sea": {"generator": "sea", "rows": 300}}, GRID, seeds=[0, 3], periods=10, out=folder)
    return folder


def test_every_metric_equals_scikit_learns(folder, stream):
    data, results = stream.load(0), load(folder).sel(stream="mixed é", seed=0)
    chunk, y = events(data.x, data.y, labelled=0.7, delay=2, holdout=0.15), np.array(data.y)
    repeat, majority = (
        drive(build([{"learner": name}], data.schema), chunk)[:, 0] for name in ("no-change", "majority")
    )
    for config, setting in enumerate(GRID.settings()):
        cell, predicted = results.sel(config=config), drive(build([setting], data.schema), chunk)[:, 0]
        right, recall = predicted == y, metrics.recall_score(y, predicted, average=None)
        expected = {
            "accuracy": right.mean(),
            "kappa": metrics.cohen_kappa_score(y, predicted),
            "kappa_t": 1 - (~right).sum() / (repeat != y).sum(),
            "kappa_m": 1 - (~right).sum() / (majority != y).sum(),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
            "g_mean": recall.prod() ** 0.25,
            "macro_f1": metrics.f1_score(y, predicted, average="macro"),
            "recall": recall,
            "holdout_accuracy": right[-75:].mean(),
            "confusion": metrics.confusion_matrix(y, predicted),
            "predicted": np.bincount(predicted, minlength=4),
            "period_accuracy": [right[np.arange(503) * 10 // 503 == period].mean() for period in range(10)],
            "rows": 503,
        }
        assert json.loads(cell.setting.item()) == setting
        for name, value in expected.items():
            np.testing.assert_allclose(cell[name], value, atol=1e-12, err_msg=name)


def test_results_open_with_plain_xarray(folder):
    script = "import sys, xarray; xarray.open_dataset(sys.argv[1]).load(); assert 'streamsweep' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, folder / "results.nc"], check=True)
    results = xr.load_dataset(folder / "results.nc")
    assert results.period_accuracy.sizes == {"stream": 2, "config": 7, "seed": 2, "period": 10}
    assert results.stream.values.tolist() == ["mixed é", "sea"]
    np.testing.assert_array_equal(results.gamma, [np.nan, np.nan, 0.1, 1, 0.1, 1, np.nan])
    assert results.activation.values.tolist() == ["relu"] * 2 + ["rbf"] * 4 + [""]
    assert results.class_names.sel(stream="sea").values.tolist()[2:] == ["", ""]
    assert len(set(results.content_hash.values.ravel())) == 3  # only the generator follows the seed
    assert (results.status == "ok").all()
    assert (results.device == "cpu").all()
    assert (results.seconds > 0).all()
    assert (results.kappa_t.sel(config=6) == 0).all()
    assert results.attrs["format_version"] == 2


def test_one_class_one_row_and_unlabelled_rows():
    streams = {
        "one class": (np.zeros((5, 1)), ["a"] * 5),
        "one row": (np.zeros((1, 1)), ["a"]),
        "gaps": (np.zeros((4, 1)), ["b", None, "b", "a"]),
    }
    results = quick(streams, Grid("rpl") + Grid("no-change")).sel(seed=0)
    assert results.rows.values.tolist() == [[5, 5], [1, 1], [3, 3]]
    assert results.accuracy.sel(config=1).values.tolist() == [1, 1, 1 / 3]
    assert results[["kappa", "kappa_t", "kappa_m"]].sel(stream="one class").isnull().all().to_dataarray().all()
    assert "one class" in str(rank(results, metric="kappa"))


def test_detail_is_dropped_when_it_is_too_large(folder, monkeypatch):
    expected = load(folder)
    monkeypatch.setattr("orchestrator.evaluation.scoring.classes.DETAIL_BYTES", 10)
    monkeypatch.setattr("orchestrator.results.netcdf._stored", lambda *_: None)
    by_class = [name for name in expected if name.startswith("period_") and name.endswith(("_hits", "_predicted"))]
    xr.testing.assert_equal(load(folder), expected.drop_vars([*by_class, "confusion"]))


def test_coordinates_are_typed_and_never_take_a_reserved_name():
    settings = [
        {"learner": "a", "rows": 1, "k": "auto", "bias": True, "base": {"learner": "b", "depth": 2}},
        {"learner": "a", "rows": 2, "k": 0.5, "bias": False},
    ]
    found = {
        name: c[1].tolist() for name, c in config_coordinates(list(map(json.dumps, settings)), [], ["rows"]).items()
    }
    assert (found["param_rows"], found["k"], found["bias"]) == ([1, 2], ["auto", "0.5"], [True, False])
    assert (found["base"], found["base__depth"][0]) == (["b", ""], 2)


def test_cube_has_an_axis_for_each_varied_parameter(folder):
    results = load(folder)
    shaped = cube(results, "rpl")
    assert set(shaped.accuracy.dims) == {"stream", "seed", "activation", "gamma", "neurons"}
    assert shaped.momentum == 0.3
    np.testing.assert_array_equal(shaped.accuracy.sel(activation="rbf", gamma=1, neurons=30), results.accuracy[:, 5])
    for gamma in (0.1, 1):
        np.testing.assert_array_equal(shaped.kappa.sel(activation="relu", gamma=gamma, neurons=5), results.kappa[:, 0])
    ragged = cube(results.isel(config=[2, 3, 4]))
    assert ragged.accuracy.sel(gamma=1, neurons=30).isnull().all()
    assert cube(results, "no-change").accuracy.dims == ("stream", "seed")
    with pytest.raises(InputError, match="Did you mean 'rpl'"):
        cube(results, "rlp")


def test_words_can_be_the_axes_of_a_plot():
    grid = Grid("rpl", activation=["relu", "sigmoid"], neurons=[5, 9])
    results = quick({name: {"generator": name, "rows": 50} for name in ("sea", "led")}, grid).squeeze("seed")
    for scores in cube(results).accuracy.sel(neurons=5), results.accuracy[:, 0]:
        assert scores.plot(ax=Figure().subplots())


def test_the_kappas_of_ten_rows_worked_by_hand():
    # labels     a a b b b a b b a a
    # no-change  a a a b b b a b b a   6 right, and says a 5 times
    # majority   a a a a a b a b b b   3 right, and says a 6 times
    results = quick((np.zeros((10, 1)), list("aabbbabbaa")), Grid("no-change") + Grid("majority")).squeeze()
    np.testing.assert_allclose(results.accuracy, [0.6, 0.3])
    np.testing.assert_allclose(results.kappa, [0.2, -0.4])  # the labels are half and half, so chance is 0.5
    np.testing.assert_allclose(results.kappa_t, [0, -0.75])
    np.testing.assert_allclose(results.kappa_m, [3 / 7, 0])


@pytest.mark.slow
def test_the_best_setting_comes_back_with_its_types(tmp_path):
    grid = Grid("filtered", bias=[True, False], base=["naive-bayes", {"learner": "sgd", "row_weights": False}])
    grid += Grid("filtered", neurons=5) + Grid("ht", leaf=["majority", {"learner": "sgd"}])
    quick({"größe 流": {"generator": "sea", "rows": 60}}, grid, out=tmp_path)
    plain = xr.load_dataset(tmp_path / "results.nc")
    for config, setting in enumerate(grid.settings()):
        best = rank(plain.sel(config=config)).best("größe 流")
        assert json.dumps(Model(**best).setting, sort_keys=True) == json.dumps(setting, sort_keys=True)
