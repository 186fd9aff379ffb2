"""The compiled row learners, and their GPU paths, against the plain versions."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import poisson

from learners.compiled.jit import kernel
from learners.drift import adwin
from learners.rows.model import uniform
from learners.schema import Schema
from streamsweep import Grid
from tests.plain import features, moa
from tests.support import build, drive, events, mixed_rows, setting

SGDS = Grid("sgd", loss=["hinge", "log", "squared"], multiclass=["one-vs-rest", "moa-binary", "moa-multiclass"], l2=0.1)
EAGER = {"grace_period": 30, "split_confidence": 0.05, "tie_threshold": 0.25}


@pytest.fixture(params=[2, 7])
def stream(request):
    x, y, schema = mixed_rows(200, request.param, missing=0.08)
    return events(x, y, labelled=0.8, delay=3), schema


@pytest.fixture(params=["cpu", "forwards", "backwards", pytest.param("gpu", marks=pytest.mark.gpu)])
def gpu(request):
    if request.param in ("forwards", "backwards"):
        request.getfixturevalue("pretend_gpu").reverse = request.param == "backwards"
    return request.param != "cpu"


def assert_each_equals(grid, schema, chunk, plain, gpu=False):
    # With fractional counts, whether a whole grace period has just passed hangs on the last bit.
    settings = [one | {"grace_period": 29.5} if "grace_period" in one else one for one in grid.settings()]
    found = drive(build(settings, schema, gpu=gpu), chunk, 77)
    for i, one in enumerate(settings):
        np.testing.assert_array_equal(found[:, i], plain(one), str(one))


def standardised(x, chunk):
    return features.scaled(x, chunk.new, "standard")


def test_naive_bayes(stream):
    chunk, schema = stream
    assert_each_equals(Grid("naive-bayes"), schema, chunk, lambda _: moa.predictions(moa.NaiveBayes(schema), chunk))


def test_sgd(stream, gpu):
    chunk, schema = stream
    x = standardised(features.one_hot(chunk.x, schema), chunk)
    assert_each_equals(SGDS, schema, chunk, lambda s: moa.predictions(moa.Sgd(s, len(schema.classes)), chunk, x), gpu)


def test_sgd_on_raw_values_as_in_moa(stream, gpu):
    chunk, schema = stream
    grid, x = Grid("sgd", scale="none", encoding="index", missing="zero"), np.nan_to_num(chunk.x)
    assert_each_equals(grid, schema, chunk, lambda s: moa.predictions(moa.Sgd(s, len(schema.classes)), chunk, x), gpu)


def test_knn_with_ties_and_missing_values(stream, gpu):
    chunk, schema = stream
    chunk.x[:, 1:3] = np.sign(chunk.x[:, 1:3])
    grid = Grid("knn", k=[1, 4, 17, 500], window=[1, 45])
    assert_each_equals(grid, schema, chunk, lambda s: moa.predictions(moa.Knn(s, schema), chunk), gpu)


@pytest.mark.parametrize("base", ["sgd", "knn"])
def test_filtered(stream, gpu, base):
    chunk, schema = stream
    x = standardised(features.one_hot(chunk.x, schema), chunk)

    def plain(one):
        z = features.layer(x, chunk.new, "sigmoid", one["neurons"], 0)
        if base == "knn":
            return moa.predictions(moa.Knn(one["base"], Schema.numeric(one["neurons"], schema.classes)), chunk, z)
        return moa.predictions(moa.Sgd(one["base"], len(schema.classes)), chunk, standardised(z, chunk))

    inner = Grid("knn", window=40) if base == "knn" else Grid("sgd", loss="log")
    assert_each_equals(Grid("filtered", neurons=[37, 5], activation="sigmoid", base=inner), schema, chunk, plain, gpu)


@pytest.mark.usefixtures("any_gpu")
@pytest.mark.parametrize("first_on_gpu", [False, True])
@pytest.mark.parametrize("base", [Grid("sgd", loss="log"), Grid("knn", window=30, k=3)], ids=["sgd", "knn"])
def test_state_moves_between_devices(first_on_gpu, base):
    x, y, schema = mixed_rows(120)
    settings, chunk = Grid("filtered", neurons=[6, 11], base=base).settings(), events(x, y)
    first, second = (build(settings, schema, gpu=gpu) for gpu in (first_on_gpu, not first_on_gpu))
    drive(first, chunk[:71])
    second.set_state(first.get_state())
    np.testing.assert_array_equal(drive(second, chunk[71:]), drive(build(settings, schema), chunk)[71:])


@pytest.mark.parametrize("classes", [2, 3])
def test_tree_with_every_kind_of_leaf(classes):
    x, y, schema = mixed_rows(330, classes, missing=0.05)
    x[:, 0] -= 1.5 * y  # so that the nominal column is split on too
    x[:200, 4] = np.where(x[:200, 4] == 3, 1, x[:200, 4])  # and meets a new category afterwards
    chunk, grid = events(x, y, labelled=0.9), Grid("ht", **EAGER, leaf=["majority", "nb-adaptive"])
    grid += Grid("ht", **EAGER, leaf={"learner": "knn", "k": 3, "window": 20}, leaf_rule=["always", "adaptive"])

    def plain(one):
        tree = moa.Tree(one, schema, moa.Knn(one["leaf"], schema) if "leaf_rule" in one else None)
        found = moa.predictions(tree, chunk)
        assert any(child.children for child in tree.children.values())
        return found

    assert_each_equals(grid, schema, chunk, plain)


@kernel
def adwin_rises(window, value, delta):
    return adwin.rises(window, value, delta)


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 300)), min_size=1, max_size=3), st.sampled_from([0.002, 0.5]))
def test_adwin(phases, delta):
    random, window, plain = np.random.default_rng(0), np.zeros(adwin.SIZE), moa.Adwin(delta)
    for value in np.concatenate([random.random(length) < rate for rate, length in phases]):
        assert adwin_rises(window, float(value), delta) == plain.rises(float(value))
    values = np.concatenate(plain.buckets)
    assert window[:3] == pytest.approx([len(values), values.sum(), values.var() * len(values)], abs=1e-9)


@kernel
def fill_uniform(key, draws, out):
    for n in range(len(out)):
        out[n] = uniform(key, 0, draws)


@pytest.mark.parametrize("name", ["bagging", "leveraging-bagging", "arf"])
def test_ensembles(name):
    x, y, schema = mixed_rows(500, 2)
    y[250:] = 1 - y[250:]
    one = setting(name, members=2, base="naive-bayes", **({"delta": 0.1} if name != "bagging" else {}))
    bank, numbers = build([one], schema), np.zeros(1000)
    fill_uniform(bank.placement.key, np.zeros(1, np.int64), numbers)
    weights = poisson.ppf(numbers, one["poisson"])
    assert weights.mean() == pytest.approx(one["poisson"], rel=0.1)
    plain = (moa.Forest if name == "arf" else moa.Bagging)(one, lambda *_: moa.NaiveBayes(schema), iter(weights))
    np.testing.assert_array_equal(drive(bank, events(x, y))[:, 0], moa.predictions(plain, events(x, y)))
    assert sum(record.values.sum() for record in bank.records) == plain.resets
    assert (plain.resets > 0) == (name != "bagging")


def test_an_ensembles_weights_scale_sgds_steps_unless_told_not_to():
    x, y, schema = mixed_rows(100)
    for honoured in (True, False):
        one = setting("bagging", members=1, poisson=3, base={"learner": "sgd", "row_weights": honoured})
        bank, numbers, chunk = build([one], schema), np.zeros(100), events(x, y)
        fill_uniform(bank.placement.key, np.zeros(1, np.int64), numbers)
        drive(bank, chunk)
        plain = moa.Sgd(one["base"], 3)
        rows = zip(standardised(features.one_hot(x, schema), chunk), y, poisson.ppf(numbers, 3), strict=True)
        list(itertools.starmap(plain.learn, (row for row in rows if row[2])))
        np.testing.assert_allclose(bank.get_state()[0]["base.weights"][0, :, :10], plain.weights, atol=1e-5)


def test_stacked(stream):
    chunk, schema = stream
    below, ballots = moa.NaiveBayes(schema), []
    for row, label in zip(chunk.x, chunk.y, strict=True):
        ballots.append(below.votes(row) / (below.votes(row).sum() or 1))
        if label >= 0:
            below.learn(row, label, 1)
    z = features.layer(np.array(ballots), chunk.new, "sigmoid", 12, 0)
    top = {"loss": "log", "scale": "none"}
    grid = Grid("stacked", ensemble="naive-bayes", top=top, neurons=12, activation="sigmoid", scale="none")
    assert_each_equals(grid, schema, chunk, lambda s: moa.predictions(moa.Sgd(s["top"], len(schema.classes)), chunk, z))
