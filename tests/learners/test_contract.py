"""The promises that every learner keeps: no look-ahead, and the same answer however it is run."""

from dataclasses import replace

import numpy as np
import pytest

from grids.partition import families
from learners.bank import Chunk
from learners.registry import LEARNERS
from streamsweep import Grid
from tests.support import build, drive, events, mixed_rows

# Small grids that cross every interval and capacity within a few hundred rows. Each learner must have one.
GRIDS = {
    "no-change": Grid("no-change"),
    "majority": Grid("majority"),
    "rpl": Grid("rpl", neurons=[50, 7, 20], momentum=[0.3, 1], learning_rate=[0.05, 3], loss=["log", "squared"])
    + Grid("rpl", activation=["relu", "relu-inc", "rbf"], neurons=[33, 5], scale="minmax", learning_rate=[0.1, 1]),
}
RANDOM = {"rpl"}
ROWS = 400
SCHEDULES = {"plain": {}, "hidden-and-late": {"labelled": 0.6, "delay": 7, "holdout": 0.1}}


@pytest.fixture(params=LEARNERS)
def name(request):
    return request.param


@pytest.fixture(params=[(2, "plain"), (3, "hidden-and-late")], ids=str)
def stream(request):
    classes, schedule = request.param
    x, y, schema = mixed_rows(ROWS, classes)
    return events(x, y, **SCHEDULES[schedule]), schema


def banks_of(name, schema):
    """The learner's test settings, in the groups that may share a bank and in no special order."""
    settings = GRIDS[name].settings()
    return [[settings[i] for i in sorted(family.members)] for family in families(settings, schema)]


def test_predictions_do_not_depend_on_later_rows_or_on_their_own_label(name, stream):
    chunk, schema = stream
    for settings in banks_of(name, schema):
        expected = drive(build(settings, schema), chunk)
        for cut in (0, 61, 250):
            x, y = chunk.x.copy(), chunk.y.copy()
            x[cut + 1 :, :4] = x[cut + 1 :, :4] * -50 + 9
            y[cut:] = np.where(y[cut:] >= 0, (y[cut:] + 1) % len(schema.classes), -1)
            kept = chunk.asked[: cut + 1].sum()
            changed = drive(build(settings, schema), replace(chunk, x=x, y=y))
            np.testing.assert_array_equal(changed[:kept], expected[:kept])


def test_a_setting_predicts_the_same_alone_and_in_any_company(name, stream):
    chunk, schema = stream
    for settings in banks_of(name, schema):
        together = drive(build(settings, schema), chunk)
        np.testing.assert_array_equal(drive(build(settings[::-1], schema), chunk), together[:, ::-1])
        for i, setting in enumerate(settings):
            np.testing.assert_array_equal(drive(build([setting], schema), chunk)[:, 0], together[:, i], str(setting))


@pytest.mark.parametrize("size", [1, 7, 100])
def test_chunk_size_changes_nothing(name, stream, size):
    chunk, schema = stream
    for settings in banks_of(name, schema):
        np.testing.assert_array_equal(
            drive(build(settings, schema), chunk, size), drive(build(settings, schema), chunk)
        )


@pytest.mark.parametrize("cut", [1, 131, 301])
def test_resumed_equals_unbroken_even_in_other_banks(name, stream, cut):
    chunk, schema = stream
    for settings in banks_of(name, schema):
        unbroken = build(settings, schema)
        drive(unbroken, chunk[:cut])
        states = unbroken.get_state()
        expected = drive(unbroken, chunk[cut:])  # which must leave the states as they were
        assert all(isinstance(a, np.ndarray) and a.dtype != object for state in states for a in state.values())

        halves = [half for half in (slice(0, None, 2), slice(1, None, 2)) if settings[half]]
        merged = [None] * len(settings)
        for half in halves:
            bank = build(settings[half], schema)
            bank.set_state(states[half])
            np.testing.assert_array_equal(
                drive(bank, chunk[cut : cut + 40]), expected[: chunk.asked[cut:][:40].sum(), half]
            )
            merged[half] = bank.get_state()
        bank = build(settings, schema)
        bank.set_state(merged)
        rest = drive(bank, chunk[cut + 40 :])
        np.testing.assert_array_equal(rest, expected[-len(rest) :])


def test_only_asking_changes_nothing(name, stream):
    chunk, schema = stream
    x = mixed_rows(30, seed=5)[0] * [9, 9, 9, 9, 1, 1]
    question = Chunk(x, np.full(30, -1, np.int32), new=np.zeros(30, bool), asked=np.ones(30, bool))
    for settings in banks_of(name, schema):
        expected, bank = drive(build(settings, schema), chunk), build(settings, schema)
        pieces = []
        for start in range(0, len(chunk), 90):
            np.testing.assert_array_equal(drive(bank, question), drive(bank, question[::-1])[::-1])
            pieces.append(drive(bank, chunk[start : start + 90]))
        np.testing.assert_array_equal(np.concatenate(pieces), expected)


def test_input_is_left_alone_and_output_is_classes(name, stream):
    chunk, schema = stream
    x, y = chunk.x.copy(), chunk.y.copy()
    for settings in banks_of(name, schema):
        predictions = drive(build(settings, schema), chunk)
        assert predictions.dtype == np.int32
        assert predictions.shape == (ROWS, len(settings))
        assert 0 <= predictions.min() <= predictions.max() < len(schema.classes)
        np.testing.assert_array_equal(chunk.x, x)
        np.testing.assert_array_equal(chunk.y, y)


def test_without_labels_the_answer_is_class_0(name):
    x, y, schema = mixed_rows(150)
    for settings in banks_of(name, schema):
        assert not drive(build(settings, schema), events(x, y, delay=1000)).any()


def test_a_column_with_no_values_does_no_harm(name):
    x, y, schema = mixed_rows(ROWS)
    x[:, 2] = np.nan
    best = 0
    for settings in banks_of(name, schema):
        bank = build(settings, schema)
        best = max(best, (drive(bank, events(x, y)) == y[:, None])[-100:].mean(axis=0).max())
        assert not bank.diverged().any()
    assert best > (0.2 if name in ("no-change", "majority") else 0.6)


def test_the_seed_matters_to_random_learners_alone(name, stream):
    chunk, schema = stream
    differs = [
        (drive(build(settings, schema, 1), chunk) != drive(build(settings, schema, 2), chunk)).any()
        for settings in banks_of(name, schema)
    ]
    assert any(differs) == (name in RANDOM)
