import sys

import numpy as np
import pytest
from scipy.linalg import block_diag

from learners.elm import MODES, graph, kernels
from learners.schema import Schema
from streamsweep import Grid, InputError, Stream, run
from tests.plain import elm as plain
from tests.support import build, drive, events, mixed_rows, setting


@pytest.fixture(params=["cpu", "pretend", pytest.param("gpu", marks=pytest.mark.gpu)])
def gpu(request):
    if request.param == "pretend":
        request.getfixturevalue("pretend_gpu")
    return request.param != "cpu"


@pytest.fixture(scope="module")
def moons():
    data = Stream.generate("moons", rows=6000, swaps=[5000]).load()
    return np.array(data.x), np.array(data.y), data.schema


def drifting(rows, classes):
    x, y, schema = mixed_rows(rows, classes)
    x[rows // 3 :, 2] += 3
    y[2 * rows // 3 :] = (y[2 * rows // 3 :] + 1) % classes
    return x, y, schema


def assert_close(found, expected):
    assert np.abs(found - expected).max() <= 1e-7 * np.abs(expected).max()


def betas(bank):
    pairs = zip(bank.settings, bank.get_state(), strict=True)
    return [np.linalg.solve(state["u"] + s["alpha"] * np.eye(s["neurons"]), state["v"]) for s, state in pairs]


def assert_equals_plain(grid, schema, chunk, gpu=False):
    bank = build(grid.settings(), schema, seed=3, gpu=gpu)
    found = drive(bank, chunk)
    series, models = {record.name: record.values for record in bank.records}, []
    for i, (one, beta) in enumerate(zip(bank.settings, betas(bank), strict=True)):
        expected, model = plain.elm(one, schema, 3, chunk)
        np.testing.assert_array_equal(found[:, i], expected, str(one))
        assert_close(beta, model.beta)
        if "partition" in one:
            np.testing.assert_allclose(series["forgetting"][:, i], np.array(model.history)[:, 0], atol=1e-9)
        if one.get("forgetting") == "hybrid":
            factors = np.column_stack([series[f"forgetting_{kind}"][:, i] for kind in ("supervised", "unsupervised")])
            np.testing.assert_allclose(factors, np.array(model.history)[:, 1:], atol=1e-9)
        models.append(model)
    return models


@pytest.mark.parametrize(("classes", "options"), [(2, {}), (7, {"labelled": 0.4, "delay": 45, "holdout": 0.1})])
def test_every_mode_and_weighting_equals_plain(gpu, classes, options):
    x, y, schema = drifting(900, classes)
    grid = Grid("ssoe-fp-elm", forgetting=MODES, neurons=[70, 12], partition=30)
    grid += Grid(
        "ssoe-fp-elm", class_weights=["none", "partition"], neighbours=[2, 6], power=[1, 3], decay=0.8, partition=30
    )
    grid += Grid("ssoe-fp-elm", h_s=0.2, eta_s=2, h_u=1, eta_u=1, keep=40, alpha=3, manifold=0, partition=30)
    models = assert_equals_plain(grid, schema, events(x, y, **options), gpu)
    assert (np.array(models[-1].history).min(axis=0) < 0.9).all()  # both factors had something to do


@pytest.mark.parametrize(
    "grid",
    [
        Grid("elm", train_rows=150, scale="none"),
        Grid("ss-elm", train_rows=60, scale="shared", gain=1),
        Grid("os-elm", partition=1, neurons=10),
        Grid("ssoe-fp-elm", partition=4, neighbours=[3, 4], neurons=10),
        Grid("sos-elm", partition=130) + Grid("ssoe-elm", partition=130) + Grid("fp-elm", partition=130),
    ],
    ids=repr,
)
def test_presets_and_odd_partitions_equal_plain(gpu, grid):
    x, y, schema = drifting(300, 3)
    y[:20] = y[130:260] = -1  # no label at first, and a partition with none
    assert_equals_plain(grid, schema, events(x, y, labelled=0.7), gpu)


def test_a_large_graph_is_sparse_and_the_same(gpu, monkeypatch):
    monkeypatch.setattr(graph, "DENSE_ROWS", 10)
    monkeypatch.setattr(graph, "_DISTANCES_AT_ONCE", 1000)
    x, y, schema = mixed_rows(250)
    x[:, :3] = x[:, :3].round()  # ties and repeated rows
    assert_equals_plain(Grid("ss-elm", train_rows=200, scale="none"), schema, events(x, y, labelled=0.2), gpu)


def test_identical_rows_and_a_column_that_grows_huge():
    x, y = np.ones((400, 2)), np.arange(400) % 2
    x[:100, 1] += 1e-8 * (np.arange(100) % 2)
    x[300:, 1] = 1e200
    bank = build([setting("ssoe-fp-elm")], Schema.numeric(2, ("a", "b")))
    drive(bank, events(x, y))
    assert not bank.diverged().any()


def test_online_equals_batch_ridge(moons):
    x, y, schema = moons
    h = plain.hidden(plain.scaled(x, y >= 0, "standard"), 100, 3, 0)
    expected = np.linalg.solve(h.T @ h + 0.1 * np.eye(100), h.T @ np.eye(2)[y])
    for one in setting("os-elm"), setting("elm", train_rows=6000):
        bank = build([one], schema)
        drive(bank, events(x, y))
        assert_close(betas(bank)[0], expected)


@pytest.mark.parametrize("name", ["ssoe-elm", "ssoe-fp-elm"])
def test_online_equals_one_weighted_batch_solve(moons, name):
    x, y, schema = moons
    chunk, bank = events(x[3000:], y[3000:], labelled=0.1), build([setting(name)], schema)
    drive(bank, chunk)
    rho = bank.records[0].values[:, 0]
    later = np.repeat(np.append(np.cumprod(rho[:0:-1])[::-1], 1), 100)
    hs, js, ts, ls = zip(*plain.elm(setting(name), schema, 0, chunk, keep_terms=True)[1].terms, strict=True)
    h, j, t = map(np.concatenate, (hs, js, ts))
    matrix = (h.T * later) @ (j[:, None] * h + 0.3 * (block_diag(*ls) @ h)) + 0.1 * np.eye(100)
    assert_close(betas(bank)[0], np.linalg.solve(matrix, (h.T * later * j) @ t))
    assert (rho.min() < 0.1) == (name == "ssoe-fp-elm")


@pytest.fixture(params=["kernel", "lapack"])
def _either_solver(request, monkeypatch):
    monkeypatch.setattr(kernels, "WIDEST", 1000 if request.param == "kernel" else 0)


@pytest.mark.usefixtures("_either_solver")
def test_all_widths_come_from_one_factorisation_only_where_errors_play_no_part(moons):
    x, y, schema = moons
    chunk, grid = (
        events(x[:2000], y[:2000], labelled=0.1),
        Grid("ssoe-fp-elm", forgetting="unsupervised", neurons=[25, 100, 200]),
    )
    bank = build(grid.settings(), schema)
    drive(bank, chunk)
    (stack,) = bank.engine.batches
    h = plain.hidden(x[:50], 200, 3, 0)
    with pytest.warns(UserWarning, match="eigenvalues"):
        by_eigenvalues = stack._solve_by_eigenvalues(0).reshape(200, 3, 2)
    for i, one in enumerate(bank.settings):
        expected = h[:, : one["neurons"]] @ plain.elm(one, schema, 0, chunk)[1].beta
        assert_close(stack.scores(h, bank.engine.product)[:, :, i], expected)
        assert_close(h @ by_eigenvalues[:, i], expected)
    assert len(build(Grid("ssoe-fp-elm", neurons=[25, 100]).settings(), schema).engine.batches) == 2


@pytest.mark.usefixtures("_either_solver")
def test_a_failed_factorisation_warns_and_goes_on(gpu, moons):
    x, y, schema = moons
    bank = build(Grid("os-elm", alpha=[0.1, 1e-18], neurons=150).settings(), schema, gpu=gpu)
    with pytest.warns(UserWarning, match="Raise alpha"):
        found = drive(bank, events(x[:400], y[:400]))
    np.testing.assert_array_equal(found[:, :1], drive(build(bank.settings[:1], schema), events(x[:400], y[:400])))
    assert not bank.diverged().any()


@pytest.mark.parametrize("rows", [80, 250])
def test_removed_and_corrected_rows_leave_no_trace(moons, rows):
    x, y, schema = moons
    spoilt, wanted, gone, fixed = y[:400].copy(), y[:400].copy(), np.arange(3, rows, 7), np.arange(5, rows, 7)
    spoilt[fixed], wanted[gone] = 1 - y[fixed], -1
    revised, clean = (build([setting("os-elm")], schema) for _ in range(2))
    drive(revised, events(x[:400], spoilt)[:rows])
    revised.revise(x[gone], y[gone], -1)
    revised.revise(x[fixed], spoilt[fixed], -1)
    revised.revise(x[fixed], y[fixed], 1)
    drive(revised, events(x[:400], spoilt)[rows:])
    drive(clean, events(x[:400], wanted))
    assert_close(betas(revised)[0], betas(clean)[0])


def test_removal_is_refused_where_it_is_not_exact(moons):
    x, y, schema = moons
    with pytest.raises(InputError, match="as in os-elm"):
        build([setting("ssoe-elm")], schema).revise(x[:1], y[:1], -1)
    with pytest.raises(InputError, match="more labels"):
        build([setting("os-elm")], schema).revise(x[:1], y[:1], -1)


def test_a_width_that_cannot_fit_is_refused_with_the_figure(monkeypatch):
    with pytest.raises(InputError, match=r"1,000,000 neurons need 48,000\.0 GB"):
        Grid("os-elm", neurons=[10, 1_000_000])
    monkeypatch.setenv("STREAMSWEEP_WORKER_GB", "50000")
    assert len(Grid("os-elm", neurons=1_000_000)) == 1


def test_parameters_without_effect_are_dropped():
    assert len(Grid("ssoe-fp-elm", manifold=[0, 1], neighbours=[3, 5])) == 3
    assert len(Grid("ssoe-elm", decay=[0.9, 1], keep=[2, 5], h_s=[1, 2])) == 3


def test_traces_and_drift_figures_reach_the_results(moons):
    stream = Stream.generate("moons", rows=6000, swaps=[2000, 4000], labelled=0.2)
    grid = (
        Grid("ssoe-fp-elm", forgetting=["hybrid", "none"], neurons=40) + Grid("adwin-bagging", members=3) + Grid("knn")
    )
    results = run(
        {"swaps": stream, "still": Stream.generate("moons", rows=300)}, grid, periods=60, workers=0, progress=False
    )
    found, data = results.sel(stream="swaps", seed=0), stream.load()
    predictions, model = plain.elm(grid.settings()[0], data.schema, 0, events(data.x, data.y, labelled=0.2))
    for name, expected in zip(("", "_supervised", "_unsupervised"), np.transpose(model.history), strict=True):
        np.testing.assert_allclose(found[f"trace_forgetting{name}"][0], expected, atol=1e-9)
    assert found.trace_forgetting.notnull().all("period").values.tolist() == [True, True, False, False]
    assert found.trace_alarms.notnull().all("period").values.tolist() == [True, False, True, False]
    assert found.drift_row.values.tolist() == [2000, 4000]

    right = (predictions == data.y).reshape(60, 100).mean(axis=1)
    before = {at: right[at - 10 : at].mean() for at in (20, 40)}
    assert found.drift_loss[0] == pytest.approx(np.mean([before[at] - right[at : at + 5].mean() for at in before]))
    np.testing.assert_allclose(found.drift_window_accuracy[0, :, :10], [right[20:30], right[40:50]])
    assert found.drift_detection_delay[0] == 100
    assert found.drift_recovery[1] > 900
    assert found.missed_drifts.values == pytest.approx([0, np.nan, 0, np.nan], nan_ok=True)
    assert results.drift_loss.sel(stream="still").isnull().all()


def test_a_gpu_solves_again_only_the_system_that_failed(pretend_gpu, monkeypatch):
    from learners.elm.gpu import GpuSystemBatch

    x, y, schema = mixed_rows(300)
    settings = Grid("os-elm", neurons=12, alpha=[0.1, 1, 10], partition=50).settings()
    expected, again = drive(build(settings, schema, gpu=True), events(x, y)), []
    cupy = sys.modules["cupy"]
    factorise, solve = cupy.linalg.cholesky, GpuSystemBatch._solve_by_eigenvalues

    def spoiled(matrices):
        roots = factorise(matrices)
        roots.host[1, 5:] = np.nan
        return roots

    monkeypatch.setattr(cupy.linalg, "cholesky", spoiled)
    monkeypatch.setattr(GpuSystemBatch, "_solve_by_eigenvalues", lambda batch, i: again.append(i) or solve(batch, i))
    np.testing.assert_array_equal(drive(build(settings, schema, gpu=True), events(x, y)), expected)
    assert set(again) == {1}
