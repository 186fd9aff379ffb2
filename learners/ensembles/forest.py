"""The adaptive random forest."""

from collections.abc import Iterator, Sequence

import numpy as np

from learners.decision import winner
from learners.drift.adwin import SIZE, rises
from learners.ensembles.members import Ensemble, add_member_votes, draw_weight
from learners.params import Setting
from learners.rows.model import BATCH, Placement, StateArray, learn, prepare, raise_alarm, reset, vote

# A member has two models. SIDE tells which one votes; the other is its successor while WARNED is set.
SIDE, WARNED, RIGHT, SEEN = range(4)
WARNING, DRIFT = range(2)


class Forest(Ensemble):
    """The adaptive random forest (Gomes and others, 2017), as MOA implements it.

    It departs from MOA in having 10 members by default, and in taking any row learner as its base.
    """

    warning_delta: float
    records: np.ndarray  # instances, members, 4
    windows: np.ndarray
    guesses: np.ndarray  # each member's latest prediction, so that learning need not ask again
    guessed: np.ndarray  # the row that they were for
    clock: np.ndarray

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        super().__init__(settings, placement)
        self.warning_delta = settings[0]["warning_delta"]
        self.records = self.pool(self.each // 2, 4)
        self.windows = self.pool(self.each // 2, 2, SIZE)
        self.guesses = self.pool(self.members, dtype=np.int64)
        self.guessed = self.pool(dtype=np.int64)
        self.clock = np.zeros(1, np.int64)

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        yield from self.pools(live, "records", "windows")
        yield from super().state_arrays(output, live)

    def prepare(self, rows: int) -> None:
        self.clock[0] += BATCH
        prepare(self.models[0], rows)

    def vote(self, i: int, t: int) -> None:
        for m in range(self.members):
            record = self.records[i, m]
            vote(self.models[0], 2 * (i * self.members + m) + int(record[SIDE]), t)
            self.guesses[i, m] = winner(self.latest_votes)
            add_member_votes(self, m, 100 * record[RIGHT] / record[SEEN] if record[RIGHT] else 1.0)
        self.guessed[i] = self.clock[0] + t

    def learn(self, i: int, t: int, y: int, weight: float) -> None:
        if self.guessed[i] != self.clock[0] + t:
            vote(self, i, t)
        self.guessed[i] = 0
        for m in range(self.members):
            record = self.records[i, m]
            windows = self.windows[i, m]
            record[RIGHT] += weight * (self.guesses[i, m] == y)
            record[SEEN] += weight
            k = draw_weight(self, i)
            if k == 0:
                continue
            model = 2 * (i * self.members + m) + int(record[SIDE])
            learn(self.models[0], model, t, y, weight * k)
            if record[WARNED]:
                learn(self.models[0], model ^ 1, t, y, weight)
            vote(self.models[0], model, t)
            error = 1.0 * (winner(self.latest_votes) != y)
            if rises(windows[WARNING], error, self.warning_delta):
                reset(self.models[0], model ^ 1)
                record[WARNED] = 1
                windows[WARNING] = 0
            if rises(windows[DRIFT], error, self.delta):
                if record[WARNED]:
                    record[SIDE] = 1 - record[SIDE]
                    windows[WARNING] = 0
                reset(self.models[0], model)
                record[WARNED] = record[RIGHT] = record[SEEN] = 0
                windows[DRIFT] = 0
                raise_alarm(self.alarms)
