"""The adaptive random forest."""

from collections.abc import Iterator, Sequence

import numpy as np

from learners.ensembles.adwin import SIZE, rises
from learners.ensembles.members import Ensemble, add_member_votes, draw_weight
from learners.params import Setting
from learners.rows.model import BATCH, Placement, StateArray, assign, copy, learn, prepare, reset, vote
from learners.scores import winner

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
        self.records, self.windows = placement.pool(self.members, 4), placement.pool(self.members, 2, SIZE)
        self.guesses, self.guessed = placement.pool(self.members, dtype=np.int64), placement.pool(dtype=np.int64)
        self.clock = np.zeros(1, np.int64)

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        yield from self.pools(live, "records", "windows")
        yield from super().state_arrays(output, live)

    def prepare(self, rows: int) -> None:
        self.clock[0] += BATCH
        prepare(self.base, rows)

    def vote(self, i: int, t: int) -> None:
        for m in range(self.members):
            record = self.records[i, m]
            vote(self.base, 2 * (i * self.members + m) + int(record[SIDE]), t)
            self.guesses[i, m] = winner(self.latest_votes)
            add_member_votes(self, m, 100 * record[RIGHT] / record[SEEN] if record[RIGHT] else 1.0)
        self.guessed[i] = self.clock[0] + t

    def learn(self, i: int, t: int, y: int, weight: float) -> None:
        if self.guessed[i] != self.clock[0] + t:
            vote(self, i, t)
        self.guessed[i] = 0
        for m in range(self.members):
            record, windows = self.records[i, m], self.windows[i, m]
            record[RIGHT] += weight * (self.guesses[i, m] == y)
            record[SEEN] += weight
            k = draw_weight(self, i)
            if k == 0:
                continue
            model = 2 * (i * self.members + m) + int(record[SIDE])
            learn(self.base, model, t, y, weight * k)
            if record[WARNED]:
                learn(self.base, model ^ 1, t, y, weight)
            vote(self.base, model, t)
            error = 1.0 * (winner(self.latest_votes) != y)
            if rises(windows[WARNING], error, self.warning_delta):
                reset(self.base, model ^ 1)
                record[WARNED] = 1
                windows[WARNING] = 0
            if rises(windows[DRIFT], error, self.delta):
                if record[WARNED]:
                    record[SIDE] = 1 - record[SIDE]
                    windows[WARNING] = 0
                reset(self.base, model)
                record[WARNED] = record[RIGHT] = record[SEEN] = 0
                windows[DRIFT] = 0
                for output in range(len(self.alarms)):
                    self.alarms[output] += 1

    def reset(self, i: int) -> None:
        self.records[i], self.windows[i], self.guessed[i] = 0, 0, 0
        for n in range(2 * self.members):
            reset(self.base, 2 * i * self.members + n)

    def copy(self, i: int, j: int) -> None:
        self.guessed[j] = 0
        assign(self.records[j], self.records[i])
        assign(self.windows[j], self.windows[i])
        for n in range(2 * self.members):
            copy(self.base, 2 * i * self.members + n, 2 * j * self.members + n)
