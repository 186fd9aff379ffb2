"""The Hoeffding tree on which `ht`, `hat` and `efdt` build: nodes, sorting, statistics, votes and the split test.

Class counts are kept for each node. The larger statistics are kept in slots: a table of each column's distribution, the
columns in use, and the score of the majority class against its rival. A tree that only grows gives slots to its leaves
alone, and numbers a node's children in a row. A tree that revises its splits gives each node the slot of its own
number, and lists the children in a table.

A slot's statistics mean something only while its node is GROWING. They are cleared at its first row, so that a leaf
that has seen nothing touches none of their memory. Columns of many categories are counted apart, by wide.py.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from learners.bayes import class_size
from learners.bayes.statistics import add_row, bayes_votes, column_layout
from learners.compiled.jit import inline, routine
from learners.compiled.objects import copy_bytes
from learners.decision import winner
from learners.params import Setting
from learners.rows.memo import MemoModel, forget_vote, remember_vote, remembers_vote
from learners.rows.model import Placement, StateArray, assign, reserve, uniform, vote, weight_if
from learners.trees import FEW_CATEGORIES, wide_categories
from learners.trees.blocked import NARROW
from learners.trees.splits import (
    MULTIWAY,
    NO_TEST,
    best_narrow_test,
    branch_of,
    columns_of,
    divide,
    entropy,
    hoeffding_bound,
    weigh,
)
from learners.trees.stored import Slots, StoredRows, StoredTables
from learners.trees.thresholds import EVENLY, SCRATCH
from learners.trees.wide import (
    WideColumns,
    add_wide_row,
    estimate_branch,
    find_child,
    find_test,
    stage_row,
    unstage,
)

# A node's integers, to which a kind of tree may add more. A leaf has NO_TEST. CLASSES is the highest class counted,
# plus one. FIRST_CHILD and SLOT serve the tree that only grows.
TEST, COLUMN, FIRST_CHILD, SLOT, CLASSES, STAGE, NODE_FIELDS = range(7)
# A node is EMPTY until it has statistics, and UNSEEN for a category that no row has had.
EMPTY, GROWING, UNSEEN = range(3)
ROOT = 0
NO_CHILD = 0  # in the table of children, where the root never stands
NO_BRANCH = -1  # for a row at a leaf, or one that lacks the tested value
PREDICTOR, LEARNER_SLOTS = range(2)  # of an output: what predicts at its leaves, and how many slots have a learner
MAJORITY, BAYES, LEARNER = range(3)  # the predictors
MAJORITY_RIGHT, RIVAL_RIGHT = range(2)  # of a contest: the weight that the majority class and the predictor got right
CONFIDENCE, TIE = range(2)  # of a rule of splitting


class HoeffdingTree(MemoModel):
    """The arrays of a Hoeffding tree. A subclass decides how nodes are allocated, and when they split."""

    grace: float
    rules: np.ndarray  # rules of splitting, 2
    key: int
    draws: np.ndarray
    layout: np.ndarray
    columns: np.ndarray
    width: np.ndarray
    nodes: np.ndarray
    children: np.ndarray  # per node and branch; without branches where children are numbered in a row
    marks: np.ndarray  # per node: the value of its test, or a leaf's weight at its last try to split
    counts: np.ndarray  # per node and class
    tables: np.ndarray  # per slot
    chosen: np.ndarray  # per slot: its columns, if it does not use all
    predictors: np.ndarray  # outputs, 2
    adaptive: np.ndarray  # per output: whether the majority class answers while it leads the contest
    contested: np.ndarray  # per output: whether the contest is scored
    contests: np.ndarray  # outputs, instances, slots, 2
    guesses: np.ndarray  # instances, outputs: the predictor's class in the remembered vote
    branches: np.ndarray  # scratch: a candidate split
    thresholds: np.ndarray  # scratch: those of a column
    positions: np.ndarray  # per column: that of its one threshold in the try at hand, or EVENLY
    gains: np.ndarray  # scratch: each column's gain
    wide: int  # the address of its `WideColumns`, or 0 if it has none
    starts: np.ndarray  # per column: the key of its first count there, or NARROW
    # Scratch for those:
    staged: np.ndarray  # a row as the tables see it
    cells: np.ndarray  # keys and values
    answer: np.ndarray

    def __init__(
        self,
        settings: Sequence[Setting],
        placement: Placement,
        *,
        nodes: int,
        slots: int,
        node_fields: int = NODE_FIELDS,
        child_table: bool = False,
        any_subspace: bool = False,
    ) -> None:
        """Make room for so many nodes and slots in each instance. With `any_subspace`, `width` sizes the subspaces."""
        super().__init__(settings, placement)
        first = settings[0]
        schema = placement.schema
        columns = len(schema.columns)
        self.grace = first["grace_period"]
        self.confidence = first["split_confidence"]
        self.tie = first["tie_threshold"]
        self.rules = np.array([[self.confidence, self.tie]], float)
        self.key = placement.key
        self.draws = placement.pool(dtype=np.int64)
        sizes = np.array(schema.sizes, np.int64)
        wide = (sizes > FEW_CATEGORIES) & (placement.leaves is None)  # a GPU, which sizes its pools, keeps whole tables
        table_sizes = np.where(wide, 1, sizes)
        self.layout = column_layout(table_sizes.tolist())
        self.layout[:, 1] = sizes
        self.columns = np.arange(columns, dtype=np.uint32)
        self.width = np.array([columns])
        self.most_branches = max(2, int(table_sizes.max()))

        self.nodes = placement.pool(nodes, node_fields, dtype=np.int32)
        self.children = placement.pool(nodes, self.most_branches if child_table else 0, dtype=np.int32)
        self.marks = placement.pool(nodes)
        self.counts = placement.pool(nodes, self.classes)
        self.tables = placement.pool(slots, self.classes, class_size(schema) - (sizes - table_sizes).sum())
        used = max(1, math.floor(first.get("subspace", 1) * columns + 0.5))
        self.chosen = placement.pool(slots, used if used < columns or any_subspace else 0, dtype=np.uint32)

        self.predictors = np.array([(_predictor(setting), 0) for setting in settings], np.int64)
        self.adaptive = np.array([_is_adaptive(setting) for setting in settings])
        self.contested = self.adaptive.copy()
        self.contests = reserve((len(settings), placement.instances, slots, 2))
        self.guesses = placement.pool(len(settings), dtype=np.int64)
        self.branches = np.zeros((self.most_branches, self.classes + 1))
        self.thresholds = np.zeros(SCRATCH)
        self.positions = np.full(columns, EVENLY)
        self.gains = np.zeros((1, columns))

        categories = wide_categories(schema)
        widest = max(categories, default=0)
        lengths = wide * sizes * self.classes
        self.keys = sum(categories) * self.classes + (widest if child_table else 0)  # of a slot, in a state
        self.starts = np.where(wide, lengths.cumsum() - lengths, NARROW)
        self.staged = np.zeros(columns)
        self.cells = reserve((max(widest * self.classes, widest + self.most_branches), 2))
        self.answer = np.zeros(3)
        self.wide_columns = WideColumns(self) if wide.any() else None
        self.wide = self.wide_columns.address if self.wide_columns else 0

    def stored_tables(self, live: np.ndarray, used: Slots, growing: np.ndarray) -> StateArray:
        """The state of the tables and sparse arrays of the slots in use, of which some are `growing`."""
        kind = StoredTables if self.keys else StoredRows
        return StateArray(self.placement.path + "tables", kind(self, live.tobytes(), self.tables, growing), used, True)


def _predictor(setting: Setting) -> int:
    """What predicts at a setting's leaves."""
    if isinstance(setting["leaf"], dict):
        return LEARNER
    return MAJORITY if setting["leaf"] == "majority" else BAYES


def _is_adaptive(setting: Setting) -> bool:
    return setting["leaf"] == "nb-adaptive" or setting.get("leaf_rule") == "adaptive"


@inline
def child_of(tree: Any, i: int, node: int, t: int) -> np.int64:
    """The node that row t goes to from a node with a test, or else NO_BRANCH or NO_CHILD."""
    at = np.uint64(node)  # an unsigned index spares the check for a negative one, at every level of the tree
    fields = tree.nodes[i, at]
    value = tree.x[t, np.uint32(fields[COLUMN])]
    if math.isnan(value):
        return np.int64(NO_BRANCH)
    branch = branch_of(fields[TEST], tree.marks[i, at], value)
    if not tree.children.shape[2]:
        return np.int64(fields[FIRST_CHILD] + branch)
    if branch < tree.children.shape[2]:
        return np.int64(tree.children[i, at, np.uint64(branch)])
    find_child(tree.wide, i, node, branch)
    return np.int64(tree.answer[0])


@inline
def sort_row(tree: Any, i: int, t: int, start: int = ROOT) -> tuple[np.int64, np.int64, np.int64]:
    """The node where row t stops, that node's parent, and why it stops: NO_BRANCH or NO_CHILD."""
    node = np.int64(start)
    parent = node
    while tree.nodes[i, np.uint64(node), TEST] != NO_TEST:
        child = child_of(tree, i, node, t)
        if child <= NO_CHILD:
            return node, parent, child
        parent = node
        node = child
    return node, parent, np.int64(NO_BRANCH)


@inline
def majority_leads(tree: Any, output: int, i: int, slot: int) -> bool:
    """Whether an output's leaf answers with its majority class, because that has been right more often."""
    contest = tree.contests[output, i, slot]
    return contest[MAJORITY_RIGHT] > contest[RIVAL_RIGHT] and tree.adaptive[output]


@inline
def _vote_bayes(tree: Any, i: int, slot: int, t: int, counts: np.ndarray, votes: np.ndarray) -> bool:
    """Write a slot's votes by naive Bayes. Returns whether row t is a far outlier."""
    columns = columns_of(tree, i, slot)
    table = tree.tables[i, slot]
    if tree.wide:
        stage_row(tree.wide, i, slot, t)
    outlier = bayes_votes(table, counts, tree.layout, columns, tree.staged if tree.wide else tree.x[t], votes)
    if tree.wide:
        unstage(tree.wide, i, slot, 0, len(counts))
    return outlier


@routine
def vote_at(tree: Any, i: int, node: int, slot: int, t: int) -> None:
    """Write each output's votes on row t at a node. A node that has a test votes with its class counts."""
    fields = tree.nodes[i, node]
    counts = tree.counts[i, node]
    remember_vote(tree, i, t, node)
    if fields[TEST] != NO_TEST:
        tree.outlier[0] = False
        for output in range(len(tree.predictors)):
            assign(tree.votes[output], counts)
        return

    for m, model in enumerate(tree.models):
        if slot < tree.inner_counts[m]:
            vote(model, i * tree.inner_counts[m] + slot, t)
    bayes_output = -1  # one that already has the votes of naive Bayes
    outlier = False
    for output in range(len(tree.predictors)):
        votes = tree.votes[output]
        if tree.predictors[output, PREDICTOR] == BAYES and fields[STAGE] == GROWING:
            if bayes_output < 0:
                outlier = _vote_bayes(tree, i, slot, t, counts, votes)
            else:
                assign(votes, tree.votes[bayes_output])
            bayes_output = output
        elif slot >= tree.predictors[output, LEARNER_SLOTS]:
            assign(votes, counts)

    tree.outlier[0] = outlier and tree.predictors[0, PREDICTOR] == BAYES
    for output in range(len(tree.predictors)):
        if not tree.contested[output]:
            continue
        # MOA's contest takes naive Bayes to say class 0 of a far outlier. So does ours, to stay in step.
        underflows = outlier and tree.predictors[output, PREDICTOR] == BAYES
        tree.guesses[i, output] = 0 if underflows else winner(tree.votes[output])
        if majority_leads(tree, output, i, slot):
            assign(tree.votes[output], counts)
            if output == 0:
                tree.outlier[0] = False


@inline
def ensure_vote(tree: Any, i: int, node: int, slot: int, t: int) -> None:
    """Vote on row t at a node, unless `guesses` already holds that vote."""
    if not remembers_vote(tree, i, t, node):
        vote_at(tree, i, node, slot, t)


@inline
def score_contests(tree: Any, i: int, node: int, slot: int, t: int, y: int, weight: float) -> None:
    """Credit a leaf's majority class and its predictors for a row that the leaf is about to learn."""
    for output in range(len(tree.predictors)):
        if tree.contested[output]:
            ensure_vote(tree, i, node, slot, t)
            contest = tree.contests[output, i, slot]
            majority_right = tree.nodes[i, node, CLASSES] > 0 and winner(tree.counts[i, node]) == y
            contest[MAJORITY_RIGHT] += weight_if(majority_right, weight)
            contest[RIVAL_RIGHT] += weight_if(tree.guesses[i, output] == y, weight)
    forget_vote(tree, i)


@inline
def count_row(tree: Any, i: int, node: int, slot: int, t: int, y: int, weight: float, at_leaf: bool) -> None:
    """Add row t to a node's class counts and to the table in its slot."""
    fields = tree.nodes[i, np.uint64(node)]
    tree.counts[i, np.uint64(node), np.uint64(y)] += weight
    fields[CLASSES] = max(fields[CLASSES], y + 1)
    table = tree.tables[i, np.uint64(slot)]
    if fields[STAGE] == EMPTY:
        fields[STAGE] = GROWING
        copy_bytes(table.ctypes.data, 0, table.size * table.itemsize)
        choose_columns(tree, i, tree.chosen[i, slot][: tree.width[0]])
    if tree.wide:
        add_wide_row(tree.wide, i, slot, t, y, weight, at_leaf)
    else:
        add_row(table, y, tree.layout, columns_of(tree, i, slot), tree.x[t], weight, voting=at_leaf)


@inline
def choose_columns(tree: Any, i: int, chosen: np.ndarray) -> None:
    """Fill a slot's random subspace, which is empty if the tree has none."""
    count = 0
    for j in range(len(tree.columns)):
        wanted = len(chosen) - count
        if wanted == 0:
            return
        if uniform(tree.key, i, tree.draws) * (len(tree.columns) - j) < wanted:
            chosen[count] = j
            count += 1


@inline
def end_grace_period(tree: Any, i: int, node: int) -> bool:
    """If a leaf's grace period is over, start the next. Returns whether the leaf should now try to split."""
    total, mixed = weigh(tree.counts[i, node])
    if total - tree.marks[i, node] < tree.grace:
        return False
    tree.marks[i, node] = total
    return mixed


@inline
def find_split(tree: Any, i: int, node: int, slot: int) -> tuple[float, float, np.int64, np.int64, float]:
    """A node's two highest gains, and the column, test and value of the best. The column is -1 if none has a test.

    `gains` gets each column's gain: NaN if it has no test. The later column wins a tie.
    """
    before, _ = entropy(tree.counts[i, node])
    best = -np.inf
    second = -np.inf
    column = np.int64(-1)
    test = np.int64(NO_TEST)
    value = 0.0
    for j in columns_of(tree, i, slot):
        if tree.starts[j] == NARROW:
            found = best_narrow_test(tree, i, slot, j, before)
        else:
            find_test(tree.wide, i, slot, j, before)
            found = tree.answer[0], np.int64(tree.answer[1]), tree.answer[2]
        gain, column_test, column_value = found
        tree.gains[0, j] = np.nan if column_test == NO_TEST else gain
        if column_test != NO_TEST and gain >= best:
            second = best
            best = gain
            column = np.int64(j)
            test = column_test
            value = column_value
        elif column_test != NO_TEST:
            second = max(second, gain)
    return best, second, column, test, value


@inline
def passes_hoeffding_test(tree: Any, rule: int, classes: int, weight: float, lead: float) -> bool:
    """Whether a lead in gain exceeds the Hoeffding bound, or the bound is so small that the rest is a tie."""
    bound = hoeffding_bound(classes, tree.rules[rule, CONFIDENCE], weight)
    return lead > bound or bound < tree.rules[rule, TIE]


@inline
def set_test(tree: Any, i: int, node: int, slot: int, column: int, test: int, value: float) -> int:
    """Give a node a test, and prepare for `inherit_counts`. Returns how many branches have had a row."""
    tree.nodes[i, node, TEST] = test
    tree.nodes[i, node, COLUMN] = column
    tree.marks[i, node] = value
    if tree.starts[column] != NARROW:
        return int(value) if test == MULTIWAY else 2
    return divide(tree.tables[i, slot], np.int64(tree.layout[column, 0]), test, value, tree.branches)


@inline
def inherit_counts(tree: Any, i: int, node: int, slot: int, child: int, branch: int) -> None:
    """Give an empty leaf the class counts that its parent's slot estimates for its branch."""
    fields = tree.nodes[i, node]
    wide = tree.starts[fields[COLUMN]] != NARROW
    if wide:
        estimate_branch(tree.wide, i, slot, fields[COLUMN], fields[TEST], tree.marks[i, node], branch)
    estimate = tree.branches[0 if wide else branch]
    tree.nodes[i, child, CLASSES] = estimate[-1]
    for k in range(tree.counts.shape[2]):
        tree.counts[i, child, k] = estimate[k]
        tree.marks[i, child] += estimate[k]
