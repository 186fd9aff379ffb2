"""Reading one dict at a time, quickly. The general reader is asked once for each value that is not a plain number."""

import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from learners.schema import KEY, TEXT
from learners.targets import target_type
from orchestrator.models.encoding import Encoder, Features
from orchestrator.streams.tables.frames import EXACT

_MOST_VALUES = 10_000  # that are remembered of a column
_NUMBERS = {float, int, np.float64, np.int64}
_VALUES = {str, bool, *_NUMBERS}  # whose equal values are always read alike


class SingleRows:
    """What the general reader has made of each value so far. A method gives None where that reader is needed."""

    def __init__(self, encoder: Encoder) -> None:
        columns = encoder.schema.columns
        forms = encoder.origin.forms or [{}] * len(columns)
        self.places = {column.name: j for j, column in enumerate(columns)}
        self.text_places = {j: place for place, j in enumerate(encoder.schema.of_kind(KEY, TEXT))}
        self.takes_numbers = not encoder.options.get("missing")  # which could name one
        self.plain = [
            self.takes_numbers and not (column.categories or column.kind or form.get("unused"))
            for column, form in zip(columns, forms, strict=True)
        ]
        self.plain_names = tuple(self.places) if all(self.plain) and columns else None  # of the commonest rows
        self.latest: tuple[list[Any], Features] | None = None  # such a row, which is learned after it is predicted
        self.known: list[dict[tuple[type, Any], tuple[float, str | None]]] = [{} for _ in columns]
        self.numeric_target = not encoder.schema.classes
        self.target_type = target_type(encoder.schema.target)
        self.labels: dict[tuple[type, Any], np.ndarray] = {}

    def features(self, row: Any) -> Features | None:
        if type(row) is dict and tuple(row) == self.plain_names:
            cells = list(row.values())
            if self.latest and all(map(operator.is_, cells, self.latest[0])):
                return self.latest[1]
            if _NUMBERS.issuperset(map(type, cells)) and sum(map(abs, cells)) <= EXACT:
                self.latest = cells, Features(np.array([cells], float), None)
                return self.latest[1]
        if not (isinstance(row, Mapping) and row):
            return None
        values = [math.nan] * len(self.plain)
        texts: list[str | None] = [None] * len(self.text_places)
        for name, cell in row.items():
            j = self.places.get(name)
            if j is None:
                return None
            if self.plain[j] and _is_number(cell):
                values[j] = cell
            elif type(cell) in _VALUES and (type(cell), cell) in self.known[j]:
                values[j], text = self.known[j][type(cell), cell]
                if j in self.text_places:
                    texts[self.text_places[j]] = text
            elif not (cell is None or (isinstance(cell, float) and math.isnan(cell))):
                return None
        return Features(np.array([values], float), np.array([texts], object) if texts else None)

    def target(self, label: Any) -> np.ndarray | None:
        if self.numeric_target and self.takes_numbers and _is_number(label):
            return np.array([label], self.target_type)
        return self.labels.get((type(label), label)) if type(label) in _VALUES else None

    def remember(self, row: Any, features: Features) -> None:
        """Keep what the general reader has made of a row in which it found nothing to remark on."""
        texts = {} if features.texts is None else dict(zip(self.text_places, features.texts[0], strict=True))
        for name, cell in row.items() if isinstance(row, Mapping) else ():
            j = self.places.get(name)
            if j is None or type(cell) not in _VALUES or (self.plain[j] and _is_number(cell)):
                continue
            if len(self.known[j]) >= _MOST_VALUES:
                self.known[j].clear()
            self.known[j][type(cell), cell] = features.x[0, j], texts.get(j)

    def remember_target(self, label: Any, target: np.ndarray) -> None:
        if type(label) in _VALUES and len(self.labels) < _MOST_VALUES:
            self.labels[type(label), label] = target


def _is_number(cell: Any) -> bool:
    """Whether a cell is a number that the general reader would take as it is."""
    return type(cell) in _NUMBERS and abs(cell) <= EXACT
