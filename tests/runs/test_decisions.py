"""What mistakes cost, and rows that are left out of the scores."""

import numpy as np
import pandas as pd
import pytest

from orchestrator.ranking.study import Study
from orchestrator.report.protocol import departures
from streamsweep import Grid, InputError, Model, Stream, export, merge, predictions, rank, report
from tests.runs.support import assert_same_scores, quick

_X = np.random.default_rng(0).random((900, 3)).round(3)
TABLE = pd.DataFrame(_X[:, :2], columns=["a", "b"]).assign(
    y=np.array(["p", "q", "r"])[(2 * _X[:, 0] + _X[:, 2] ** 3).astype(int)]
)
COSTS = {"r": 8, "p": {"r": 3, "p": 0.25}}
BY_HAND = np.array([[0.25, 1, 3], [1, 0, 1], [8, 8, 0]])
GRID = Grid("naive-bayes") + Grid("knn", k=[5, 25])


class Stubborn:
    """It has no probabilities."""

    def predict_one(self, x):
        return 1

    def learn_one(self, x, y):
        pass


def test_predictions_minimise_the_expected_cost_in_a_run_and_in_its_model(tmp_path):
    stream = Stream.from_frame(TABLE, costs=COSTS)
    results = quick(stream, GRID)
    rows = predictions(results, learner="naive-bayes", data=stream)
    decided = (rows[["p_p", "p_q", "p_r"]].to_numpy() @ BY_HAND).argmin(axis=1)
    assert rows["predicted"].tolist() == ["pqr"[c] for c in decided]
    assert (decided != rows[["p_p", "p_q", "p_r"]].to_numpy().argmax(axis=1)).sum() > 50
    paid = BY_HAND[TABLE["y"].map("pqr".index), decided]
    cell = results.isel(config=0).squeeze()
    assert cell.cost == pytest.approx(paid.mean())
    np.testing.assert_allclose(cell.period_cost, paid.reshape(cell.sizes["period"], -1).mean(axis=1))
    export(results, tmp_path / "m.npz", learner="naive-bayes", data=stream)
    model = Model.load(tmp_path / "m.npz")
    expected = ["pqr"[c] for c in (model.predict_proba(_X[:, :2]) @ BY_HAND).argmin(axis=1)]
    assert model.predict(_X[:, :2]).tolist() == expected
    assert [model.predict_one(row) for row in _X[:50, :2]] == expected[:50]
    assert Model("naive-bayes").test_then_train(stream).tolist() == rows["predicted"].tolist()


def test_cost_ranks_halves_and_reports(tmp_path):
    stream = Stream.from_frame(TABLE, costs=COSTS)
    results = quick(stream, GRID + Grid(Stubborn))
    assert results.cost.isel(config=-1).item() == pytest.approx(BY_HAND[TABLE["y"].map("pqr".index), 1].mean())
    ranking = rank(results, "cost", select="hindsight")
    assert ranking.table["cost"].iloc[0] == pytest.approx(results.cost.min().item())
    assert "no-change" in str(rank(results, "cost"))
    report(results, tmp_path / "report.html", metric="cost")
    halved = quick(stream, Grid("knn", k=[1, 2, 25, 30]), halving={"metric": "cost", "first": 0.5, "keep": 2})
    assert halved.k[halved.status.squeeze() == "ok"].values.tolist() == [25, 30]
    with pytest.raises(InputError, match="costs"):
        merge([results, quick(Stream.from_frame(TABLE), GRID)])


def test_a_growing_stream_keeps_its_costs_and_warm_up(tmp_path):
    stream = Stream(tmp_path / "log.csv", growing=True, costs=COSTS, warm_up=70)
    for rows in (420, 900):
        TABLE[:rows].to_csv(tmp_path / "log.csv", index=False)
        grown = quick(stream, GRID, period_rows=50, out=tmp_path / "run")
    fresh = quick(stream, GRID, period_rows=50)
    assert_same_scores(grown, fresh)
    np.testing.assert_array_equal(grown.period_cost, fresh.period_cost)


@pytest.mark.parametrize("numeric", [False, True])
def test_the_rows_of_a_warm_up_are_learned_and_not_scored(numeric):
    table = TABLE.assign(y=_X[:, 0] + _X[:, 2]) if numeric else TABLE
    whole = Stream.from_frame(table)
    rows = predictions(quick(whole, Grid("knn")), data=whole)[305:]
    results = quick(Stream.from_frame(table, warm_up=305), Grid("knn", k=[10, 3]))
    assert results.rows.values.ravel().tolist() == [595, 595]
    if numeric:
        assert results.mae[0, 0].item() == pytest.approx((rows["true"] - rows["predicted"]).abs().mean())
    else:
        assert results.accuracy[0, 0].item() == pytest.approx((rows["true"] == rows["predicted"]).mean())
    assert "nan" not in str(rank(results)).lower()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"costs": {"s": 2}}, "no such class"),
        ({"costs": {"p": -1}}, "what mistakes cost"),
        ({"costs": {"p": 2}, "target": "a", "drop": "y"}, "the target is a number"),
        ({"warm_up": 900}, "leaves none to score"),
    ],
)
def test_what_cannot_work_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        quick(Stream.from_frame(TABLE, **options), Grid("knn"))


def test_halving_by_cost_needs_costs():
    with pytest.raises(InputError, match="needs the option costs"):
        quick(Stream.from_frame(TABLE), GRID, halving={"metric": "cost"})


def test_costs_make_cost_the_default_metric():
    stream = Stream.from_frame(TABLE, costs=COSTS)
    results = quick(stream, GRID, halving={"first": 0.5})
    assert '"metric": "cost"' in results.sweep
    assert rank(results).table.equals(rank(results, "cost").table)
    assert "cost" in rank(results, "accuracy").table
    assert '"metric": "accuracy"' in quick(stream, GRID, halving={"metric": "accuracy"}).sweep
    mixed = quick({"a": stream, "b": Stream.from_frame(TABLE)}, GRID, periods=4)
    assert rank(mixed).across.equals(rank(mixed, "accuracy").across)
    assert "Only some streams have costs" in str(rank(mixed))
    assert rank(mixed.sel(stream="a")).across.equals(rank(mixed, "cost").across[["a"]])


def test_rungs_and_sentences_count_the_rows_after_a_warm_up():
    stream = Stream.from_frame(TABLE, warm_up=450, delay=100, costs=COSTS)
    results = quick(stream, Grid("knn", k=[1, 2, 25, 30]), halving={"first": 0.1, "keep": 2})
    assert sorted(results.rows.values.ravel()) == [45, 45, 450, 450]
    assert "rows after the warm-up of 450 (prefix)" in str(rank(results))
    assert "have no score" not in str(rank(results))
    warm_up, costs = departures(Study(results))
    assert "the first 450 rows are a warm-up" in warm_up
    assert "least expected cost" in costs
