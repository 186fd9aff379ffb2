"""A model inside a service: labels by id, single rows, threads, and the conventions of River and scikit-learn."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from learners.rows.bank import RowBank
from orchestrator.models import waiting
from streamsweep import InputError, Model, Stream, StreamClassifier, StreamRegressor

LEARNERS = {
    "sgd": {"learner": "sgd"},
    "lagged": {"learner": "temporal", "base": "sgd", "lags": 20, "differences": True},
    "encoded": {"learner": "encoded", "keys": ["shop"]},
    "chained": {"learner": "chained", "task": "regression"},
}


def table(rows, numeric=False):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"amount": random.normal(size=rows), "shop": np.resize(list("abc"), rows)})
    frame.loc[5::17, "amount"] = np.nan
    score = frame.amount.fillna(0) + (frame.shop == "a") + random.normal(0, 0.3, rows)
    return frame, score.to_numpy() if numeric else np.where(score > 0, "up", "down")


def served(model, frame, y, delay, between=lambda t, model: model):
    predictions = []
    for t, row in enumerate(frame.to_dict("records")):
        predictions.append(model.predict_one(row, id=t))
        if t >= delay:
            model.feedback(str(t - delay), y[t - delay])
        model = between(t, model)
    return predictions


@pytest.mark.parametrize("options", LEARNERS.values(), ids=LEARNERS)
def test_feedback_by_id_gives_the_predictions_of_a_run_also_across_pickles_and_files(options, tmp_path):
    numeric = "task" in options
    frame, y = table(300, numeric)
    stream = Stream.from_frame(frame.assign(y=y), delay=12)
    expected = Model(**options).test_then_train(stream)

    def between(t, model):
        if t == 200:
            model.save(tmp_path / "m.npz")
            return Model.load(tmp_path / "m.npz")
        return pickle.loads(pickle.dumps(model)) if t in (5, 100) else model

    found = served(Model(**options, classes=None if numeric else ["down", "up"]), frame, y, 12, between)
    assert found == expected.tolist()


def test_labels_may_come_in_any_order_among_rows_that_are_learned_at_once():
    frame, y = table(60)
    rows = frame.to_dict("records")
    model = Model("temporal", base="knn", base__k=1).partial_fit(frame[:30], y[:30])
    for t in range(30, 50):
        model.predict_one(rows[t], id=t)
    model.partial_fit(frame[50:], y[50:])
    model.predict_one(rows[30], id=30)  # a retry
    for t in 41, 30, 49:
        model.feedback(t, y[t])
    assert model.rows == 60
    (state,) = model._trained.bank.get_state()
    assert state["base.seen"] == 43
    np.testing.assert_array_equal(state["base.rows"][0, 1, 40:43], frame.amount[[41, 30, 49]])
    assert (state["base.rows"][0, 0, 40:43] == (y[29] == "up")).all()  # the latest label when they were predicted


def test_a_row_waits_once_and_not_for_ever(monkeypatch):
    monkeypatch.setattr(waiting, "MOST_LAG", 10)
    frame, y = table(1030)
    model = Model("sgd").partial_fit(frame[:1000], y[:1000])
    served(model, frame[1000:], y[1000:], delay=99)
    with pytest.raises(InputError, match="no class 'sideways'"):
        model.feedback(29, "sideways")
    model.feedback(29, "up")
    model.feedback(20, None)
    for id in 29, 19, "never":
        with pytest.raises(InputError, match="No row with the id"):
            model.feedback(id, "up")


def test_single_rows_are_read_as_a_frame_is_and_predicting_copies_no_state(monkeypatch):
    frame, y = table(1100)
    frame["size"] = np.resize(["1 kg", "2 kg", None, "3 kg"], len(y))
    together, one_by_one = (Model("sgd").partial_fit(frame[:1000], y[:1000]) for _ in range(2))
    expected = together.test_then_train(frame[1000:], y[1000:])
    monkeypatch.setattr(RowBank, "get_state", None)
    found = []
    for row, label in zip(frame[1000:].to_dict("records"), y[1000:].tolist(), strict=True):
        found.append(one_by_one.predict_one(row))
        one_by_one.learn_one(row, label)
    assert found == expected.tolist()
    np.testing.assert_array_equal(one_by_one.predict_proba(frame), together.predict_proba(frame))


def test_predicting_in_other_threads_undoes_no_learning():
    frame, y = table(1400)
    rows = frame.to_dict("records")
    alone = Model("sgd").partial_fit(frame, y)
    shared = Model("sgd").partial_fit(frame[:1000], y[:1000])
    with ThreadPoolExecutor(3) as threads:
        asking = [threads.submit(lambda: [shared.predict_proba_one(row) for row in rows[:400]]) for _ in range(3)]
        for row, label in zip(rows[1000:], y[1000:], strict=True):
            shared.learn_one(row, label)
    assert all(len(future.result()) == 400 for future in asking)
    np.testing.assert_array_equal(shared.predict_proba(frame), alone.predict_proba(frame))


def test_river_scores_a_model_of_either_task():
    evaluate = pytest.importorskip("river.evaluate")
    metrics = pytest.importorskip("river.metrics")
    frame, y = table(200)
    expected = Model("sgd", classes=["down", "up"]).test_then_train(frame, y)
    pairs = list(zip(frame.to_dict("records"), y.tolist(), strict=True))
    both = metrics.Accuracy(), metrics.CrossEntropy()
    scores = [evaluate.progressive_val_score(pairs, Model("sgd", classes=["down", "up"]), one).get() for one in both]
    assert scores[0] == pytest.approx(np.mean(expected == y), abs=0.011)  # the first rows lack some shops
    assert 0 < scores[1] < np.log(2)
    _, y = table(200, numeric=True)
    pairs = list(zip(frame.to_dict("records"), y.tolist(), strict=True))
    found = evaluate.progressive_val_score(pairs, Model("rls"), metrics.MAE()).get()
    assert found == pytest.approx(np.abs(Model("rls").test_then_train(frame, y) - y).mean())


@pytest.mark.parametrize("estimator", [StreamClassifier("knn", k=3), StreamRegressor("rls")], ids=repr)
def test_the_checks_of_scikit_learn(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_estimators_work_in_scikit_learns_tools():
    frame, y = table(400)
    fitted = clone(StreamClassifier("sgd", loss="log", learning_rate=0.1)).fit(frame, y)
    assert permutation_importance(fitted, frame, y, n_repeats=2, random_state=0).importances_mean.min() > 0.03
    assert CalibratedClassifierCV(fitted, cv=2).fit(frame, y).score(frame, y) > 0.85
    _, y = table(400, numeric=True)
    pipeline = make_pipeline(StandardScaler(), StreamRegressor("rls"))
    search = GridSearchCV(pipeline, {"streamregressor__ridge": [1e6, 1]}, cv=2).fit(frame[["amount"]], y)
    assert search.best_params_ == {"streamregressor__ridge": 1}


def test_a_list_of_dicts_is_rows():
    rows = [{"a": 0.1, "soil": "clay"}, {"soil": "sand", "a": 0.9}, {"a": 0.8}, {"a": 0.2, "soil": "clay"}]
    labels = ["p", "q", "q", "p"]
    one_by_one = Model("knn", k=1)
    for x, y in zip(rows, labels, strict=True):
        one_by_one.learn_one(x, y)
    together = Model("knn", k=1).partial_fit(rows, labels)
    assert together.predict(rows).tolist() == [one_by_one.predict_one(x) for x in rows] == labels


@pytest.mark.parametrize("id", [None, "q"])
def test_a_value_that_would_ruin_a_model_counts_as_missing(id):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.random((1200, 2)), columns=["amount", "items"])
    model, expected = (Model("naive-bayes").partial_fit(rows, rows["amount"] > 0.7) for _ in range(2))

    def teach(one, amount):
        one.predict_one({"amount": amount, "items": 0.5}, id=id)
        one.feedback(id, False) if id else one.learn_one({"amount": amount, "items": 0.5}, False)

    teach(expected, None)
    with pytest.warns(UserWarning, match="in column 'amount' would ruin"):
        teach(model, 1e9)
    np.testing.assert_array_equal(model.predict_proba(rows), expected.predict_proba(rows))
    assert model.predict_proba_one({"Amount ": 0.9}) == model.predict_proba_one({"amount": 0.9})
