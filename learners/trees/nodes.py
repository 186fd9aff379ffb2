"""The base of the trees that revise their splits: a pool of nodes that are given back and used again."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from learners.bayes import class_size
from learners.bayes.statistics import add_row, bayes_votes, column_layout
from learners.compiled.jit import inline, routine
from learners.compiled.objects import copy_bytes
from learners.decision import winner
from learners.params import Setting
from learners.rows.model import BATCH, Placement, RowModel, StateArray, assign, prefixes, repeat_votes
from learners.trees import LEAVES, node_bytes
from learners.trees.splits import MULTIWAY, NO_TEST, best_split, branch_of, divide

# A node's integers. CLASSES is the highest class counted, plus one, and GROWN tells that it has statistics. LINK is
# the next node in a list of free ones. Each kind of tree has two more.
TEST, COLUMN, CLASSES, GROWN, LINK, OWN = range(6)
MARK, MAJORITY_RIGHT, BAYES_RIGHT = range(3)  # MARK: the value of a test, or a leaf's weight at its last try to split
HIGHEST, FIRST_FREE, FREE, ROWS = range(4)  # of a tree. Its root is node 0, so as a link 0 means none.
MAJORITY, BAYES, ADAPTIVE = range(3)  # in the order of LEAVES


class NodeTree(RowModel):
    patchable = True
    grace: int
    confidence: float
    tie: float
    leaf: int
    layout: np.ndarray
    columns: np.ndarray
    width: np.ndarray
    trees: np.ndarray
    nodes: np.ndarray
    figures: np.ndarray
    counts: np.ndarray
    tables: np.ndarray
    children: np.ndarray
    node_memory: np.ndarray  # the address of each array of nodes, and its bytes for one node
    branches: np.ndarray
    gains: np.ndarray
    guesses: np.ndarray  # per tree: the row and node of its latest vote, the class that won, and naive Bayes's
    clock: np.ndarray

    def __init__(self, settings: Sequence[Setting], placement: Placement, **own: tuple[int, Any]) -> None:
        """`own` has the length and type of each further array that a node needs."""
        super().__init__(settings, placement)
        first = settings[0]
        schema = placement.schema
        self.grace = first["grace_period"]
        self.confidence = first["split_confidence"]
        self.tie = first["tie_threshold"]
        self.leaf = LEAVES.index(first.get("leaf", "nb-adaptive"))
        self.layout = column_layout(schema)
        self.columns = np.arange(len(self.layout), dtype=np.uint32)
        self.width = np.array([len(self.layout)])
        room = max(1, int(first["memory"] * 1e6) // node_bytes(first, schema))
        arity = max(2, *schema.sizes)
        shapes = {"nodes": (OWN + 2, np.int32), "figures": (3, float), "counts": (self.classes, float)}
        shapes |= {"children": (arity, np.int32), **own}
        pools = {name: placement.pool(room, length, dtype=kind) for name, (length, kind) in shapes.items()}
        pools["tables"] = placement.pool(room, self.classes, class_size(schema))
        vars(self).update(pools, node_pools=list(pools))
        self.node_memory = np.array([(pool.ctypes.data, pool[0, 0].nbytes) for pool in pools.values()], np.int64)
        self.trees = placement.pool(4, dtype=np.int64)
        self.guesses = placement.pool(4, dtype=np.int64)
        self.branches = np.zeros((arity, self.classes + 1))
        self.gains = np.zeros((1, len(self.layout)))
        self.clock = np.zeros(1, np.int64)

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        yield from self.pools(live, "trees")
        used = prefixes(live, self.trees[live, HIGHEST] + 1)
        for name in vars(self)["node_pools"]:
            yield from self.pools(used, name, finite=name == "tables")

    def prepare(self, rows: int) -> None:
        self.clock[0] += BATCH

    def vote(self, i: int, t: int) -> None:
        poll(self, i, descend(self, i, t)[0], t)
        repeat_votes(self.votes)

    def reset(self, i: int) -> None:
        self.trees[i] = 0
        self.guesses[i, 0] = 0
        clear(self, i, 0)

    def copy(self, i: int, j: int) -> None:
        assign(self.trees[j], self.trees[i])
        self.guesses[j, 0] = 0
        room = self.nodes.shape[1]
        for n in range(len(self.node_memory)):
            start = self.node_memory[n, 0]
            size = self.node_memory[n, 1]
            copy_bytes(start + j * room * size, start + i * room * size, (self.trees[i, HIGHEST] + 1) * size)


@inline
def child_of(tree: Any, i: int, node: int, t: int) -> np.int64:
    """The node that a row goes to next: 0 if its branch has none, and -1 at a leaf or if it lacks the tested value."""
    test = tree.nodes[i, node, TEST]
    value = tree.x[t, tree.nodes[i, node, COLUMN]]
    if test == NO_TEST or math.isnan(value):
        return np.int64(-1)
    return np.int64(tree.children[i, node, branch_of(test, tree.figures[i, node, MARK], value)])


@inline
def descend(tree: Any, i: int, t: int) -> tuple[np.int64, np.int64]:
    """The node where a row stops, and what `child_of` says there."""
    node = np.int64(0)
    while True:
        child = child_of(tree, i, node, t)
        if child <= 0:
            return node, child
        node = child


@routine
def poll(tree: Any, i: int, node: int, t: int) -> None:
    """Put a node's votes in the first output, and note who won. As in MOA, naive Bayes says class 0 of an outlier."""
    counts = tree.counts[i, node]
    votes = tree.votes[0]
    guesses = tree.guesses[i]
    figures = tree.figures[i, node]
    guesses[0] = tree.clock[0] + t
    guesses[1] = node
    guesses[2] = winner(counts)
    guesses[3] = guesses[2]
    tree.outlier[0] = False
    if tree.leaf != MAJORITY and tree.nodes[i, node, TEST] == NO_TEST and tree.nodes[i, node, GROWN]:
        outlier = bayes_votes(
            tree.tables[i, node], counts, tree.layout, tree.columns[: tree.width[0]], tree.x[t], votes
        )
        guesses[3] = 0 if outlier else winner(votes)
        if tree.leaf == BAYES or figures[MAJORITY_RIGHT] <= figures[BAYES_RIGHT]:
            guesses[2] = guesses[3]
            tree.outlier[0] = outlier
            return
    assign(votes, counts)


@inline
def guess(tree: Any, i: int, node: int, t: int) -> int:
    if tree.guesses[i, 0] != tree.clock[0] + t or tree.guesses[i, 1] != node:
        poll(tree, i, node, t)
    return tree.guesses[i, 2]


@routine
def count_row(tree: Any, i: int, node: int, t: int, y: int, weight: float) -> None:
    """Add a row to a node's statistics, and at a leaf to its contest."""
    fields = tree.nodes[i, node]
    counts = tree.counts[i, node]
    figures = tree.figures[i, node]
    if fields[TEST] == NO_TEST:
        guess(tree, i, node, t)
        figures[MAJORITY_RIGHT] += weight * (fields[CLASSES] > 0 and winner(counts) == y)
        figures[BAYES_RIGHT] += weight * (tree.guesses[i, 3] == y)
        tree.guesses[i, 0] = 0
    counts[y] += weight
    fields[CLASSES] = max(fields[CLASSES], y + 1)
    fields[GROWN] = 1
    table = tree.tables[i, node]
    columns = tree.columns[: tree.width[0]]
    add_row(table, y, tree.layout, columns, tree.x[t], weight, fields[TEST] == NO_TEST)


@inline
def move(tree: Any, i: int, source: int, target: int) -> None:
    """Copy a node over another. The source -1 clears it."""
    for n in range(len(tree.node_memory)):
        size = tree.node_memory[n, 1]
        start = tree.node_memory[n, 0] + i * tree.nodes.shape[1] * size
        copy_bytes(start + target * size, start + source * size if source >= 0 else 0, size)


@inline
def clear(tree: Any, i: int, node: int) -> None:
    move(tree, i, -1, node)


@inline
def has_room(tree: Any, i: int, nodes: int) -> bool:
    return tree.trees[i, HIGHEST] - tree.trees[i, FREE] + nodes < tree.nodes.shape[1]


@inline
def new_node(tree: Any, i: int) -> np.int64:
    own = tree.trees[i]
    if own[FREE]:
        node = own[FIRST_FREE]
        own[FIRST_FREE], own[FREE] = tree.nodes[i, node, LINK], own[FREE] - 1
    else:
        node = own[HIGHEST] = own[HIGHEST] + 1
    clear(tree, i, node)
    return node


@inline
def give_back(tree: Any, i: int, node: int) -> None:
    own = tree.trees[i]
    tree.nodes[i, node, LINK], own[FIRST_FREE], own[FREE] = own[FIRST_FREE], node, own[FREE] + 1


@routine
def prune(tree: Any, i: int, top: int, alternates: bool) -> None:
    """Give back all below a node. With `alternates`, that includes the leaves that those nodes name under OWN."""
    node = top
    waiting = 0  # a list through LINK
    while True:
        for child in tree.children[i, node]:
            if child:
                tree.nodes[i, child, LINK] = waiting
                waiting = child
        tree.children[i, node] = 0
        if node != top:
            if alternates and tree.nodes[i, node, OWN]:
                give_back(tree, i, tree.nodes[i, node, OWN])
            give_back(tree, i, node)
        if not waiting:
            return
        node = waiting
        waiting = tree.nodes[i, waiting, LINK]


@inline
def assess(tree: Any, i: int, node: int) -> tuple[float, float, np.int64, np.int64, float]:
    scratch = tree.branches, tree.gains
    return best_split(tree.tables[i, node], tree.counts[i, node], tree.layout, tree.columns[: tree.width[0]], scratch)


@inline
def arity(test: int, value: float) -> int:
    return int(value) if test == MULTIWAY else 2


@routine
def split(tree: Any, i: int, node: int, column: int, test: int, value: float) -> None:
    """Give a node without children a test, and leaves with their estimated counts."""
    tree.nodes[i, node, TEST] = test
    tree.nodes[i, node, COLUMN] = column
    tree.figures[i, node, MARK] = value
    for b in range(divide(tree.tables[i, node], np.int64(tree.layout[column, 0]), test, value, tree.branches)):
        child = tree.children[i, node, b] = new_node(tree, i)
        tree.nodes[i, child, CLASSES] = tree.branches[b, -1]
        for k in range(tree.counts.shape[2]):
            tree.counts[i, child, k] = tree.branches[b, k]
            tree.figures[i, child, MARK] += tree.branches[b, k]


@inline
def restart(tree: Any, i: int, node: int, weight: float) -> None:
    """As in MOA, a leaf with no candidate starts afresh, and keeps only its class counts."""
    counts = tree.branches[0][: tree.counts.shape[2]]
    classes = tree.nodes[i, node, CLASSES]
    assign(counts, tree.counts[i, node])
    clear(tree, i, node)
    assign(tree.counts[i, node], counts)
    tree.nodes[i, node, CLASSES] = classes
    tree.figures[i, node, MARK] = weight
