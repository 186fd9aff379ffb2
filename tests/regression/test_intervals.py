"""Prediction intervals, in runs and in models."""

import pickle

import numpy as np
import pytest

from orchestrator.evaluation.conformal import Conformal
from orchestrator.evaluation.schedule import Schedule
from streamsweep import Grid, InputError, Model, Stream, export, load, predictions, rank
from tests.regression.support import Smoother, rows, stream
from tests.runs.support import assert_same_scores, quick

X, Y = rows(600)
STREAMS = ["abalone", "air_quality_no2", "beijing_pm25", "bike", "fried", "house_8L", "metro_traffic", "trump_approval"]


def half_widths(errors, level, **labels):
    """Those of a learner that predicts 0, for each row."""
    chunk, _ = Schedule(len(errors), 0, **labels).events(np.zeros((len(errors), 1)), errors, 0, len(errors))
    return Conformal(1).advance(chunk, np.zeros((len(chunk), 1)), level)[chunk.asked, 0]


@pytest.mark.parametrize("level", [0.1, 0.6, 0.9, 0.93, 0.99])
@pytest.mark.parametrize("labels", [{}, {"delay": 10}, {"labelled": 0.3}])
def test_skewed_and_heavy_errors_are_covered_at_any_level(level, labels):
    errors = np.random.default_rng(0).standard_t(3, 30_000) + 0.5
    covered = abs(errors) <= half_widths(errors, level, **labels)
    assert covered.mean() == pytest.approx(level, abs=min(0.015, (1 - level) / 3))


@pytest.mark.parametrize("factor", [1e-3, 5, 1e3])
def test_coverage_holds_after_a_drift(factor):
    errors = np.random.default_rng(0).normal(size=4000) * np.repeat([1, factor], [3000, 1000])
    assert 0.88 <= np.mean((abs(errors) <= half_widths(errors, 0.9))[3000:]) <= 0.92


def test_one_wild_error_or_a_long_run_of_none_leaves_no_trace():
    errors = np.random.default_rng(0).normal(size=30_000)
    usual = half_widths(errors, 0.9)
    errors[500] = 1e30
    errors[2000:22_000] = 0
    widths = half_widths(errors, 0.9)
    assert widths[100:2000].max() < 2 * usual[100:].max()
    assert 0.88 <= np.mean((abs(errors) <= widths)[22_000:24_000]) <= 0.92


def test_only_labels_that_have_been_revealed_count():
    labels = {"delay": 7, "labelled": 0.5, "holdout": 0.1}
    expected = half_widths(Y, 0.9, **labels)
    chunk, shown = Schedule(600, 0, **labels).events(X, Y, 0, 600)
    hidden = np.where(np.isin(np.arange(600), shown[chunk.labelled]), Y, 1e3)
    np.testing.assert_array_equal(half_widths(hidden, 0.9, **labels), expected)
    row = shown[chunk.labelled][100]
    changed = half_widths(np.where(np.arange(600) == row, 1e3, Y), 0.9, **labels)
    assert np.argmax(changed != expected) == row + 8


def test_a_late_label_is_held_against_the_prediction_of_its_time():
    y = np.arange(2000.0) + 0.5
    frame = predictions(
        quick(stream(np.zeros((2000, 1)), y, delay=9), Grid("no-change"), intervals=0.9), data=(y[:, None] * 0, y)
    )
    assert (frame.upper - frame.predicted).iloc[-1] == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("labels", [{}, {"delay": 4, "labelled": 0.7}])
def test_runs_predictions_and_models_have_the_same_intervals(tmp_path, labels):
    data = stream(X, Y, holdout=0.1, **labels)
    results = quick(data, Grid(Smoother, rate=[0.05, 0.3]), intervals=0.85)
    frame = predictions(results, data=data, config=1)
    given = frame[np.isfinite(frame.upper)]
    assert 500 < len(given) < 599
    assert results.coverage[0, 1, 0] == pytest.approx(given.true.between(given.lower, given.upper).mean())
    assert results.interval_width[0, 1, 0] == pytest.approx((given.upper - given.lower).mean())
    ranked = rank(results).table.set_index("config").loc[1]
    assert ranked.interval_width == pytest.approx((frame.upper - frame.lower)[120:].mean())

    exported = export(quick(data, Grid(Smoother, rate=0.3)), tmp_path / "m.npz", data=data)
    fresh = Model(Smoother, rate=0.3).partial_fit(data.with_options(task="regression"))
    for model in exported, Model.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(exported)), fresh:
        np.testing.assert_array_equal(model.predict_interval(X[545:], 0.85), frame[["lower", "upper"]][545:])


def test_a_models_intervals_nest_and_asking_changes_nothing():
    model = Model("mean")
    assert model.predict_interval(X[:1]).tolist() == [[-np.inf, np.inf]]
    for x, y in zip(X[:200], Y, strict=False):
        model.predict_one(x)
        model.learn_one(x, y)
    uppers = [model.predict_interval(X[:1], level)[0, 1] for level in np.linspace(0.01, 0.9999, 50)]
    assert (np.diff(uppers) >= 0).all()
    assert (
        model.predict_interval(X).tolist() == Model("mean").partial_fit(X[:200], Y[:200]).predict_interval(X).tolist()
    )
    with pytest.raises(InputError, match="level must be a number > 0 and < 1"):
        model.predict_interval(X, 90)
    with pytest.raises(InputError, match="classes, which have no intervals"):
        Model("majority").partial_fit(X, Y > -7).predict_interval(X)


@pytest.mark.slow
def test_another_level_runs_again_and_is_never_mixed_in(tmp_path, capsys):
    data = stream(X, Y)
    grid = Grid(Smoother, rate=[0.05, 0.3])
    quick(data, grid + Grid(Smoother, rate=0.9), out=tmp_path, intervals=0.9)
    halved = quick(data, grid, out=tmp_path, intervals=0.5, progress=True)
    assert "Running 2 cells again, as they were stored without intervals = 0.5" in capsys.readouterr().err
    assert_same_scores(halved, quick(data, grid, intervals=0.5))
    assert np.isnan(load(tmp_path, all=True).coverage.values.ravel()).tolist() == [False, False, True]
    assert_same_scores(quick(data, grid, out=tmp_path, intervals=0.9, progress=True), quick(data, grid, intervals=0.9))
    assert "0 to run" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"intervals = 0.9 under \[evaluation\], or run\(intervals=0.9\)"):
        rank(quick(data, grid), "coverage")
    with pytest.raises(InputError, match="intervals must be a number > 0 and < 1, not True"):
        quick(data, grid, intervals=True)


@pytest.mark.slow
def test_the_committee_on_real_and_drifting_streams(data):
    streams = {name: Stream(data / f"regression/{name}.arff.xz", rows=4000) for name in STREAMS}
    streams["drift"] = Stream.generate("friedman", drift="recurring", at=[5000, 7500], rows=10_000)
    results = quick(streams, Grid("committee"), intervals=0.9)
    assert (abs(results.coverage - 0.9) <= 0.02).all()
    assert 0.88 <= results.period_coverage.sel(stream="drift", period=slice(50, 59)).mean() <= 0.92
    fried = Stream(data / "regression/fried.arff.xz", rows=10_000)
    assert quick(fried, Grid("committee"), intervals=0.95).interval_width.item() < 0.2 * np.ptp(fried.load().y)
