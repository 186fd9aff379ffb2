"""The promises that every learner keeps: no look-ahead, and the same answer however it is run."""

from dataclasses import replace

import numpy as np
import pytest

from grids.partition import families
from learners.bank import Chunk
from learners.registry import LEARNERS
from streamsweep import Grid
from tests.support import build, drive, events, mixed_rows

EAGER = {"grace_period": 15, "split_confidence": 0.2, "tie_threshold": 0.3}
TREE = Grid("ht", **EAGER, memory=0.1)
JUMPY = {"members": 3, "delta": 0.9}
# Small grids that cross every interval and capacity within a few hundred rows. Each learner must have one.
GRIDS = {
    "no-change": Grid("no-change"),
    "majority": Grid("majority"),
    "rpl": Grid("rpl", neurons=[50, 7, 20], momentum=[0.3, 1], learning_rate=[0.05, 3], loss=["log", "squared"])
    + Grid("rpl", activation=["relu", "relu-inc", "rbf"], neurons=[33, 5], scale="minmax", learning_rate=[0.1, 1]),
    "naive-bayes": Grid("naive-bayes"),
    "sgd": Grid("sgd", loss=["hinge", "log", "squared"], scale=["standard", "none"], l2=0.5)
    + Grid("sgd", multiclass=["moa-binary", "moa-multiclass"], encoding="index", missing="zero"),
    "knn": Grid("knn", k=[30, 1, 4], window=[20, 50]),
    "ht": Grid("ht", **EAGER, leaf=["nb", "majority", "nb-adaptive", "sgd"], memory=[0.004, 1], subspace=[1, 0.5])
    + Grid(
        "ht", **EAGER, leaf=[Grid("knn", k=[1, 3], window=9), "naive-bayes"], leaf_memory=0.002, leaf_rule="adaptive"
    )
    + Grid("ht", **EAGER, leaf=[TREE, Grid("arf", members=2, base=TREE), Grid("stacked", ensemble=TREE)], memory=0.01),
    "bagging": Grid("bagging", members=3, base=[TREE, "sgd", Grid("stacked", ensemble="naive-bayes", neurons=5)]),
    "adwin-bagging": Grid("adwin-bagging", **JUMPY, base=[TREE, Grid("knn", window=20)]),
    "leveraging-bagging": Grid("leveraging-bagging", **JUMPY, base=[TREE, Grid("bagging", members=2, base="sgd")]),
    "arf": Grid("arf", **JUMPY, warning_delta=0.95, base=[{"grace_period": 20}, "naive-bayes"]),
    "filtered": Grid(
        "filtered", neurons=[20, 5], activation=["relu-inc", "rbf"], base=[TREE, "sgd", Grid("knn", window=9)]
    )
    + Grid("filtered", ratio=1, encoding="index", base=Grid("sgd-f", neurons=7)),
    "stacked": Grid("stacked", ensemble=Grid("lb-ht", **JUMPY, base=TREE), top=["sgd", "naive-bayes"], neurons=[9, 20]),
    "sgd-f": Grid("sgd-f", base__learning_rate=[0.001, 0.01]),
    "knn-f": Grid("knn-f", ratio=2, base={"k": [1, 5], "window": 30}),
    "ht-f": Grid("ht-f", ratio=2, base=EAGER),
    "ht-knn": Grid("ht-knn", **EAGER, leaf__window=25, leaf_rule=["always", "adaptive"]),
    "ht-sgd": Grid("ht-sgd", **EAGER, leaf__loss=["hinge", "log"]),
    "ht-sgd-f": Grid("ht-sgd-f", **EAGER, leaf__ratio=[2, 10]),
    "lb-ht": Grid("lb-ht", **JUMPY, base=EAGER),
    "lb-sgd-f": Grid("lb-sgd-f", **JUMPY),
    "elm": Grid("elm", neurons=[30, 8], train_rows=[50, 260], alpha=[0.1, 2]),
    "os-elm": Grid("os-elm", neurons=[30, 8], partition=[3, 45], decay=[1, 0.9]),
    "ss-elm": Grid("ss-elm", neurons=[30, 8], train_rows=260, neighbours=[2, "auto"]),
    "sos-elm": Grid("sos-elm", neurons=[30, 8], partition=45, power=[1, 2]),
    "ssoe-elm": Grid("ssoe-elm", neurons=[30, 8], partition=120, manifold=[0, 1]),
    "fp-elm": Grid("fp-elm", neurons=[30, 8], partition=17, h_s=0.1, forgetting=["supervised", "drop"]),
    "ssoe-fp-elm": Grid(
        "ssoe-fp-elm", neurons=[70, 8], partition=23, h_s=0.1, h_u=0, forgetting=["hybrid", "unsupervised", "none"]
    ),
}
NOT_RANDOM = {"no-change", "majority", "naive-bayes", "sgd", "knn", "ht-knn", "ht-sgd"}
ROWS = 400
SCHEDULES = {"plain": {}, "hidden-and-late": {"labelled": 0.6, "delay": 7, "holdout": 0.1}}


class Subject:
    """A learner on one kind of device."""

    def __init__(self, name, gpu):
        self.name, self.gpu = name, gpu

    def banks(self, schema):
        """The learner's test settings, in the groups that may share a bank and in no special order."""
        settings = GRIDS[self.name].settings()
        groups = [family for family in families(settings, schema, gpu=self.gpu) if family.gpu == self.gpu]
        assert groups
        return [[settings[i] for i in sorted(family.members)] for family in groups]

    def build(self, settings, schema, seed=0):
        return build(settings, schema, seed, self.gpu)


def subjects():
    for name, learner in LEARNERS.items():
        yield pytest.param((name, "cpu"), id=name)
        if any(map(learner.gpu, GRIDS[name].settings())):
            yield pytest.param((name, "pretend"), id=f"{name}-pretend-gpu", marks=pytest.mark.slow)
            yield pytest.param((name, "gpu"), id=f"{name}-gpu", marks=pytest.mark.gpu)


@pytest.fixture(params=list(subjects()))
def subject(request):
    name, device = request.param
    if device == "pretend":
        request.getfixturevalue("pretend_gpu")
    return Subject(name, gpu=device != "cpu")


@pytest.fixture(params=[(2, "plain"), (3, "hidden-and-late")], ids=str)
def stream(request):
    classes, schedule = request.param
    x, y, schema = mixed_rows(ROWS, classes)
    return events(x, y, **SCHEDULES[schedule]), schema


def test_predictions_do_not_depend_on_later_rows_or_on_their_own_label(subject, stream):
    chunk, schema = stream
    for settings in subject.banks(schema):
        expected = drive(subject.build(settings, schema), chunk)
        for cut in (0, 61, 250):
            x, y = chunk.x.copy(), chunk.y.copy()
            x[cut + 1 :, :4] = x[cut + 1 :, :4] * -50 + 9
            y[cut:] = np.where(y[cut:] >= 0, (y[cut:] + 1) % len(schema.classes), -1)
            kept = chunk.asked[: cut + 1].sum()
            changed = drive(subject.build(settings, schema), replace(chunk, x=x, y=y))
            np.testing.assert_array_equal(changed[:kept], expected[:kept])


def test_a_setting_predicts_the_same_alone_and_in_any_company(subject, stream):
    chunk, schema = stream
    for settings in subject.banks(schema):
        together = drive(subject.build(settings, schema), chunk)
        np.testing.assert_array_equal(drive(subject.build(settings[::-1], schema), chunk), together[:, ::-1])
        for i, setting in enumerate(settings):
            np.testing.assert_array_equal(
                drive(subject.build([setting], schema), chunk)[:, 0], together[:, i], str(setting)
            )


@pytest.mark.parametrize("size", [1, 7, 100])
def test_chunk_size_changes_nothing(subject, stream, size):
    chunk, schema = stream
    for settings in subject.banks(schema):
        np.testing.assert_array_equal(
            drive(subject.build(settings, schema), chunk, size), drive(subject.build(settings, schema), chunk)
        )


@pytest.mark.parametrize("cut", [1, 131, 301])
def test_resumed_equals_unbroken_even_in_other_banks(subject, stream, cut):
    chunk, schema = stream
    for settings in subject.banks(schema):
        unbroken = subject.build(settings, schema)
        drive(unbroken, chunk[:cut])
        states = unbroken.get_state()
        expected = drive(unbroken, chunk[cut:])  # which must leave the states as they were
        assert all(isinstance(a, np.ndarray) and a.dtype != object for state in states for a in state.values())

        halves = [half for half in (slice(0, None, 2), slice(1, None, 2)) if settings[half]]
        merged = [None] * len(settings)
        for half in halves:
            bank = subject.build(settings[half], schema)
            bank.set_state(states[half])
            np.testing.assert_array_equal(
                drive(bank, chunk[cut : cut + 40]), expected[: chunk.asked[cut:][:40].sum(), half]
            )
            merged[half] = bank.get_state()
        bank = subject.build(settings, schema)
        bank.set_state(merged)
        rest = drive(bank, chunk[cut + 40 :])
        np.testing.assert_array_equal(rest, expected[-len(rest) :])


def test_only_asking_changes_nothing(subject, stream):
    chunk, schema = stream
    x = mixed_rows(30, seed=5)[0] * [9, 9, 9, 9, 1, 1]
    question = Chunk(x, np.full(30, -1, np.int32), new=np.zeros(30, bool), asked=np.ones(30, bool))
    for settings in subject.banks(schema):
        expected, bank = drive(subject.build(settings, schema), chunk), subject.build(settings, schema)
        pieces = []
        for start in range(0, len(chunk), 90):
            np.testing.assert_array_equal(drive(bank, question), drive(bank, question[::-1])[::-1])
            pieces.append(drive(bank, chunk[start : start + 90]))
        np.testing.assert_array_equal(np.concatenate(pieces), expected)


def test_input_is_left_alone_and_output_is_classes(subject, stream):
    chunk, schema = stream
    x, y = chunk.x.copy(), chunk.y.copy()
    for settings in subject.banks(schema):
        predictions = drive(subject.build(settings, schema), chunk)
        assert predictions.dtype == np.int32
        assert predictions.shape == (ROWS, len(settings))
        assert 0 <= predictions.min() <= predictions.max() < len(schema.classes)
        np.testing.assert_array_equal(chunk.x, x)
        np.testing.assert_array_equal(chunk.y, y)


def test_without_labels_the_answer_is_class_0(subject):
    x, y, schema = mixed_rows(150)
    for settings in subject.banks(schema):
        assert not drive(subject.build(settings, schema), events(x, y, delay=1000)).any()


def test_a_column_with_no_values_does_no_harm(subject):
    x, y, schema = mixed_rows(ROWS)
    x[:, 2] = np.nan
    best = 0
    for settings in subject.banks(schema):
        bank = subject.build(settings, schema)
        best = max(best, (drive(bank, events(x, y)) == y[:, None])[-100:].mean(axis=0).max())
        assert not bank.diverged().any()
    assert best > (0.2 if subject.name in ("no-change", "majority") else 0.6)


def test_the_seed_matters_to_random_learners_alone(subject, stream):
    chunk, schema = stream
    differs = [
        (drive(subject.build(settings, schema, 1), chunk) != drive(subject.build(settings, schema, 2), chunk)).any()
        for settings in subject.banks(schema)
    ]
    assert any(differs) == (subject.name not in NOT_RANDOM)
