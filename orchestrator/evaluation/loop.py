"""The one evaluation loop."""

import time

import numpy as np

from learners.bank import Bank
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scores import Scores
from orchestrator.streams import StreamData

CHUNK_SECONDS = 0.25  # short enough to report progress and to stop promptly
CHUNK_VALUES = 2**21  # of features and predictions together
MIN_ROWS, MAX_ROWS = 48, 8192


class Evaluation:
    """A bank on its way through a stream."""

    def __init__(self, bank: Bank, data: StreamData, schedule: Schedule) -> None:
        self.bank, self.data, self.schedule = bank, data, schedule
        self.bin_starts = schedule.bin_starts
        self.scores = Scores(len(bank.settings), len(self.bin_starts), len(data.schema.classes), bank.device)
        self.row = 0
        self._most_rows = min(MAX_ROWS, max(1, CHUNK_VALUES // (len(data.schema.columns) + len(bank.settings))))
        self._rows = min(MIN_ROWS, self._most_rows)

    @property
    def done(self) -> bool:
        return self.row == self.schedule.rows

    def step(self) -> None:
        """Advance by one chunk. Its size follows the bank's speed, which changes no result."""
        began, stop = time.perf_counter(), min(self.row + self._rows, self.schedule.rows)
        chunk, rows = self.schedule.events(self.data.x, self.data.y, self.row, stop)
        truth = np.where(chunk.asked, self.data.y[rows], np.int32(-1))
        self.scores.add(self.bank.advance(chunk), truth, np.searchsorted(self.bin_starts, rows, "right") - 1)
        took = time.perf_counter() - began
        self.row = stop
        wanted = 2 * self._rows if took < CHUNK_SECONDS / 2 else self._rows // 2 if took > 2 * CHUNK_SECONDS else 0
        self._rows = min(self._most_rows, max(MIN_ROWS, wanted or self._rows))
