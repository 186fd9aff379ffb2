"""The best way to split a leaf on one column, by information gain. The arithmetic follows MOA's closely.

A candidate is a table of branches by classes, with a last column for the length of each branch's counts: the highest
class that has been added to it, plus one.
"""

import math
from typing import Any

import numpy as np

from learners.bayes.statistics import COUNTS, HIGH, LENGTH, LOW, MEAN, WEIGHT, deviation
from learners.compiled.floats import log, log2, sqrt
from learners.compiled.jit import inline, routine, view
from learners.trees.thresholds import MIN_BRANCH, best_threshold, entropy_of, sides, weighted_log

NO_TEST, THRESHOLD, EQUALS, MULTIWAY = range(4)


@routine
def entropy(counts: np.ndarray) -> tuple[float, float]:
    """The entropy of class counts in bits, and their sum."""
    total = 0.0
    disorder = 0.0
    for count in counts:
        if count > 0:
            total += count
            disorder -= weighted_log(count)
    return entropy_of(disorder, total), total


@inline
def information_gain(before: float, branches: np.ndarray) -> float:
    """A candidate's information gain, or minus infinity if fewer than two branches are large enough."""
    total = 0.0
    after = 0.0
    large = 0
    classes = branches.shape[1] - 1
    for b in range(len(branches)):
        bits, weight = entropy(branches[b][:classes])
        total = total + weight
        after = after + weight * bits
    for b in range(len(branches)):
        weight = 0.0
        for k in range(classes):
            weight += branches[b, k]
        large += weight / total > MIN_BRANCH
    return before - after / total if large >= 2 else -np.inf


@inline
def _add(branches: np.ndarray, b: int, k: int, weight: float) -> None:
    """Add weight of class k to branch b."""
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
        statistics = table[k][at:]
        weight = statistics[WEIGHT]
        if weight == 0:
            continue
        if test != THRESHOLD:
            for category in range(int(statistics[LENGTH])):
                _add(
                    branches, category if test == MULTIWAY else int(category != value), k, statistics[COUNTS + category]
                )
        elif value < statistics[LOW] or value >= statistics[HIGH]:
            _add(branches, int(value < statistics[LOW]), k, weight)
        else:
            left, right = sides(weight, statistics[MEAN], deviation(statistics), value)
            _add(branches, 0, k, left)
            _add(branches, 1, k, right)
    return count


@routine
def _best_nominal_test(
    table: np.ndarray, at: int, before: float, branches: np.ndarray
) -> tuple[float, np.int64, float]:
    """The better of the multiway split and the first best category against the others."""
    length = 0
    for k in range(len(table)):
        if table[k, at + WEIGHT] != 0:
            length = max(length, int(table[k, at + LENGTH]))
    best = -np.inf, np.int64(NO_TEST), 0.0
    candidates = length + 1 if length > 2 else 1  # with two categories, all are the multiway split
    for n in range(candidates):
        test = np.int64(EQUALS if n else MULTIWAY)
        value = float(n - 1 if n else length)
        gain = information_gain(before, branches[: divide(table, at, test, value, branches)])
        if n == 0 or gain > best[0]:
            best = gain, test, value
    return best


@inline
def best_narrow_test(tree: Any, i: int, slot: int, column: int, before: float) -> tuple[float, np.int64, float]:
    """The gain, test and value of the best candidate of a column in a slot's table. A constant number has NO_TEST."""
    table = tree.tables[i, slot]
    at = np.int64(tree.layout[column, 0])
    if tree.layout[column, 1] > 0:
        return _best_nominal_test(table, at, before, tree.branches)
    gain, value = best_threshold(table, at, before, tree.thresholds, tree.positions[column])
    return gain, np.int64(NO_TEST if math.isnan(value) else THRESHOLD), value


@view
def columns_of(tree: Any, i: int, slot: int) -> np.ndarray:
    """The columns that a slot keeps statistics of."""
    return (tree.chosen[i, slot] if tree.chosen.shape[2] else tree.columns)[: tree.width[0]]


@inline
def hoeffding_bound(classes: int, confidence: float, weight: float) -> float:
    """How far a gain measured on this much weight may lie from the true one."""
    spread = log2(max(2.0, classes))
    return sqrt(spread * spread * log(1 / confidence) / (2 * weight))


@inline
def branch_of(test: int, mark: float, value: float) -> int:
    """The branch that a value takes at a test."""
    if test == THRESHOLD:
        return int(value > mark)
    if test == EQUALS:
        return int(value != mark)
    return int(value)


@inline
def weigh(counts: np.ndarray) -> tuple[float, bool]:
    """The sum of a node's counts, and whether it has several classes."""
    total = 0.0
    kinds = 0
    for count in counts:
        total = total + count
        kinds += count != 0
    return total, kinds > 1
