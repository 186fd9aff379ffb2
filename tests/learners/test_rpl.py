import os
import subprocess
import sys

import numpy as np
import pytest

from learners.compiled import wide
from learners.compiled.jit import kernel
from learners.compiled.simd import exp, load, store
from learners.features import one_hot_widths
from learners.features.layer import draw_neurons
from learners.features.scaler import Scaler
from learners.rpl import momentum_of
from learners.rpl.state import weights_and_velocities
from learners.schema import ONE_HOT_LIMIT, Column, Schema
from streamsweep import Grid, Stream, run
from tests.plain import features
from tests.plain.rpl import rpl
from tests.support import build, drive, events, mixed_rows, setting


def assert_matches_plain(bank, chunk):
    """Equal weights, and equal predictions wherever the plain margins are not all but tied."""
    predictions = drive(bank, chunk, 67)
    for i, (one, state) in enumerate(zip(bank.settings, bank.get_state(), strict=True)):
        margins, weights = rpl(one, bank.schema, bank.seed, chunk)
        margins = margins[chunk.asked]
        top = np.sort(margins, axis=1)
        clear = top[:, -1] - top[:, -2] > 1e-4 * np.abs(margins).max(axis=1)
        assert clear.mean() > 0.7
        np.testing.assert_array_equal(predictions[clear, i], margins.argmax(axis=1)[clear], str(one))
        found = weights_and_velocities(state, momentum_of(one))[0]
        np.testing.assert_allclose(found, weights[-len(found) :], atol=1e-4 * np.abs(weights).max())


@pytest.mark.parametrize("activation", ["sigmoid", "relu", "relu-inc", "rbf"])
@pytest.mark.parametrize(
    ("classes", "scale", "options"),
    [(2, "standard", {}), (7, "minmax", {"labelled": 0.5}), (3, "none", {"delay": 5, "labelled": 0.8})],
)
def test_fast_equals_plain(activation, classes, scale, options):
    x, y, schema = mixed_rows(200, classes)
    rules = {"loss": ["log", "squared"], "momentum_rule": ["classical", "scaled"], "momentum": [0, 0.8]}
    grid = Grid("rpl", activation=activation, neurons=[3, 53], learning_rate=0.002, scale=scale, **rules)
    assert_matches_plain(build(grid.settings(), schema, seed=4), events(x, y, **options))


@pytest.mark.parametrize(
    ("classes", "options"), [(2, {}), pytest.param(3, {"delay": 5, "labelled": 0.8}, marks=pytest.mark.slow)]
)
def test_every_lag_equals_plain_and_is_the_same_alone_and_resumed(classes, options):
    x, y, schema = mixed_rows(600, classes)
    chunk, momenta = events(x, y, **options), [0, 0.5, 0.7, 0.8, 0.84, 0.87, 0.89, 0.9, 0.95]
    grid = Grid("rpl", neurons=170, momentum=momenta, learning_rate=0.0005)
    settings = (grid + Grid("rpl", neurons=[30, 61], momentum=[0.5, 0.95], learning_rate=0.0005)).settings()
    bank = build(settings, schema)
    assert set(bank.lags) == set(range(9))
    assert_matches_plain(bank, chunk)
    first, second = build(settings, schema), build(settings[::-1], schema)
    drive(first, chunk[:333])
    second.set_state(first.get_state()[::-1])
    drive(second, chunk[333:])
    for one, whole, resumed in zip(settings, bank.get_state(), second.get_state()[::-1], strict=True):
        alone = build([one], schema)
        drive(alone, chunk)
        for name in whole.keys() & {"weights", "velocities", "resting_weights", "steps"}:
            np.testing.assert_array_equal(alone.get_state()[0][name], whole[name])
            np.testing.assert_array_equal(resumed[name], whole[name])


def many_lanes():
    """The predictions and states of settings with several lags, in groups that end inside a vector, and of ELMs."""
    x, y, schema = mixed_rows(600, classes=3)
    axes = {"neurons": [5, 61, 170], "momentum": [0, 0.5, 0.8, 0.87, 0.9, 0.95], "learning_rate": [1e-4, 3e-4, 1e-3]}
    bank = build(Grid("rpl", **axes).settings(), schema)
    arrays = {"predictions": drive(bank, events(x, y, delay=5, labelled=0.8), 67)}
    elms = build(Grid("os-elm", neurons=[7, 45]).settings(), schema)
    arrays["elm scores"] = np.concatenate([scores.copy() for _, scores in elms.score_chunk(events(x, y))])
    return arrays | {f"{i} {name}": array for i, state in enumerate(bank.get_state()) for name, array in state.items()}


WITH_OTHER_VECTORS = """
import sys
import numpy as np
from learners.compiled import simd
simd.has_avx512 = lambda real=simd.has_avx512(): not real
from tests.learners.test_rpl import many_lanes, wide
np.savez(sys.argv[1], lanes=wide.LANES, **many_lanes())
"""


@pytest.mark.slow
def test_the_vectors_of_avx2_and_avx512_give_the_same_bits(tmp_path, pytestconfig):
    own_kernels = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", WITH_OTHER_VECTORS, tmp_path / "other.npz"]
    subprocess.run(command, cwd=pytestconfig.rootpath, env=own_kernels, check=True)
    other = np.load(tmp_path / "other.npz")
    assert {int(other["lanes"]), wide.LANES} == {16, 32}
    for name, array in many_lanes().items():
        np.testing.assert_array_equal(other[name], array, name)


def test_vanished_outputs_are_skipped_to_the_last_bit():
    x, y, schema = mixed_rows(300)
    settings = Grid("rpl", activation="rbf", gamma=20, neurons=[40, 300], momentum=[0.3, 0.9, 1]).settings()
    sparse, dense = build(settings, schema), build(settings, schema)
    dense.scratch = dense.scratch._replace(live=dense.scratch.live[:0])
    np.testing.assert_array_equal(drive(sparse, events(x, y), 24), drive(dense, events(x, y), 67))
    np.testing.assert_array_equal(sparse.packs.weights, dense.packs.weights)
    assert 0 < sparse.scratch.live.mean() < 1
    assert not len(dense.scratch.live)


@pytest.mark.usefixtures("any_gpu")
@pytest.mark.parametrize(
    ("activation", "neurons", "classes", "scale", "options"),
    [
        ("sigmoid", [1, 31, 127, 128, 2047], 2, "standard", {}),
        ("relu", [45, 600], 7, "minmax", {"labelled": 0.5}),
        ("relu-inc", [33, 2100], 2, "none", {"delay": 5, "labelled": 0.8}),
        ("rbf", [70], 7, "standard", {"labelled": 0.7, "holdout": 0.1}),
    ],
)
def test_gpu_equals_plain(activation, neurons, classes, scale, options):
    x, y, schema = mixed_rows(150, classes)
    params = {"activation": activation, "neurons": neurons, "learning_rate": 0.0002, "scale": scale}
    grid = Grid("rpl", momentum=0.8, **params) + Grid("rpl", loss="squared", momentum_rule="scaled", **params)
    assert_matches_plain(build(grid.settings()[::-1], schema, seed=4, gpu=True), events(x, y, **options))


@pytest.mark.usefixtures("any_gpu")
def test_gpu_marks_a_diverging_setting():
    x, y, schema = mixed_rows(300)
    bank = build(
        [setting("rpl"), setting("rpl", momentum=1, learning_rate=2, momentum_rule="scaled")], schema, gpu=True
    )
    drive(bank, events(x, y))
    assert bank.diverged().tolist() == [False, True]


@pytest.mark.usefixtures("any_gpu")
@pytest.mark.parametrize("first_on_gpu", [False, True])
def test_state_moves_between_devices(first_on_gpu):
    x, y, schema = mixed_rows(61 + 48)
    settings = Grid("rpl", activation="relu-inc", neurons=[9, 200], momentum=0.9, learning_rate=0.001).settings()
    first, second = (build(settings, schema, gpu=gpu) for gpu in (first_on_gpu, not first_on_gpu))
    drive(first, events(x, y)[:61])
    second.set_state(first.get_state())
    drive(second, events(x, y)[61:])
    for one, state in zip(settings, second.get_state(), strict=True):
        np.testing.assert_allclose(
            weights_and_velocities(state, 0.9)[0], rpl(one, schema, 0, events(x, y))[1], atol=1e-5
        )


@pytest.mark.parametrize("scale", ["standard", "minmax", "none"])
def test_scaler_equals_plain_and_is_always_finite(scale):
    x, y, schema = mixed_rows(120, missing=0.2)
    x[:, 2], x[90, 0] = np.nan, 1e4
    chunk = events(x, y, delay=3, holdout=0.2)
    scaled = Scaler(one_hot_widths(schema), scale).transform(chunk.x, chunk.new)
    expected = features.scaled(features.one_hot(chunk.x, schema), chunk.new, scale)
    np.testing.assert_allclose(scaled, expected, rtol=1e-6, atol=1e-6, equal_nan=False)


def test_a_very_wide_nominal_column_is_folded():
    schema = Schema((Column("id", tuple(map(str, range(5000)))),), ("a", "b"))
    x = Scaler(one_hot_widths(schema), "none").transform(np.array([[4999.0]]), np.ones(1, bool))
    assert x.shape == (1, ONE_HOT_LIMIT)
    assert np.flatnonzero(x).tolist() == [4999 % ONE_HOT_LIMIT]


@pytest.mark.parametrize(
    ("activation", "weight", "bias"), [("sigmoid", 0.9, 0.2), ("relu", 1, 0.1), ("relu-inc", 1, 0), ("rbf", 1, 0)]
)
def test_neurons_have_the_papers_deviations(activation, weight, bias):
    weights, biases = map(np.concatenate, zip(*draw_neurons(activation, 10, 8000, seed=0), strict=True))
    assert (weights.std(), biases.std()) == pytest.approx((weight, bias), rel=0.03)


def test_vector_exp_has_float32_precision():
    @kernel
    def exponentiate(values):
        for i in range(0, len(values), 16):
            store(values, i, exp(load(values, i)))

    x = np.linspace(-87, 87, 16_000, dtype=np.float32)
    result = x.copy()
    exponentiate(result)
    np.testing.assert_allclose(result, np.exp(x.astype(float)), rtol=4e-7)


def test_a_diverging_setting_is_marked_and_leaves_its_neighbours_alone():
    x, y, schema = mixed_rows(600)
    calm, wild = setting("rpl"), setting("rpl", momentum=1, learning_rate=2, momentum_rule="scaled")
    bank = build([calm, wild], schema)
    np.testing.assert_array_equal(drive(bank, events(x, y))[:, :1], drive(build([calm], schema), events(x, y)))
    assert bank.diverged().tolist() == [False, True]


def test_subnormal_numbers_work_again_afterwards():
    x, y, schema = mixed_rows(50)
    drive(build([setting("rpl")], schema), events(x, y))
    assert np.float32(1e-38) / np.float32(100) > 0


PAPER = {"momentum_rule": "scaled", "scale": "none"}


@pytest.mark.parametrize(
    ("activation", "neurons", "rate", "as_paper", "defaults"),
    [("sigmoid", 100, 0.11, 84.5, 91.5), ("relu", 400, 0.01, 85.5, 91.1), ("relu-inc", 200, 0.01, 84.7, 91.3)],
)
def test_electricity_figures(data, activation, neurons, rate, as_paper, defaults):
    params = {"activation": activation, "neurons": neurons, "momentum": 0.3, "learning_rate": rate}
    grid = Grid("rpl", **params, **PAPER) + Grid("rpl", **params)
    results = run(data / "streams/elecNormNew.arff.xz", grid, seeds=range(5), workers=0, progress=False)
    assert 100 * results.accuracy.mean("seed").values[0] == pytest.approx([as_paper, defaults], abs=0.7)
    assert results.no_change_accuracy.values == pytest.approx(0.853306, abs=1e-6)
    assert results.majority_accuracy.values == pytest.approx(0.575344, abs=1e-6)


@pytest.mark.slow
def test_covertype_figures(data):
    grid = Grid("rpl", activation="sigmoid", neurons=1000, momentum=0.4, learning_rate=0.11, **PAPER)
    grid += Grid("rpl", activation="relu", neurons=2000, momentum=0.4, learning_rate=0.01, **PAPER)
    results = run(Stream(data / "streams/covtype.csv.xz", normalize=True), grid, progress=False)
    assert 100 * results.accuracy.values.ravel() == pytest.approx([94.5, 94.4], abs=0.7)
