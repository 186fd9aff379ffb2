import numpy as np
import pytest

from learners.rows.bank import RowBank
from orchestrator.evaluation.schedule import Schedule
from streamsweep import Grid, Stream

GRID = Grid(
    "ht",
    grace_period=[20, 50],
    split_confidence=[1e-7, 0.01, 0.3],
    tie_threshold=[0, 0.001, 0.3],
    leaf=["majority", "nb-adaptive"],
)


@pytest.mark.parametrize("delay", [0, 7])
def test_trees_that_start_as_one_end_as_they_would_alone(delay):
    data, settings = Stream.generate("agrawal", rows=3000, function=3).load(), GRID.settings()
    first, second = (
        Schedule(3000, 0, delay=delay).events(data.x, data.y, *rows)[0] for rows in ((0, 900), (900, 3000))
    )
    bank, resumed = RowBank(settings, data.schema, 0), RowBank(settings[1:], data.schema, 0)
    early = bank.advance(first)
    resumed.set_state(bank.get_state()[1:])
    late = bank.advance(second)
    assert all(1 < len(set(model.leaders)) < 9 for model in bank.roots.models)
    assert (resumed.advance(second) == late[:, 1:])[second.asked].all()
    for i, (setting, state) in enumerate(zip(settings, bank.get_state(), strict=True)):
        alone = RowBank([setting], data.schema, 0)
        assert (alone.advance(first)[:, 0] == early[:, i])[first.asked].all()
        assert (alone.advance(second)[:, 0] == late[:, i])[second.asked].all()
        np.testing.assert_equal(state, alone.get_state()[0])
