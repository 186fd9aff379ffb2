"""Choosing once and reporting many, users' own metrics, recovery from drift, and wild targets."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import fbeta_score

from orchestrator.evaluation.scoring import OWN_METRICS, metric_named
from streamsweep import Grid, InputError, Stream, define_metric, export, load, merge, plots, predictions, rank, verify
from tests.analysis.conftest import quick
from tests.analysis.test_ranking import warned
from tests.analysis.test_report import curves


@pytest.fixture(autouse=True)
def _own_metrics():
    yield
    OWN_METRICS.clear()


def test_reported_metrics_are_those_of_the_chosen_settings(folder, results):
    ranking = rank(folder, by="learner", report=["kappa", "seconds", "model_bytes"])
    assert ranking.table.config.tolist() == rank(folder, by="learner").table.config.tolist()
    kappas = rank(results, "kappa", top=99).table.set_index(["stream", "config"]).kappa
    for row in ranking.table.itertuples():
        seconds = results.seconds.sel(stream=row.stream, config=row.config).values
        assert (row.seconds, row.seconds_spread) == pytest.approx((seconds.mean(), seconds.std(ddof=1)))
        assert row.kappa == pytest.approx(kappas[row.stream, row.config])
    latex = ranking.render("latex", across=True, label="t")
    assert all(f"\\label{{{label}}}" in latex for label in ("t", "t-kappa", "t-seconds", "t-model_bytes"))
    assert latex.count("Settings are chosen by accuracy") == 3
    size = ranking.table.query("learner == 'rpl'").model_bytes.mean()
    assert f"{size / 1000:#.3g} kB" in ranking.render(table="combined")
    assert "model_bytes_spread" in ranking.render("csv", across=True)
    assert warned(rank(results, "seconds", by="learner"), "--report seconds")
    assert not warned(ranking, "cheapest")
    with pytest.raises(InputError, match="online selection follows many"):
        rank(results, select="online", report="seconds")
    with pytest.raises(InputError, match="Did you mean 'seconds'"):
        rank(results, report="second")
    with pytest.raises(InputError, match="no table 'kappa_m'"):
        ranking.render(table="kappa_m")


@pytest.mark.parametrize(
    ("metric", "value", "texts"),
    [
        ("seconds", 0.0123, ("12.3 ms", "1.2")),
        ("seconds", 0.99999, ("1.00 s", "0.10")),
        ("seconds", 5400, ("1.50 h", "0.15")),
        ("drift_recovery", 142, ("142", "14")),
        ("drift_recovery", 999.7, ("1,000", "100")),
        ("defined", 1.3, ("1.30", "0.13")),
        ("model_bytes", 40, ("40 B", "4")),
        ("model_bytes", 123_456_789, ("123 MB", "12")),
    ],
)
def test_sizes_and_times_are_readable(metric, value, texts):
    assert metric_named(metric).texts(value, value / 10) == texts


def test_a_formula_of_counts_chooses_on_the_prefix():
    results = quick(Stream.generate("sea", rows=500), Grid("knn", k=[1, 9]), periods=5)

    def f2(hits, predicted, support):
        return 5 * hits[..., 1] / (4 * support[..., 1] + predicted[..., 1])

    define_metric("f2", f2, percent=True)
    for row in rank(results, "f2").table.itertuples():
        rows = predictions(results, config=row.config)[["true", "predicted"]].astype(int)
        expected = [fbeta_score(part.true, part.predicted, beta=2) for part in (rows[:100], rows[100:])]
        assert [row.chosen_by, row.f2] == pytest.approx(expected)
    assert rank(results, "f2", select="online").table.f2.notna().all()
    assert len(curves(plots.over_time(results, metric="f2"))) == 4
    define_metric("unreduced", lambda hits: hits)
    with pytest.raises(InputError, match="one number for each cell"):
        rank(results, "unreduced")
    with pytest.raises(InputError, match="do not hold all of that"):
        rank(results.drop_vars("period_hits"), "f2")


@pytest.mark.parametrize(("generator", "average"), [("sea", "binary"), ("led", "macro")])
def test_the_documented_f2_is_that_of_scikit_learn(generator, average):
    stream = Stream.generate(generator, rows=300, **{"imbalance": 0.03} if average == "binary" else {})
    results = quick(stream, Grid("knn", k=[1, 99]), periods=3)
    define_metric("f2", lambda precision, recall: 5 * precision * recall / (4 * precision + recall), percent=True)
    define_metric("miss", lambda precision, recall, accuracy: 1 - precision * recall / (precision + recall) * accuracy)
    for row in rank(results, "f2", report="miss").table.itertuples():
        rows = predictions(results, config=row.config)[["true", "predicted"]].astype(int)[100:]
        assert row.f2 == pytest.approx(fbeta_score(rows.true, rows.predicted, beta=2, average=average))
        assert (row.miss == 1) == (row.f2 == 0)


def test_a_formula_of_metrics_and_a_variable_by_period():
    results = quick(Stream.generate("friedman", rows=300), Grid("knn", k=[1, 9]), periods=5)
    define_metric("blend", lambda rmse, mae, r2: rmse + mae - r2, lower_is_better=True)
    table = rank(results, "blend").table
    np.testing.assert_allclose(table.blend, table.rmse + table.mae - table.r2)
    assert table.chosen_by.is_monotonic_increasing
    assert export(results, metric="blend").setting["k"] == results.k[table.config[0]]
    results["period_gain"] = -results.period_mae
    np.testing.assert_allclose(rank(results, "gain").table.chosen_by, -rank(results, "mae").table.chosen_by)
    for name, formula, message in ("mae", abs, "has a meaning"), ("x", lambda seconds: seconds, "adds up"):
        with pytest.raises(InputError, match=message):
            define_metric(name, formula)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_learner_that_was_never_good_does_not_recover(task, tmp_path):
    X, noise = np.random.default_rng(0).random((2, 2000, 1))
    y = np.where(np.arange(2000) < 1000, X[:, 0], 1 - X[:, 0])
    target = y > 0.5 if task == "classification" else y + noise[:, 0] / 10
    stream = {"s": Stream.from_arrays(X, target, drifts=[1000], task=task)}
    good, slow, poor = (Grid("knn", k=1, window=window) for window in (200, 400, 1))
    results = quick(stream, good + slow + poor, out=tmp_path, periods=4)
    assert results.drift_recovery.values.ravel().tolist() == [200, 400, 1000]
    assert rank(tmp_path, "drift_recovery").best()["window"] == 200
    assert verify(tmp_path, cells=1, seed=0, data=stream, workers=0, progress=False)  # with no rival to set the level
    joined = merge([quick(stream, grid, periods=4) for grid in (poor, good)])
    assert joined.drift_recovery.values.ravel().tolist() == [1000, 200]
    assert warned(rank(results.drop_vars("drift_window_rows"), "drift_recovery"), "own earlier score")
    shutil.rmtree(tmp_path / "parts")
    assert (load(tmp_path).status == "pending").all()


@pytest.mark.parametrize("row", [650, 699])  # no-change repeats the last row of a period in the next
def test_a_wild_target_does_not_swamp_the_plots(row):
    X = np.random.default_rng(0).random((1000, 2))
    y = X.sum(axis=1)
    y[row] = 1e7
    results = quick(
        {"s": Stream.from_arrays(X, y, labelled=[1, 0.5])}, Grid("knn", k=[1, 9], window=[50, 200]), periods=10
    )
    assert plots.by_condition(results).axes[0].get_ylim()[1] < 1
    results = results.isel(stream=[0])
    assert rank(results).table.rmse.min() > 1e5
    figures = plots.over_time(results), plots.by_neurons(results, x="k"), plots.pareto(results, x="model_bytes")
    for axes in (figure.axes[0] for figure in figures):
        assert axes.get_ylim()[1] < 1
        assert f"without {100 if row == 650 else 200} rows" in axes.texts[0].get_text()
    assert plots.against_truth(results).axes[0].get_ylim()[1] < 3
    assert plots.heat_map(results).axes[1].get_ylim()[1] < 1
