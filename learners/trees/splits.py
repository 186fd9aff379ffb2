"""The best way to split a leaf on one column, by information gain. The arithmetic follows MOA's closely.

A candidate is a table of branches by classes, with a last column for the length of each branch's counts: the highest
class that has been added to it, plus one.
"""

import math

import numpy as np

from learners.bayes.statistics import COUNTS, HIGH, LENGTH, LOW, MEAN, NORMAL, WEIGHT, deviation
from learners.compiled.jit import inline, routine

NO_TEST, THRESHOLD, EQUALS, MULTIWAY = range(4)
THRESHOLDS = 10
MIN_BRANCH = 0.01  # two branches must each take more than this share of the weight


@routine
def entropy(counts: np.ndarray) -> tuple[float, float]:
    """In bits, and the sum of the counts."""
    total = spread = 0.0
    for count in counts:
        if count > 0:
            total += count
            spread -= count * math.log2(count)
    return (spread + total * math.log2(total)) / total if total > 0 else 0.0, total


@inline
def _gain(before: float, branches: np.ndarray) -> float:
    total = after = 0.0
    large, classes = 0, branches.shape[1] - 1
    for b in range(len(branches)):
        bits, weight = entropy(branches[b][:classes])
        total, after = total + weight, after + weight * bits
    for b in range(len(branches)):
        weight = 0.0
        for k in range(classes):
            weight += branches[b, k]
        large += weight / total > MIN_BRANCH
    return before - after / total if large >= 2 else -np.inf


@inline
def _normal_cdf(z: float) -> float:
    x = z * math.sqrt(0.5)
    if abs(x) < math.sqrt(0.5):
        return 0.5 + 0.5 * math.erf(x)
    tail = 0.5 * math.erfc(abs(x))
    return 1 - tail if x > 0 else tail


@inline
def _add(branches: np.ndarray, b: int, k: int, weight: float) -> None:
    branches[b, k] += weight
    branches[b, -1] = k + 1


@routine
def divide(table: np.ndarray, at: int, test: int, value: float, branches: np.ndarray) -> int:
    """Fill in a candidate for the column that starts at `at`, and return its number of branches.

    For a multiway test, `value` is that number.
    """
    count = int(value) if test == MULTIWAY else 2
    branches[:count] = 0
    for k in range(len(table)):
        own = table[k][at:]
        weight = own[WEIGHT]
        if weight == 0:
            continue
        if test != THRESHOLD:
            for category in range(int(own[LENGTH])):
                _add(branches, category if test == MULTIWAY else int(category != value), k, own[COUNTS + category])
        elif value < own[LOW] or value >= own[HIGH]:
            _add(branches, int(value < own[LOW]), k, weight)
        else:
            spread, offset = deviation(own), value - own[MEAN]
            if spread > 0:
                equal = NORMAL / spread * math.exp(-(offset * offset / (2 * spread * spread))) * weight
                below = _normal_cdf(offset / spread) * weight - equal
            else:
                equal = weight if offset == 0 else 0.0
                below = weight - equal if offset < 0 else 0.0
            _add(branches, 0, k, below + equal)
            _add(branches, 1, k, max(weight - equal - below, 0.0))
    return count


@inline
def best_test(
    table: np.ndarray, at: int, nominal: bool, before: float, branches: np.ndarray
) -> tuple[float, np.int64, float]:
    """The gain, test and value of a column's first best candidate. A constant numeric column has NO_TEST."""
    low, high, length = np.inf, -np.inf, 0
    for k in range(len(table)):
        if table[k, at + WEIGHT] == 0:
            continue
        if nominal:
            length = max(length, int(table[k, at + LENGTH]))
        else:
            low, high = min(low, table[k, at + LOW]), max(high, table[k, at + HIGH])
    best = -np.inf, np.int64(NO_TEST), 0.0
    for n in range(length + 1 if nominal else THRESHOLDS):
        if nominal:
            test, value = np.int64(EQUALS if n else MULTIWAY), float(n - 1 if n else length)
            if test == EQUALS and length <= 2:  # the same as the multiway split
                break
        else:
            test, value = np.int64(THRESHOLD), (high - low) / (THRESHOLDS + 1.0) * (n + 1) + low
            if not low < value < high:
                continue
        gain = _gain(before, branches[: divide(table, at, test, value, branches)])
        if best[1] == NO_TEST or gain > best[0]:
            best = gain, test, value
    return best
