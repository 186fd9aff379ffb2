"""`streamsweep.Model`."""

import copy
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from grids.grid import Grid, with_defaults
from grids.identity import version_of
from learners.bank import Bank, Chunk
from learners.errors import InputError
from learners.params import Param, Setting, listed
from learners.plugins import plugins_in, remember
from learners.randomness import MAX_SEED
from learners.registry import find_learner
from orchestrator.evaluation.schedule import Schedule
from orchestrator.files import check_destination
from orchestrator.models import storage
from orchestrator.models.encoding import Cells, Encoder, Met, in_order
from orchestrator.models.extent import extent_of
from orchestrator.store.migrations import first_version, upgrade_pickled_encoder, upgrade_state
from orchestrator.streams import Stream, StreamData, recipe_of
from orchestrator.streams.data import block_rows
from orchestrator.streams.paths import inputs_of

SEED = Param("seed", int, 0, "The seed of the learner.", low=0, high=MAX_SEED)
OPEN_ROWS = 1000  # kept by a new model, which learns them again if it meets a new class, category or column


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
        self._configure(settings[0], seed, _declared(classes), listed(nominal))

    def _configure(self, setting: Setting, seed: int, classes: list[Any], nominal: list[str | int]) -> None:
        self._setting, self.seed, self.rows = setting, SEED.check(seed, "Model"), 0
        self._declared, self._nominal = classes, nominal
        self._plugins = plugins_in([setting])  # whose names may come to stand for other classes
        self._fitted: tuple[Encoder, Bank] | None = None
        self._kept: list[tuple[Cells, np.ndarray]] | None = []  # None once the schema is fixed
        self._extent: np.ndarray | None = None  # of the rows that it has seen, unscaled
        self._met: Met = {}

    def __repr__(self) -> str:
        params = (f"{name}={value!r}" for name, value in self._setting.items() if name != "learner")
        return f"Model({', '.join([repr(self._setting['learner']), *params, f'seed={self.seed}'])})"

    def __getstate__(self) -> dict[str, Any]:
        """The model with its bank's state in place of the bank, which holds addresses of compiled code."""
        remember(*self._plugins)
        fitted = self._fitted and (self._fitted[0], self._fitted[1].get_state())
        return vars(self) | {"_fitted": fitted, "_version": version_of(self._setting)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        setting = with_defaults(state["_setting"])
        self._extent, self._met = None, {}
        vars(self).update(state, _kept=copy.copy(state["_kept"]), _setting=setting, _plugins=plugins_in([setting]))
        version = vars(self).pop("_version", first_version(setting))
        if state["_fitted"]:
            encoder, (arrays,) = state["_fitted"]
            self._start(upgrade_pickled_encoder(encoder)).set_state(
                [upgrade_state(arrays, setting, version, "The pickle")]
            )

    @property
    def setting(self) -> Setting:
        return copy.deepcopy(self._setting)

    @property
    def classes(self) -> list[Any]:
        return list(self._fitted[0].labels if self._fitted else self._declared)

    def predict(self, X: Any) -> np.ndarray:
        """A class for each row, taken as held out: the model stays as it is, and no row affects another."""
        if self._fitted is None:
            if _is_stream(X) or not self.classes:
                raise InputError("The model has learned nothing yet. Call partial_fit first.")
            return self._labels([np.zeros(len(Cells.of(X).values), np.int32)])
        x = self._read(X).x if _is_stream(X) else self._features(Cells.of(X))
        return self._labels(self._steps(x, None))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probabilities, in the order of `classes`. The rows are held out, as for `predict`."""
        if self._fitted is None:
            return np.full((len(self.predict(X)), len(self.classes)), 1 / len(self.classes))
        x = self._read(X).x if _is_stream(X) else self._features(Cells.of(X))
        return self._forecast(x, None)[1]

    def partial_fit(self, X: Any, y: Any = None, classes: Iterable[Any] | None = None) -> Self:
        """Learn from the rows, in order."""
        if classes is not None and self._fitted is None:
            self._declared = _declared(classes)
        self._learn(X, y)
        return self

    def test_then_train(self, X: Any, y: Any = None) -> np.ndarray:
        """Predict each row and then learn from it, exactly as a run does. Returns the predictions."""
        return self._labels([self._learn(X, y)])

    def predict_one(self, x: Any) -> Any:
        """The class that a run would predict if this row came next, or None if none is known yet.

        Unlike `predict`, this lets the running scaler see the row, and then puts the model back as it was.
        """
        if self._fitted is None:
            return next(iter(self.classes), None)
        with self._as_next(x) as (bank, chunk):
            return self.classes[bank.advance(chunk)[0, 0]]

    def predict_proba_one(self, x: Any) -> dict[Any, float]:
        """The probability of each class that is known, if this row came next, as for `predict_one`."""
        if self._fitted is None:
            return {label: 1 / len(self.classes) for label in self.classes}
        with self._as_next(x) as (bank, chunk):
            return dict(zip(self.classes, self._answers(bank, chunk)[1][0].tolist(), strict=True))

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
        if self._fitted is None:
            raise InputError("The model has learned nothing yet, so there is nothing to save. Call partial_fit first.")
        storage.write(check_destination(Path(path), inputs_of(self._fitted[0].options)), stored(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read what `save` or `streamsweep export` wrote. No code in the file is run."""
        return restored(storage.read(Path(path)))

    def _read(self, source: Stream | str | os.PathLike[str], **options: Any) -> StreamData:
        """A file or stream in the model's columns, read as the training data was."""
        assert self._fitted
        encoder = self._fitted[0]
        if not isinstance(source, Stream):
            alike = Path(source).suffixes[-1:] == Path(str(encoder.options.get("path", "?.?"))).suffixes[-1:]
            source = Stream(
                source, **{name: encoder.options.get(name) for name in ("format", "sheet") * alike} | options
            )
        recipe = recipe_of(source)
        if recipe.follows_seed:
            recipe = recipe.with_options(seed=self.seed)
        if recipe.options.get("normalize") and encoder.ranges is None:
            warnings.warn("This model learned from raw values, so the stream is not normalized for it.", stacklevel=3)
        data = recipe.load_like(encoder.schema, encoder.target, **encoder.learned)
        for notice in data.notices:
            warnings.warn(notice, stacklevel=3)
        return data

    @contextmanager
    def _as_next(self, x: Any) -> Iterator[tuple[Bank, Chunk]]:
        """A row as an event without a label. The bank is put back afterwards."""
        assert self._fitted
        (encoder, bank), row = self._fitted, self._features(Cells.one(x), quiet=self._kept is not None)
        state = bank.get_state()
        try:
            yield bank, Schedule(1, self.seed).events(encoder.scaled(row), np.array([-1]), 0, 1)[0]
        finally:
            bank.set_state(state)

    def _chunks(self, x: np.ndarray, y: np.ndarray | None, **labels: Any) -> Iterator[tuple[Bank, Chunk]]:
        """The rows as events for the bank. With `y`, they are learned as a run would learn them."""
        assert self._fitted
        (encoder, bank), step = self._fitted, min(8192, block_rows(x.shape[1]))
        if y is None:
            y, labels = np.full(len(x), -1, np.int32), {"holdout": 1.0}
        schedule = Schedule(len(x), self.seed, **labels)
        for start in range(0, len(x), step):
            chunk, _ = schedule.events(x, y, start, min(start + step, len(x)))
            yield bank, replace(chunk, x=encoder.scaled(chunk.x))
            self.rows += int(chunk.new.sum())
            if chunk.new.any():
                self._extent = extent_of(chunk.x[chunk.new], self._extent)

    def _steps(self, x: np.ndarray, y: np.ndarray | None, **labels: Any) -> Iterator[np.ndarray]:
        """Positions of predicted classes, block by block."""
        return (bank.advance(chunk)[chunk.asked, 0] for bank, chunk in self._chunks(x, y, **labels))

    def _forecast(self, x: np.ndarray, y: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Positions of predicted classes, and the probabilities."""
        blocks = [self._answers(bank, chunk) for bank, chunk in self._chunks(x, y)]
        return _joined(one for one, _ in blocks), np.vstack([np.empty((0, len(self.classes))), *(p for _, p in blocks)])

    def _answers(self, bank: Bank, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        pieces = [(one.predictions[:, 0], one.probabilities[..., 0].copy()) for one in bank._forecasts(chunk)]
        predicted, probabilities = map(np.concatenate, zip(*pieces, strict=True))
        if np.isnan(probabilities).any():
            raise InputError(
                f"{self._setting['learner']} gives no probabilities. "
                "A learner of your own gives them through predict_proba_one or predict_proba."
            )
        return predicted, probabilities

    def _learn(self, X: Any, y: Any) -> np.ndarray:
        if not _is_stream(X):
            cells = Cells.of(X)
            return self._learn_cells(cells, _one_each(y, cells))
        if y is not None:
            raise InputError("A file or stream brings its own labels. Leave out y.")
        stream = recipe_of(X)
        if several := [name for name, value in stream.labels.items() if isinstance(value, list)]:
            raise InputError(f"A model learns from one stream, but {several[0]} has several values. Give one.")
        if self._fitted is None:
            self._start(Encoder.like(stream.load(self.seed), stream.options))
        data, self._kept = self._read(X), None
        return _joined(self._steps(data.x, data.y, **stream.labels))

    def _learn_cells(self, cells: Cells, y: np.ndarray) -> np.ndarray:
        if not len(y):
            return _joined([])
        fits = False
        if not (self._fitted or self._declared or in_order(y)):  # these rows wait for the first label
            self._kept, self.rows = [*(self._kept or []), (cells, y)], self.rows + len(y)
            return np.zeros(len(y), np.int32)
        if self._fitted:
            x, notices = self._fitted[0].features(cells, self._kept is not None, self._met if cells.sparse else None)
            classes = self._fitted[0].classes(y)
            fits = classes.min() >= -1 and (not notices or self._kept is None)
            if not fits and self._kept is None:
                raise InputError(
                    f"The model has no class {y[classes.argmin()]!r}, and its classes are fixed by now. "
                    "Name them all from the start, with Model(..., classes=[...])."
                )
            for notice in notices if fits else ():
                warnings.warn(notice, stacklevel=3)
        predicted = _joined(self._steps(x, classes)) if fits else self._learn_again([*(self._kept or []), (cells, y)])
        if self._kept is not None:
            self._kept = [*self._kept, (cells, y)] if self.rows < OPEN_ROWS else None
        return predicted

    def _learn_again(self, batches: list[tuple[Cells, np.ndarray]]) -> np.ndarray:
        """Start afresh with a schema that fits all these rows. Returns the predictions for the last batch."""
        met = in_order(label for _, y in batches for label in y)
        cells = Cells.join([cells for cells, _ in batches])
        encoder = Encoder.fit(cells, self._declared or met, self._nominal)
        x = encoder.features(cells)[0]
        labels = np.concatenate([y for _, y in batches])
        if (classes := encoder.classes(labels)).min() < -1:
            raise InputError(
                f"The label {labels[classes.argmin()]!r} is not among the model's classes. Add it to them."
            )
        self._start(encoder)
        self.rows, self._extent = 0, None
        return _joined(self._steps(x, classes))[-len(batches[-1][1]) :]

    def _revise(self, X: Any, labels_by_sign: dict[int, Any]) -> Self:
        if self._fitted is None:
            raise InputError("The model has learned nothing yet, so it has no rows to remove.")
        (encoder, bank), cells = self._fitted, Cells.of(X)
        if not hasattr(bank, "revise"):
            raise InputError(f"{self._setting['learner']} cannot take rows out again. Only an os-elm can.")
        classes = {sign: encoder.classes(_one_each(y, cells)) for sign, y in labels_by_sign.items()}
        if any((y < 0).any() for y in classes.values()):
            raise InputError(f"Each of these rows needs a label among the model's classes: {self.classes}.")
        x = encoder.scaled(self._features(cells))
        for sign, y in classes.items():
            bank.revise(x, y, sign)
        self._kept = None  # learning them again would bring the rows back
        return self

    def _start(self, encoder: Encoder) -> Bank:
        remember(*self._plugins)
        bank = find_learner(self._setting["learner"]).build([self._setting], encoder.schema, self.seed)
        self._fitted = encoder, bank
        return bank

    def _features(self, cells: Cells, quiet: bool = False) -> np.ndarray:
        """A new model is `quiet` about a row that it will take in whole once it learns it."""
        assert self._fitted
        x, notices = self._fitted[0].features(cells, self._kept is not None, self._met if cells.sparse else None)
        for notice in notices:
            if not quiet and (cells.sparse or not notice.startswith("The model has no column")):
                warnings.warn(notice, stacklevel=3)
        return x

    def _labels(self, blocks: Iterable[np.ndarray]) -> np.ndarray:
        classes = self.classes or [None]
        return np.array(classes, None if len(set(map(type, classes))) == 1 else object)[_joined(blocks)]


def restored(saved: storage.StoredModel) -> Model:
    model = Model.__new__(Model)
    model._configure(saved.setting, saved.seed, [], [])
    model.rows, model._kept, model._extent = saved.rows, None, saved.extent
    model._start(saved.encoder).set_state([saved.state])
    return model


def stored(model: Model) -> storage.StoredModel:
    assert model._fitted
    encoder, bank = model._fitted
    return storage.StoredModel(model._setting, model.seed, model.rows, encoder, bank.get_state()[0], model._extent)


def _declared(classes: Iterable[Any] | None) -> list[Any]:
    """In the order given, which decides ties."""
    given = [] if classes is None else listed(classes)
    return list(dict.fromkeys(one.item() if isinstance(one, np.generic) else one for one in given if not pd.isna(one)))


def _one_each(y: Any, cells: Cells) -> np.ndarray:
    if np.shape(y) not in ((len(cells.values),), (len(cells.values), 1)):
        found = "None" if y is None else f"the shape {np.shape(y)}"
        raise InputError(f"y must hold one label for each of the {len(cells.values):,} rows, not {found}.")
    return np.array(y, object).ravel()


def _is_stream(X: Any) -> bool:
    return isinstance(X, Stream | str | os.PathLike)


def _joined(blocks: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.int32), *blocks])
