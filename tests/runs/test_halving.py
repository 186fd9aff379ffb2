import numpy as np
import pytest

from orchestrator.runs.halving import Halving
from orchestrator.runs.jobs.job import BankJob
from streamsweep import Grid, InputError, Stream, rank, run
from tests.conftest import ROOT
from tests.runs.support import assert_same_scores

STREAMS = {"rbf": Stream.generate("rbf", rows=1000, delay=3), "sea": Stream.generate("sea", rows=800, drifts=[400])}
GRID = Grid("rpl", neurons=[5, 20, 40], learning_rate=[0.001, 0.03, 0.3], momentum=[0, 0.5])
GRID += Grid("knn", k=[1, 5, 15], window=50) + Grid("ht", leaf=["nb", "majority"]) + Grid("os-elm", neurons=[5, 20])
HALVING = {"first": 0.2, "factor": 3, "keep": 2}


def quick(grid=GRID, **options):
    return run(STREAMS, grid, **{"seeds": [0, 1], "periods": 10, "workers": 0, "progress": False} | options)


@pytest.fixture(scope="module")
def full():
    return quick()


@pytest.fixture(scope="module")
def halved():
    return quick(halving=HALVING)


@pytest.fixture
def legs(monkeypatch):
    """The first row and the size of each bank that runs."""
    seen, original = [], BankJob.run

    def spy(job, context):
        if job.settings[0]["learner"] not in ("no-change", "majority"):
            seen.append((job.first_row, len(job.keys)))
        return original(job, context)

    monkeypatch.setattr(BankJob, "run", spy)
    return seen


def test_the_best_go_on_and_score_as_in_the_full_grid(full, halved):
    for name in STREAMS:
        own, whole = halved.sel(stream=name), full.sel(stream=name)
        reached = own.period_accuracy.notnull().sum("period").values
        assert sorted(reached[:, 0]) == [2] * 16 + [6] * 6 + [10] * 3
        assert (reached[:, 0] == reached[:, 1]).all()
        assert ((own.status == "ok").values == (reached == 10)).all()
        assert set(own.status.values.ravel()) == {"ok", "pruned"}
        for rung in (2, 6):
            score = whole.period_accuracy[..., :rung].mean(["seed", "period"]).values
            assert score[reached[:, 0] > rung].min() >= score[reached[:, 0] == rung].max() - 1e-12
        assert_same_scores(own.isel(config=reached[:, 0] == 10), whole.isel(config=reached[:, 0] == 10))

        early = reached[:, 0] == 2
        accuracy = whole.period_accuracy[early, :, :2].mean("period")
        repeat = whole.period_no_change_accuracy[:, :2].mean("period")
        np.testing.assert_allclose(own.accuracy[early], accuracy)
        np.testing.assert_allclose(own.kappa_t[early], (accuracy - repeat) / (1 - repeat))
        assert (own.rows[early] == whole.rows[early] / 5).all()
    ranking = rank(halved.sel(stream=["rbf"]), top=99)
    assert "pruned" in str(ranking)
    survivors = halved.config[(halved.status.sel(stream="rbf", seed=0) == "ok").values]
    assert set(ranking.table.config.dropna()) == set(survivors.values)


@pytest.mark.slow
def test_it_resumes_alike_and_a_plain_run_finishes_the_rest(tmp_path, monkeypatch, legs, full, halved):
    spy = BankJob.run

    def interrupt(job, context):
        if sum(row > 0 for row, _ in legs) == 3:
            monkeypatch.setattr(BankJob, "run", spy)
            raise KeyboardInterrupt
        return spy(job, context)

    monkeypatch.setattr(BankJob, "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        quick(halving=HALVING, out=tmp_path)
    assert_same_scores(quick(halving=HALVING, out=tmp_path), halved)
    assert sum(size for row, size in legs if row == 0) == 4 * len(GRID)  # no cell started twice
    assert not list((tmp_path / "checkpoints").iterdir())
    legs.clear()
    assert_same_scores(quick(halving=HALVING, out=tmp_path), halved)
    assert not legs
    assert_same_scores(quick(out=tmp_path), full)
    assert sum(size for _, size in legs) == 4 * (len(GRID) - 3)


def test_survivors_of_several_banks_join(monkeypatch, legs):
    monkeypatch.setattr("grids.partition.MAX_SETTINGS", 9)
    quick(Grid("rpl", learning_rate={"from": 0.001, "to": 1, "log": 27}), halving=HALVING, seeds=0)
    assert sorted(size for row, size in legs if row) == [3, 3, 9, 9]


@pytest.mark.slow
def test_it_is_the_same_on_workers(client, halved):
    assert_same_scores(quick(halving=HALVING, workers=None, client=client), halved)


def test_rungs_and_bad_rules():
    assert Halving.of({"first": 0.01, "factor": 4}, 100).rungs(100) == [1, 4, 16, 64]
    for given, message in ({"facter": 2}, "Did you mean 'factor'"), ({"first": 1}, "first must be"), (3, "a table"):
        with pytest.raises(InputError, match=message):
            quick(halving=given)
    with pytest.raises(InputError, match="Raise periods"):
        quick(halving=True, periods=1)


def test_shards_refuse_it(tmp_path, call):
    (tmp_path / "s.toml").write_text(
        'halving = true\nstreams.s = { generator = "sea", rows = 99 }\n[[grid]]\nlearner = "rpl"'
    )
    (tmp_path / "site.toml").write_text((ROOT / "examples/sites/cpu.toml").read_text())
    for args in ("run", "s.toml", "--shard", "0/2"), ("submit", "s.toml", "--cluster", "site.toml", "--dry-run"):
        status, _, errors = call(*args)
        assert status == 2
        assert "Independent shards cannot" in errors


def survivors(stream, grid, **rules):
    results = run(stream, grid, halving=HALVING | rules, periods=10, workers=0, progress=False)
    return results.isel(config=(results.status == "ok").values.ravel())


@pytest.mark.parametrize("blind", ["late labels", "one class", "waiting"])
def test_a_rung_whose_rows_cannot_tell_drops_nothing(blind):
    data, grid = Stream.generate("rbf", rows=1000).load(), Grid("knn", k=[1, 3, *range(100, 200, 10)])
    labels = np.where(np.arange(1000) < 250, 1, data.y) if blind == "one class" else data.y
    stream = Stream.from_arrays(data.x, labels, delay=250 * (blind == "late labels"))
    if blind == "waiting":
        grid = Grid("elm", train_rows=300, neurons=[60, 80, 1, 2], alpha=[0.1, 1, 1e6])
    elif blind == "one class":
        grid += Grid("os-elm", neurons=1)
    whole = run(stream, grid, periods=10, workers=0, progress=False)
    kept = survivors(stream, grid)
    assert kept.sizes["config"] == np.ceil(len(grid) / 3)  # only the second rung drops any
    assert whole.period_accuracy[..., :6].mean("period").idxmax("config").item() in kept.config


def test_a_cut_through_one_learners_tie_keeps_it_whole():
    rules, keys = Halving.of({"keep": 3}, 100), list("abcdefghij")
    scores = np.array([9, 8, 5, 5, 5, 4, 3, 2, 1, -np.inf])
    assert rules.survivors(scores, keys, np.array([0, 0, 1, 1, 1, 0, 0, 0, 0, 1])).sum() == 5
    assert rules.survivors(scores, keys, np.zeros(10, int)).sum() == 3
