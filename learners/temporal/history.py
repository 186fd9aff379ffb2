"""The inputs that `temporal` adds to a row."""

import math
from typing import NamedTuple

import numpy as np

from learners.bank import Chunk, State
from learners.compiled.jit import inline, kernel
from learners.params import Setting
from learners.pending import Pending
from learners.schema import Schema
from learners.temporal import lags_of, trends_of


class Added(NamedTuple):
    """What the history gives to each event."""

    labels: np.ndarray  # the latest revealed ones, oldest first, and then those at the lags
    changes: np.ndarray  # of the numeric columns, and their distances to their faded means
    anchors: np.ndarray  # a column or none: taken from the label that the base learns, and added to its answer


class History:
    """The latest revealed labels, those of the latest rows, and the numeric columns of the latest row.

    Before any are revealed, the latest labels are class 0, as in MOA, or missing numbers.
    """

    def __init__(self, setting: Setting, schema: Schema) -> None:
        numeric = np.array([j for j in schema.of_kind("") if not schema.sizes[j]], np.int64)
        self.numeric = numeric if setting["differences"] else numeric[:0]
        self.trended = np.tile(numeric, len(trends_of(setting)))
        self.steps = 2 / (1 + np.repeat(trends_of(setting), len(numeric)))
        self.means = np.full(len(self.trended), np.nan)
        self.count = setting["labels"]
        self.lags = np.array(lags_of(setting), np.int64)
        self.anchored = int(setting.get("change", False))
        self.labels = np.full(max(self.count, self.anchored), 0.0 if schema.classes else np.nan)
        self.by_row = np.full(self.lags.max(initial=0), np.nan)
        self.previous = np.zeros(len(self.numeric))
        self.started = np.zeros(1, bool)  # whether there has been a row
        sizes = self.count + len(self.lags), len(self.numeric) + len(self.trended)
        self.ends = np.cumsum(sizes).tolist()  # of Added's parts
        self.pending = Pending(np.zeros((0, self.ends[-1] + self.anchored)))

    def advance(self, chunk: Chunk) -> Added:
        """Go through a chunk. A late label's event gets what its row had."""
        labels_end, changes_end = self.ends
        added = np.zeros((len(chunk), changes_end + self.anchored))
        y = chunk.y.astype(float)
        new = np.ascontiguousarray(chunk.new)
        _write_labels(y, np.ascontiguousarray(chunk.labelled), self.labels, self.count, self.anchored, added)
        if len(self.lags):
            added[:, self.count : labels_end] = self._at_lags(chunk)
        if labels_end < changes_end:
            x = np.ascontiguousarray(chunk.x)
            _write_changes(x, new, self.numeric, self.previous, self.started, labels_end, added)
            _write_trends(x, new, self.trended, self.steps, self.means, labels_end + len(self.numeric), added)
        else:
            self.started |= new.any()
        self.pending.recall(added, chunk)
        return Added(added[:, :labels_end], added[:, labels_end:changes_end], added[:, changes_end:])

    @property
    def latest(self) -> np.ndarray:
        """The numeric columns of the latest row, as one row, or as none before the first."""
        return self.previous[None][: int(self.started[0])]

    @latest.setter
    def latest(self, rows: np.ndarray) -> None:
        self.started[0] = len(rows) > 0
        self.previous[:] = rows[-1] if len(rows) else 0

    def _at_lags(self, chunk: Chunk) -> np.ndarray:
        """For each event, the labels of the rows at the lags, or NaN for those that it cannot know."""
        kept = len(self.by_row)
        rows_so_far = kept + np.cumsum(chunk.new)
        own_rows = rows_so_far - 1 - (0 if chunk.lags is None else chunk.lags)
        revealing = np.flatnonzero(chunk.labelled & (own_rows >= 0))
        labels = np.concatenate([self.by_row, np.full(chunk.new.sum(), np.nan)])
        labels[own_rows[revealing]] = chunk.y[revealing]
        revealed_at = np.full(len(labels), -1)
        revealed_at[own_rows[revealing]] = revealing
        self.by_row = labels[-kept:]
        wanted = (rows_so_far - chunk.new)[:, None] - self.lags
        return np.where(revealed_at[wanted] < np.arange(len(chunk))[:, None], labels[wanted], np.nan)

    def get_state(self) -> State:
        return {name: self[name].copy() for name in self._names()}

    def set_state(self, state: State) -> None:
        for name in self._names():
            self[name] = state[name]

    def _names(self) -> tuple[str, ...]:
        optional = (name for name in ("by_row", "means") if len(self[name]))
        return "labels", "latest", "pending", *optional

    def __getitem__(self, name: str) -> np.ndarray:
        return self.pending.rows if name == "pending" else getattr(self, name)

    def __setitem__(self, name: str, array: np.ndarray) -> None:
        setattr(self, name, Pending(array) if name == "pending" else array.copy())


@kernel
def _write_labels(
    y: np.ndarray, labelled: np.ndarray, labels: np.ndarray, count: int, anchored: int, added: np.ndarray
) -> None:
    """Start each event's row with the `count` latest labels before it, and end it with any anchor."""
    for t in range(len(y)):
        for j in range(count):
            added[t, j] = labels[len(labels) - count + j]
        if anchored and not math.isnan(labels[-1]):
            added[t, -1] = labels[-1]
        if labelled[t] and len(labels):
            for j in range(len(labels) - 1):
                labels[j] = labels[j + 1]
            labels[-1] = y[t]


@inline
def _difference(value: float, earlier: float) -> float:
    """Finite, unless either is missing."""
    difference = value - earlier
    return difference if math.isnan(difference) else min(max(difference, -1e308), 1e308)


@kernel
def _write_changes(
    x: np.ndarray,
    new: np.ndarray,
    columns: np.ndarray,
    previous: np.ndarray,
    started: np.ndarray,
    first: int,
    added: np.ndarray,
) -> None:
    """From column `first` on, write each of these columns' change since the row before, or 0 if there was none."""
    for t in range(len(x)):
        for j, column in enumerate(columns):
            if started[0]:
                added[t, first + j] = _difference(x[t, column], previous[j])
            if new[t]:
                previous[j] = x[t, column]
        started[0] |= new[t]


@kernel
def _write_trends(
    x: np.ndarray,
    new: np.ndarray,
    columns: np.ndarray,
    steps: np.ndarray,
    means: np.ndarray,
    first: int,
    added: np.ndarray,
) -> None:
    """The same for their distances to their faded means before the row. A mean starts as a value."""
    for t in range(len(x)):
        for j, column in enumerate(columns):
            value = x[t, column]
            mean = value if math.isnan(means[j]) else means[j]
            added[t, first + j] = _difference(value, mean)
            if new[t] and not math.isnan(value):
                means[j] = mean + steps[j] * added[t, first + j]
