"""Labels that come with their rows to a model with a clock, and are held back until they would have been known."""

import heapq
import math
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np

from learners.bank import Chunk
from learners.targets import is_labelled, no_label
from orchestrator.models.encoding import Encoder, Features
from orchestrator.models.waiting import MOST_LAG
from orchestrator.streams.times import in_microseconds, wait_of


class _Event(NamedTuple):
    x: np.ndarray
    texts: np.ndarray | None
    y: Any
    lag: int = 0
    new: bool = False


class HeldLabels:
    """A label is due at its label_time, or else label_after its row's time, and comes once a row has that time.

    That is the rule of `streams/times.py`, for rows that come one after another.
    """

    def __init__(self, encoder: Encoder) -> None:
        label_after = encoder.options.get("label_after")
        self.wait = math.nan if label_after is None else wait_of(label_after)
        self.dated = any(time["is_date"] for time in encoder.origin.times[:1])
        self.rows: OrderedDict[int, _Event] = OrderedDict()  # by their numbers, oldest first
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
            event = _Event(rows.x[t].copy(), None if rows.texts is None else rows.texts[t].copy(), y[t])
            held = labelled[t] and self._hold(first + t, event, now, *known_at)
            events.append(event._replace(y=missing if held else y[t], new=True))
        return _chunk(events, y.dtype, first + len(y) - oldest)

    def last_events(self, seen: int, dtype: np.dtype) -> Chunk:
        """All the labels that are still held, once the model has seen so many rows."""
        oldest = self.oldest
        return _chunk(self._arrivals(math.inf, seen), dtype, seen - oldest)

    def _hold(self, number: int, event: _Event, now: float, known_at: float = math.nan) -> bool:
        """Hold a row's label, unless it has no time to wait for."""
        due = now + self.wait if math.isnan(known_at) else known_at
        if not self._has_started or (math.isnan(due) and math.isnan(self.wait)):
            self.at_once += 1
            return False
        self.rows[number] = event
        if math.isnan(due):
            self._untimed.append(number)
        else:
            heapq.heappush(self._due, (due, number))
        return True

    def _arrivals(self, now: float, number: int) -> list[_Event]:
        """The labels that come before the row with this time and number. None waits for more than MOST_LAG rows."""
        if not math.isnan(now):
            self._has_started = True
            for row in self._untimed:
                heapq.heappush(self._due, (now + self.wait, row))
            self._untimed.clear()
        arrived = []
        while self._due and self._due[0][0] <= now:
            arrived.append(heapq.heappop(self._due)[1])
        if self.rows and number - self.oldest >= MOST_LAG:
            arrived.append(self.oldest)
        return [self.rows.pop(row)._replace(lag=number - 1 - row) for row in arrived if row in self.rows]


def _chunk(events: list[_Event], dtype: np.dtype, delay: int) -> Chunk:
    x, texts, y, lags, new = zip(*events, strict=True)
    all_texts = None if texts[0] is None else np.stack(texts)
    return Chunk(np.stack(x), np.array(y, dtype), np.array(new), np.array(new), np.array(lags), delay, all_texts)
