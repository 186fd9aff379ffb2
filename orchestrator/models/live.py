"""Answering rows of delimited text as they come, and learning from those that have a label."""

import csv
import math
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from learners.errors import InputError
from orchestrator.models.encoding import Cells
from orchestrator.models.model import Model
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.matching import MatchedTable
from orchestrator.streams.tables.table import Field, Table, fold

_SEPARATORS = "\t;|, "
_NUMBER = re.compile(r" *[+-]?([0-9]{1,99}(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})? *")


class Layout(NamedTuple):
    """Where the model's columns lie in a row."""

    width: int
    features: list[int]
    target: int | None
    id: int | None


class Row(NamedTuple):
    line: int
    features: list[str]
    label: str
    id: str


class Answer(NamedTuple):
    id: str
    predicted: int
    probabilities: list[float]


class ErrorWatch:
    """Tells when the error in the latest labelled rows is clearly above that in the rows before them."""

    WINDOW, MEMORY = 200, 5000  # rows
    SIGMAS, RISE = 4.5, 0.1  # both of which the difference must exceed

    def __init__(self) -> None:
        self.latest: deque[bool] = deque()
        self.wrong, self.earlier_rows, self.earlier_error = 0, 0, 0.0

    def add(self, wrong: bool) -> str | None:
        self.latest.append(wrong)
        self.wrong += wrong
        if len(self.latest) <= self.WINDOW:
            return None
        self.wrong -= (oldest := self.latest.popleft())
        self.earlier_rows = min(self.earlier_rows + 1, self.MEMORY)
        self.earlier_error += (oldest - self.earlier_error) / self.earlier_rows
        now, before = self.wrong / self.WINDOW, self.earlier_error
        both = (self.wrong + before * self.earlier_rows) / (self.WINDOW + self.earlier_rows)
        deviation = math.sqrt(both * (1 - both) * (1 / self.WINDOW + 1 / self.earlier_rows))
        if self.earlier_rows < self.WINDOW / 2 or now - before <= max(self.RISE, self.SIGMAS * deviation):
            return None
        self.latest.clear()
        self.wrong = self.earlier_rows = 0
        return f"the error has risen to {now:.1%} in the last {self.WINDOW} labelled rows, from {before:.1%} before."


class Live:
    """The first line may be a header. However the lines are batched, the answers are the same."""

    def __init__(
        self, model: Model, learn: bool, probabilities: bool, say: Callable[[str], None], **names: Any
    ) -> None:
        """`names` may give the `target` and `id` columns."""
        assert model._fitted
        self.model, self.encoder, self.learn, self.probabilities = model, model._fitted[0], learn, probabilities
        self.say, self.target, self.id = say, names.get("target"), names.get("id") or self.encoder.options.get("id")
        self.names = [column.name for column in self.encoder.schema.columns]
        self.header: list[str] | None = None
        self.lines = self.rows = self.skipped = self.labelled = self.right = 0
        self._separator: str | None = None
        self._layouts: dict[int, Layout] = {}  # by width
        self._watch, self._told_of_new = ErrorWatch(), False
        self._numeric = [column.categories is None for column in self.encoder.schema.columns]
        self._steps(np.zeros((1, len(self.names))), None)  # which loads the kernels before a row waits for them

    @property
    def has_id(self) -> bool:
        return any(layout.id is not None for layout in self._layouts.values())

    def answer(self, lines: list[str]) -> list[Answer]:
        rows = []
        for text in lines:
            self.lines += 1
            if text.strip(f"{_SEPARATORS}\r") and (row := self._parse(text)):
                rows.append(row)
        return [answer for part, x in self._readable(rows) for answer in self._answer(part, x)]

    def skip(self, line: int, problem: object) -> None:
        self.skipped += 1
        self.say(f"Line {line} is skipped: {problem}")

    def _parse(self, text: str) -> Row | None:
        first, line = not self._layouts, self.lines
        if first:
            self._separator = max(_SEPARATORS, key=lambda mark: (mark != " " and mark in text, text.count(mark)))
            self._separator = self._separator if self._separator in text.strip() else ","
        try:
            text = " ".join(text.split()) if self._separator == " " else text.rstrip("\r")
            (cells,) = csv.reader([text], delimiter=self._separator or ",", skipinitialspace=True, strict=True)
        except csv.Error:
            self.skip(line, "a quote is not closed, or text follows it.")
            return None
        if first and 2 * len(set(map(fold, self.names)) & set(map(fold, cells))) >= len(self.names):
            self.header, layout = (
                cells,
                self._layout([cell.strip() for cell in cells]),
            )  # whose refusal ends the program
            self._layouts = {len(cells): layout}
            if layout.target == len(cells) - 1:
                self._layouts[len(cells) - 1] = layout._replace(target=None)
        if cells == self.header:
            return None
        if len(cells) not in self._layouts:
            try:
                if self.header:
                    raise InputError(f"it has {len(cells):,} values, and the header has {len(self.header):,}.")
                self._layouts[len(cells)] = self._layout([f"x{i}" for i in range(len(cells))])
            except InputError as error:
                self.skip(line, error)
                return None
        layout = self._layouts[len(cells)]
        label, id = (cells[i].strip() if i is not None else "" for i in (layout.target, layout.id))
        return Row(line, [cells[i] for i in layout.features], label, id)

    def _layout(self, names: list[str]) -> Layout:
        table = Table("The input", [Field(name) for name in names], iter(()))
        id = next((i for i, name in enumerate(names) if self.id and fold(name) == fold(self.id)), None)
        reading = Reading(target=self.target, like=self.encoder.schema, like_target=self.encoder.target)
        matched = MatchedTable(table, reading)
        return Layout(len(names), matched.features, matched.target, id)

    def _readable(self, rows: list[Row]) -> Iterator[tuple[list[Row], np.ndarray]]:
        """The rows as numbers. A batch that fails is halved, until the row at fault stands alone."""
        if not rows:
            return
        try:
            x, known = self.encoder.features(Cells(self._values(rows), self.names))
        except InputError as error:
            if len(rows) == 1:
                self.skip(rows[0].line, re.sub(r"^X, row 0: |\. Correct it.*", "", str(error)).rstrip(".") + ".")
            else:
                yield from self._readable(rows[: len(rows) // 2])
                yield from self._readable(rows[len(rows) // 2 :])
            return
        if not (known or self._told_of_new):
            self._told_of_new = True
            self.say("Some rows hold categories that the model never saw, which count as missing.")
        yield rows, x

    def _values(self, rows: list[Row]) -> np.ndarray:
        """Columns of plain numbers are converted here, since the reader of text is slow to start."""
        values = np.array([row.features for row in rows], object)
        if self.encoder.options.get("decimal") != ",":
            for i, column in enumerate(values.T):
                if self._numeric[i] and all(map(_NUMBER.fullmatch, column)):
                    values[:, i] = list(map(float, column))
        return values

    def _answer(self, rows: list[Row], x: np.ndarray) -> Iterator[Answer]:
        y = self.encoder.classes(np.array([row.label or None for row in rows], object))
        predicted, shares = self._steps(x, np.maximum(y, -1) if self.learn else None)
        for row, true, guess, own in zip(rows, y.tolist(), predicted.tolist(), shares.tolist(), strict=True):
            self.rows += 1
            if true == -2:
                self.say(f"Line {row.line}: the model has no class {row.label[:60]!r}, so it learns no label there.")
            elif true >= 0:
                self.labelled, self.right = self.labelled + 1, self.right + (guess == true)
                if alarm := self._watch.add(guess != true):
                    self.say(f"Line {row.line}: {alarm}")
            yield Answer(row.id, guess, own)

    def _steps(self, x: np.ndarray, y: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        if self.probabilities:
            return self.model._forecast(x, y)
        return np.concatenate(list(self.model._steps(x, y))), np.empty((len(x), 0))
