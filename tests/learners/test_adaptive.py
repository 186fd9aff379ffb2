import numpy as np
import pytest

from streamsweep import Grid, Stream, run
from tests.plain.rpl import adaptive_rpl
from tests.support import build, drive, events, mixed_rows, setting


@pytest.mark.parametrize("classes", [2, 3])
def test_fast_equals_plain(classes):
    x, y, schema = mixed_rows(600, classes)
    y[350:] = (y[350:] + 1) % classes
    one = setting("rpl-adaptive", neurons=20, max_neurons=33, growth=0.5, interval=30, delta=0.1, learning_rate=0.01)
    chunk, bank = events(x, y, labelled=0.9), build([one], schema)
    expected = adaptive_rpl(one, schema, 0, chunk)
    np.testing.assert_array_equal(drive(bank, chunk)[:, 0], expected[:, 0])
    np.testing.assert_array_equal(bank.records[0].values[:, 0], expected[:, 1])
    assert expected[:, 1].max() > 20


def test_it_grows_after_a_drift_within_its_maximum_and_shrinks_back():
    grid = Grid("rpl-adaptive", neurons=40, max_neurons=45, interval=100, learning_rate=0.001)
    results = run(Stream.generate("moons", rows=4000, swaps=[2000]), grid, periods=4000, workers=0, progress=False)
    width = results.trace_width.values.ravel()
    assert (width[:2000] == 40).all()
    assert width[2000:2200].max() == width.max() == 45
    assert width[-1] == 40


def test_without_adapting_it_is_rpl():
    x, y, schema = mixed_rows(200)
    fixed, still = (
        setting("rpl", learning_rate=0.001),
        setting("rpl-adaptive", growth=0, replace=0, interval=9, learning_rate=0.001),
    )
    np.testing.assert_array_equal(*(drive(build([one], schema), events(x, y)) for one in (fixed, still)))
