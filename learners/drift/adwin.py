"""ADWIN, the adaptive window of Bifet and Gavaldà, as in MOA.

A detector is an array of SIZE numbers, all zero at the start. It keeps its window as buckets of 1, 2, 4, ... values,
oldest first within each level, each with its sum and its sum of squared deviations.
"""

import numpy as np

from learners.compiled.floats import log, sqrt
from learners.compiled.jit import inline, routine, view

LEVELS = 40
PER_LEVEL = 6  # when a level is full, its two oldest buckets merge into one of the next
WIDTH, TOTAL, SQUARES, TIME, TOP, FILLED = range(6)  # TOP is the highest level in use; FILLED starts each level's count
BUCKETS = FILLED + LEVELS
SIZE = BUCKETS + 2 * LEVELS * PER_LEVEL
INTERVAL = 32
MIN_WIDTH = 10
MIN_SIDE = 7


@inline
def mean(window: np.ndarray) -> float:
    return window[TOTAL] / window[WIDTH] if window[WIDTH] else 0.0


@view
def _level(window: np.ndarray, level: int) -> np.ndarray:
    """The buckets of a level, as pairs of a sum and squared deviations."""
    return window[BUCKETS + 2 * PER_LEVEL * level :]


@inline
def _drop(window: np.ndarray, level: int, count: int) -> None:
    """Remove the oldest buckets of a level."""
    buckets = _level(window, level)
    window[FILLED + level] -= count
    for n in range(2 * int(window[FILLED + level])):
        buckets[n] = buckets[n + 2 * count]


@inline
def _insert(window: np.ndarray, value: float) -> None:
    """Add a value as a bucket of its own, and merge buckets upwards while levels are full."""
    window[SQUARES] += window[WIDTH] * (value - mean(window)) ** 2 / (window[WIDTH] + 1)
    window[WIDTH] += 1
    window[TOTAL] += value
    total = value
    squares = 0.0
    for level in range(LEVELS):
        buckets = _level(window, level)
        filled = int(window[FILLED + level])
        buckets[2 * filled] = total
        buckets[2 * filled + 1] = squares
        window[FILLED + level] = filled + 1
        window[TOP] = max(window[TOP], level)
        if filled + 1 < PER_LEVEL:
            return
        total = buckets[0] + buckets[2]
        squares = buckets[1] + buckets[3] + (buckets[0] - buckets[2]) ** 2 / (2 << level)
        _drop(window, level, 2)


@inline
def _forget_oldest(window: np.ndarray) -> None:
    """Take the oldest bucket out of the window."""
    level = int(window[TOP])
    size = float(1 << level)
    buckets = _level(window, level)
    window[WIDTH] -= size
    window[TOTAL] -= buckets[0]
    between = size * window[WIDTH] * (buckets[0] / size - mean(window)) ** 2 / (size + window[WIDTH])
    window[SQUARES] -= buckets[1] + between
    _drop(window, level, 1)
    if window[FILLED + level] == 0:
        window[TOP] -= 1


@inline
def _has_change(window: np.ndarray, delta: float) -> bool:
    """Whether the means on the two sides of any bucket boundary differ by more than chance allows."""
    width = window[WIDTH]
    variance = max(window[SQUARES] / width, 0.0)
    confidence = log(2 * log(width) / delta)
    old = 0.0
    old_total = 0.0
    for level in range(int(window[TOP]), -1, -1):
        for n in range(int(window[FILLED + level])):
            old = old + (1 << level)
            old_total = old_total + _level(window, level)[2 * n]
            if old >= MIN_SIDE and width - old >= MIN_SIDE:
                m = 1 / (old - 4) + 1 / (width - old - 4)
                gap = abs(old_total / old - (window[TOTAL] - old_total) / (width - old))
                if gap > sqrt(2 * m * variance * confidence) + 2 / 3 * confidence * m:
                    return True
    return False


@routine
def cuts(window: np.ndarray, value: float, delta: float) -> bool:
    """Add a value to a window. Returns whether the window has been cut."""
    cut = False
    _insert(window, value)
    window[TIME] += 1
    if int(window[TIME]) % INTERVAL == 0 and window[WIDTH] > MIN_WIDTH:
        while _has_change(window, delta):
            _forget_oldest(window)
            cut = True
    return cut


@inline
def rises(window: np.ndarray, value: float, delta: float) -> bool:
    """Add a value to a window. Returns whether the window has been cut, and its mean has risen thereby."""
    before = mean(window)
    return cuts(window, value, delta) and mean(window) > before
