"""The Hoeffding adaptive tree."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from learners.compiled.jit import inline, routine
from learners.drift.adwin import SIZE, WIDTH, cuts, mean
from learners.params import Setting
from learners.rows.model import Placement, raise_alarm
from learners.trees.nodes import (
    CLASSES,
    MARK,
    OWN,
    TEST,
    NodeTree,
    arity,
    assess,
    child_of,
    clear,
    count_row,
    descend,
    give_back,
    guess,
    has_room,
    move,
    new_node,
    prune,
    restart,
    split,
)
from learners.trees.splits import NO_TEST, hoeffding_bound, weigh

ALTERNATE = OWN
CONTEST_ROWS = 300
CONTEST_CONFIDENCE = 0.05
_JAVA_FACTOR = 0x5DEECE66D
_JAVA_START = 1 ^ 0x5DEECE66D


class AdaptiveTree(NodeTree):
    """The Hoeffding adaptive tree (Bifet and Gavaldà, 2009), as MOA implements it.

    So an alternate is one leaf, which takes its owner's place once it is clearly better or as soon as it splits, and
    every leaf draws the same series of Poisson weights.
    """

    delta: float
    windows: np.ndarray
    draws: np.ndarray
    alarms: np.ndarray

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        super().__init__(settings, placement, windows=(SIZE, float), draws=(1, np.int64))
        self.delta = settings[0]["delta"]
        self.alarms = placement.alarms

    def learn(self, i: int, t: int, y: int, weight: float) -> None:
        node, child = descend(self, i, t)
        error = 1.0 * ((guess(self, i, node, t) if child else 0) != y)
        node = np.int64(0)
        while self.nodes[i, node, TEST] != NO_TEST:
            if _review(self, i, node, error):
                break
            alternate = np.int64(self.nodes[i, node, ALTERNATE])
            if alternate and _learn_leaf(self, i, alternate, t, y, weight):
                _promote(self, i, node)
                return
            node = child_of(self, i, node, t)
            if node <= 0:
                return
        _learn_leaf(self, i, node, t, y, weight)


@inline
def _review(tree: Any, i: int, node: int, error: float) -> bool:
    """Give a split node the error below it. True if its alternate has taken its place."""
    window = tree.windows[i, node]
    alternate = tree.nodes[i, node, ALTERNATE]
    before = mean(window)
    if cuts(window, error, tree.delta) and mean(window) >= before:
        if alternate:
            clear(tree, i, alternate)
        elif has_room(tree, i, 1):
            tree.nodes[i, node, ALTERNATE] = new_node(tree, i)
    elif alternate and min(window[WIDTH], tree.windows[i, alternate, WIDTH]) > CONTEST_ROWS:
        own = mean(window)
        other = mean(tree.windows[i, alternate])
        rarity = 1 / tree.windows[i, alternate, WIDTH] + 1 / window[WIDTH]
        bound = math.sqrt(2 * own * (1 - own) * math.log(2 / CONTEST_CONFIDENCE) * rarity)
        if own - other > bound:
            _promote(tree, i, node)
            return True
        if other - own > bound:
            give_back(tree, i, alternate)
            tree.nodes[i, node, ALTERNATE] = 0
    return False


@routine
def _promote(tree: Any, i: int, node: int) -> None:
    alternate = tree.nodes[i, node, ALTERNATE]
    prune(tree, i, node, tree.delta > 0)
    move(tree, i, alternate, node)
    give_back(tree, i, alternate)
    tree.guesses[i, 0] = 0
    raise_alarm(tree.alarms)


@routine
def _learn_leaf(tree: Any, i: int, node: int, t: int, y: int, weight: float) -> bool:
    """True if the leaf has split, or started afresh."""
    cuts(tree.windows[i, node], 1.0 * (guess(tree, i, node, t) != y), tree.delta)
    count_row(tree, i, node, t, y, weight * max(_poisson(tree.draws[i, node]), 1))
    total, mixed = weigh(tree.counts[i, node])
    if total - tree.figures[i, node, MARK] < tree.grace:
        return False
    tree.figures[i, node, MARK] = total
    if not mixed or not has_room(tree, i, 2):
        return False
    best, second, column, test, value = assess(tree, i, node)
    if column < 0:
        restart(tree, i, node, total)
        return True
    bound = hoeffding_bound(tree.nodes[i, node, CLASSES], tree.confidence, total)
    if not has_room(tree, i, arity(test, value)) or not (best - second > bound or bound < tree.tie):
        return False
    split(tree, i, node, column, test, value)
    tree.windows[i, node] = 0
    return True


@inline
def _poisson(draws: np.ndarray) -> int:
    """The next Poisson(1) number that java.util.Random(1) gives MOA."""
    first = ((draws[0] ^ _JAVA_START) * _JAVA_FACTOR + 11) & (2**48 - 1)
    second = (first * _JAVA_FACTOR + 11) & (2**48 - 1)
    draws[0] = second ^ _JAVA_START
    threshold = (((first >> 22) << 27) + (second >> 21)) * 2.0**-53 * math.e
    term = 1.0
    total = 1.0
    k = 0
    while total <= threshold and k < 99:
        k += 1
        term /= k
        total += term
    return k
