"""What each column alone tells of the target, and which columns deserve a second look. All from a sample of rows.

A column's score compares how much the target differs between neighbours, once up to 20,000 rows are sorted by the
column, with how much it differs by chance. Numbers count by their ranks.
"""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from learners.schema import DATE, Column
from learners.targets import is_labelled
from orchestrator.streams.data import StreamData
from orchestrator.streams.texts import OPEN_KINDS

_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 10_000_000
_GIVES_CLASS = 0.95  # the score from which a column gives the target away
_GIVES_NUMBER = 0.99
_FEWEST_VALUES = 12  # of a numeric target, for its order not to be chance
_FEWEST_ROWS = 10  # that a marker of a class must have
_PURE = 0.98  # the share of those rows that are of the class
_MARKS = 0.6  # the squared correlation between being marked and being of the class
_MOST_NOTICES = 5
_FEWEST_IDENTIFIERS = 50
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|code|sku|zip|postcode)$)|[a-z](Id|ID)$"
    r"|(?i:^(customer|client|user|account|merchant|shop|store|product|item|device|card)[\W_]?(id|no|nr|number)?$)"
)


class Sample:
    """Labelled rows in a random order, so that the stream's order breaks no ties.

    A column's score is the share of the target's variance that it explains alone: 1 less the ratio between how much
    the target differs among neighbours, once the rows are sorted by the column, and among any two rows. Classes
    differ by 0 or 1, and numbers by the square of the distance between their ranks.
    """

    def __init__(self, data: StreamData) -> None:
        self._data = data
        self._schema = data.schema
        count = min(data.rows, _SAMPLE_ROWS, _SAMPLE_CELLS // len(data.schema.columns))
        rows = np.random.default_rng(0).choice(data.rows, count, replace=False)
        self._rows = rows[is_labelled(data.y[rows])]
        self._x = np.asarray(data.x[self._rows])
        _, self._y, self._counts = np.unique(np.asarray(data.y[self._rows]), return_inverse=True, return_counts=True)
        self._ranks = (np.cumsum(self._counts) - self._counts / 2)[self._y]

    def scores(self) -> list[float | None]:
        """Each column's score, from 0 to 1; or None if there are too few rows to tell."""
        if not self._can_tell:
            return [None] * len(self._schema.columns)
        return [max(0.0, *(self._score(column, view) for view in views)) for column, views in self._views()]

    def giveaways(self) -> list[str]:
        """The columns that alone tell the target, or all but do."""
        if not self._can_tell:
            return []
        gives = self._gives_class if self._schema.classes else self._gives_number
        return [column.name for column, views in self._views() if any(gives(column, view) for view in views)]

    def identifier_notices(self) -> list[str]:
        """A notice on each column of whole numbers that evidently name things."""
        whole = (np.nan_to_num(self._x) % 1 == 0).all(axis=0)
        columns = [(self._schema.columns[j], j) for j in np.flatnonzero(whole)]
        numeric = [(column.name, j) for column, j in columns if column.categories is None and not column.kind]
        in_order = np.argsort(self._rows)
        names = [name for name, j in numeric if _are_identifiers(name, self._x[in_order, j])]
        return [
            f"Column {name!r} holds whole numbers that look like identifiers, but is read as a quantity. "
            f'To learn each one, set keys = ["{name}"].'
            for name in names[:_MOST_NOTICES]
        ]

    @cached_property
    def _by_chance(self) -> float:
        """How much the target differs between two rows, on average."""
        if self._schema.classes:
            return float(1 - np.sum((self._counts / len(self._y)) ** 2))
        return float(2 * self._ranks.var())

    @property
    def _can_tell(self) -> bool:
        if not self._schema.classes:
            return len(self._y) >= _FEWEST_VALUES and len(self._counts) > 1
        return len(self._y) > 0 and len(self._y) * self._by_chance - (len(self._counts) - 1) >= _FEWEST_ROWS

    def _views(self) -> Iterator[tuple[Column, list[np.ndarray]]]:
        """Each column with its values. A date after the first also has its distance to that, which learners see."""
        dates = self._schema.of_kind(DATE)
        for j, column in enumerate(self._schema.columns):
            views = [self._x[:, j]]
            if j in dates[1:]:
                views.append(np.round((self._x[:, j] - self._x[:, dates[0]]) * 86_400))
            yield column, views

    def _score(self, column: Column, values: np.ndarray) -> float:
        order = np.argsort(values, kind="stable")
        classes = bool(self._schema.classes)
        steps = np.diff(self._y[order]) != 0 if classes else np.diff(self._ranks[order]) ** 2
        if column.categories or column.kind in OPEN_KINDS:  # their order means nothing, so only equal values count
            inside = np.diff(np.nan_to_num(values[order], nan=-1)) == 0
            return float(1 - steps[inside].mean() / self._by_chance) if inside.mean() > 0.5 else 0.0
        needed = len(self._counts) - 1 if classes else 0  # the changes of class that no order avoids
        return float(1 - (steps.sum() - needed) / (len(order) * self._by_chance - needed))

    def _gives_class(self, column: Column, values: np.ndarray) -> bool:
        if column.kind in OPEN_KINDS:  # a key's own history may rightly tell its class
            return self._marks_a_class(~np.isnan(values))
        score = self._score(column, values)
        if score >= _GIVES_CLASS:
            return True
        if score < _MARKS / len(self._counts) / 2:
            return False
        _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if self._marks_a_class(codes != sizes.argmax()):
            return True
        return bool(column.categories) and self._has_marking_categories(codes, sizes)

    def _marks_a_class(self, marked: np.ndarray) -> bool:
        """Whether these rows are of one class, and make up most of it."""
        count = int(marked.sum())
        if not _FEWEST_ROWS <= count < len(marked):
            return False
        label = np.bincount(self._y[marked]).argmax()
        of_class = self._y == label
        is_pure = of_class[marked].mean() >= _PURE
        is_all_there_is = len(self._counts) == 2 or self._counts[label] == self._counts.min()
        return bool(is_pure and is_all_there_is and np.corrcoef(marked, of_class)[0, 1] ** 2 >= _MARKS)

    def _has_marking_categories(self, codes: np.ndarray, sizes: np.ndarray) -> bool:
        """Whether some categories hold only the rarest class, and together most of it."""
        rare = np.bincount(codes, self._y == self._counts.argmin())
        pure = (sizes >= _FEWEST_ROWS) & (rare >= _PURE * sizes)
        return self._marks_a_class(pure[codes])

    def _gives_number(self, column: Column, values: np.ndarray) -> bool:
        if column.kind in OPEN_KINDS or len(self._counts) < _FEWEST_VALUES:
            return False
        unexplained = 1 - self._score(column, values)
        if unexplained < min(1 - _GIVES_NUMBER, self._unexplained_by_latest / 10):
            return True
        steps = np.diff(self._y[np.argsort(values, kind="stable")])
        return column.categories is None and bool((steps >= 0).all() or (steps <= 0).all())

    @cached_property
    def _unexplained_by_latest(self) -> float:
        """What the label of the row before leaves unexplained. A column that only repeats that one is honest."""
        labels = np.asarray(self._data.y[self._rows])
        before = np.asarray(self._data.y[np.maximum(self._rows - 1, 0)])
        steps = np.diff(self._ranks[np.argsort(np.where(np.isnan(before), labels, before), kind="stable")])
        return float(np.mean(steps**2) / self._by_chance)


def _are_identifiers(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers recur, and are named as identifiers or lie evenly in a narrow band far from 0."""
    values = values[~np.isnan(values)]
    if len(values) <= _FEWEST_IDENTIFIERS or values.min() < 0:
        return False
    named = _IDENTIFIER_NAME.search(name) is not None
    in_a_band = values.min() >= max(10_000, 2 * np.ptp(values))
    if not (named or in_a_band):
        return False
    distinct = np.unique(values)
    if not _FEWEST_IDENTIFIERS < len(distinct) < 0.98 * len(values):
        return False
    if named:
        return True
    tenths = np.bincount((10 * (values - distinct[0]) / (np.ptp(distinct) + 1)).astype(int), minlength=10)
    jumps_about = np.abs(np.diff(values)).mean() > values.std() / 2  # as a clock or a level does not
    return bool(jumps_about and tenths.min() > tenths.max() / 4)
