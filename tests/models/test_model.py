import copy
import json
import pickle
import sys

import numpy as np
import pandas as pd
import pytest

from learners.registry import LEARNERS
from streamsweep import Grid, InputError, Model, Stream, export, run
from tests.support import build, drive, events, mixed_rows


def table(rows=300):
    """A frame with text categories, missing values, and a class that comes late."""
    x, y, _ = mixed_rows(rows)
    frame = pd.DataFrame(x[:, :4], columns=list("abcd"))
    frame["shape"] = [None if np.isnan(code) else "wxyz"[int(code)] for code in x[:, 4]]
    return frame, np.array(["low", "mid", "high"])[y]


def unbroken(model, frame, labels):
    data = Stream.from_arrays(frame, labels).load()
    predicted = drive(build([model.setting], data.schema, model.seed), events(data.x, data.y))[:, 0]
    return np.array(data.schema.classes)[predicted]


CLASSIFIERS = [name for name, learner in LEARNERS.items() if "classification" in learner.tasks]


@pytest.mark.parametrize(
    "learner", [name if name == "rpl" else pytest.param(name, marks=pytest.mark.slow) for name in CLASSIFIERS]
)
def test_every_learner_carries_on_as_an_unbroken_run(learner, tmp_path):
    (frame, labels), first = table(), Model(learner, seed=2)
    first.partial_fit(frame[:211], labels[:211]).save(tmp_path / "m")
    model = Model.load(tmp_path / "m")
    assert model.predict(frame).tolist() == first.predict(frame).tolist()
    predicted = []
    for row, label in zip(frame[211:250].to_dict("records"), labels[211:], strict=False):
        model.predict_one(dict.fromkeys("abcd", 1e6))  # which must leave no mark
        predicted.append(model.predict_one(row))
        model.learn_one(row, label)
    predicted += model.test_then_train(frame[250:], labels[250:]).tolist()
    assert predicted == unbroken(model, frame, labels)[211:].tolist()


def test_a_new_model_meets_classes_and_categories_one_row_at_a_time():
    (frame, labels), model, predicted = table(), Model("rpl", neurons=20), []
    for row, label in zip(frame.to_dict("records"), labels, strict=True):
        predicted.append(model.predict_one(row))
        model.learn_one(row, label)
    assert (predicted[:2], model.classes) == ([None, labels[0]], ["high", "low", "mid"])
    assert predicted[200:] == unbroken(model, frame, labels)[200:].tolist()


def test_before_the_first_label():
    assert Model("rpl", classes=["b", "a"]).predict([[1], [2]]).tolist() == ["b", "b"]
    (frame, labels), model = table(), Model("rpl")
    labels = np.where(np.arange(300) < 30, None, labels)
    assert set(model.test_then_train(frame[:30], labels[:30])) == {None}
    assert model.test_then_train(frame[30:], labels[30:]).tolist() == unbroken(model, frame, labels)[30:].tolist()


def test_a_class_that_comes_too_late_is_refused_and_nothing_is_lost(monkeypatch):
    monkeypatch.setattr("orchestrator.models.guessing.OPEN_ROWS", 2)
    model = Model("no-change").partial_fit([[0], [1]], [7, 5])
    with pytest.raises(InputError, match="no class 9"):
        model.partial_fit([[0], [1]], [7, 9])
    assert (model.predict([[0]]).tolist(), model.rows) == ([5], 2)
    declared = Model("no-change", classes=[9, 7]).partial_fit([[0], [1]], [7, 7])
    assert declared.test_then_train([[0], [0], [0]], [9, None, 7.0]).tolist() == [7, 9, 9]


def test_columns_by_name_or_position_and_what_counts_as_missing():
    frame, labels = table()
    model = Model("rpl").partial_fit(frame, labels)
    expected = model.predict(frame).tolist()
    assert model.predict(frame[frame.columns[::-1]].assign(extra="x")).tolist() == expected
    assert model.predict(frame.convert_dtypes()).tolist() == expected
    assert model.predict(frame.to_numpy().tolist()).tolist() == expected
    assert model.predict(frame.assign(shape="new")).tolist() == model.predict(frame.assign(shape=None)).tolist()
    assert model.predict(frame.assign(a="?")).tolist() == model.predict(frame.assign(a=np.nan)).tolist() != expected
    assert model.predict(frame[:0]).tolist() == []


def test_dates_are_days_as_in_a_stream():
    frame = pd.DataFrame({"day": pd.date_range("1970-01-01", periods=60), "code": np.arange(60) % 3})
    labels = np.array(["a", "b", "c"])[frame.code]
    model = Model("rpl", scale="none", nominal=["code"])
    predicted = model.test_then_train(frame, labels)
    assert predicted.tolist() == unbroken(model, frame.astype({"code": "category"}), labels).tolist()
    assert model.predict(frame.astype(str)).tolist() == model.predict(frame).tolist()


def test_an_os_elm_takes_rows_out_and_corrects_them():
    frame, labels = table(400)
    spoilt, hidden = labels.copy(), labels.astype(object)
    spoilt[100:250], hidden[100:250] = "high", None

    def trained(y):
        return Model("os-elm", neurons=20).partial_fit(frame, y)

    expected = trained(labels).predict(frame).tolist()
    assert trained(spoilt).predict(frame).tolist() != expected
    assert trained(spoilt).correct(frame[100:250], spoilt[100:250], labels[100:250]).predict(frame).tolist() == expected
    removed = trained(spoilt).remove(frame[100:250], spoilt[100:250])
    assert removed.predict(frame).tolist() == trained(hidden).predict(frame).tolist()


def test_a_copy_is_independent():
    frame, labels = table()
    model = Model("rpl").partial_fit(frame[:200], labels[:200])
    twins = [copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model]
    first, *others = (twin.test_then_train(frame[200:], labels[200:]).tolist() for twin in twins)
    assert others == [first, first]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda model, frame: Model("rpl", neurons=[1, 2]), "one setting"),
        (lambda model, frame: Model("rpl", nominal="shapes").partial_fit(frame, frame.d > 0), "Did you mean 'shape'"),
        (lambda model, frame: Model("rpl").predict(frame), "learned nothing"),
        (lambda model, frame: Model("rpl", classes=[0]).learn_one({"a": 1}, 1), "not among"),
        (lambda model, frame: model.predict(frame.rename(columns={"shape": "shapes"})), "Did you mean 'shapes'"),
        (lambda model, frame: model.predict([[1, 2]]), "5 features, but the rows have 2"),
        (lambda model, frame: model.predict([1, 2, 3, 4, 5]), r"shape \(rows, features\)"),
        (lambda model, frame: model.predict(frame.assign(a="heavy")), "'a' holds numbers, but 'heavy' is not one"),
        (lambda model, frame: model.predict_one({"z": 1}), "none of the model's columns"),
        (lambda model, frame: model.remove(frame, ["low"] * 20), "majority cannot take rows out"),
        (lambda model, frame: model.partial_fit(frame, ["low"]), "one label for each"),
    ],
)
def test_bad_input(misuse, message, tmp_path):
    frame, labels = table(20)
    Model("majority").partial_fit(frame, labels).save(tmp_path / "m")
    with pytest.raises(InputError, match=message):
        misuse(Model.load(tmp_path / "m"), frame)


def test_only_whole_files_load_and_never_a_pickle(tmp_path):
    path = tmp_path / "m.npz"
    Model("rpl").partial_fit(*table(20)).save(path)
    whole = path.read_bytes()
    np.savez(path, about=np.array({"format": 1}))
    for content in (path.read_bytes(), pickle.dumps(Grid("rpl")), whole[:-40], b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a whole streamsweep model"):
            Model.load(path)


class Echo:
    last = None

    def predict_one(self, x):
        return self.last

    def learn_one(self, x, y):
        self.last = y


def test_a_file_neither_holds_a_pickle_nor_has_a_module_imported(tmp_path):
    model = Model(Echo).partial_fit([[0], [1]], ["a", "b"])
    assert model.predict_one([0]) == "b"
    with pytest.raises(InputError, match="only as a pickle"):
        model.save(tmp_path / "m")
    for setting, message in (
        (model.setting, "only as a pickle"),
        ({"learner": "bagging", "base": {"learner": "this:Zen"}}, "If you trust it"),
    ):
        about = {"format": "streamsweep model", "format_version": 1, "setting": setting}
        np.savez(tmp_path / "m.npz", about=json.dumps(about).encode())
        with pytest.raises(InputError, match=message):
            Model.load(tmp_path / "m.npz")
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    "options", [{"labelled": 0.1, "delay": 100}, {"holdout": 0.4}, {"normalize": True, "delay": 3}]
)
@pytest.mark.parametrize("learner", ["knn", "rpl", "no-change"])
def test_a_streams_label_options_hold_as_in_a_run(learner, options):
    stream = Stream.generate("rbf", rows=9000, drift_speed=0.001, **options)
    results, data = run(stream, Grid(learner), seeds=3, workers=0, progress=False), stream.load(3)
    model, exported = Model(learner, seed=3), export(results)
    assert (model.test_then_train(stream) == data.y).mean() == results.accuracy.item()
    for other in model, Model(learner, seed=3).partial_fit(stream):
        assert other.rows == exported.rows
        np.testing.assert_array_equal(other.predict(stream), exported.predict(stream))


def test_a_model_takes_one_share_of_labels():
    with pytest.raises(InputError, match="labelled has several values"):
        Model("knn").partial_fit(Stream.generate("sea", rows=100, labelled=[0.1, 1]))


def weighed(rows):
    """Text as people write it: dates with the day first, units, and words for missing values."""
    days = pd.date_range("2024-03-13", periods=rows).strftime("%d/%m/%Y")
    lines = [f"{day},{t % 9} kg,{'-' if t % 7 == 3 else t % 5},{'ab'[t % 9 > 4]}" for t, day in enumerate(days)]
    return "\n".join(["seen,weight,count,kind", *lines])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["made up", "two-readers.csv", "units.csv"])
def test_a_file_and_its_frame_are_read_alike(name, tmp_path, request):
    path = tmp_path / "d.csv" if name == "made up" else request.getfixturevalue("data") / "failing" / name
    if name == "made up":
        path.write_text(weighed(60))
    frame = pd.read_csv(path)
    from_file, from_frame = Model("knn", k=1), Model("knn", k=1)
    assert (
        from_file.test_then_train(path).tolist() == from_frame.test_then_train(frame.iloc[:, :-1], frame.kind).tolist()
    )
    from_file.save(tmp_path / "m.npz")
    for model in from_frame, Model.load(tmp_path / "m.npz"):
        expected = model.predict(path).tolist()
        assert len(set(expected)) > 1
        assert model.predict(frame).tolist() == expected
        assert model.predict(frame.iloc[:, :-1].to_numpy()).tolist() == expected
        assert [model.predict_one(row) for row in frame.to_dict("records")] == expected


def test_labels_are_held_to_the_checks_of_a_streams_target():
    X = np.zeros((1000, 1))
    with pytest.raises(InputError, match=r"y looks continuous, with values such as 0.5.*classes=\["):
        Model("majority").learn_one([0], 0.5)
    with pytest.raises(InputError, match="1,000 distinct values"):
        Model("majority").partial_fit(X, np.arange(1000) * 7)
    assert Model("majority", classes=[0.5, 1.5]).partial_fit(X[:1], [1.5]).predict_one([0]) == 1.5
    assert len(Model("majority").partial_fit(X[:30], range(30)).classes) == 30  # too few rows to tell
