"""Summaries of many probabilities in fixed memory, and the areas under the ROC and precision-recall curves of those.

A sketch is a list of points, highest first. A point is a number of rows, and their probability as a key (`key_of`).
Up to CAPACITY distinct values it is exact. Beyond that, neighbours merge into their mean, as in Dunning's t-digest:
few at either end, where precision is decided, and more in the middle. The weight of a merged point is kept negative.

Only the order of the values matters, so scores that crowd near 0, 1 or anything else are told apart as well as any.
A pair of sketches holds the rows of one class and those of the rest. Arrays of pairs end with (2, points, 2).
"""

import numpy as np

from learners.compiled.floats import bits_of, float_of, log
from learners.compiled.jit import inline, routine

CAPACITY = 384
KEY, WEIGHT = range(2)
OTHERS, OWN = range(2)  # the two sketches of a pair
_HALF = 1022 << 52  # the bits of 0.5
_MIDDLE = 0.012  # a point holds at most this share of all rows
_ENDS = 0.07  # and this share of the rows beyond it


@inline
def key_of(bits: int) -> int:
    """A whole number that grows with a probability, much as its log odds do. A float's bits do that up to a half."""
    return bits if bits <= _HALF else 2 * _HALF - bits_of(max(1 - float_of(bits), 2.0**-54))


@inline
def probability_of(key: int) -> float:
    return float_of(key) if key <= _HALF else 1 - float_of(2 * _HALF - key)


@routine
def merge(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> int:
    """Join two sketches with no loss, and return the number of points. Equal values may stay apart."""
    a = b = np.uint64(0)
    one = np.uint64(1)
    ends = (np.uint64(len(first)), np.uint64(len(second)))
    while a < ends[0] and b < ends[1]:
        ahead = first[a, KEY] >= second[b, KEY]
        out[a + b, KEY] = max(first[a, KEY], second[b, KEY])
        weights = first[a, WEIGHT], second[b, WEIGHT]
        out[a + b, WEIGHT] = weights[0] if ahead else weights[1]
        a = a + np.uint64(ahead)
        b = b + np.uint64(not ahead)
    while a < ends[0]:
        out[a + b, KEY] = first[a, KEY]
        out[a + b, WEIGHT] = first[a, WEIGHT]
        a += one
    while b < ends[1]:
        out[a + b, KEY] = second[b, KEY]
        out[a + b, WEIGHT] = second[b, WEIGHT]
        b += one
    return len(first) + len(second)


@routine
def absorb(sketch: np.ndarray, size: int, points: np.ndarray, scratch: np.ndarray) -> int:
    """Add points to a sketch of this size, and return its new size."""
    merged = scratch[: merge(sketch[:size], points, scratch)]
    rows = 0
    distinct = 0
    for n in range(len(merged)):
        rows += abs(merged[n, WEIGHT])
        distinct += n == 0 or merged[n, KEY] != merged[n - 1, KEY]
    coarseness = 0.0 if distinct <= CAPACITY else max(1.0, log(float(rows)) / 7.5)  # at which it mostly fits
    while True:
        kept = _compress(merged, rows, coarseness, sketch)
        if kept >= 0:
            return kept
        coarseness *= 1.3


@routine
def summarize(bits: np.ndarray, out: np.ndarray) -> int:
    """Make a sketch of probabilities' bits, highest first, and return its size. A point stands at its rows' median."""
    size = 0
    start = 0
    rows = len(bits)
    coarseness = 0.0 if rows <= CAPACITY else 1.0
    while start < rows:
        first = bits[start]
        stop = start + 1
        while stop < rows and bits[stop] == first:
            stop += 1
        if stop == start + 1:
            stop = start + max(1, _limit(start, rows, coarseness))
            while stop < rows and bits[stop - 1] == bits[stop]:  # so that ties stay whole
                stop -= 1
        low = key_of(bits[(start + stop) // 2])
        high = key_of(bits[(start + stop - 1) // 2])
        out[size, KEY] = low + (high - low) // 2
        out[size, WEIGHT] = stop - start if bits[stop - 1] == first else start - stop
        size = size + 1
        start = stop
    return size


@inline
def _limit(before: int, rows: int, coarseness: float) -> int:
    """The most rows of a point that follows this many. Within a loop, only whole numbers change."""
    return min(int(coarseness * _MIDDLE * rows), int(coarseness * _ENDS * 1024) * min(before, rows - before) >> 10)


@inline
def _compress(points: np.ndarray, rows: int, coarseness: float, out: np.ndarray) -> int:
    """Merge equal values, and neighbours as far as the limits allow. Returns the size, or -1 if they do not fit."""
    size = 0
    before = 0
    n = np.uint64(0)
    count = np.uint64(len(points))
    while n < count:
        if size == CAPACITY:
            return -1
        limit = _limit(before, rows, coarseness)
        first = points[n, KEY]
        last = points[n, KEY]
        weight = 0
        offset = 0.0
        exact = True
        while n < count and (points[n, KEY] == first or weight + abs(points[n, WEIGHT]) <= limit):
            key = points[n, KEY]
            point_weight = abs(points[n, WEIGHT])
            if key != first and n + np.uint64(1) < count and key == points[n + np.uint64(1), KEY]:
                break  # a value that recurs starts a point of its own, so that ties stay whole
            last = key
            weight = weight + point_weight
            offset = offset + float(first - key) * point_weight
            exact &= points[n, WEIGHT] > 0
            n += np.uint64(1)
        out[size, KEY] = max(first - int(offset / weight), last)
        out[size, WEIGHT] = weight if exact and first == last else -weight
        size = size + 1
        before = before + weight
    return size


@routine
def areas(positives: np.ndarray, others: np.ndarray, steps: np.ndarray) -> tuple[float, float, int]:
    """AUC and average precision, NaN where undefined, and how many rows of `steps` were written.

    Each step is a threshold at one of the class's own values, with the true and the false positives down to it.
    """
    true = false = below = precisions = 0.0
    a = b = np.uint64(0)
    count = 0
    while a < np.uint64(len(positives)):
        key = positives[a, KEY]
        added = 0.0
        tied = 0.0
        exact = True
        while a < np.uint64(len(positives)) and positives[a, KEY] == key:
            added = added + abs(positives[a, WEIGHT])
            exact = exact & (positives[a, WEIGHT] > 0)
            a += np.uint64(1)
        while b < np.uint64(len(others)) and others[b, KEY] >= key:
            false += abs(others[b, WEIGHT])
            tied += abs(others[b, WEIGHT]) * (others[b, KEY] == key)
            b += np.uint64(1)
        reached = true + (added if exact else (added + 1) / 2)  # merged rows came one by one, where ties come at once
        precisions += added * reached / (reached + false)
        true = true + added
        below = below + added * (false - tied / 2)
        if count < len(steps):
            steps[count, 0] = true
            steps[count, 1] = false
            steps[count, 2] = tied
            count += 1
    for n in range(b, len(others)):
        false += abs(others[n, WEIGHT])
    if true == 0 or false == 0:
        return np.nan, np.nan, 0
    return 1 - below / (true * false), precisions / true, count
