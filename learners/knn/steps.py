"""kNN that measures each number in its usual step from one row to the next."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from learners.knn.model import Knn, count_votes, sort_nearest
from learners.params import Setting
from learners.rows.model import Placement, StateArray

STEP_ROWS = 1000  # over which a column's steps are averaged
COUNT, ROOT = range(2)  # of a column's steps so far, and the mean of their square roots


class StepKnn(Knn):
    """Columns that change slowly along the stream, such as a place, weigh more than those that jump about."""

    gpu_model = ""
    steps: np.ndarray  # instances, columns, 2

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        super().__init__(settings, placement)
        self.steps = self.pool(len(self.nominal), 2)

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        return self.pools(live, "rows", "labels", "seen", "steps")

    def vote(self, i: int, t: int) -> None:
        distances = self.distances[: min(self.seen[i], len(self.distances))]
        distances[:] = 0
        for j in range(len(self.nominal)):
            column = self.rows[i, j]
            value = self.x[t, j]
            root = self.steps[i, j, ROOT]
            if not root > 0:  # the column has never changed
                continue
            if self.nominal[j]:
                for n in range(len(distances)):
                    distances[n] += 0.0 if column[n] == value else 1.0
                continue
            scale = 1 / (root * root)
            for n in range(len(distances)):
                difference = (column[n] - value) * scale
                distances[n] += 1.0 if math.isnan(difference) else difference * difference
        count_votes(self, i, sort_nearest(distances, self.ks[self.by_k[-1]], self.minima, self.slots))

    def learn(self, i: int, t: int, label: float, weight: float) -> None:
        window = len(self.distances)
        slot = self.seen[i] % window
        before = (self.seen[i] + window - 1) % window
        for j in range(len(self.nominal)):
            root = math.sqrt(abs(self.x[t, j] - self.rows[i, j, before]))
            if self.seen[i] and root < np.inf:
                steps = self.steps[i, j]
                steps[COUNT] = min(steps[COUNT] + 1, STEP_ROWS)
                steps[ROOT] += (root - steps[ROOT]) / steps[COUNT]
            self.rows[i, j, slot] = self.x[t, j]
        self.labels[i, slot] = label
        self.seen[i] += 1

    def reset(self, i: int) -> None:
        self.seen[i] = 0
        self.steps[i] = 0
