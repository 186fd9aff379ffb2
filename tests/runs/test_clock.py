"""Labels that come by the clock: in a run, in a growing log, and in a model."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from benchmarks.payments import payments
from orchestrator.cli.serving import label_file
from orchestrator.evaluation.loop import Evaluation
from orchestrator.models.live import Live
from orchestrator.models.predictor import Predictor
from orchestrator.models.trained import Trained
from streamsweep import Grid, InputError, Model, Stream, export, load, merge, predictions, rank
from tests.runs.support import assert_same_scores, quick

ORDERS = pd.DataFrame(
    {
        "placed_at": pd.to_datetime(
            [f"2024-03-01 {time}" for time in ["9:00", "9:10", "9:20", "10:00", "12:00", "12:30"]]
        ),
        "amount": [12, 30, 7, 9, 40, 5],
        "returned": ["yes", "no", "no", "yes", "no", "yes"],
    }
)


def log(rows=600, jitter=0, numeric=False):
    """Rows at uneven whole minutes, whose labels take up to ten hours."""
    random = np.random.default_rng(0)
    minutes = random.integers(0, 30, rows).cumsum() + random.integers(0, jitter + 1, rows)
    at = pd.Timestamp("2025-01-01") + pd.to_timedelta(minutes, "min")
    a, b = random.random((2, rows)).round(3)
    y = (3 * a - b).round(3) if numeric else np.where(a + 0.3 * np.sin(np.arange(rows) / 40) > b, "up", "down")
    known_at = at + pd.to_timedelta(random.integers(0, 600, rows), "min")
    return pd.DataFrame({"ref": [f"r{i}" for i in range(rows)], "at": at, "known_at": known_at, "a": a, "b": b, "y": y})


def as_of(table, now):
    """The log as it stood then."""
    table = table[table["at"] <= now].copy()
    table.loc[table["known_at"] > now, ["known_at", "y"]] = None
    return table


@pytest.fixture
def stepped(monkeypatch):
    """The first row of each chunk, but for the baselines."""
    starts = []
    step = Evaluation.step

    def noting(self, until=None):
        if self.bank.settings[0]["learner"] not in ("majority", "mean", "no-change"):
            starts.append(self.row)
        step(self, until)

    monkeypatch.setattr(Evaluation, "step", noting)
    return starts


def test_a_label_is_learned_once_a_row_has_reached_its_time():
    stream = Stream.from_frame(ORDERS, time="placed_at", label_after=["1h", "61 min", "0s"])
    results = quick({"orders": stream}, Grid("no-change"))
    assert results.label_after.values.tolist() == ["1h", "61 min", "0s"]
    assert results.data_set.values.tolist() == ["orders"] * 3
    assert (results.accuracy.values.ravel() * 6).round().tolist() == [4, 3, 1]  # worked by hand


@pytest.mark.parametrize("jitter", [0, 90])
@pytest.mark.parametrize("by_column", [False, True])
def test_a_river_learner_scores_as_in_river(jitter, by_column):
    naive_bayes = pytest.importorskip("river.naive_bayes")
    from river import metrics, stream

    table = log(jitter=jitter)
    rows = table.to_dict("records")
    delay = (lambda x, y: x["known_at"] - x["at"]) if by_column else dt.timedelta(hours=3)
    if jitter and not by_column:  # with a constant, River takes the rows to be in order
        delay = lambda x, y: dt.timedelta(hours=3)  # noqa: E731
    model = naive_bayes.GaussianNB()
    accuracy = metrics.Accuracy()
    asked = {}
    for i, x, y in stream.simulate_qa(((row, row["y"]) for row in rows), "at", delay):
        features = {"a": x["a"], "b": x["b"]}
        if y is None:
            asked[i] = model.predict_one(features) or "down"
        else:
            accuracy.update(y, asked[i])
            model.learn_one(features, y)
    options = {"label_time": "known_at"} if by_column else {"label_after": "3h", "drop": "known_at"}
    own = Stream.from_frame(table, time="at", id="ref", **options)
    results = quick(own, Grid(naive_bayes.GaussianNB()))
    assert predictions(results, data=own)["predicted"].tolist() == list(asked.values())
    assert results.accuracy.item() == pytest.approx(accuracy.get())


@pytest.mark.parametrize("options", [{}, {"labelled": 0.5}, {"holdout": 0.2}])
@pytest.mark.parametrize("numeric", [False, True])
def test_even_times_give_what_a_delay_in_rows_does(options, numeric):
    table = log(numeric=numeric)[["a", "b", "y"]].assign(tick=np.arange(600) * 0.5)
    grid = Grid("temporal", base={"learner": "knn"}) + Grid("committee", voters=Grid("knn", k=[1, 5]))
    by_rows = quick({"s": Stream.from_frame(table, target="y", time="tick", delay=7, **options)}, grid)
    by_clock = quick({"s": Stream.from_frame(table, target="y", time="tick", label_after=4, **options)}, grid)
    metric = "period_rmse" if numeric else "period_accuracy"
    np.testing.assert_array_equal(by_clock[metric], by_rows[metric])


def test_other_times_are_other_cells(tmp_path):
    table = log()
    runs = []
    for hours in (0, 48):
        table.assign(known_at=table["known_at"] + pd.Timedelta(hours=hours)).to_csv(tmp_path / "log.csv", index=False)
        stream = Stream(tmp_path / "log.csv", time="at", label_time="known_at", id="ref")
        runs.append(quick(stream, Grid("no-change"), out=tmp_path / "run"))
    assert_same_scores(runs[1], quick(stream, Grid("no-change")))
    assert runs[0].accuracy.item() != runs[1].accuracy.item()
    at_once = quick(Stream(tmp_path / "log.csv", time="at", drop="known_at", id="ref"), Grid("no-change"))
    with pytest.raises(InputError, match="label_time"):
        merge([runs[1], at_once])


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({}, {"label_after": "1h", "time": None}, "Name its column in time"),
        ({}, {"label_after": "1h", "delay": 3}, "not by both"),
        ({}, {"label_after": "1 month"}, "a duration such as"),
        ({}, {"label_after": 7}, "needs a unit"),
        ({"placed_at": range(6)}, {"label_after": "7d"}, "holds no dates"),
        ({"placed_at": ORDERS["placed_at"].values[::-1]}, {"label_after": "1h"}, "row 6 is long before row 1"),
        ({"took": range(6)}, {"label_time": "took"}, "both hold dates"),
        ({"known": ORDERS["placed_at"].shift(-1)}, {"label_time": "known"}, "first in row 6"),
    ],
)
def test_a_clock_that_cannot_work_is_refused(change, options, cause):
    options = {"target": "returned", "time": "placed_at"} | options
    with pytest.raises(InputError, match=cause):
        quick(Stream.from_frame(ORDERS.assign(**change), **options), Grid("no-change"))


def test_label_after_stands_in_where_a_label_has_no_time():
    known = (ORDERS["placed_at"] + pd.Timedelta(hours=1)).where(ORDERS["returned"] == "no")
    options = {"target": "returned", "time": "placed_at", "label_time": "known", "label_after": "1h"}
    assert quick(Stream.from_frame(ORDERS.assign(known=known), **options), Grid("no-change")).accuracy.item() == 4 / 6


@pytest.mark.slow
@pytest.mark.parametrize(("numeric", "relative"), [(False, False), (True, True)])
def test_nights_with_labels_filled_in_equal_a_fresh_run(numeric, relative, tmp_path, stepped, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = "run" if relative else tmp_path / "run"
    table = log(numeric=numeric)
    table.loc[[3, 100], "known_at"] = pd.Timestamp("2030-01-01")  # these never come
    table.insert(3, "shop", [f"shop{i // 30}" for i in range(len(table))])
    grid = Grid("committee", voters=Grid("knn", k=[1, 5])) + Grid("temporal", base={"learner": "knn"})
    extra = {"intervals": 0.9} if numeric else {"probabilities": True}
    stream = Stream(tmp_path / "log.csv", growing=True, time="at", label_time="known_at", id="ref", keys="shop")
    nights = [table["at"].iloc[row] for row in (250, 300, 301, 450, 599)]
    for night, now in enumerate([*nights, nights[-1] + pd.Timedelta(hours=4), nights[-1] + pd.Timedelta(days=1)]):
        as_of(table, now).to_csv(tmp_path / "log.csv", index=False)
        stepped.clear()
        grown = quick(stream, grid, period_rows=50, out=out, progress=True, **extra)
        assert not night or min(stepped, default=600) > 200
        assert_same_scores(grown, quick(stream, grid, period_rows=50, **extra))
    assert "afresh" not in capsys.readouterr().err
    table.loc[3, "known_at"] = now
    as_of(table, now).to_csv(tmp_path / "log.csv", index=False)
    grown = quick(stream, grid, period_rows=50, out=out, progress=True, **extra)
    assert "earlier rows or their labels have changed" in capsys.readouterr().err
    assert_same_scores(grown, quick(stream, grid, period_rows=50, **extra))


@pytest.mark.slow
def test_nights_of_payments_equal_one_run(tmp_path, stepped):
    table = payments(6000).rename(columns={"time": "at", "outcome": "y"})
    options = {"time": "at", "label_time": "known_at", "id": "payment", "drop": "chargeback"}
    stream = Stream(tmp_path / "log.csv", growing=True, **options)
    grid = Grid("adagrad") + Grid("encoded", base="adagrad")
    for night, now in enumerate(pd.date_range("2026-01-11", periods=5)):
        log_then = as_of(table, now)
        log_then.to_csv(tmp_path / "log.csv", index=False)
        stepped.clear()
        grown = quick(stream, grid, period_rows=1000, probabilities=True, out=tmp_path / "run")
        assert not night or len(log_then) - 9 * 400 < min(stepped)
    assert_same_scores(grown, quick(stream, grid, period_rows=1000, probabilities=True))


def test_an_export_goes_on_from_the_kept_state_and_takes_feedback(tmp_path, stepped):
    table = log()
    grid = Grid("committee", voters=Grid("knn", k=[1, 5]))
    options = {"time": "at", "label_time": "known_at", "id": "ref"}
    as_of(table, table["at"][400]).to_csv(tmp_path / "log.csv", index=False)
    quick(Stream(tmp_path / "log.csv", growing=True, **options), grid, period_rows=50, out=tmp_path / "run")
    stepped.clear()
    export(load(tmp_path / "run"), tmp_path / "model.npz")
    assert min(stepped) > 300
    model = Model.load(tmp_path / "model.npz")
    first = model.rows
    late = table[:first][table["known_at"][:first] > table["at"][400]]
    waiting = list(zip(late["known_at"], late.index, strict=True))
    served = []
    for row in table[first:].itertuples():
        for _, number in sorted(pair for pair in waiting if pair[0] <= row.at):
            model.feedback(f"r{number}", table["y"][number])
        waiting = [pair for pair in waiting if pair[0] > row.at] + [(row.known_at, row.Index)]
        served.append(model.predict_proba_one({"a": row.a, "b": row.b}, id=row.ref)["up"])
    whole = Stream.from_frame(table, **options)
    expected = predictions(quick(whole, grid, probabilities=True), data=whole)["p_up"]
    np.testing.assert_allclose(served, expected[first:], rtol=1e-6)


@pytest.mark.parametrize("options", [{"delay": 3}, {"label_after": "1d"}])
def test_an_export_can_learn_the_labels_on_their_way(options):
    stream = Stream.from_frame(
        ORDERS.assign(returned=[1.5, 2, 3, 4, 5, 14.5]), time="placed_at", task="regression", **options
    )
    results = quick(stream, Grid("mean"))
    assert export(results, data=stream).predict([[1]]).item() < 2.5
    assert export(results, data=stream, learn_pending=True).predict([[1]]).item() == pytest.approx(5)


def test_a_regressors_export_goes_on_from_the_kept_state_of_a_run_with_intervals(tmp_path, stepped):
    table = log(numeric=True)
    as_of(table, table["at"][400]).to_csv(tmp_path / "log.csv", index=False)
    stream = Stream(tmp_path / "log.csv", growing=True, time="at", label_time="known_at", id="ref")
    bounds = []
    for name, extra, first_row in ("with", {"intervals": 0.9}, range(300, 400)), ("without", {}, [0]):
        quick(stream, Grid("knn"), period_rows=50, out=tmp_path / name, **extra)
        stepped.clear()
        bounds.append(export(tmp_path / name).predict_interval(table[["a", "b"]]))
        assert min(stepped) in first_row
    np.testing.assert_array_equal(*bounds)


@pytest.mark.parametrize(
    ("options", "numeric", "header"),
    [({"label_time": "known_at"}, False, True), ({"label_after": "3h", "drop": "known_at"}, True, False)],
)
def test_predict_learns_by_the_clock_in_a_file_and_in_a_pipe(options, numeric, header, tmp_path):
    table = log(jitter=90, numeric=numeric)
    table.loc[400, "at"] = None
    written = {"index": False, "date_format": "%d/%m/%Y %H:%M"}
    table.to_csv(tmp_path / "all.csv", **written)
    table[300:].to_csv(tmp_path / "new.csv", header=header, **written)
    options = {"time": "at", "id": "ref", "date_format": written["date_format"]} | options
    grid = Grid("committee", voters=Grid("temporal", base=Grid("knn", k=[1, 5])))
    results = quick(Stream(tmp_path / "all.csv", **options), grid)
    expected = predictions(results)["predicted"][300:].tolist()
    export(quick(Stream(tmp_path / "all.csv", rows=300, **options), grid), tmp_path / "model.npz")

    said = []
    trained = Trained.load(tmp_path / "model.npz")
    label_file(Predictor(trained, True, False, said.append), tmp_path / "new.csv", tmp_path / "out.csv", None)
    assert pd.read_csv(tmp_path / "out.csv", dtype=str)["prediction"].tolist() == list(map(str, expected))
    whole = export(results, learn_pending=True)._trained
    trained = trained.copy()
    trained.learn_held()
    probes = table[["a", "b"]].to_numpy()
    np.testing.assert_array_equal(trained.answer(probes).predictions, whole.answer(probes).predictions)

    live = Live(Trained.load(tmp_path / "model.npz"), True, False, said.append)
    lines = (tmp_path / "new.csv").read_text().splitlines()
    answers = [answer for at in range(0, len(lines), 7) for answer in live.answer(lines[at : at + 7])]
    assert [trained.encoder.decoded_one(np.array(answer.predicted)) for answer in answers] == expected
    assert not [notice for notice in said if "at once" in notice]


def test_predict_scores_the_baselines_by_the_models_clock_and_costs(tmp_path, capsys):
    table = log().assign(y=np.where(np.arange(600) // 30 % 3, "down", "up"))
    table.to_csv(tmp_path / "log.csv", index=False)
    stream = Stream(tmp_path / "log.csv", time="at", label_time="known_at", id="ref", costs={"up": 5})
    results = quick(stream, Grid("knn"))
    label_file(Predictor(export(results)._trained, False, False, print), tmp_path / "log.csv", tmp_path / "out", None)
    lines = {line.split()[3]: line.split()[1:3] for line in capsys.readouterr().err.splitlines() if len(line) > 3}
    for metric, scale in ("accuracy", 100), ("cost", 1):
        expected = [scale * results[f"{name}_{metric}"].item() for name in ("no_change", "majority")]
        assert list(map(float, lines[metric])) == pytest.approx(expected, abs=0.005)


def test_a_held_label_is_learned_once_whether_by_feedback_or_by_the_clock():
    stream = Stream.from_frame(ORDERS.assign(ref=list("abcdef")), target="returned", time="placed_at", id="ref")
    stream = stream.with_options(label_after="1d")
    model = export(quick(stream, Grid("majority")), data=stream)
    model.feedback("a", "yes")
    model.learn_one({"amount": 3}, "no")
    assert model.predict_proba_one({"amount": 3}) == pytest.approx({"no": 4 / 7, "yes": 3 / 7})
    with pytest.raises(InputError, match="No row with the id 'b'"):
        model.feedback("b", "no")


@pytest.mark.parametrize("one_by_one", [True, False])
def test_a_row_without_a_label_leaves_the_held_labels_held(one_by_one):
    stream = Stream.from_frame(ORDERS.assign(ref=list("abcdef")), target="returned", time="placed_at", id="ref")
    stream = stream.with_options(label_after="1d")
    model = export(quick(stream, Grid("majority")), data=stream)
    model.feedback("a", "yes")
    if one_by_one:
        model.learn_one({"amount": 3}, None)
    else:
        model.partial_fit([[3]], [None])
    assert model.predict_proba_one({"amount": 3}) == {"no": 0, "yes": 1}
    model.feedback("b", "no")
    assert model.predict_proba_one({"amount": 3}) == {"no": 0.5, "yes": 0.5}


def test_predict_learns_at_once_from_rows_without_times(tmp_path):
    log().to_csv(tmp_path / "log.csv", index=False)
    stream = Stream(tmp_path / "log.csv", time="at", label_time="known_at", id="ref")
    said = []
    live = Live(export(quick(stream, Grid("no-change")))._trained, True, False, said.append)
    answers = live.answer(["a,b,y", "1,1,up", "1,1,down", "1,1,up"])
    assert [answer.predicted for answer in answers[1:]] == [1, 0]
    assert "learned at once" in said[0]


def test_a_model_learns_a_stream_by_its_clock():
    stream = Stream.from_frame(log(), time="at", label_time="known_at", id="ref")
    expected = predictions(quick(stream, Grid("knn")), data=stream)["predicted"]
    assert Model("knn").test_then_train(stream).tolist() == expected.tolist()


def test_labels_that_are_known_before_their_rows_get_a_notice(capsys):
    table = log()
    stream = Stream.from_frame(table.assign(known_at=table["at"].dt.floor("D")), time="at", label_time="known_at")
    quick(stream, Grid("no-change"), progress=True)
    assert "'known_at' is before 'at'" in capsys.readouterr().err


def test_the_rows_before_the_first_label_do_not_choose_a_regressor():
    table = log(numeric=True).eval("y = y + 1e6")
    late = Stream.from_frame(table, time="at", label_after="12h", id="ref", drop="known_at")
    grid = Grid("knn", k=[1, 5])
    results = merge([quick({"late": late}, grid), quick({"prompt": Stream.from_frame(table[["a", "y"]])}, grid)])
    assert 0 < rank(results.sel(stream=["late"])).table["chosen_by"].to_numpy().max() < 10
    online = rank(results.sel(stream=["late"]), select="online")
    assert 0 < online.table["rmse"].max() < 10
