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


def sharing(bank):
    return [model.leaders.tolist() for model in bank.roots.models]


@pytest.mark.parametrize("delay", [0, 7])
def test_trees_that_start_as_one_end_as_they_would_alone(delay):
    data, settings = Stream.generate("agrawal", rows=3000, function=3).load(), GRID.settings()
    first, second = (
        Schedule(3000, 0, delay=delay).events(data.x, data.y, *rows)[0] for rows in ((0, 900), (900, 3000))
    )
    bank, resumed = RowBank(settings, data.schema, 0), RowBank(settings[1:], data.schema, 0)
    early = bank.advance(first)
    resumed.set_state(bank.get_state()[1:])
    assert sharing(resumed) == sharing(bank)
    late = bank.advance(second)
    assert all(1 < len(set(model.leaders)) < 9 for model in bank.roots.models)
    assert (resumed.advance(second) == late[:, 1:])[second.asked].all()
    for i, (setting, state) in enumerate(zip(settings, bank.get_state(), strict=True)):
        alone = RowBank([setting], data.schema, 0)
        assert (alone.advance(first)[:, 0] == early[:, i])[first.asked].all()
        assert (alone.advance(second)[:, 0] == late[:, i])[second.asked].all()
        np.testing.assert_equal(state, alone.get_state()[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("generator", "leaves"),
    [("agrawal", ["majority", "nb-adaptive"]), ("friedman", ["mean", "linear"])],
)
def test_trees_that_ran_apart_share_again_whatever_their_leaves(generator, leaves):
    data = Stream.generate(generator, rows=3000).load()
    options = {"task": data.schema.task, "tie_threshold": 0}
    confidences = [1e-9, 2e-9, 3e-9, 0.3, 0.31]
    grid = sum(Grid("ht", split_confidence=c, leaf=leaves[i % 2], **options) for i, c in enumerate(confidences))
    settings = grid.settings()
    first, second = (Schedule(3000, 0).events(data.x, data.y, *rows)[0] for rows in ((0, 900), (900, 3000)))
    apart = [RowBank([setting], data.schema, 0) for setting in settings]
    for bank in apart:
        bank.advance(first)
    joined = RowBank(settings, data.schema, 0)
    joined.set_state([bank.get_state()[0] for bank in apart])
    ((*strict, lenient, _),) = sharing(joined)
    assert (strict[0], strict[2], lenient) == (0, 0, 3)
    np.testing.assert_array_equal(joined.advance(second), np.hstack([bank.advance(second) for bank in apart]))
    np.testing.assert_equal(joined.get_state(), [bank.get_state()[0] for bank in apart])
