"""Trees that differ only in their rule of splitting. They are one tree until they first decide differently."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from learners.bank import State
from learners.params import Setting
from learners.rows.model import Placement, RowModel, StateArray, assign, learn, vote
from learners.trees.model import Tree


class JointTrees(RowModel):
    """One instance of a `Tree` for each rule of splitting. Only the leaders are in use, and the tree forks the others.

    It stands only at the top of a bank, so it has one instance, and is never reset or copied.
    """

    leaders: np.ndarray
    rule_of: np.ndarray  # per output
    leaf_of: np.ndarray
    answers: np.ndarray  # rules, kinds of leaf, votes
    latest: np.ndarray

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        super().__init__(settings, placement)
        pairs = [(setting["split_confidence"], setting["tie_threshold"]) for setting in settings]
        rules, self.rule_of = np.unique(np.array(pairs, float), axis=0, return_inverse=True)
        self.rule_of = self.rule_of.ravel()  # NumPy 2.0.0 gives it two axes
        first_rule = {name: settings[0][name] for name in ("split_confidence", "tie_threshold")}
        kinds = [setting | first_rule for setting in settings]
        leaves = list({repr(kind): kind for kind in kinds}.values())  # a setting for each kind of leaf
        self.leaf_of = np.array([leaves.index(kind) for kind in kinds])
        self.latest = np.zeros((len(leaves), placement.schema.outputs))
        self.answers = np.zeros((len(rules), *self.latest.shape))
        self.tree = self.build_tree(leaves, replace(placement, votes=self.latest, instances=len(rules)))
        self.leaders = np.zeros(len(rules), np.int64)
        self.tree.rules = rules
        self.tree.leaders = self.leaders
        self.tree.verdicts = np.zeros(len(rules), bool)
        self.inner = [self.tree]

    def build_tree(self, settings: Sequence[Setting], placement: Placement) -> Any:
        """The model whose instances are the trees."""
        return Tree(settings, placement)

    def restoring(self, states: Sequence[State]) -> None:
        """Let each rule follow the first one that has the same tree."""
        by_rule: list[dict[int, State]] = [{} for _ in self.leaders]
        for state, rule, leaf in zip(states, self.rule_of, self.leaf_of, strict=True):
            by_rule[rule][leaf] = state
        trees: dict[int, dict[int, State]] = {}  # for each leader, the states of its followers by kind of leaf
        for rule, own in enumerate(by_rule):
            leader = next((leader for leader, tree in trees.items() if _is_one_tree(tree, own)), rule)
            trees.setdefault(leader, {}).update(own)
            self.leaders[rule] = leader

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        leader = self.leaders[self.rule_of[output]]
        for name, array, used, finite in self.tree.state_arrays(self.leaf_of[output], live + leader):
            if not isinstance(array, np.ndarray):  # it tells the instances apart itself
                yield StateArray(name, array, used, finite)
                continue
            index = (used[0] - leader, used[1]) if isinstance(used, tuple) else live
            yield StateArray(name, array[leader : leader + 1], index, finite)

    def vote(self, i: int, t: int) -> None:
        for rule in range(len(self.leaders)):
            if self.leaders[rule] == rule:
                vote(self.models[0], rule, t)
                assign(self.answers[rule], self.latest)
        for k in range(len(self.votes)):
            assign(self.votes[k], self.answers[self.leaders[self.rule_of[k]], self.leaf_of[k]])

    def learn(self, i: int, t: int, label: float, weight: float) -> None:
        for rule in range(len(self.leaders) - 1, -1, -1):  # a fork goes to a later rule, and has learned this row
            if self.leaders[rule] == rule:
                learn(self.models[0], rule, t, label, weight)


def _is_one_tree(first: dict[int, State], second: dict[int, State]) -> bool:
    """Whether two sets of states, each by kind of leaf, can be held by one tree."""
    shared_kinds = first.keys() & second.keys()
    if shared_kinds:
        return all(_agree(first[kind], second[kind]) for kind in shared_kinds)
    return any(_agree(one, other) for one in first.values() for other in second.values())


def _agree(first: State, second: State) -> bool:
    """Whether the arrays that both states have are equal. Those that were shared when they were saved are identical."""
    pairs = ((array, second[name]) for name, array in first.items() if name in second)
    return all(one is other or one.tobytes() == other.tobytes() for one, other in pairs)
