"""How a `Model` takes in rows and labels, while its schema is still open and afterwards."""

import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from learners.errors import InputError, suggest
from learners.params import Setting, listed
from learners.plugins import plugins_in
from learners.schema import CLASSIFICATION
from orchestrator.models.encoding import Cells, Encoder, Features, Met
from orchestrator.models.guessing import OPEN_ROWS, Batch, SchemaGuess, as_python
from orchestrator.models.reading import read_for, timetable_for
from orchestrator.models.trained import Trained
from orchestrator.models.wild_rows import WildRows, without
from orchestrator.streams import Recipe, Stream, recipe_of
from orchestrator.streams.options import CONDITIONS


class Intake:
    """Until the schema is fixed, it keeps the rows and learns them afresh whenever one holds something new."""

    def _configure(self, settings: dict[str, Setting], seed: int, guess: SchemaGuess) -> None:
        self._settings = settings  # for each task that the model may still have
        self.seed = seed
        self._guess = guess
        self._plugins = plugins_in(settings.values())  # whose names may come to stand for other classes
        self._trained: Trained | None = None  # until the first label
        self._met: Met = {}
        self._wild_rows: WildRows | None = None
        self._lock = threading.RLock()

    @property
    def _task(self) -> str | None:
        if self._trained:
            return self._trained.encoder.schema.task
        return next(iter(self._settings)) if len(self._settings) == 1 else None

    @property
    def _classes(self) -> list[Any]:
        return list(self._trained.encoder.labels if self._trained else self._guess.classes)

    @property
    def _rows(self) -> int:
        return self._trained.rows if self._trained else self._guess.rows

    @property
    def _setting(self) -> Setting:
        return self._trained.setting if self._trained else next(iter(self._settings.values()))

    def _declare(self, classes: Iterable[Any] | None) -> None:
        """Take the user's classes, which also settle the task."""
        self._guess.classes = _declared(classes)
        if not self._guess.classes:
            return
        if CLASSIFICATION not in self._settings:
            raise InputError("This model predicts numbers, which have no classes. Leave out classes.")
        self._settings = {CLASSIFICATION: self._settings[CLASSIFICATION]}

    def _encoded(self, trained: Trained, cells: Cells, single: Any = None) -> tuple[Features, list[str]]:
        """`single` is the row as it was given, if it came alone."""
        rows, notices = trained.encoder.features(cells, self._guess.is_open, self._met if cells.sparse else None)
        if not notices:
            trained.single_rows.remember(single, rows)
        return rows, notices

    def _features_of_one(self, trained: Trained, x: Any) -> Features:
        """A row that is to be learned, with a warning on what is new in it."""
        row, notices = self._encoded(trained, Cells.one(x), x)
        for notice in notices:
            warnings.warn(notice, stacklevel=4)
        return row

    def _tamed(self, trained: Trained, row: Features, target: np.ndarray) -> Features:
        """A single row without the values that would ruin the model. The schema must be fixed."""
        self._wild_rows = self._wild_rows or WildRows(trained)
        ruinous = self._wild_rows.ruinous_columns(row, target)
        if not ruinous:
            return row
        warnings.warn(f"{self._wild_rows.cause(row, ruinous[0])}, so it counts as missing.", stacklevel=4)
        return without(row, ruinous)

    def _learn(self, X: Any, y: Any) -> np.ndarray:
        """Learn from rows or a stream. Returns the predictions, with a class as its position."""
        if not is_stream(X):
            cells = Cells.of(X)
            return self._learn_cells(cells, one_each(y, cells))
        if y is not None:
            raise InputError("A file or stream brings its own labels. Leave out y.")
        stream = recipe_of(X)
        for name in CONDITIONS:
            if isinstance(stream.options.get(name), list):
                raise InputError(f"A model learns from one stream, but {name} has several values. Give one.")
        trained = self._trained or self._start_like(stream)
        data = read_for(trained.encoder, X, self.seed)
        timetable = timetable_for(stream, self.seed, data)
        self._guess.close()
        return trained.answer(data.x, data.y, texts=data.texts, timetable=timetable, **stream.labels).predictions

    def _learn_cells(self, cells: Cells, y: np.ndarray, single: Any = None, id: str | None = None) -> np.ndarray:
        """Learn rows, or with an `id` take in one that waits for its label."""
        if not len(y):
            return np.empty(0, np.int32)
        trained = self._trained
        predictions = None
        ids = {} if id is None else {id: self._rows}
        judges_again = self._rows + len(y) >= OPEN_ROWS and self._guess.is_doubtful(self._classes)
        if not (trained or self._guess.target_in(y, self._settings)):  # these rows wait for the first label
            predictions = np.zeros(len(y), np.int32)
        elif trained and not judges_again:
            predictions = self._learn_if_they_fit(trained, cells, y, single, list(ids))
        if predictions is None:
            predictions = self._learn_afresh((cells, y), ids=ids)[-len(y) :]
        self._guess.ids |= ids
        self._keep(cells, y)
        return predictions

    def _keep(self, cells: Cells, y: np.ndarray) -> None:
        self._guess.keep((cells, y))
        self._close_if_enough()

    def _close_if_enough(self) -> None:
        if self._trained and self._guess.has_enough:
            self._guess.close()

    def _learn_if_they_fit(
        self, trained: Trained, cells: Cells, y: np.ndarray, single: Any, ids: list[str]
    ) -> np.ndarray | None:
        """Returns None, and learns nothing, if the schema is still open and the rows hold something new."""
        rows, notices = self._encoded(trained, cells, single)
        targets = self._fitting_targets(trained, y)
        if targets is None or (self._guess.is_open and notices):
            return None
        for notice in notices:
            warnings.warn(notice, stacklevel=5)
        if ids:
            return trained.answer_waiting(rows, ids).predictions
        return trained.answer(rows.x, targets, texts=rows.texts).predictions

    def _fitting_targets(self, trained: Trained, y: np.ndarray) -> np.ndarray | None:
        """The labels as targets, or None if they hold a new class that the model can still take in."""
        targets, unknown = trained.encoder.targets(y)
        if unknown and not self._classes:
            raise _no_target(unknown[0], trained.encoder)
        if unknown and self._guess.is_open:
            return None
        if unknown:
            raise InputError(
                f"The model has no class {unknown[0]!r}, and its classes are fixed by now. "
                f"{suggest(str(unknown[0]), list(map(str, self._classes)))} "
                "Name new ones from the start, with Model(..., classes=[...]), "
                'or give task="regression" if the labels are a quantity.'
            )
        if len(y) == 1:
            trained.single_rows.remember_target(y[0], targets)
        return targets

    def _learn_afresh(
        self, batch: Batch | None, late: Sequence[tuple[int, int, Any]] = (), ids: Mapping[str, int] | None = None
    ) -> np.ndarray:
        """Start again with a schema that fits the kept rows, and more rows or late labels. Returns all predictions."""
        cells, labels, arrivals = self._guess.with_more(batch, late)
        target = self._guess.target_in(labels, self._settings)
        assert target
        encoder, notices = self._guess.encoder_for(cells, target)
        targets, unknown = encoder.targets(labels)
        if unknown:
            raise _no_target(unknown[0], encoder)
        for notice in filter(None, [target.notice, *notices]):
            warnings.warn(notice, stacklevel=6)
        trained = self._start(encoder)
        rows, _ = trained.encoder.features(cells)
        answered = {row for row, _, _ in late}
        waiting = {name: row for name, row in {**self._guess.ids, **(ids or {})}.items() if row not in answered}
        return trained.replay(rows, targets, arrivals, waiting).predictions

    def _start_like(self, stream: Recipe) -> Trained:
        """Start with a stream's schema. A task that was given, or that of a regressor, holds for the stream too."""
        if self._task and (self._guess.task or self._task != CLASSIFICATION):
            stream = stream.with_default_task(self._task)
        stream = stream.with_options(**self._guess.kinds)
        data = stream.load(self.seed)
        if data.schema.task not in self._settings:
            raise InputError(
                f"The stream is {data.schema.task}, but this model does {' and '.join(self._settings)}. "
                "Choose another learner, or give the stream another task."
            )
        if "task_notice" in data.details:
            warnings.warn(data.details["task_notice"], stacklevel=5)
        return self._start(Encoder.like(data, stream.options))

    def _start(self, encoder: Encoder) -> Trained:
        """Classes may yet prove to be a quantity, but not the other way round."""
        task = encoder.schema.task
        self._trained = Trained(self._settings[task], self.seed, encoder, self._plugins)
        if task != CLASSIFICATION:
            self._settings = {task: self._settings[task]}
        return self._trained


def _no_target(label: Any, encoder: Encoder) -> InputError:
    if encoder.labels:
        return InputError(f"The label {label!r} is not among the model's classes. Add it to them.")
    return InputError(f"The label {label!r} is no number as the model has learned them. Correct it, or give None.")


def _declared(classes: Iterable[Any] | None) -> list[Any]:
    """The distinct classes in the order given, which decides ties."""
    given = [] if classes is None else listed(classes)
    return list(dict.fromkeys(as_python(label) for label in given if not pd.isna(label)))


def one_each(y: Any, cells: Cells) -> np.ndarray:
    if np.shape(y) not in ((len(cells.values),), (len(cells.values), 1)):
        found = "None" if y is None else f"the shape {np.shape(y)}"
        raise InputError(f"y must hold one label for each of the {len(cells.values):,} rows, not {found}.")
    return np.array(y, object).ravel()


def is_stream(X: Any) -> bool:
    return isinstance(X, Stream | str | os.PathLike)
