"""The extremely fast decision tree."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from learners.compiled.jit import inline, routine
from learners.params import Setting
from learners.rows.model import Placement, assign
from learners.trees.nodes import (
    CLASSES,
    COLUMN,
    MARK,
    OWN,
    ROWS,
    TEST,
    NodeTree,
    arity,
    assess,
    child_of,
    count_row,
    has_room,
    new_node,
    prune,
    restart,
    split,
)
from learners.trees.splits import NO_TEST, branch_of, hoeffding_bound, weigh

TRIES = OWN
AGE = OWN + 1  # a leaf's rows since its last try; or a split's CLASSES when it was made


class AnytimeTree(NodeTree):
    """The Hoeffding anytime tree (Manapragada, Webb and Salehi, 2018), as MOA implements it.

    So gains are averaged over a node's tries, and only the path of every `review_period`-th row is reviewed.
    """

    period: int
    sums: np.ndarray  # of each column's gains
    barred: np.ndarray

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        columns = len(placement.schema.columns)
        super().__init__(settings, placement, sums=(columns, float), barred=(columns, bool))
        self.period = settings[0]["review_period"]

    def learn(self, i: int, t: int, y: int, weight: float) -> None:
        reviewing = self.trees[i, ROWS] % self.period == 0
        node = np.int64(0)
        self.trees[i, ROWS] += 1
        while self.nodes[i, node, TEST] != NO_TEST:
            child = child_of(self, i, node, t)
            fields = self.nodes[i, node]
            if child == 0 and has_room(self, i, 1):  # a category that no row had at the split
                branch = branch_of(fields[TEST], self.figures[i, node, MARK], self.x[t, fields[COLUMN]])
                child = self.children[i, node, branch] = new_node(self, i)
            count_row(self, i, node, t, y, weight)
            if (reviewing and _review(self, i, node)) or child <= 0:
                return
            node = child
        count_row(self, i, node, t, y, weight)
        self.nodes[i, node, AGE] = (self.nodes[i, node, AGE] + 1) % self.grace
        if self.nodes[i, node, AGE] == 0:
            _try_to_split(self, i, node)


@inline
def _assess(tree: Any, i: int, node: int) -> tuple[float, float, np.int64, np.int64, float]:
    found = assess(tree, i, node)
    tree.nodes[i, node, TRIES] += 1
    for j in tree.columns[: tree.width[0]]:
        if not math.isnan(tree.gains[0, j]):
            tree.sums[i, node, j] += tree.gains[0, j]
    return found


@routine
def _try_to_split(tree: Any, i: int, node: int) -> None:
    total, mixed = weigh(tree.counts[i, node])
    if not mixed or not has_room(tree, i, 2):
        return
    gain, _, column, test, value = _assess(tree, i, node)
    if column < 0:
        restart(tree, i, node, total)
    elif gain >= 1e-10 and not tree.barred[i, node, column] and has_room(tree, i, arity(test, value)):
        bound = hoeffding_bound(tree.nodes[i, node, CLASSES], tree.confidence, total)
        if tree.sums[i, node, column] / tree.nodes[i, node, TRIES] > bound or bound < tree.tie:
            _split(tree, i, node, column, test, value)


@routine
def _review(tree: Any, i: int, node: int) -> bool:
    """True if the node has split anew."""
    _, _, column, test, value = _assess(tree, i, node)
    fields = tree.nodes[i, node]
    sums = tree.sums[i, node]
    if column < 0 or not has_room(tree, i, arity(test, value)):
        return False
    lead = sums[column] / fields[TRIES] - sums[fields[COLUMN]] / fields[TRIES]
    bound = hoeffding_bound(fields[AGE], tree.confidence, weigh(tree.counts[i, node])[0])
    if not (lead > bound or (bound < tree.tie and lead > tree.tie / 2)):
        return False
    prune(tree, i, node, tree.period < 0)
    tree.barred[i, node] = False
    tree.guesses[i, 0] = 0
    _split(tree, i, node, column, test, value)
    return True


@inline
def _split(tree: Any, i: int, node: int, column: int, test: int, value: float) -> None:
    split(tree, i, node, column, test, value)
    tree.nodes[i, node, TRIES], tree.nodes[i, node, AGE] = 0, tree.nodes[i, node, CLASSES]
    for child in tree.children[i, node]:
        if child and tree.layout[column, 1]:
            assign(tree.barred[i, child], tree.barred[i, node])
            tree.barred[i, child, column] = True
