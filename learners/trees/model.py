"""`ht`, the Hoeffding tree that only grows. Splits never depend on what the leaves predict, so one tree serves all."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from learners.compiled.jit import inline, routine
from learners.params import Setting
from learners.rows.memo import forget_vote, subject_of_vote
from learners.rows.model import ModelGroup, Placement, StateArray, assign, copy, learn, prefixes, reset, uniform
from learners.trees import max_leaf_models, max_leaves
from learners.trees.base import (
    CLASSES,
    EMPTY,
    FIRST_CHILD,
    GROWING,
    LEARNER,
    LEARNER_SLOTS,
    PREDICTOR,
    ROOT,
    SLOT,
    STAGE,
    TEST,
    UNSEEN,
    HoeffdingTree,
    count_row,
    end_grace_period,
    find_split,
    inherit_counts,
    passes_hoeffding_test,
    score_contests,
    set_test,
    sort_row,
    vote_at,
)
from learners.trees.forks import fork_dissenters
from learners.trees.splits import MULTIWAY, NO_TEST, columns_of, entropy
from learners.trees.wide import check_blocked, copy_tree, release_slot, release_tree

NODES, LEAVES = range(2)  # counted beyond the root
NO_SLOT = -1


class Tree(HoeffdingTree):
    """The Hoeffding tree (Domingos and Hulten, 2000), with MOA's split candidates and adaptive naive Bayes leaves.

    It departs from MOA at its memory limit, where it stops splitting instead of switching leaves off.

    A `randomized` tree is ARTE's. It tries one random threshold on a column, and each branch of a multiway split starts
    with no counts at the toss of a coin. Its owner sets `width` to the size of its subspaces before each call.
    """

    randomized: bool
    sizes: np.ndarray  # instances, 2
    leaders: np.ndarray  # see joint.py: for each instance, which then has its own rule, the first with the same tree
    verdicts: np.ndarray  # scratch: whether each rule would split

    def __init__(self, settings: Sequence[Setting], placement: Placement, randomized: bool = False) -> None:
        self.randomized = randomized
        self.most_leaves = max_leaves(settings[0], placement.schema)
        leaves = min(self.most_leaves, placement.leaves or self.most_leaves)
        super().__init__(settings, placement, nodes=2 * leaves, slots=leaves, any_subspace=randomized)
        self.sizes = placement.pool(2, dtype=np.int64)
        self.leaders = np.zeros(0, np.int64)
        self.verdicts = np.zeros(1, bool)
        columns = len(self.columns)
        self.searchers = min(32, 1 + 2**16 // self.branches.size)  # threads of a GPU that look for a split
        self.scratch = max(self.classes * (4 + 2 * columns), 3 * columns + self.searchers * self.branches.size)

        has_learner = self.predictors[:, PREDICTOR] == LEARNER
        most_learners = np.zeros(len(settings), np.int64)
        for output in np.flatnonzero(has_learner).tolist():
            most_learners[output] = max_leaf_models(settings[output], placement.schema)
        self.most_learners = most_learners[0]
        self.predictors[:, LEARNER_SLOTS] = np.minimum(most_learners, leaves)
        self.learner_of = np.cumsum(has_learner) - 1
        self.learners = self._build_learners(settings)
        self.inner = self.learners.models
        self.patchable = self.chosen.shape[2] == 0 and not self.inner

    def _build_learners(self, settings: Sequence[Setting]) -> ModelGroup:
        """The models at the leaves. Neighbouring outputs can share one if they have equally many instances."""
        learners = ModelGroup()
        slots_of = self.predictors[:, LEARNER_SLOTS].tolist()
        for slots, group in itertools.groupby(range(len(settings)), key=slots_of.__getitem__):
            if slots:
                outputs = list(group)
                place = self.placement.outputs(outputs[0], outputs[-1] + 1)
                place = place.inside("leaf", instances=place.instances * slots)
                learners.add([settings[output]["leaf"] for output in outputs], place)
        return learners

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        yield from self.pools(live, "sizes", "draws")
        nodes = prefixes(live, self.sizes[live, NODES] + 1)
        leaves = prefixes(live, self.sizes[live, LEAVES] + 1)
        yield from self.pools(nodes, "nodes", "marks", "counts")
        yield self.stored_tables(live, leaves, self._growing(live, nodes))
        yield from self.pools(leaves, "chosen")
        if self.adaptive[output]:
            yield StateArray(self.placement.path + "contests", self.contests[output], leaves)
        predictor, learner_slots = self.predictors[output]
        if predictor == LEARNER:
            instances, slots = leaves
            learners = instances * learner_slots + slots
            yield from self.learners.state_arrays(self.learner_of[output], learners[slots < learner_slots])

    def _growing(self, live: np.ndarray, nodes: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """For each slot in use, whether its leaf has statistics."""
        node_counts, slot_counts = (self.sizes[live] + 1).T
        fields = self.nodes[nodes]
        slots = fields[:, SLOT] + np.repeat(slot_counts.cumsum() - slot_counts, node_counts)
        growing = np.zeros(slot_counts.sum(), bool)
        growing[slots[(fields[:, TEST] == NO_TEST) & (fields[:, STAGE] == GROWING)]] = True
        return growing

    def vote(self, i: int, t: int) -> None:
        node, parent, _ = sort_row(self, i, t)
        if self.nodes[i, node, STAGE] == UNSEEN:
            node = parent
        vote_at(self, i, node, np.int64(self.nodes[i, node, SLOT]), t)

    def learn(self, i: int, t: int, label: float, weight: float) -> None:
        y = int(label)
        node, _, _ = sort_row(self, i, t, subject_of_vote(self, i, t, ROOT))
        fields = self.nodes[i, node]
        slot = np.int64(fields[SLOT])
        if fields[TEST] != NO_TEST:  # the row lacks the value that is tested here
            return
        if fields[STAGE] == UNSEEN:
            fields[STAGE] = EMPTY
        score_contests(self, i, node, slot, t, y, weight)
        count_row(self, i, node, slot, t, y, weight, at_leaf=True)
        for m, model in enumerate(self.models):
            if slot < self.inner_counts[m]:
                learn(model, i * self.inner_counts[m] + slot, t, y, weight)
        if end_grace_period(self, i, node) and self.sizes[i, LEAVES] + 1 < self.tables.shape[1]:
            _try_to_split(self, i, node, slot)

    def reset(self, i: int) -> None:
        if self.wide:
            release_tree(self.wide, i, self.sizes[i, LEAVES] + 1)
        self.sizes[i] = 0
        forget_vote(self, i)
        _make_leaf(self, i, ROOT, 0, NO_SLOT)

    def copy(self, i: int, j: int) -> None:
        nodes = self.sizes[i, NODES] + 1
        leaves = self.sizes[i, LEAVES] + 1
        forget_vote(self, j)
        if self.wide:
            release_tree(self.wide, j, self.sizes[j, LEAVES] + 1)
            copy_tree(self.wide, i, j, leaves)
        assign(self.sizes[j], self.sizes[i])
        assign(self.nodes[j], self.nodes[i][:nodes])
        assign(self.marks[j], self.marks[i][:nodes])
        assign(self.counts[j], self.counts[i][:nodes])
        for fields in self.nodes[i][:nodes]:
            if fields[TEST] == NO_TEST and fields[STAGE] == GROWING:
                assign(self.tables[j, fields[SLOT]], self.tables[i, fields[SLOT]])
        assign(self.chosen[j], self.chosen[i][:leaves])
        for output in range(len(self.predictors)):
            assign(self.contests[output, j], self.contests[output, i][:leaves])
        for m, model in enumerate(self.models):
            count = self.inner_counts[m]
            for slot in range(min(leaves, count)):
                copy(model, i * count + slot, j * count + slot)


@routine
def _make_leaf(tree: Any, i: int, node: int, slot: int, source: int) -> None:
    """Make an empty leaf. Its learners are copies of those in the slot `source`, or new if that is NO_SLOT."""
    tree.nodes[i, node] = 0
    tree.nodes[i, node, SLOT] = slot
    tree.marks[i, node] = 0
    tree.counts[i, node] = 0
    _clear_slot(tree, i, slot, source)


@routine
def _clear_slot(tree: Any, i: int, slot: int, source: int) -> None:
    """Drop a slot's contests, and replace its learners as `_make_leaf` does."""
    for output in range(len(tree.predictors)):
        if tree.contested[output]:
            tree.contests[output, i, slot] = 0
    for m, model in enumerate(tree.models):
        if slot >= tree.inner_counts[m]:
            continue
        first = i * tree.inner_counts[m]
        if source == NO_SLOT:
            reset(model, first + slot)
        elif source != slot:
            copy(model, first + source, first + slot)


@inline
def _try_to_split(tree: Any, i: int, node: int, slot: int) -> None:
    """Split a leaf if its best candidate passes the test. Joint trees whose rules decide otherwise are forked off."""
    if tree.randomized:
        for j in columns_of(tree, i, slot):
            tree.positions[j] = uniform(tree.key, i, tree.draws)
    room = tree.tables.shape[1] - tree.sizes[i, LEAVES]
    if tree.wide:
        check_blocked(tree.wide, i, slot, entropy(tree.counts[i, node])[0], room)
        if tree.answer[0]:
            return
    best, second, column, test, value = find_split(tree, i, node, slot)
    if column < 0:  # as in MOA, a leaf with no candidate starts afresh, and keeps only its class counts
        tree.nodes[i, node, STAGE] = EMPTY
        if tree.wide:
            release_slot(tree.wide, i, slot)
        _clear_slot(tree, i, slot, np.int64(NO_SLOT))
        return
    arity = np.int64(tree.layout[column, 1]) if test == MULTIWAY else 2
    if arity > room or tree.sizes[i, NODES] + arity >= tree.nodes.shape[1]:
        return
    classes = tree.nodes[i, node, CLASSES]
    weight = tree.marks[i, node]
    lead = best - second
    for rule in range(len(tree.rules)):
        tree.verdicts[rule] = passes_hoeffding_test(tree, rule, classes, weight, lead)
    splits = tree.verdicts[i if len(tree.leaders) else 0]
    fork = fork_dissenters(tree, i)
    if splits or fork:
        _split(tree, i if splits else fork, node, slot, column, test, value, arity)


@inline
def _split(tree: Any, i: int, node: int, slot: int, column: int, test: int, value: float, arity: int) -> None:
    """Give a leaf a test, and a new leaf for each branch."""
    seen = set_test(tree, i, node, slot, column, test, value)
    first_child = tree.sizes[i, NODES] + 1
    tree.nodes[i, node, FIRST_CHILD] = first_child
    for branch in range(arity - 1, -1, -1):  # the first child takes over its parent's slot, once the others copied it
        child = first_child + branch
        child_slot = tree.sizes[i, LEAVES] + branch if branch else slot
        inherits = branch < seen
        if inherits and tree.randomized and test == MULTIWAY:
            inherits = uniform(tree.key, i, tree.draws) <= 0.5
        _make_leaf(tree, i, child, child_slot, slot if inherits else NO_SLOT)
        if inherits:
            inherit_counts(tree, i, node, slot, child, branch)
        else:
            tree.nodes[i, child, STAGE] = UNSEEN
    if tree.wide:
        release_slot(tree.wide, i, slot)
    tree.sizes[i, NODES] += arity
    tree.sizes[i, LEAVES] += arity - 1
