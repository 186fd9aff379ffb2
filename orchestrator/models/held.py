"""Labels that come with their rows to a model with a clock, and are held back until they would have been known."""

import heapq
import math
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np

from learners.bank import Chunk, State
from learners.targets import is_labelled, no_label
from orchestrator.models.encoding import Encoder, Features
from orchestrator.models.waiting import MOST_LAG, Waiting, WaitingRow, rows_in_state, state_of_rows
from orchestrator.streams.times import in_microseconds, wait_of


class HeldLabel(NamedTuple):
    features: Features
    y: Any
    due: float
    id: str | None = None  # under which its row also waits for feedback


class _Event(NamedTuple):
    features: Features
    y: Any
    lag: int = 0
    new: bool = False


class HeldLabels:
    """A label is due at its label_time, or else label_after its row's time, and comes once a row has that time.

    That is the rule of `streams/times.py`, for rows that come one after another.
    """

    def __init__(self, encoder: Encoder, waiting: Waiting) -> None:
        self.waiting = waiting
        label_after = encoder.options.get("label_after")
        self.wait = math.nan if label_after is None else wait_of(label_after)
        self.dated = any(time["is_date"] for time in encoder.origin.times[:1])
        self.rows: OrderedDict[int, HeldLabel] = OrderedDict()  # by their numbers, oldest first
        self.at_once = 0  # the labels so far whose times were not known
        self._due: list[tuple[float, int]] = []  # a heap of times, with their rows
        self._untimed: list[int] = []  # rows that take the time of the next one that has any
        self._has_started = False  # whether a row has had a time

    @property
    def oldest(self) -> int:
        return next(iter(self.rows))

    def events(self, rows: Features, y: np.ndarray, times: np.ndarray, first: int) -> Chunk:
        """The rows from number `first` on, and before each one the labels that it makes due."""
        oldest = self.oldest if self.rows else first
        missing = no_label(y.dtype)
        labelled = is_labelled(y).tolist()
        events = []
        for t, (now, *known_at) in enumerate((in_microseconds(times) if self.dated else times).tolist()):
            events += self._arrivals(now, first + t)
            row = rows.row(t)
            due = self._due_at(now, *known_at) if labelled[t] else None
            if due is not None:
                self.add(first + t, HeldLabel(row, y[t], due))
            elif labelled[t]:
                self.at_once += 1
                events += [] if self._has_started else self._all_arrivals(first + t)
            events.append(_Event(row, y[t] if due is None else missing, new=True))
        return _chunk(events, y.dtype, first + len(y) - oldest)

    def last_events(self, seen: int, dtype: np.dtype) -> Chunk:
        """All the labels that are still held, once the model has seen so many rows."""
        oldest = self.oldest
        return _chunk(self._all_arrivals(seen), dtype, seen - oldest)

    def add(self, number: int, label: HeldLabel) -> None:
        """Hold the label of a row that is later than all that are held."""
        self.rows[number] = label
        if math.isnan(label.due):
            self._untimed.append(number)
        else:
            heapq.heappush(self._due, (label.due, number))

    def get_state(self) -> State:
        if not self.rows:
            return {}
        labels = self.rows.values()
        ids = [label.id for label in labels]
        rows = [WaitingRow(number, label.features) for number, label in self.rows.items()]
        y = np.array([label.y for label in labels])
        due = np.array([label.due for label in labels])
        return state_of_rows(ids, rows) | {"y": y, "due": due}

    def set_state(self, state: State) -> None:
        for t, (id, row) in enumerate(rows_in_state(state)):
            self.add(row.number, HeldLabel(row.features, state["y"][t], float(state["due"][t]), id))

    def _due_at(self, now: float, known_at: float = math.nan) -> float | None:
        """When a label is due: NaN if that depends on a later row's time, and None if it has no time to wait for."""
        due = now + self.wait if math.isnan(known_at) else known_at
        return None if not self._has_started or (math.isnan(due) and math.isnan(self.wait)) else due

    def _arrivals(self, now: float, number: int) -> list[_Event]:
        """The labels that come before the row with this time and number. None waits for more than MOST_LAG rows."""
        if not math.isnan(now):
            self._has_started = True
            for row in self._untimed:
                heapq.heappush(self._due, (now + self.wait, row))
                if row in self.rows:
                    self.rows[row] = self.rows[row]._replace(due=now + self.wait)
            self._untimed.clear()
        arrived = []
        while self._due and self._due[0][0] <= now:
            arrived.append(heapq.heappop(self._due)[1])
        if self.rows and number - self.oldest >= MOST_LAG:
            arrived.append(self.oldest)
        return self._released(arrived, number)

    def _all_arrivals(self, number: int) -> list[_Event]:
        arrived = [row for _, row in sorted(self._due)] + self._untimed
        self._due = []
        self._untimed = []
        return self._released(arrived, number)

    def _released(self, rows: list[int], number: int) -> list[_Event]:
        """The events of these rows' labels, unless feedback has brought them already."""
        events = []
        for row in rows:
            label = self.rows.pop(row, None)
            if label is None:
                continue
            if label.id is not None:
                self.waiting.rows.pop(label.id, None)
            events.append(_Event(label.features, label.y, lag=number - 1 - row))
        return events


def _chunk(events: list[_Event], dtype: np.dtype, delay: int) -> Chunk:
    rows = [event.features for event in events]
    x = np.concatenate([row.x for row in rows])
    texts = [row.texts for row in rows if row.texts is not None]
    y = np.array([event.y for event in events], dtype)
    new = np.array([event.new for event in events])
    lags = np.array([event.lag for event in events])
    return Chunk(x, y, new, new.copy(), lags, delay, np.concatenate(texts) if texts else None)
