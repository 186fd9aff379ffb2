"""`streamsweep.Model`."""

import copy
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from grids.grid import Grid
from grids.identity import version_of
from learners.bank import RevisableBank
from learners.errors import InputError
from learners.params import Param, Setting, listed
from learners.plugins import plugins_in, remember
from learners.randomness import MAX_SEED
from learners.targets import is_labelled
from orchestrator.models.encoding import Cells, Encoder, Met, label_array
from orchestrator.models.guessing import OPEN_ROWS, SchemaGuess, as_python, classes_in
from orchestrator.models.reading import read_for
from orchestrator.models.storage import StoredModel
from orchestrator.models.trained import Trained
from orchestrator.store.migrations import upgrade_pickled_model
from orchestrator.streams import Stream, recipe_of

SEED = Param("seed", int, 0, "The seed of the learner.", low=0, high=MAX_SEED)


class Model:
    """One setting of any learner, to train and to predict with.

    `X` is an array, a list of rows or a DataFrame; or a path or `Stream`, which then also gives the labels. Columns are
    matched by name where both sides have names. A label of None or NaN leaves its row unlabelled. A new model takes its
    columns, categories and classes from its first 1,000 rows, or from all of its first batch.

    Args:
        learner: As for `Grid`, and so are `params`, with one value each.
        seed: The source of the learner's randomness.
        classes: All classes, if some come later than the first rows.
        nominal: The names or positions of the columns whose numbers stand for categories.

    >>> Model("no-change").partial_fit([[0.5], [0.7]], ["down", "up"]).predict_one([0.6])
    'up'
    """

    __module__ = "streamsweep"

    def __init__(
        self,
        learner: Any,
        *,
        seed: int = 0,
        classes: Iterable[Any] | None = None,
        nominal: Iterable[str | int] = (),
        **params: Any,
    ) -> None:
        settings = Grid(learner, **params).settings()
        if len(settings) > 1:
            raise InputError(f"A model has one setting, but these values make {len(settings):,}. Give one of each.")
        self._configure(settings[0], SEED.check(seed, "Model"), SchemaGuess(_declared(classes), listed(nominal)))

    def _configure(self, setting: Setting, seed: int, guess: SchemaGuess) -> None:
        self._setting = setting
        self.seed = seed
        self._guess = guess
        self._plugins = plugins_in([setting])  # whose names may come to stand for other classes
        self._trained: Trained | None = None  # until the first label
        self._met: Met = {}

    def __repr__(self) -> str:
        params = (f"{name}={value!r}" for name, value in self._setting.items() if name != "learner")
        return f"Model({', '.join([repr(self._setting['learner']), *params, f'seed={self.seed}'])})"

    def __getstate__(self) -> dict[str, Any]:
        """The model with its bank's state in place of the bank, which holds addresses of compiled code."""
        remember(*self._plugins)
        trained = self._trained
        return {
            "_plugins": self._plugins,
            "_setting": self._setting,
            "_version": version_of(self._setting),
            "seed": self.seed,
            "rows": self.rows,
            "_declared": self._guess.classes,
            "_nominal": self._guess.nominal,
            "_kept": self._guess.batches,
            "_met": self._met,
            "_fitted": trained and (trained.encoder, trained.bank.get_state()),
            "_extent": trained and trained.extent,
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        fields = upgrade_pickled_model(pickled)
        guess = SchemaGuess(fields["_declared"], fields["_nominal"], fields["_kept"])
        self._configure(fields["_setting"], fields["seed"], guess)
        self._met = copy.copy(fields["_met"])
        if fields["_fitted"]:
            encoder, (state,) = fields["_fitted"]
            saved = StoredModel(self._setting, self.seed, fields["rows"], encoder, state, fields["_extent"])
            self._trained = Trained.restored(saved, self._plugins)

    @property
    def setting(self) -> Setting:
        """The learner and its parameters."""
        return copy.deepcopy(self._setting)

    @property
    def classes(self) -> list[Any]:
        """The classes that are known, in their order."""
        return list(self._trained.encoder.labels if self._trained else self._guess.classes)

    @property
    def rows(self) -> int:
        """How many rows the model has seen, with or without a label."""
        return self._trained.rows if self._trained else self._guess.rows

    def predict(self, X: Any) -> np.ndarray:
        """A class for each row, taken as held out: the model stays as it is, and no row affects another."""
        if self._trained:
            return self._trained.encoder.decoded(self._trained.answer(self._held_out(self._trained, X)).predictions)
        if _is_stream(X) or not self.classes:
            raise InputError("The model has learned nothing yet. Call partial_fit first.")
        return self._first_class(len(Cells.of(X).values))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probabilities, in the order of `classes`. The rows are held out, as for `predict`."""
        if self._trained:
            return self._trained.answer(self._held_out(self._trained, X), probabilities=True).probabilities
        return np.full((len(self.predict(X)), len(self.classes)), 1 / len(self.classes))

    def partial_fit(self, X: Any, y: Any = None, classes: Iterable[Any] | None = None) -> Self:
        """Learn from the rows, in order."""
        if classes is not None and self._trained is None:
            self._guess.classes = _declared(classes)
        self._learn(X, y)
        return self

    def test_then_train(self, X: Any, y: Any = None) -> np.ndarray:
        """Predict each row and then learn from it, exactly as a run does. Returns the predictions."""
        predictions = self._learn(X, y)
        return self._trained.encoder.decoded(predictions) if self._trained else self._first_class(len(predictions))

    def predict_one(self, x: Any) -> Any:
        """The class that a run would predict if this row came next, or None if none is known yet.

        Unlike `predict`, this lets the running scaler see the row, and then puts the model back as it was.
        """
        if self._trained is None:
            return next(iter(self.classes), None)
        answers = self._trained.answer_as_next(self._next_row(self._trained, x))
        return as_python(self._trained.encoder.decoded(answers.predictions)[0])

    def predict_proba_one(self, x: Any) -> dict[Any, float]:
        """The probability of each class that is known, if this row came next, as for `predict_one`."""
        if self._trained is None:
            return {label: 1 / len(self.classes) for label in self.classes}
        answers = self._trained.answer_as_next(self._next_row(self._trained, x), probabilities=True)
        return dict(zip(self.classes, answers.probabilities[0].tolist(), strict=True))

    def learn_one(self, x: Any, y: Any) -> None:
        """Learn from one row, given as a dict or a sequence, and its label."""
        self._learn_cells(Cells.one(x), np.array([y], object))

    def remove(self, X: Any, y: Any) -> Self:
        """Take labelled rows out of what an `os-elm` has learned, as if their labels had never come."""
        return self._revise(X, {-1: y})

    def correct(self, X: Any, wrong: Any, right: Any) -> Self:
        """Replace the labels with which an `os-elm` learned these rows."""
        return self._revise(X, {-1: wrong, 1: right})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as plain arrays and JSON."""
        if self._trained is None:
            raise InputError("The model has learned nothing yet, so there is nothing to save. Call partial_fit first.")
        self._trained.save(Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read what `save` or `streamsweep export` wrote. No code in the file is run."""
        return model_of(Trained.load(Path(path)))

    def _first_class(self, rows: int) -> np.ndarray:
        """The predictions of a model that knows nothing yet."""
        return label_array(self.classes or [None])[np.zeros(rows, int)]

    def _held_out(self, trained: Trained, X: Any) -> np.ndarray:
        if _is_stream(X):
            return read_for(trained.encoder, X, self.seed).x
        return self._features(trained, Cells.of(X))

    def _next_row(self, trained: Trained, x: Any) -> np.ndarray:
        """A new model says nothing about a row that it will take in whole once it learns it."""
        cells = Cells.one(x)
        return self._encoded(trained, cells)[0] if self._guess.is_open else self._features(trained, cells)

    def _encoded(self, trained: Trained, cells: Cells) -> tuple[np.ndarray, list[str]]:
        return trained.encoder.features(cells, self._guess.is_open, self._met if cells.sparse else None)

    def _features(self, trained: Trained, cells: Cells) -> np.ndarray:
        """Rows that are not learned, with a warning on what is new in them."""
        x, notices = self._encoded(trained, cells)
        for notice in notices:
            if cells.sparse or not notice.startswith("The model has no column"):
                warnings.warn(notice, stacklevel=4)
        return x

    def _learn(self, X: Any, y: Any) -> np.ndarray:
        """Learn from rows or a stream. Returns the predictions, with a class as its position."""
        if not _is_stream(X):
            cells = Cells.of(X)
            return self._learn_cells(cells, _one_each(y, cells))
        if y is not None:
            raise InputError("A file or stream brings its own labels. Leave out y.")
        stream = recipe_of(X)
        for name, value in stream.labels.items():
            if isinstance(value, list):
                raise InputError(f"A model learns from one stream, but {name} has several values. Give one.")
        trained = self._trained or self._start(Encoder.like(stream.load(self.seed), stream.options))
        data = read_for(trained.encoder, X, self.seed)
        self._guess.close()
        return trained.answer(data.x, data.y, **stream.labels).predictions

    def _learn_cells(self, cells: Cells, y: np.ndarray) -> np.ndarray:
        if not len(y):
            return np.empty(0, np.int32)
        if not (self._trained or self._guess.classes or classes_in(y)):  # these rows wait for the first label
            self._guess.keep((cells, y))
            return np.zeros(len(y), np.int32)
        predictions = self._learn_if_they_fit(self._trained, cells, y) if self._trained else None
        if predictions is None:
            predictions = self._learn_afresh(cells, y)
        self._guess.keep((cells, y))
        if self.rows >= OPEN_ROWS:
            self._guess.close()
        return predictions

    def _learn_if_they_fit(self, trained: Trained, cells: Cells, y: np.ndarray) -> np.ndarray | None:
        """Returns None, and learns nothing, if the schema is still open and the rows hold something new."""
        x, notices = self._encoded(trained, cells)
        targets, unknown = trained.encoder.targets(y)
        if self._guess.is_open and (notices or unknown):
            return None
        if unknown and not self.classes:
            raise InputError(f"The label {unknown[0]!r} is no number. Correct it, or give None.")
        if unknown:
            raise InputError(
                f"The model has no class {unknown[0]!r}, and its classes are fixed by now. "
                "Name them all from the start, with Model(..., classes=[...])."
            )
        for notice in notices:
            warnings.warn(notice, stacklevel=4)
        return trained.answer(x, targets).predictions

    def _learn_afresh(self, cells: Cells, y: np.ndarray) -> np.ndarray:
        """Start again with a schema that fits the kept rows and these. Returns the predictions for these."""
        all_cells, all_labels = batch = self._guess.with_batch((cells, y))
        encoder = self._guess.encoder_for(batch)
        x, _ = encoder.features(all_cells)
        targets, unknown = encoder.targets(all_labels)
        if unknown:
            raise InputError(f"The label {unknown[0]!r} is not among the model's classes. Add it to them.")
        return self._start(encoder).answer(x, targets).predictions[-len(y) :]

    def _start(self, encoder: Encoder) -> Trained:
        self._trained = Trained(self._setting, self.seed, encoder, self._plugins)
        return self._trained

    def _revise(self, X: Any, labels_by_sign: Mapping[int, Any]) -> Self:
        trained = self._trained
        if trained is None:
            raise InputError("The model has learned nothing yet, so it has no rows to remove.")
        if not isinstance(trained.bank, RevisableBank):
            raise InputError(f"{self._setting['learner']} cannot take rows out again. Only an os-elm can.")
        cells = Cells.of(X)
        targets = {sign: trained.encoder.targets(_one_each(y, cells))[0] for sign, y in labels_by_sign.items()}
        if not all(is_labelled(y).all() for y in targets.values()):
            raise InputError(f"Each of these rows needs a label among the model's classes: {self.classes}.")
        trained.revise(self._features(trained, cells), targets)
        self._guess.close()  # learning the kept rows again would bring these back
        return self


def model_of(trained: Trained) -> Model:
    """A model with a fixed schema, around what has been trained."""
    model = Model.__new__(Model)
    model._configure(trained.setting, trained.seed, SchemaGuess(batches=None))
    model._trained = trained
    return model


def _declared(classes: Iterable[Any] | None) -> list[Any]:
    """The distinct classes in the order given, which decides ties."""
    given = [] if classes is None else listed(classes)
    return list(dict.fromkeys(as_python(label) for label in given if not pd.isna(label)))


def _one_each(y: Any, cells: Cells) -> np.ndarray:
    if np.shape(y) not in ((len(cells.values),), (len(cells.values), 1)):
        found = "None" if y is None else f"the shape {np.shape(y)}"
        raise InputError(f"y must hold one label for each of the {len(cells.values):,} rows, not {found}.")
    return np.array(y, object).ravel()


def _is_stream(X: Any) -> bool:
    return isinstance(X, Stream | str | os.PathLike)
