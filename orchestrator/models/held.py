"""Labels that come with their rows to a model with a clock, and are held back until they would have been known."""

import heapq
import json
import math
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np

from learners.bank import Chunk, State
from learners.targets import is_labelled, no_label
from orchestrator.models.encoding import Encoder, Features
from orchestrator.models.waiting import MOST_LAG, Waiting
from orchestrator.streams.times import in_microseconds, wait_of


class _Event(NamedTuple):
    x: np.ndarray
    texts: np.ndarray | None
    y: Any
    lag: int = 0
    new: bool = False
    due: float = math.nan
    id: str | None = None  # under which its row also waits for feedback


class HeldLabels:
    """A label is due at its label_time, or else label_after its row's time, and comes once a row has that time.

    That is the rule of `streams/times.py`, for rows that come one after another.
    """

    def __init__(self, encoder: Encoder, waiting: Waiting) -> None:
        self.waiting = waiting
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
            row = Features(rows.x[t : t + 1], None if rows.texts is None else rows.texts[t : t + 1])
            due = self._due_at(now, *known_at) if labelled[t] else None
            if due is not None:
                self.add(first + t, row, y[t], due)
            elif labelled[t]:
                self.at_once += 1
                events += [] if self._has_started else self._all_arrivals(first + t)
            texts = None if row.texts is None else row.texts[0]
            events.append(_Event(row.x[0], texts, y[t] if due is None else missing, new=True))
        return _chunk(events, y.dtype, first + len(y) - oldest)

    def last_events(self, seen: int, dtype: np.dtype) -> Chunk:
        """All the labels that are still held, once the model has seen so many rows."""
        oldest = self.oldest
        return _chunk(self._all_arrivals(seen), dtype, seen - oldest)

    def add(self, number: int, row: Features, label: Any, due: float, id: str | None = None) -> None:
        """Hold the label of a row that is later than all that are held."""
        texts = None if row.texts is None else row.texts[0].copy()
        self.rows[number] = _Event(row.x[0].copy(), texts, label, due=due, id=id)
        if math.isnan(due):
            self._untimed.append(number)
        else:
            heapq.heappush(self._due, (due, number))

    def get_state(self) -> State:
        """As plain arrays, with the ids and any texts as JSON."""
        if not self.rows:
            return {}
        x, texts, y, _, _, due, ids = zip(*self.rows.values(), strict=True)
        words = json.dumps({"ids": ids, "texts": [None if cells is None else list(cells) for cells in texts]})
        arrays = {"numbers": list(self.rows), "x": x, "y": y, "due": due}
        state = {name: np.array(values) for name, values in arrays.items()}
        return state | {"words": np.frombuffer(words.encode(), np.uint8)}

    def set_state(self, state: State) -> None:
        words = json.loads(state["words"].tobytes())
        for t, (id, texts) in enumerate(zip(words["ids"], words["texts"], strict=True)):
            row = Features(state["x"][t : t + 1], None if texts is None else np.array([texts], object))
            self.add(int(state["numbers"][t]), row, state["y"][t], float(state["due"][t]), id)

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
        events = [self.rows.pop(row)._replace(lag=number - 1 - row) for row in rows if row in self.rows]
        for event in events:
            if event.id is not None:
                self.waiting.rows.pop(event.id, None)
        return events


def _chunk(events: list[_Event], dtype: np.dtype, delay: int) -> Chunk:
    x, texts, y, lags, new, _, _ = zip(*events, strict=True)
    all_texts = None if texts[0] is None else np.stack(texts)
    return Chunk(np.stack(x), np.array(y, dtype), np.array(new), np.array(new), np.array(lags), delay, all_texts)
