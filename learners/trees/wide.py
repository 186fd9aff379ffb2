"""Wide columns: nominal ones with so many categories that a leaf keeps counts of only those that it has seen.

Each slot of a tree has a sparse array. It holds in turn the counts of each wide column, by category and then by class,
the children that a node's table has no room for, and the notes of blocked.py. In the slot's table a wide column has one
category, which stands for that of the row at hand, and whose count is otherwise 0.

A tree calls its `WideColumns` by address, so this code is compiled once for all trees, and only for such streams.
"""

import math
from typing import Any

import numpy as np

from learners.bayes.statistics import COUNTS, LENGTH, WEIGHT, add_row
from learners.compiled.jit import inline, routine
from learners.compiled.objects import caller, copy_bytes, freeze
from learners.rows.model import reserve
from learners.trees import sparse, wide_categories
from learners.trees.blocked import (
    EQUALS_SPREAD,
    HEAVIEST,
    NARROW,
    NOTES,
    SCANNED,
    SECOND_HEAVIEST,
    SPREAD,
    is_blocked,
    write_notes,
)
from learners.trees.splits import EQUALS, MULTIWAY, columns_of, entropy, information_gain
from learners.trees.thresholds import MIN_BRANCH

# The most that a test can gain if a branch is not large.
_SMALL_GAIN = -MIN_BRANCH * math.log2(MIN_BRANCH) - (1 - MIN_BRANCH) * math.log2(1 - MIN_BRANCH)
# The first two arguments of most are an instance and a slot. A result is left in `answer`.
METHODS: dict[str, tuple[type, ...]] = {
    "stage_row": (int, int, int),
    "add_wide_row": (int, int, int, int, float, bool),
    "unstage": (int, int, int, int),
    "find_test": (int, int, int, float),
    "check_blocked": (int, int, float, int),
    "estimate_branch": (int, int, int, int, float, int),
    "find_child": (int, int, int),
    "add_to_far_child": (int, int, int, float),
    "list_far_children": (int, int),
    "release_slot": (int, int),
    "move_slot": (int, int, int),
    "release_tree": (int, int),
    "copy_tree": (int, int, int),
}
stage_row = caller(METHODS, "stage_row")
add_wide_row = caller(METHODS, "add_wide_row")
unstage = caller(METHODS, "unstage")
find_test = caller(METHODS, "find_test")
check_blocked = caller(METHODS, "check_blocked")
estimate_branch = caller(METHODS, "estimate_branch")
find_child = caller(METHODS, "find_child")
add_to_far_child = caller(METHODS, "add_to_far_child")
list_far_children = caller(METHODS, "list_far_children")
release_slot = caller(METHODS, "release_slot")
move_slot = caller(METHODS, "move_slot")
release_tree = caller(METHODS, "release_tree")
copy_tree = caller(METHODS, "copy_tree")
_OF_TREE = "x layout columns width chosen tables branches thresholds positions starts staged cells answer"


class WideColumns:
    """The sparse arrays of a tree. Its methods are compiled."""

    depth: int
    first_child_key: int
    keys: int  # how many cells of an array belong to the state. The notes come after those.
    roots: np.ndarray  # per slot
    blocks: np.ndarray
    staging_fields: np.ndarray  # of a table's row: the one count of each wide column
    notes: np.ndarray  # scratch
    # The tree's own:
    x: np.ndarray
    layout: np.ndarray
    columns: np.ndarray
    width: np.ndarray
    chosen: np.ndarray
    tables: np.ndarray
    branches: np.ndarray
    thresholds: np.ndarray
    positions: np.ndarray
    starts: np.ndarray
    staged: np.ndarray
    cells: np.ndarray
    answer: np.ndarray

    def __init__(self, tree: Any) -> None:
        vars(self).update({name: getattr(tree, name) for name in _OF_TREE.split()})
        instances, slots = self.tables.shape[:2]
        self.first_child_key = sum(wide_categories(tree.placement.schema)) * tree.classes
        self.keys = tree.keys
        levels = sparse.level_sizes(self.keys + NOTES * len(self.columns))
        self.depth = len(levels)
        self.roots = reserve((instances, slots), np.int64)
        self.blocks = reserve((instances, 1 + slots * sum(levels), sparse.FAN))
        self.staging_fields = self.layout[self.starts != NARROW, 0] + np.uint32(COUNTS)
        self.notes = np.zeros(NOTES)
        self._block = freeze(self, METHODS)
        self.address = self._block.ctypes.data

    def stage_row(self, i: int, slot: int, t: int) -> None:
        """Write row t to `staged` as the table sees it, and the counts of its categories to the table."""
        table = self.tables[i, slot]
        for j in columns_of(self, i, slot):
            first = _stage_value(self, j, t)
            if first == NARROW:
                continue
            at = self.layout[j, 0]
            for k in range(len(table)):
                if table[k, at + WEIGHT]:
                    table[k, at + COUNTS] = sparse.read(self.blocks[i], self.roots[i, slot], self.depth, first + k)

    def add_wide_row(self, i: int, slot: int, t: int, y: int, weight: float, voting: bool) -> None:
        """Add row t to the counts of its categories, and to the table as `add_row` does."""
        columns = columns_of(self, i, slot)
        for j in columns:
            first = _stage_value(self, j, t)
            if first == NARROW:
                continue
            self.roots[i, slot] = sparse.add(self.blocks[i], self.roots[i, slot], self.depth, first + y, weight)
            field = self.layout[j, 0] + LENGTH
            self.tables[i, slot, y, field] = max(self.tables[i, slot, y, field], self.x[t, j] + 1)
        add_row(self.tables[i, slot], y, self.layout, columns, self.staged, weight, voting)
        unstage(self, i, slot, y, y + 1)

    def unstage(self, i: int, slot: int, start: int, stop: int) -> None:
        """Clear the counts of the row at hand from the table, for a range of classes."""
        for k in range(start, stop):
            for field in self.staging_fields:
                self.tables[i, slot, k, field] = 0

    def find_test(self, i: int, slot: int, column: int, before: float) -> None:
        """Answer with what `best_narrow_test` gives for a narrow column."""
        table = self.tables[i, slot]
        start = self.starts[column]
        stop = start + np.int64(self.layout[column, 1]) * len(table)
        count = sparse.gather(self.blocks[i], self.roots[i, slot], self.depth, start, stop, self.cells)
        at = np.int64(self.layout[column, 0])
        best = _best_test(table, at, self.cells[:count], start, before, self.branches, self.notes)
        self.answer[0], self.answer[1], self.answer[2] = best
        write_notes(self, i, slot, column)

    def check_blocked(self, i: int, slot: int, before: float, room: int) -> None:
        """Answer with whether a leaf's best split surely has more branches than `room`."""
        self.answer[0] = is_blocked(self, i, slot, before, room)

    def estimate_branch(self, i: int, slot: int, column: int, test: int, value: float, branch: int) -> None:
        """Write the class counts of one branch of a test to the first row of `branches`."""
        table = self.tables[i, slot]
        category = branch if test == MULTIWAY else np.int64(value)
        first = self.starts[column] + category * len(table)
        for k in range(len(table)):
            self.branches[0, k] = sparse.read(self.blocks[i], self.roots[i, slot], self.depth, first + k)
        _fill_branch(
            table, np.int64(self.layout[column, 0]), category, test == EQUALS and branch == 1, self.branches[0]
        )

    def find_child(self, i: int, slot: int, branch: int) -> None:
        """Answer with the child of a branch beyond the node's table."""
        self.answer[0] = sparse.read(self.blocks[i], self.roots[i, slot], self.depth, self.first_child_key + branch)

    def add_to_far_child(self, i: int, slot: int, branch: int, amount: float) -> None:
        """Add to the number of that child."""
        key = self.first_child_key + branch
        self.roots[i, slot] = sparse.add(self.blocks[i], self.roots[i, slot], self.depth, key, amount)

    def list_far_children(self, i: int, slot: int) -> None:
        """Write each such branch that has a child, and that child, to `cells`. Answer with how many there are."""
        start = self.first_child_key
        count = sparse.gather(self.blocks[i], self.roots[i, slot], self.depth, start, self.keys, self.cells)
        for n in range(count):
            self.cells[n, 0] -= start
        self.answer[0] = count

    def release_slot(self, i: int, slot: int) -> None:
        """Empty a slot's array."""
        sparse.release(self.blocks[i], self.roots[i, slot], self.depth)
        self.roots[i, slot] = sparse.NO_BLOCK

    def move_slot(self, i: int, source: int, target: int) -> None:
        """Give a slot's array to another, whose own is empty."""
        self.roots[i, target] = self.roots[i, source]
        self.roots[i, source] = sparse.NO_BLOCK

    def release_tree(self, i: int, slots: int) -> None:
        """Empty the arrays of a tree that uses so many slots."""
        for slot in range(slots):
            self.roots[i, slot] = sparse.NO_BLOCK
        self.blocks[i, 0, sparse.HIGHEST] = 0
        self.blocks[i, 0, sparse.FIRST_FREE] = sparse.NO_BLOCK

    def copy_tree(self, i: int, j: int, slots: int) -> None:
        """Copy the arrays of tree i, which uses so many slots, to a tree that has none."""
        blocks = np.int64(self.blocks[i, 0, sparse.HIGHEST]) + 1
        copy_bytes(self.roots[j].ctypes.data, self.roots[i].ctypes.data, slots * self.roots.itemsize)
        copy_bytes(self.blocks[j].ctypes.data, self.blocks[i].ctypes.data, blocks * self.blocks.strides[1])


@inline
def _stage_value(wide: Any, j: int, t: int) -> np.int64:
    """Write a value of row t to `staged`. Returns the key of its category's first count, or NARROW if it has none."""
    value = wide.x[t, j]
    if wide.starts[j] == NARROW or math.isnan(value):
        wide.staged[j] = value
        return np.int64(NARROW)
    wide.staged[j] = 0
    return wide.starts[j] + np.int64(value) * wide.tables.shape[2]


@inline
def _fill_branch(table: np.ndarray, at: int, category: int, others: bool, branch: np.ndarray) -> None:
    """Complete a branch that holds a category's counts as `divide` would, or turn it into that of all the others."""
    branch[-1] = 0
    for k in range(len(table)):
        length = table[k, at + LENGTH]
        if others:
            branch[k] = table[k, at + WEIGHT] - branch[k]
        if length > (int(category == 0) if others else category):
            branch[-1] = k + 1


@routine
def _best_test(
    table: np.ndarray, at: int, cells: np.ndarray, start: int, before: float, branches: np.ndarray, notes: np.ndarray
) -> tuple[float, np.int64, float]:
    """The best test, in one pass over a column's counts. Only a large category can be the value of an EQUALS test."""
    classes = len(table)
    length = 0.0
    for k in range(classes):
        branches[0, k] = table[k, at + WEIGHT]
        length = max(length, table[k, at + LENGTH])
    bits, total = entropy(branches[0][:classes])
    notes[:] = 0
    best = -np.inf, np.int64(EQUALS), 0.0
    after = 0.0
    stop = 0
    while stop < len(cells):
        first = stop
        category = np.int64((cells[first, 0] - start) / classes)
        origin = start + category * classes
        weight = 0.0
        while stop < len(cells) and cells[stop, 0] < origin + classes:
            weight += cells[stop, 1]
            branches[0, stop - first] = cells[stop, 1]
            stop += 1
        if stop - first > 1:  # one class has no entropy
            after += weight * entropy(branches[0][: stop - first])[0]
        notes[SECOND_HEAVIEST] = max(notes[SECOND_HEAVIEST], min(weight, notes[HEAVIEST]))
        notes[HEAVIEST] = max(notes[HEAVIEST], weight)
        if not weight / total > MIN_BRANCH:
            continue
        branches[:2] = 0
        for cell in cells[first:stop]:
            branches[0, np.int64(cell[0]) - origin] = cell[1]
            branches[1, np.int64(cell[0]) - origin] = cell[1]
        _fill_branch(table, at, category, True, branches[1])
        gain = information_gain(before, branches[:2])
        if gain > best[0]:
            best = gain, np.int64(EQUALS), float(category)
    notes[SCANNED] = total
    notes[SPREAD] = after
    notes[EQUALS_SPREAD] = total * min(bits - _SMALL_GAIN, before - best[0])
    gain = before - after / total if notes[SECOND_HEAVIEST] / total > MIN_BRANCH else -np.inf
    return best if length > 2 and best[0] > gain else (gain, np.int64(MULTIWAY), length)
