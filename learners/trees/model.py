"""The Hoeffding tree over the row protocol. Splits never depend on what the leaves predict, so one tree serves all."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from learners.bayes import class_size
from learners.bayes.statistics import add_row, bayes_votes, column_layout
from learners.compiled.jit import inline, routine, view
from learners.decision import winner
from learners.params import Setting
from learners.rows.model import (
    BATCH,
    ModelGroup,
    Placement,
    RowModel,
    StateArray,
    assign,
    copy,
    learn,
    prefixes,
    prepare_inner,
    reserve,
    reset,
    uniform,
    vote,
)
from learners.trees import max_leaf_models, max_leaves
from learners.trees.splits import MULTIWAY, NO_TEST, best_split, branch_of, divide, hoeffding_bound, weigh

# A node's integers. A leaf has NO_TEST and a number of its own. CLASSES is the highest class counted, plus one.
TEST, COLUMN, FIRST_CHILD, LEAF, CLASSES, STAGE = range(6)
# A leaf is EMPTY until it has statistics, and UNSEEN for a category that no row has had.
EMPTY, GROWING, UNSEEN = range(3)
MAJORITY, BAYES, LEARNER = range(3)  # who answers for an output
NODES, LEAVES = range(2)  # counted beyond the root


class Tree(RowModel):
    """The Hoeffding tree (Domingos and Hulten, 2000), with MOA's split candidates and adaptive naive Bayes leaves.

    It departs from MOA at its memory limit, where it stops splitting instead of switching leaves off.
    """

    grace: float
    rules: np.ndarray  # split_confidence and tie_threshold: for all instances, or with `leaders` for each
    leaders: np.ndarray  # see joint.py: for each instance, the first that has the same tree
    key: int
    layout: np.ndarray
    columns: np.ndarray
    width: np.ndarray
    gains: np.ndarray
    sizes: np.ndarray  # instances, 2
    nodes: np.ndarray
    marks: np.ndarray  # per node: the value of its test, or a leaf's weight at its last try to split
    counts: np.ndarray  # per node and class
    tables: np.ndarray  # per leaf
    chosen: np.ndarray  # per leaf: its columns, if it does not use all
    draws: np.ndarray
    heads: np.ndarray  # per output: who answers, and how many leaves have a learner
    adaptive: np.ndarray
    contests: np.ndarray  # outputs, instances, leaves, 2: the weight that the majority and its rival got right
    guesses: np.ndarray  # instances, outputs: the rival's latest prediction, so that learning need not ask again
    guessed: np.ndarray  # the row that it was for
    clock: np.ndarray
    branches: np.ndarray

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        super().__init__(settings, placement)
        first = settings[0]
        schema = placement.schema
        self.most_leaves = max_leaves(first, schema)
        classes = len(schema.classes)
        columns = len(schema.columns)
        leaves = min(self.most_leaves, placement.leaves or self.most_leaves)
        self.grace = first["grace_period"]
        self.confidence = first["split_confidence"]
        self.tie = first["tie_threshold"]
        self.rules = np.array([[self.confidence, self.tie]], float)
        self.leaders = np.zeros(0, np.int64)
        self.key = placement.key
        self.draws = placement.pool(dtype=np.int64)
        self.layout = column_layout(schema)
        self.columns = np.arange(columns, dtype=np.uint32)
        self.sizes = placement.pool(2, dtype=np.int64)
        self.nodes = placement.pool(2 * leaves, 6, dtype=np.int32)
        self.marks = placement.pool(2 * leaves)
        self.counts = placement.pool(2 * leaves, classes)
        self.tables = placement.pool(leaves, classes, class_size(schema))
        used = max(1, math.floor(first["subspace"] * columns + 0.5))
        self.chosen = placement.pool(leaves, used if used < columns else 0, dtype=np.uint32)
        self.width = np.array([columns])
        self.gains = np.zeros((1, columns))
        self.most_branches = max(2, *schema.sizes)
        self.branches = np.zeros((self.most_branches, classes + 1))
        self.searchers = min(32, 1 + 2**16 // self.branches.size)  # threads of a GPU that look for a split
        self.scratch = max(classes * (4 + 2 * columns), 3 * columns + self.searchers * self.branches.size)

        self.heads = np.array([_head(setting, placement) for setting in settings], np.int64)
        self.most_learners = self.heads[0, 1]
        self.heads[:, 1] = np.minimum(self.heads[:, 1], leaves)
        self.adaptive = np.array([s["leaf"] == "nb-adaptive" or s.get("leaf_rule") == "adaptive" for s in settings])
        self.contests = reserve((len(settings), placement.instances, leaves, 2))
        self.guesses = placement.pool(len(settings), dtype=np.int64)
        self.guessed = placement.pool(dtype=np.int64)
        self.clock = np.zeros(1, np.int64)
        self.learners = ModelGroup()
        self.learner_of = np.cumsum(self.heads[:, 0] == LEARNER) - 1
        for (who, count), group in itertools.groupby(range(len(settings)), key=lambda k: tuple(self.heads[k])):
            if who == LEARNER:
                run = list(group)
                place = placement.outputs(run[0], run[-1] + 1).inside(
                    "leaf", instances=placement.instances * int(count)
                )
                self.learners.add([settings[k]["leaf"] for k in run], place)
        self.inner = self.learners.models
        self.patchable = used == columns and not self.inner

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        yield from self.pools(live, "sizes", "draws")
        nodes, leaves = (prefixes(live, self.sizes[live, kind] + 1) for kind in (NODES, LEAVES))
        yield from self.pools(nodes, "nodes", "marks", "counts")
        yield from self.pools(leaves, "tables", "chosen", finite=True)
        if self.adaptive[output]:
            yield StateArray(self.placement.path + "contests", self.contests[output], leaves)
        who, count = self.heads[output]
        if who == LEARNER:
            yield from self.learners.state_arrays(
                self.learner_of[output], (leaves[0] * count + leaves[1])[leaves[1] < count]
            )

    def prepare(self, rows: int) -> None:
        self.clock[0] += BATCH
        prepare_inner(self, rows)

    def vote(self, i: int, t: int) -> None:
        node, parent = _descend(self, i, t)
        node = parent if self.nodes[i, node, STAGE] == UNSEEN else node
        fields = self.nodes[i, node]
        counts = self.counts[i, node]
        leaf = fields[LEAF]
        answers = fields[TEST] == NO_TEST
        for m, model in enumerate(self.models):
            if answers and leaf < self.shares[m]:
                vote(model, i * self.shares[m] + leaf, t)
        bayes = -1  # an output that has the naive Bayes votes
        outlier = False
        for k in range(len(self.heads)):
            if answers and self.heads[k, 0] == BAYES and fields[STAGE] == GROWING:
                if bayes < 0:
                    outlier = bayes_votes(
                        self.tables[i, leaf], counts, self.layout, _columns(self, i, leaf), self.x[t], self.votes[k]
                    )
                else:
                    assign(self.votes[k], self.votes[bayes])
                bayes = k
            elif not (answers and leaf < self.heads[k, 1]):
                assign(self.votes[k], counts)
        self.outlier[0] = outlier and self.heads[0, 0] == BAYES
        for k in range(len(self.heads)):
            if answers and self.adaptive[k]:
                # MOA's contest takes naive Bayes to say class 0 of a far outlier. So does ours, to stay in step.
                self.guesses[i, k] = 0 if outlier and self.heads[k, 0] == BAYES else winner(self.votes[k])
                if self.contests[k, i, leaf, 0] > self.contests[k, i, leaf, 1]:
                    assign(self.votes[k], counts)
                    self.outlier[0] &= k > 0
        self.guessed[i] = self.clock[0] + t

    def learn(self, i: int, t: int, y: int, weight: float) -> None:
        node, _ = _descend(self, i, t)
        fields = self.nodes[i, node]
        counts = self.counts[i, node]
        leaf = fields[LEAF]
        if fields[TEST] != NO_TEST:  # the row lacks the value that is tested here
            return
        if fields[STAGE] == UNSEEN:
            fields[STAGE] = EMPTY
            self.guessed[i] = 0
        for k in range(len(self.heads)):
            if self.adaptive[k]:
                if self.guessed[i] != self.clock[0] + t:
                    vote(self, i, t)
                self.contests[k, i, leaf, 0] += weight * (fields[CLASSES] > 0 and winner(counts) == y)
                self.contests[k, i, leaf, 1] += weight * (self.guesses[i, k] == y)
        self.guessed[i] = 0
        counts[y] += weight
        fields[CLASSES] = max(fields[CLASSES], y + 1)
        if fields[STAGE] == EMPTY:
            fields[STAGE] = GROWING
            _choose_columns(self, i, leaf)
        add_row(self.tables[i, leaf], y, self.layout, _columns(self, i, leaf), self.x[t], weight)
        for m, model in enumerate(self.models):
            if leaf < self.shares[m]:
                learn(model, i * self.shares[m] + leaf, t, y, weight)
        total, mixed = weigh(counts)
        if total - self.marks[i, node] >= self.grace:
            self.marks[i, node] = total
            if mixed and self.sizes[i, LEAVES] + 1 < self.tables.shape[1]:
                _try_to_split(self, i, node, total)

    def reset(self, i: int) -> None:
        self.sizes[i] = 0
        self.guessed[i] = 0
        _plant(self, i, 0, 0, -1)

    def copy(self, i: int, j: int) -> None:
        nodes = self.sizes[i, NODES] + 1
        leaves = self.sizes[i, LEAVES] + 1
        self.guessed[j] = 0
        assign(self.sizes[j], self.sizes[i])
        assign(self.nodes[j], self.nodes[i][:nodes])
        assign(self.marks[j], self.marks[i][:nodes])
        assign(self.counts[j], self.counts[i][:nodes])
        assign(self.tables[j], self.tables[i][:leaves])
        assign(self.chosen[j], self.chosen[i][:leaves])
        for k in range(len(self.heads)):
            assign(self.contests[k, j], self.contests[k, i][:leaves])
        for m, model in enumerate(self.models):
            for leaf in range(min(leaves, self.shares[m])):
                copy(model, i * self.shares[m] + leaf, j * self.shares[m] + leaf)


def _head(setting: Setting, placement: Placement) -> tuple[int, int]:
    if isinstance(setting["leaf"], dict):
        return LEARNER, max_leaf_models(setting, placement.schema)
    return MAJORITY if setting["leaf"] == "majority" else BAYES, 0


@inline
def _descend(tree: Any, i: int, t: int) -> tuple[int, int]:
    """The node where a row stops, and its parent."""
    nodes = tree.nodes[i]
    node = 0
    parent = 0
    while nodes[node, TEST] != NO_TEST:
        value = tree.x[t, nodes[node, COLUMN]]
        test = nodes[node, TEST]
        mark = tree.marks[i, node]
        if math.isnan(value):
            break
        node, parent = nodes[node, FIRST_CHILD] + branch_of(test, mark, value), node
    return node, parent


@view
def _columns(tree: Any, i: int, leaf: int) -> np.ndarray:
    return tree.chosen[i, leaf] if tree.chosen.shape[2] else tree.columns[: tree.width[0]]


@inline
def _choose_columns(tree: Any, i: int, leaf: int) -> None:
    chosen = tree.chosen[i, leaf]
    count = 0
    for j in range(len(tree.columns)):
        if count < len(chosen) and uniform(tree.key, i, tree.draws) * (len(tree.columns) - j) < len(chosen) - count:
            chosen[count] = j
            count += 1


@routine
def _plant(tree: Any, i: int, node: int, leaf: int, source: int) -> None:
    """Make an empty leaf, whose learners are copies of those of the leaf `source`, or new if that is -1."""
    tree.nodes[i, node] = 0
    tree.nodes[i, node, LEAF] = leaf
    tree.marks[i, node] = 0
    tree.counts[i, node] = 0
    _clear_leaf(tree, i, leaf, source)


@routine
def _clear_leaf(tree: Any, i: int, leaf: int, source: int) -> None:
    """Drop a leaf's statistics and contests, and replace its learners as `_plant` does."""
    tree.tables[i, leaf] = 0
    for k in range(len(tree.heads)):
        if tree.adaptive[k]:
            tree.contests[k, i, leaf] = 0
    for m, model in enumerate(tree.models):
        first = i * tree.shares[m]
        if leaf < tree.shares[m] and source < 0:
            reset(model, first + leaf)
        elif leaf < tree.shares[m] and source != leaf:
            copy(model, first + source, first + leaf)


@inline
def _try_to_split(tree: Any, i: int, node: int, weight: float) -> None:
    fields = tree.nodes[i, node]
    leaf = np.int64(fields[LEAF])
    table = tree.tables[i, leaf]
    best, second, column, test, value = best_split(
        table, tree.counts[i, node], tree.layout, _columns(tree, i, leaf), (tree.branches, tree.gains)
    )
    if column < 0:  # as in MOA, a leaf with no candidate starts afresh, and keeps only its class counts
        fields[STAGE] = EMPTY
        _clear_leaf(tree, i, leaf, np.int64(-1))
        return
    arity = np.int64(tree.layout[column, 1]) if test == MULTIWAY else 2
    room = tree.sizes[i, LEAVES] + arity <= tree.tables.shape[1] and tree.sizes[i, NODES] + arity < tree.nodes.shape[1]
    if not room:
        return
    wanted = _dares(tree, i if len(tree.leaders) else 0, fields[CLASSES], weight, best - second)
    fork = 0
    for j in range(i + 1, len(tree.leaders)):
        if tree.leaders[j] == i and _dares(tree, j, fields[CLASSES], weight, best - second) != wanted:
            tree.leaders[j] = fork = fork or j
    if fork:
        copy(tree, i, fork)
    if wanted or fork:
        _split(tree, i if wanted else fork, node, column, test, value, arity)


@inline
def _dares(tree: Any, rule: int, classes: int, weight: float, lead: float) -> bool:
    bound = hoeffding_bound(classes, tree.rules[rule, 0], weight)
    return lead > bound or bound < tree.rules[rule, 1]


@inline
def _split(tree: Any, i: int, node: int, column: int, test: int, value: float, arity: int) -> None:
    fields = tree.nodes[i, node]
    leaf = np.int64(fields[LEAF])
    table = tree.tables[i, leaf]
    seen = divide(table, np.int64(tree.layout[column, 0]), test, value, tree.branches)
    fields[TEST] = test
    fields[COLUMN] = column
    fields[FIRST_CHILD] = tree.sizes[i, NODES] + 1
    tree.marks[i, node] = value
    for b in range(arity - 1, -1, -1):  # the first child takes over its parent's leaf, once the others have copied it
        child = tree.sizes[i, NODES] + 1 + b
        _plant(tree, i, child, tree.sizes[i, LEAVES] + b if b else leaf, leaf if b < seen else -1)
        if b < seen:
            tree.nodes[i, child, CLASSES] = tree.branches[b, -1]
            for k in range(len(table)):
                tree.counts[i, child, k] = tree.branches[b, k]
                tree.marks[i, child] += tree.branches[b, k]
        else:
            tree.nodes[i, child, STAGE] = UNSEEN
    tree.sizes[i, NODES] += arity
    tree.sizes[i, LEAVES] += arity - 1
