import numpy as np
import pytest

from grids.grid import as_grid, settings_by_json
from grids.identity import setting_key, to_json
from grids.partition import families, split
from orchestrator.runs.planning.sweep import Sweep
from streamsweep import Grid, InputError
from tests.conftest import ROOT
from tests.support import mixed_rows, setting


def values(name, given):
    return [one[name] for one in Grid("rpl", **{name: given}).settings()]


@pytest.fixture(scope="module")
def paper():
    return Sweep.read(ROOT / "grids/paper-rpl.toml", {"elec": ROOT / "README.md"}).grid.settings()


def test_the_papers_grid_has_18480_settings(paper):
    assert len(paper) == 18_480
    assert sum("gamma" in one for one in paper) == 5 * 2310


def test_ranges_are_inclusive_and_free_of_dust():
    assert values("momentum", {"from": 0.1, "to": 1.0, "step": 0.1}) == [i / 10 for i in range(1, 11)]
    assert values("momentum", {"from": 0.9, "to": 0.25, "step": -0.3}) == [0.9, 0.6, 0.3]
    assert values("learning_rate", {"from": 1e-3, "to": 1, "log": 4}) == [0.001, 0.01, 0.1, 1.0]
    assert values("neurons", {"from": 1, "to": 4, "log": 6}) == [1, 2, 3, 4]
    assert values("neurons", [{"from": 2, "to": 4}, 4, 9.0]) == [2, 3, 4, 9]
    assert values("neurons", range(1, 3)) == values("neurons", np.array([1, 2])) == [1, 2]
    assert values("momentum", np.float32(0.1)) == [0.1]


def test_unions_and_idle_parameters_merge():
    assert len(Grid("rpl", gamma=[0.1, 1, 10])) == 1
    assert len(sum([Grid("rpl", neurons=[5, 100]), Grid("rpl"), Grid("majority")])) == 3
    assert len(as_grid({"learner": ["majority", "no-change"]})) == 2


def test_a_setting_is_filed_under_its_json():
    grid = Grid("rpl", activation=["rbf", "relu"], gamma=[1, 2]) + Grid(
        "ht", leaf=["nb", Grid("knn-f", neurons=[1, 2])]
    )
    assert all(text == to_json(one) for text, one in settings_by_json(grid).items())


def test_identity_follows_content_and_not_spelling():
    key = setting_key(setting("rpl", momentum=1, neurons=100.0, gamma=7))
    assert key == setting_key(setting("rpl", momentum=1.0)) != setting_key(setting("rpl"))


@pytest.mark.parametrize(
    ("learner", "params", "message"),
    [
        ("rlp", {}, "Did you mean 'rpl'"),
        ("rpl", {"nuerons": 3}, "no parameter 'nuerons'. Did you mean 'neurons'"),
        ("rpl", {"momentum": [0.5, 1.5]}, r"momentum must be a number >= 0 and <= 1, not 1\.5"),
        ("rpl", {"neurons": 2.5}, "whole number"),
        ("rpl", {"neurons": True}, "whole number"),
        ("rpl", {"neurons": [[1, 2]]}, "whole number"),
        ("rpl", {"learning_rate": float("nan")}, "learning_rate must be"),
        ("rpl", {"activation": "tanh"}, "'relu-inc' or 'rbf', not 'tanh'"),
        ("rpl", {"neurons": []}, "grid is empty"),
        ("rpl", {"momentum": {"from": 1, "to": 0, "step": 0.1}}, "never gets from 1 to 0"),
        ("rpl", {"momentum": {"from": 0, "to": 1, "step": 1e-12}}, "larger step"),
        ("rpl", {"momentum": {"from": 0, "to": 1, "log": 3}}, "above 0"),
        ("rpl", {"momentum": {"start": 0}}, "Write a range as"),
        ("rpl", {"neurons": range(1, 9999), "learning_rate": range(1, 9999)}, "more than 5,000,000"),
    ],
)
def test_bad_grids_are_refused(learner, params, message):
    with pytest.raises(InputError, match=message):
        len(Grid(learner, **params))


def test_banks_cover_the_grid_once_keep_layers_apart_and_are_balanced(paper):
    groups = families(paper, mixed_rows(5, 2)[2])
    total = sum(family.cost for family in groups)
    banks = [bank for family in groups for bank in split(family, total / 32, 2**28, worth=0.9)]
    assert sorted(np.concatenate([bank.members for bank in banks])) == list(range(len(paper)))
    assert all(len({(paper[i]["activation"], paper[i].get("gamma")) for i in bank.members}) == 1 for bank in banks)
    assert max(bank.cost for bank in banks) <= total / 32
    assert all(bank.time_fractions.sum() == pytest.approx(1) for bank in banks)


def test_banks_fit_in_memory_and_can_leave_out_finished_cells(paper):
    wanted = np.arange(len(paper)) % 3 == 0
    groups = [family.only(wanted) for family in families(paper, mixed_rows(5, 7)[2])]
    banks = [bank for family in groups for bank in split(family, np.inf, 4e6)]
    assert sorted(np.concatenate([bank.members for bank in banks])) == np.flatnonzero(wanted).tolist()
    assert max(bank.memory for bank in banks) <= 4e6


SPACE = {
    "activation": ["relu", "rbf"],
    "neurons": {"from": 1, "to": 4},
    "momentum": {"from": 0, "to": 1},
    "learning_rate": {"from": 1e-4, "to": 1, "log": True},
    "gamma": {"from": 0.1, "to": 10, "log": 3},
}


@pytest.mark.parametrize("method", ["random", "sobol"])
def test_samples_follow_their_ranges_and_more_keep_the_earlier(method):
    def draw(count, **more):
        return Grid("rpl", sample={"count": count, "method": method, **more}, **SPACE).settings()

    many = draw(256)
    assert many[:37] == draw(37) != draw(37, seed=1)
    assert {one["neurons"] for one in many} == {1, 2, 3, 4}
    assert {one.get("gamma") for one in many} == {None, 0.1, 1, 10}
    slack = 0 if method == "sobol" else 25  # a Sobol sequence fills equal bins exactly
    for values, bounds in (
        ([one["momentum"] for one in many], (0, 1)),
        (np.log10([one["learning_rate"] for one in many]), (-4, 0)),
    ):
        assert np.abs(np.histogram(values, 4, bounds)[0] - 64).max() <= slack


def test_samples_reach_into_nested_learners():
    base = [{"learner": "ht", "grace_period": {"from": 10, "to": 1000, "log": True}}, {"learner": "knn", "k": [1, 3]}]
    drawn = Grid("bagging", sample=30, base=base, poisson={"from": 1, "to": 6}).settings()
    assert len(drawn) == 30
    assert {one["base"].get("k") for one in drawn} == {None, 1, 3}
    assert len({one["base"].get("grace_period") for one in drawn}) > 8


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"momentum": {"from": 0, "to": 1}}, "needs a grid with a sample"),
        ({"sample": 5}, "nothing to draw from"),
        ({"sample": 0, **SPACE}, "count must be"),
        ({"sample": {"count": 5, "methd": "sobol"}, **SPACE}, "Did you mean 'method'"),
        ({"sample": 5, "momentum": {"from": 0, "to": 2}}, "momentum must be"),
    ],
)
def test_bad_samples_are_refused(params, message):
    with pytest.raises(InputError, match=message):
        Grid("rpl", **params)
