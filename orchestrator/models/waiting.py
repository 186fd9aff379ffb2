"""The rows that a model has predicted under an id, and whose labels are yet to come."""

import json
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from learners.bank import State
from learners.errors import InputError
from orchestrator.models.encoding import Features

MOST_LAG = 100_000  # rows, after which one stops waiting


class WaitingRow(NamedTuple):
    number: int  # among the rows that the model has seen
    features: Features


def name_of(id: Any) -> str:
    """An id as text, so that 7 and "7" are one, in Python, in a file and in a pipe."""
    if isinstance(id, float | np.floating) and float(id).is_integer():
        return str(int(id))
    return str(id).strip()


def not_waiting(id: str) -> InputError:
    return InputError(
        f"No row with the id {id!r} waits for its label. Predict it with that id first, and give its label once, "
        f"within {MOST_LAG:,} rows."
    )


class Waiting:
    """Rows by their ids, oldest first."""

    def __init__(self) -> None:
        self.rows: OrderedDict[str, WaitingRow] = OrderedDict()

    @property
    def oldest(self) -> int:
        return next(iter(self.rows.values())).number

    def add(self, id: str, row: WaitingRow) -> None:
        """Let a newer row wait, in place of any that has its id."""
        self.rows.pop(id, None)
        self.rows[id] = row

    def expire(self, seen: int) -> None:
        """Forget the rows that are too old, now that the model has seen so many."""
        while self.rows and seen - self.oldest > MOST_LAG:
            self.rows.popitem(last=False)

    def get_state(self) -> State:
        return state_of_rows(list(self.rows), list(self.rows.values())) if self.rows else {}

    def set_state(self, state: State) -> None:
        self.rows = OrderedDict(rows_in_state(state))


def state_of_rows(ids: Sequence[str | None], rows: Sequence[WaitingRow]) -> State:
    """As plain arrays, with the ids and any texts as JSON."""
    texts = [None if row.features.texts is None else list(row.features.texts[0]) for row in rows]
    words = json.dumps({"ids": ids, "texts": texts}).encode()
    numbers = np.array([row.number for row in rows])
    x = np.vstack([row.features.x for row in rows])
    return {"numbers": numbers, "x": x, "words": np.frombuffer(words, np.uint8)}


def rows_in_state(state: State) -> Iterator[tuple[Any, WaitingRow]]:
    """Each id and row that `state_of_rows` was given."""
    words = json.loads(state["words"].tobytes())
    for id, number, x, texts in zip(words["ids"], state["numbers"], state["x"], words["texts"], strict=True):
        features = Features(x[None], None if texts is None else np.array([texts], object))
        yield id, WaitingRow(int(number), features)
