"""Sparing the tries of a leaf whose best split is on all categories of a wide column, for which its tree has no room.

Such a leaf may never split, and would scan ever more categories. But a split's spread, its weight times its entropy,
never falls as rows are added, and rises by at most log2(e * weight) for each unit of weight. So the notes of the latest
scan bound the gains until the leaf has grown by some share.
"""

import math
from typing import Any

import numpy as np

from learners.bayes.statistics import WEIGHT
from learners.compiled.floats import log2
from learners.compiled.jit import inline
from learners.trees.sparse import add, read
from learners.trees.splits import NO_TEST, best_narrow_test, columns_of
from learners.trees.thresholds import MIN_BRANCH

NARROW = -1  # as the key of a column's first count
# What a try notes of a wide column: its weight, that of its two heaviest categories, the spread of its multiway split,
# and a floor under that of any EQUALS test. They are no part of the state, and all 0 until the next try.
SCANNED, HEAVIEST, SECOND_HEAVIEST, SPREAD, EQUALS_SPREAD, NOTES = range(6)
_MARGIN = 1e-6  # of gain, far above round-off


@inline
def write_notes(wide: Any, i: int, slot: int, column: int) -> None:
    """Keep `notes` as those of a column."""
    for note in range(NOTES):
        key = wide.keys + NOTES * column + note
        change = wide.notes[note] - read(wide.blocks[i], wide.roots[i, slot], wide.depth, key)
        wide.roots[i, slot] = add(wide.blocks[i], wide.roots[i, slot], wide.depth, key, change)


@inline
def is_blocked(wide: Any, i: int, slot: int, before: float, room: int) -> bool:
    """Whether the best split of a leaf with the entropy `before` surely has more branches than `room`."""
    table = wide.tables[i, slot]
    notes = wide.notes
    columns = columns_of(wide, i, slot)
    blocked = False  # whether such a split is a candidate
    floor = -np.inf  # of the best gain among those
    contested = False  # whether any other is
    ceiling = -np.inf  # of the best gain among the others
    for j in columns:
        if wide.starts[j] == NARROW:
            continue
        for note in range(NOTES):
            notes[note] = read(wide.blocks[i], wide.roots[i, slot], wide.depth, wide.keys + NOTES * j + note)
        weight = table[:, wide.layout[j, 0] + WEIGHT].sum()
        scanned = notes[SCANNED]
        if scanned == 0 < weight:
            return False
        added = weight - scanned
        spread = notes[SPREAD]
        if wide.layout[j, 1] <= room:
            contested = True
            ceiling = max(ceiling, before - spread / max(weight, 1.0))
            continue
        blocked = True
        if (notes[HEAVIEST] + added) / weight > MIN_BRANCH:
            contested = True
            ceiling = max(ceiling, before - notes[EQUALS_SPREAD] / weight)
        if notes[SECOND_HEAVIEST] / weight > MIN_BRANCH:
            floor = max(floor, before - (spread + added * log2(math.e * weight)) / weight)
    for j in columns:
        if not blocked or (contested and floor <= ceiling + _MARGIN):
            return False
        if wide.starts[j] == NARROW:
            gain, test, _ = best_narrow_test(wide, i, slot, j, before)
            contested |= test != NO_TEST
            ceiling = max(ceiling, gain)
    return not contested or floor > ceiling + _MARGIN
