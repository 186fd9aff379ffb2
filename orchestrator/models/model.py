"""`streamsweep.Model`."""

import copy
import functools
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np

from grids.grid import Grid
from grids.identity import version_of, without_task
from learners.bank import RevisableBank
from learners.errors import InputError
from learners.params import Param, Setting, check_table, listed
from learners.plugins import remember
from learners.randomness import MAX_SEED
from learners.schema import CLASSIFICATION, REGRESSION
from learners.targets import is_labelled
from learners.tasks import find_task
from orchestrator.evaluation.abilities import fitted_to, grids_by_task
from orchestrator.evaluation.scoring.intervals.metrics import LEVEL
from orchestrator.models.encoding import Cells, Features, label_array
from orchestrator.models.guessing import SchemaGuess
from orchestrator.models.intake import Intake, is_stream, one_each
from orchestrator.models.reading import read_for
from orchestrator.models.storage import StoredModel
from orchestrator.models.trained import Answers, Trained, check_request
from orchestrator.models.waiting import name_of, not_waiting
from orchestrator.store.migrations import upgrade_pickled_model
from orchestrator.streams.options import KINDS

SEED = Param("seed", int, 0, "The seed of the learner.", low=0, high=MAX_SEED)
_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")


def _locked(method: Callable[Concatenate["Model", _Given], _Result]) -> Callable[Concatenate["Model", _Given], _Result]:
    """A method that only one thread at a time is in, for each model."""

    @functools.wraps(method)
    def call(model: "Model", /, *args: _Given.args, **kwargs: _Given.kwargs) -> _Result:
        with model._lock:
            return method(model, *args, **kwargs)

    return call


class Model(Intake):
    """One setting of any learner, to train and to predict with.

    `X` is an array, a list of rows or a DataFrame; or a path or `Stream`, which then also gives the labels. Columns are
    matched by name where both sides have names. A label of None or NaN leaves its row unlabelled. A new model takes its
    task, columns, categories and classes from its first 1,000 rows, or from all of its first batch. Several threads
    may use one model: they take turns.

    Args:
        learner: As for `Grid`, and so are `params`, with one value each.
        seed: The source of the learner's randomness.
        classes: All classes, if some come later than the first rows.
        nominal: The names or positions of the columns whose numbers stand for categories.
        task: "classification" or "regression". By default it is the one that the learner can do, or else the one that
            the labels look like.
        keys: The columns whose values name things, and may be new at any time, beside those with over 256 words.
        text: The columns of free text, beside those that look like it.
        dates: "days" gives learners a date as days since 1970, instead of its hour, weekday and season.

    >>> Model("no-change").partial_fit([[0.5], [0.7]], ["down", "up"]).predict_one([0.6])
    'up'
    >>> Model("mean").partial_fit([[0.5], [0.7]], [10, 20]).predict_one([0.6])
    15.0
    """

    __module__ = "streamsweep"

    def __init__(
        self,
        learner: Any,
        *,
        seed: int = 0,
        classes: Iterable[Any] | None = None,
        nominal: Iterable[str | int] = (),
        task: str | None = None,
        keys: Iterable[str | int] | None = None,
        text: Iterable[str | int] | None = None,
        dates: str | None = None,
        **params: Any,
    ) -> None:
        grid = Grid(learner, **params)
        if len(grid) > 1:
            raise InputError(f"A model has one setting, but these values make {len(grid):,}. Give one of each.")
        grids = grids_by_task(grid) if task is None else {task: fitted_to(grid, find_task(task).name)}
        settings = {name: of_task.settings()[0] for name, of_task in grids.items()}
        kinds = check_table({"keys": keys, "text": text, "dates": dates}, KINDS, "Model", "option")
        guess = SchemaGuess(nominal=listed(nominal), task=task, kinds=kinds)
        self._configure(settings, SEED.check(seed, "Model"), guess)
        self._declare(classes)

    def __repr__(self) -> str:
        params = (f"{name}={value!r}" for name, value in without_task(self._setting).items() if name != "learner")
        return f"Model({', '.join([repr(self._setting['learner']), *params, f'seed={self.seed}'])})"

    @_locked
    def __getstate__(self) -> dict[str, Any]:
        """The model with its bank's state in place of the bank, which holds addresses of compiled code."""
        remember(*self._plugins)
        trained = self._trained
        return {
            "_plugins": self._plugins,
            "_setting": self._setting,
            "_settings": self._settings,
            "_task": self._guess.task,
            "_version": version_of(self._setting),
            "seed": self.seed,
            "rows": self.rows,
            "_declared": self._guess.classes,
            "_nominal": self._guess.nominal,
            "_kinds": self._guess.kinds,
            "_kept": copy.copy(self._guess.batches),
            "_ids": dict(self._guess.ids),
            "_late": list(self._guess.late),
            "_waiting": trained and trained.open_rows(),
            "_met": self._met,
            "_fitted": trained and (trained.encoder, trained.bank.get_state()),
            "_extent": trained and trained.extent,
            "_conformal": trained and trained.conformal and trained.conformal.get_state()[0],
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        fields = upgrade_pickled_model(pickled)
        names = "_declared", "_nominal", "_kept", "_task", "_kinds", "_ids", "_late"
        guess = SchemaGuess(*(fields[name] for name in names))
        self._configure(fields["_settings"], fields["seed"], guess)
        self._met = copy.copy(fields["_met"])
        if fields["_fitted"]:
            encoder, (state,) = fields["_fitted"]
            learned = state, fields["_extent"], fields["_conformal"], fields["_waiting"]
            saved = StoredModel(fields["_setting"], self.seed, fields["rows"], encoder, *learned)
            self._trained = Trained.restored(saved, self._plugins)

    @property
    def setting(self) -> Setting:
        """The learner and its parameters."""
        return copy.deepcopy(self._setting)

    @property
    def task(self) -> str | None:
        """Either "classification" or "regression", or None while that is left to labels that have not come."""
        return self._task

    @property
    def classes(self) -> list[Any]:
        """The classes that are known, in their order."""
        return self._classes

    @property
    def rows(self) -> int:
        """How many rows the model has seen, with or without a label."""
        return self._rows

    @_locked
    def predict(self, X: Any) -> np.ndarray:
        """A class or a number for each row, taken as held out: the model stays as it is, and no row affects another."""
        if self._trained:
            return self._trained.encoder.decoded(self._held_out(self._trained, X).predictions)
        if is_stream(X) or not self._first_answers():
            raise InputError("The model has learned nothing yet. Call partial_fit first.")
        return self._first_predictions(len(Cells.of(X).values))

    @_locked
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probabilities, in the order of `classes`. The rows are held out, as for `predict`."""
        if self._trained:
            return self._held_out(self._trained, X, probabilities=True).probabilities
        check_request(self.task or CLASSIFICATION, probabilities=True)
        return np.full((len(self.predict(X)), len(self.classes)), 1 / len(self.classes))

    @_locked
    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Each row's lower and upper bound, as two columns, which should hold this share of the targets.

        The rows are held out, as for `predict`. The width follows the model's errors on the rows that it has learned,
        and is infinite until there has been one.
        """
        level = LEVEL.check(level, "predict_interval")
        if self._trained:
            return self._held_out(self._trained, X, level=level).bounds
        check_request(self.task or REGRESSION, level=level)
        return np.tile([-np.inf, np.inf], (len(self.predict(X)), 1))

    @_locked
    def partial_fit(self, X: Any, y: Any = None, classes: Iterable[Any] | None = None) -> Self:
        """Learn from the rows, in order."""
        if classes is not None and self._trained is None:
            self._declare(classes)
        self._learn(X, y)
        return self

    @_locked
    def test_then_train(self, X: Any, y: Any = None) -> np.ndarray:
        """Predict each row and then learn from it, exactly as a run does. Returns the predictions."""
        predictions = self._learn(X, y)
        return (
            self._trained.encoder.decoded(predictions) if self._trained else self._first_predictions(len(predictions))
        )

    @_locked
    def predict_one(self, x: Any, id: Any = None) -> Any:
        """What a run would predict if this row came next, or None if no class is known yet.

        Without an `id` nothing changes. With one, the row has come, and waits for `feedback`.
        """
        if self._trained is None:
            prediction = next(iter(self._first_answers()), None)
        else:
            prediction = self._trained.predict_next(self._next_row(self._trained, x))
        self._await_label(x, id)
        return prediction

    @_locked
    def predict_proba_one(self, x: Any, id: Any = None) -> dict[Any, float]:
        """The probability of each class that is known, if this row came next, as for `predict_one`."""
        if self._trained is None:
            check_request(self.task or CLASSIFICATION, probabilities=True)
            probabilities = {label: 1 / len(self.classes) for label in self.classes}
        else:
            shares = self._trained.probabilities_of_next(self._next_row(self._trained, x))
            probabilities = dict(zip(self._trained.encoder.labels, shares, strict=True))
        self._await_label(x, id)
        return probabilities

    @_locked
    def learn_one(self, x: Any, y: Any) -> None:
        """Learn from one row, given as a dict or a sequence, and its label.

        A value so large that it would ruin the model counts as missing, with a warning.
        """
        trained = self._trained
        row = trained.single_rows.features(x) if trained else None
        target = trained.single_rows.target(y) if trained else None
        if trained and not self._guess.is_open:
            if row is None:
                row = self._features_of_one(trained, x)
            target = self._fitting_targets(trained, np.array([y], object)) if target is None else target
            assert target is not None
            trained.learn_row(self._tamed(trained, row, target), target)
            return
        if trained is None or row is None or target is None or self._guess.is_doubtful(self.classes):
            self._learn_cells(Cells.one(x), np.array([y], object), x)
            return
        trained.learn_row(row, target)
        self._keep(Cells.one(x), np.array([y], object))

    @_locked
    def feedback(self, id: Any, y: Any) -> None:
        """Learn the label of the row that was predicted under this id, as a run learns a late one.

        A row waits until 100,000 more have come, and is saved with the model. A label of None only ends its wait.
        """
        name = name_of(id)
        if name not in self._waiting:
            raise not_waiting(name)
        labels = np.array([y], object)
        late = [(self._guess.ids[name], self.rows - 1, y)] if self._guess.is_open else []
        target = self._fitting_targets(self._trained, labels) if self._trained else None
        if self._trained and target is not None:
            self._trained.feedback(name, target)
        elif self._trained or self._guess.target_in(labels, self._settings):
            self._learn_afresh(None, late)
        if self._guess.is_open:
            self._guess.late += late
            del self._guess.ids[name]
            self._close_if_enough()

    @_locked
    def remove(self, X: Any, y: Any) -> Self:
        """Take labelled rows out of what an `os-elm` has learned, as if their labels had never come."""
        return self._revise(X, {-1: y})

    @_locked
    def correct(self, X: Any, wrong: Any, right: Any) -> Self:
        """Replace the labels with which an `os-elm` learned these rows."""
        return self._revise(X, {-1: wrong, 1: right})

    @_locked
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as plain arrays and JSON."""
        if self._trained is None:
            raise InputError("The model has learned nothing yet, so there is nothing to save. Call partial_fit first.")
        self._trained.save(Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read what `save` or `streamsweep export` wrote. No code in the file is run."""
        return model_of(Trained.load(Path(path)))

    @property
    def _waiting(self) -> Mapping[str, Any]:
        return self._trained.waiting.rows if self._trained else self._guess.ids

    # River's evaluation asks for these two. The second stands in when it tests for a classifier or a regressor.
    _supervised = True

    @property
    def _last_step(self) -> Any:
        from river import dummy, stats

        return dummy.StatisticRegressor(stats.Mean()) if self.task == REGRESSION else dummy.NoChangeClassifier()

    def _first_answers(self) -> list[Any]:
        """The answers that are known before any label, of which the model gives the first."""
        return self.classes if CLASSIFICATION in self._settings else [0.0]

    def _first_predictions(self, rows: int) -> np.ndarray:
        """The predictions of a model that knows nothing yet."""
        return label_array(self._first_answers() or [None])[np.zeros(rows, int)]

    def _held_out(self, trained: Trained, X: Any, probabilities: bool = False, level: float | None = None) -> Answers:
        rows = read_for(trained.encoder, X, self.seed) if is_stream(X) else self._features(trained, Cells.of(X))
        return trained.answer(rows.x, None, probabilities, level, rows.texts)

    def _next_row(self, trained: Trained, x: Any) -> Features:
        """A new model says nothing about a row that it will take in whole once it learns it."""
        row = trained.single_rows.features(x)
        if row is None:
            row, notices = self._encoded(trained, Cells.one(x), x)
            for notice in () if self._guess.is_open else notices:
                warnings.warn(notice, stacklevel=4)
        return row

    def _await_label(self, x: Any, id: Any) -> None:
        """Take in a row that has been predicted under an id, unless one already waits under that."""
        if id is None or name_of(id) in self._waiting:
            return
        trained = self._trained
        if trained and not self._guess.is_open:
            row = trained.single_rows.features(x) or self._encoded(trained, Cells.one(x))[0]
            trained.answer_waiting(self._tamed(trained, row, trained.no_label), [name_of(id)])
        else:
            self._learn_cells(Cells.one(x), np.array([None]), x, name_of(id))

    def _features(self, trained: Trained, cells: Cells) -> Features:
        """Rows that are not learned, with a warning on what is new in them."""
        rows, notices = self._encoded(trained, cells)
        for notice in notices:
            if cells.sparse or not notice.startswith("The model has no column"):
                warnings.warn(notice, stacklevel=5)
        return rows

    def _revise(self, X: Any, labels_by_sign: Mapping[int, Any]) -> Self:
        trained = self._trained
        if trained is None:
            raise InputError("The model has learned nothing yet, so it has no rows to remove.")
        if not isinstance(trained.bank, RevisableBank):
            raise InputError(f"{self._setting['learner']} cannot take rows out again. Only an os-elm can.")
        cells = Cells.of(X)
        targets = {sign: trained.encoder.targets(one_each(y, cells))[0] for sign, y in labels_by_sign.items()}
        if not all(is_labelled(y).all() for y in targets.values()):
            wanted = f"among the model's classes: {self.classes}" if self.classes else "that is a number"
            raise InputError(f"Each of these rows needs a label {wanted}.")
        trained.revise(self._features(trained, cells).x, targets)
        self._guess.close()  # learning the kept rows again would bring these back
        return self


def model_of(trained: Trained) -> Model:
    """A model with a fixed schema, around what has been trained."""
    model = Model.__new__(Model)
    model._configure({trained.encoder.schema.task: trained.setting}, trained.seed, SchemaGuess(batches=None))
    model._trained = trained
    return model
