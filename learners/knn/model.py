"""kNN over the row protocol. Settings with one window share its distances and their order."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from learners.compiled.jit import inline
from learners.params import Setting
from learners.rows.model import Placement, RowModel, StateArray, assign
from learners.targets import target_type

LOW, HIGH, AT_LOW, AT_HIGH, MISSING = range(5)  # a column's range in the window, and counts of its values
MIN_GROUPS = 16


class Knn(RowModel):
    """Nearest neighbours (Cover and Hart, 1967) among the latest labelled rows, with MOA's scaling and ties."""

    gpu_model = "learners.knn.gpu:GpuKnn"
    nominal: np.ndarray
    ks: np.ndarray
    by_k: np.ndarray  # the outputs in order of rising k
    rows: np.ndarray  # instances, columns, window: a ring
    labels: np.ndarray
    seen: np.ndarray
    ranges: np.ndarray
    ranges_known: np.ndarray
    distances: np.ndarray
    minima: np.ndarray
    slots: np.ndarray
    tally: np.ndarray

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        super().__init__(settings, placement)
        window = settings[0]["window"]
        self.nominal = np.array(placement.schema.sizes) > 0
        self.ks = np.array([min(setting["k"], window) for setting in settings], np.int64)
        self.by_k = np.argsort(self.ks)
        self.rows = self.pool(len(self.nominal), window)
        self.labels = self.pool(window, dtype=target_type(placement.schema.target))
        self.seen = self.pool(dtype=np.int64)
        self.ranges = self.pool(len(self.nominal), 5)
        self.ranges_known = self.pool(dtype=bool)
        self.distances = np.zeros(window)
        self.minima = np.zeros(max(self.ks.max(), MIN_GROUPS))
        self.scratch = len(self.nominal) + window
        self.slots = np.zeros((4, window + 2), np.uint32)
        self.tally = np.zeros(len(placement.schema.classes))

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        self.ranges_known[live] = False  # they follow from the rows, which the caller may replace
        return self.pools(live, "rows", "labels", "seen")

    def vote(self, i: int, t: int) -> None:
        count_votes(self, i, _search(self, i, t))

    def learn(self, i: int, t: int, label: float, weight: float) -> None:
        window = len(self.distances)
        slot = self.seen[i] % window
        full = self.seen[i] >= window
        self.labels[i, slot] = label
        self.seen[i] += 1
        for j in range(len(self.nominal)):
            column = self.rows[i, j]
            ranges = self.ranges[i, j]
            old = column[slot]
            column[slot] = self.x[t, j]
            if not self.ranges_known[i]:
                continue
            _include(column[slot], ranges)
            if full:
                ranges[MISSING] -= math.isnan(old)
                ranges[AT_LOW] -= old == ranges[LOW]
                ranges[AT_HIGH] -= old == ranges[HIGH]
                if (ranges[AT_LOW] == 0 or ranges[AT_HIGH] == 0) and not math.isnan(old):
                    _measure(column, ranges)

    def reset(self, i: int) -> None:
        self.seen[i] = 0
        self.ranges_known[i] = False


class KnnRegressor(Knn):
    """The mean label of the nearest rows."""

    gpu_model = "learners.knn.gpu:GpuKnnRegressor"

    def vote(self, i: int, t: int) -> None:
        nearest = self.slots[3][: _search(self, i, t)]
        distances = self.distances
        total = 0.0
        n = 0
        for output in self.by_k:
            while n < len(nearest) and (n < self.ks[output] or distances[nearest[n]] == distances[nearest[n - 1]]):
                total += self.labels[i, nearest[n]]
                n += 1
            self.votes[output, 0] = total / max(n, 1)


@inline
def count_votes(knn: Any, i: int, found: int) -> None:
    """Write each output's votes, from the first rows of slots[3]."""
    nearest = knn.slots[3][:found]
    distances = knn.distances
    knn.tally[:] = 0
    n = 0
    for output in knn.by_k:
        while n < len(nearest) and (n < knn.ks[output] or distances[nearest[n]] == distances[nearest[n - 1]]):
            knn.tally[knn.labels[i, nearest[n]]] += 1
            n += 1
        assign(knn.votes[output], knn.tally)


@inline
def _search(knn: Any, i: int, t: int) -> int:
    """Measure row t against instance i's window, and sort the nearest rows into slots[3]. Returns how many."""
    count = min(knn.seen[i], len(knn.distances))
    distances = knn.distances[:count]
    x = knn.x[t]
    distances[:] = 0
    for j in range(len(knn.nominal)):
        if not knn.ranges_known[i]:
            _measure(knn.rows[i, j][:count], knn.ranges[i, j])
        _add_column(distances, knn.rows[i, j][:count], x[j], knn.nominal[j], knn.ranges[i, j])
    knn.ranges_known[i] = True
    return sort_nearest(distances, knn.ks[knn.by_k[-1]], knn.minima, knn.slots)


@inline
def _include(value: float, ranges: np.ndarray) -> None:
    """Add a value to its column's range and counts."""
    ranges[MISSING] += math.isnan(value)
    if value < ranges[LOW]:
        ranges[LOW] = value
        ranges[AT_LOW] = 0
    if value > ranges[HIGH]:
        ranges[HIGH] = value
        ranges[AT_HIGH] = 0
    ranges[AT_LOW] += value == ranges[LOW]
    ranges[AT_HIGH] += value == ranges[HIGH]


@inline
def _measure(column: np.ndarray, ranges: np.ndarray) -> None:
    """Find a column's range, and count the values that lie at its ends or are missing."""
    low = np.inf
    high = -np.inf
    at_low = 0
    at_high = 0
    missing = 0
    for value in column:
        low = value if value < low else low
        high = value if value > high else high
    for n in range(len(column)):
        at_low += column[n] == low
        at_high += column[n] == high
        missing += column[n] != column[n]
    ranges[LOW] = low
    ranges[HIGH] = high
    ranges[AT_LOW] = at_low
    ranges[AT_HIGH] = at_high
    ranges[MISSING] = missing


@inline
def _add_column(distances: np.ndarray, column: np.ndarray, value: float, nominal: bool, ranges: np.ndarray) -> None:
    """Add one column's squared differences. Numbers are scaled by their range in the window."""
    low = ranges[LOW]
    high = ranges[HIGH]
    scale = 1 / (high - low) if high > low else 0.0
    complete = ranges[MISSING] == 0 and not math.isnan(value)
    if nominal:
        if not (complete and low == high == value):
            for n in range(len(distances)):
                distances[n] += 0.0 if column[n] == value else 1.0
    elif not complete:
        for n in range(len(distances)):
            difference = (column[n] - value) * scale
            if math.isnan(difference):  # a missing number is as far away as it can be
                other = ((column[n] if math.isnan(value) else value) - low) * scale
                difference = 1.0 if math.isnan(other) else max(other, 1 - other)
            distances[n] += difference * difference
    elif scale > 0:
        for n in range(len(distances)):
            difference = (column[n] - value) * scale
            distances[n] += difference * difference


@inline
def sort_nearest(distances: np.ndarray, k: int, minima: np.ndarray, slots: np.ndarray) -> int:
    """Sort at least the k nearest, and all that tie with them, into slots[3]. Returns how many. About linear."""
    # The largest of k or more groups' minima bounds the k-th distance, and few rows lie within it.
    minima = minima[: min(len(minima), len(distances))]
    minima[:] = np.inf
    for start in range(0, len(distances), max(len(minima), 1)):
        part = distances[start : start + len(minima)]
        for n in range(len(part)):
            minima[n] = part[n] if part[n] < minima[n] else minima[n]
    bound = 0.0
    found = 0
    for value in minima:
        bound = max(bound, value)
    candidates = slots[0]
    buckets = slots[1]
    starts = slots[2]
    order = slots[3]
    for n in range(len(distances)):
        candidates[np.uint64(found)] = n
        found += distances[n] <= bound

    # A counting sort into as many buckets as rows, and insertion within each.
    starts[: found + 2] = 0
    scale = found / bound if 1e-290 < bound < np.inf else 0.0
    for n in range(found):
        buckets[n] = min(int(distances[candidates[n]] * scale), found) if scale else 0
        starts[buckets[n] + 1] += 1
    last = 0
    while last < found and starts[last] + starts[last + 1] < k:
        starts[last + 1] += starts[last]
        last += 1
    kept = starts[last] + starts[last + 1]
    for n in range(found):
        if buckets[n] <= last:
            order[starts[buckets[n]]] = candidates[n]
            starts[buckets[n]] += 1
    for n in range(1, np.int64(kept)):
        slot = order[n]
        at = n
        while at > 0 and distances[order[at - 1]] > distances[slot]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = slot
    return kept
