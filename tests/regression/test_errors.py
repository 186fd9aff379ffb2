"""The metrics of predicted numbers, from the tally to the ranking."""

import numpy as np
import pytest

from learners.bank import Forecast
from learners.gpu import to_device
from orchestrator.evaluation.loop import Evaluation
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring.errors.tally import ErrorTally
from orchestrator.evaluation.scoring.scorer import Truth
from orchestrator.ranking.study import Study
from orchestrator.store.checkpoints import Checkpoint
from streamsweep import Grid, InputError, Stream, load, merge, rank
from tests.regression.support import Smoother, rows, smoothed, stream, write_csv
from tests.runs.conftest import call  # noqa: F401
from tests.runs.support import assert_same_scores, quick

RATES = [0.01, 0.2, 0.9]
GRID = Grid(Smoother, rate=RATES)


def plain_scores(y, predicted, naive):
    known = ~np.isnan(y)
    y, errors, naive_errors = y[known], (predicted - y)[known], (naive - y)[known]
    return {
        "rmse": np.sqrt(np.mean(errors**2)),
        "mae": np.mean(abs(errors)),
        "r2": 1 - np.mean(errors**2) / np.var(y - y[0]),
        "mase": abs(errors).sum() / abs(naive_errors).sum(),
    }


@pytest.mark.parametrize(("offset", "step"), [(0, 0), (1e9, 0), (0, 1e9)])
def test_metrics_are_those_of_a_plain_loop_for_any_range_of_periods(offset, step):
    X, y = rows()
    y += offset + step * (np.arange(1000) < 100)
    y[5::50] = np.nan
    results = quick(stream(X, y, delay=3, drifts=[333]), GRID, periods=10)
    predicted, naive = smoothed(y, 0.9, 3), smoothed(y, 1, 3)
    scores = Study(results).streams[0]
    for name, expected in plain_scores(y, predicted, naive).items():
        assert results[name][0, 2, 0] == pytest.approx(expected, rel=1e-6)
        for start, stop in (0, 10), (3, 4), (2, 9):
            part = slice(100 * start, 100 * stop)
            expected = plain_scores(y[part], predicted[part], naive[part])[name]
            assert scores.score(name, start, stop)[2, 0] == pytest.approx(expected, rel=1e-6, abs=np.spacing(offset))
        third = plain_scores(y[300:400], predicted[300:400], naive[300:400])[name]
        assert results[f"period_{name}"][0, 2, 0, 3] == pytest.approx(third, rel=1e-6)
    np.testing.assert_array_equal(results.latest_prediction[0, 2, 0], predicted[-200:])
    np.testing.assert_array_equal(results.latest_target[0, 0], y[-200:])


def test_r2_of_a_constant_target_is_as_scikit_learn_has_it():
    results = quick(stream(np.zeros((7, 1)), [0.1] * 7), Grid("no-change"), period_rows=3)
    np.testing.assert_array_equal(results.period_r2.values.ravel(), [0, 1, np.nan])


def test_held_out_rows_and_drifts():
    X, y = rows(3000)
    y[1500:] += 100
    results = quick(stream(X, y, holdout=0.105, drifts=[1500]), Grid(Smoother, rate=0.02)).squeeze()
    errors = abs(smoothed(np.where(np.arange(3000) < 2685, y, np.nan), 0.02) - y)
    assert results.holdout_mae == pytest.approx(errors[2685:].mean())
    assert results.holdout_rmse == pytest.approx(np.sqrt(np.mean(errors[2685:] ** 2)))
    before = errors[500:1500].mean()
    assert results.drift_error_ratio == pytest.approx(errors[1500:2000].mean() / before)
    windows = errors[1500:2500].reshape(10, 100).mean(axis=1)
    assert results.drift_recovery == 100 * np.argmax(windows <= 1.2 * errors[2200:].mean()) > 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("halving", [None, {"first": 0.2, "keep": 2}])
def test_a_prediction_that_is_not_finite_neither_wins_nor_harms_others(halving):
    data = stream(*rows())
    grid = GRID + Grid(Smoother, rate=0.3, breaks=50, bad=["nan", "inf"])
    results = quick(data, grid, seeds=[0, 1], halving=halving, intervals=0.9)
    assert np.isposinf(results.rmse[0, 3:]).all()
    assert set(results.status.values[0, 3:].ravel()) == {"pruned" if halving else "diverged"}
    assert results.rmse[0, 1, 0] == quick(data, GRID).rmse[0, 1, 0]
    for metric in "rmse", "mae", "r2", "mase":
        for select in "prefix", "online", "hindsight":
            ranking = rank(results, metric, select=select)
            assert ranking.best()["rate"] == 0.2
            assert "nan" not in ranking.render().replace("bad=nan", "")


def test_states_resume_in_any_bank_with_the_very_same_sums():
    data = stream(*rows()).load()
    schedule = Schedule(1000, 0, labelled=0.6, delay=5, holdout=0.05, periods=7)

    def evaluation(rates):
        bank = Smoother(Grid(Smoother, rate=rates).settings(), data.schema, 0)
        return Evaluation(bank, data, schedule, {"intervals": 0.85})

    unbroken = evaluation(RATES)
    while not unbroken.done:
        unbroken.step()
    states = None
    for stop in 1, 3, 50, 411, 870, 1000:
        resumed = evaluation(RATES if stop < 400 else RATES[1:])
        if states:
            resumed.set_state(states[-len(resumed.bank.settings) :])
        while resumed.row < stop:
            resumed.step(stop)
        states = resumed.get_state()
    expected = unbroken.counts()
    for name, array in resumed.counts().items():
        np.testing.assert_array_equal(array, expected[name][-len(array) :], err_msg=name)


def test_the_gpu_gives_the_same_sums(any_gpu):
    random = np.random.default_rng(0)
    predictions = random.normal(size=(300, 5))
    predictions[7, :2] = np.nan, -np.inf
    y = np.where(np.arange(300) % 9, random.normal(size=300), np.nan)
    truth = Truth.in_one_bin(y)._replace(bins=np.arange(300) // 100)
    tallies = {device: ErrorTally(5, Schedule(300, 0, periods=3), device) for device in ("cpu", "gpu")}
    tallies["cpu"].add(Forecast(slice(None), predictions), truth)
    for part in slice(130), slice(130, 300):
        tallies["gpu"].add(Forecast(part, to_device(predictions[part])), truth.of(part))
    for name, array in tallies["cpu"].arrays().items():
        np.testing.assert_array_equal(tallies["gpu"].arrays()[name], array, err_msg=name)


@pytest.mark.slow
def test_a_stream_that_grows_scores_as_one_that_was_whole(tmp_path, capsys):
    X, y = rows()
    data = Stream(tmp_path / "data.csv", growing=True, delay=4, labelled=0.7)
    options = {"period_rows": 150, "intervals": 0.9}
    for count in 120, 930, 1000:
        write_csv(tmp_path / "data.csv", X[:count], y[:count])
        grown = quick(data, GRID, out=tmp_path / "run", progress=True, **options)
    assert "70 new rows follow the 930" in capsys.readouterr().err
    assert {Checkpoint.read(path, ()).row for path in tmp_path.glob("run/kept/*.npz")} >= {1000}
    assert_same_scores(grown, quick(data, GRID, **options))


@pytest.mark.slow
def test_shards_stored_results_and_merged_ones_agree(call, tmp_path):  # noqa: F811
    write_csv(tmp_path / "data.csv", *rows(300))
    grid = 'grid = [{ learner = ["tests.regression.support:Smoother", "tests.regression.support:RiverSmoother"] }]'
    (tmp_path / "s.toml").write_text(f'seeds = [0, 1]\nstreams.data = "data.csv"\nevaluation.intervals = 0.9\n{grid}')
    for shard in "0/2", "1/2":
        assert call("run", "s.toml", "--workers", 0, "--shard", shard)[0] == 0
    whole = quick(tmp_path / "s.toml")
    assert_same_scores(load("runs/s"), whole)
    merged = merge([whole.sel(seed=[0]), whole.sel(seed=[1])])
    assert rank(merged, "r2").render() == rank(whole, "r2").render() == rank("runs/s/results.nc", "r2").render()
    with pytest.raises(InputError, match=r"intervals = 0.9 and run 2 has 0.8"):
        merge([whole, quick(tmp_path / "s.toml", intervals=0.8)])
