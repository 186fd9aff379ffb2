"""`temporal` inside another learner. All instances at one place share the stream's history."""

from collections.abc import Iterator, Sequence

import numpy as np

from learners.bank import Chunk
from learners.params import Setting
from learners.rows.model import (
    BATCH,
    READ_AT_ONCE,
    ModelGroup,
    Placement,
    RowModel,
    StateArray,
    assign,
    learn,
    prepare_inner,
    vote,
)
from learners.schema import Schema
from learners.temporal import wide_schema
from learners.temporal.history import History


class Temporal(RowModel):
    """A base model that sees each row with the latest labels before it, and its changes after it."""

    labels: int
    columns: int
    start: np.ndarray
    added: np.ndarray  # for each event of the piece
    anchors: np.ndarray  # likewise
    wide: np.ndarray

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        super().__init__(settings, placement)
        stream = placement.driver.schema
        narrow = placement.schema
        self.history = History(settings[0], stream)
        self.start = placement.driver.start
        self.labels = settings[0]["labels"] + len(self.history.lags)
        self.columns = len(narrow.columns)
        outer = wide_schema(settings[0], stream).columns
        labels = outer[: self.labels]
        changes = outer[self.labels + len(stream.columns) :]
        schema = Schema((*labels, *narrow.columns, *changes), narrow.classes, task=narrow.task)
        self.added = np.zeros((READ_AT_ONCE, len(schema.columns) - self.columns))
        self.anchors = np.zeros(READ_AT_ONCE)
        self.wide = np.zeros((BATCH, len(schema.columns)))
        place = placement.inside("base", schema=schema, x=self.wide)
        self.bases = ModelGroup().add([setting["base"] for setting in settings], place)
        self.inner = self.bases.models
        self.member_votes = self.bases.models[0].member_votes
        placement.driver.readers.append(self._read)

    def _read(self, piece: Chunk) -> None:
        added = self.history.advance(piece)
        self.added[: len(piece)] = np.hstack([added.labels, added.changes])
        self.anchors[: len(piece)] = added.anchors.sum(axis=1)

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        for name in self.history.get_state():
            yield StateArray(self.placement.path + name, self.history, name)
        yield from self.bases.state_arrays(output, live)

    def prepare(self, rows: int) -> None:
        for t in range(rows):
            added = self.added[self.start[0] + t]
            wide = self.wide[t]
            assign(wide, added[: self.labels])
            assign(wide[self.labels :], self.x[t][: self.columns])
            assign(wide[self.labels + self.columns :], added[self.labels :])
        prepare_inner(self, rows)

    def vote(self, i: int, t: int) -> None:
        for model in self.models:
            vote(model, i, t)
        for output in range(len(self.votes)):
            self.votes[output, 0] += self.anchors[self.start[0] + t]

    def learn(self, i: int, t: int, label: float, weight: float) -> None:
        for model in self.models:
            learn(model, i, t, label - self.anchors[self.start[0] + t], weight)
