"""The two trees that revise their splits, as MOA implements them. Each notes in `steps` what it has done."""

import math
from collections import Counter

import numpy as np

from tests.plain.draws import JavaDraws
from tests.plain.moa import Adwin, Tree


class AdaptiveNode(Tree):
    def __init__(self, *args):
        super().__init__(*args)
        self.window = Adwin(self.setting["delta"])
        self.draws = JavaDraws()
        self.alternate = None

    def guess(self, x):
        """The class that the ADWINs score."""
        if self.children is None:
            majority_leads = self.setting["leaf"] == "nb-adaptive" and self.right[0] > self.right[1]
            return self.bayes.counts.argmax() if majority_leads else self.rival_guess(x)
        if np.isnan(x[self.column]):
            return self.bayes.counts.argmax()
        child = self.child(x)
        return child.guess(x) if child else 0

    def learn_as_leaf(self, x, y, weight):
        self.window.cuts(self.guess(x) != y)
        super().learn(x, y, weight * max(self.draws.poisson(1), 1))
        if self.children is not None:
            self.window = Adwin(self.setting["delta"])


class AdaptiveTree:
    """HAT (Bifet and Gavaldà, 2009)."""

    def __init__(self, setting, schema):
        self.root = AdaptiveNode(setting, schema)
        self.steps = Counter()
        self.resets = 0

    def votes(self, x):
        return self.root.votes(x)

    def learn(self, x, y, weight):
        self.root = self.learn_below(self.root, x, y, weight)

    def learn_below(self, node, x, y, weight):
        """Returns the node, or the alternate that takes its place."""
        if node.children is not None:
            node = self.review(node, node.guess(x) != y)
        if node.children is None:
            node.learn_as_leaf(x, y, weight)
            return node
        if node.alternate:
            node.alternate.learn_as_leaf(x, y, weight)
            if node.alternate.children is not None:
                return self.promote(node, "alternate split")
        child = node.child(x)
        if child:
            node.children[node.branch(x[node.column])] = self.learn_below(child, x, y, weight)
        return node

    def review(self, node, error):
        before = node.window.mean
        if node.window.cuts(error) and node.window.mean >= before:
            node.alternate = node.new_leaf()
        elif node.alternate and min(node.window.width, node.alternate.window.width) > 300:
            own = node.window
            other = node.alternate.window
            bound = math.sqrt(2 * own.mean * (1 - own.mean) * math.log(2 / 0.05) * (1 / own.width + 1 / other.width))
            if own.mean - other.mean > bound:
                return self.promote(node, "alternate won")
            if other.mean - own.mean > bound:
                node.alternate = None
                self.steps["alternate lost"] += 1
        return node

    def promote(self, node, reason):
        self.steps[reason] += 1
        self.resets += 1
        return node.alternate


class AnytimeNode(Tree):
    def __init__(self, *args):
        super().__init__(*args)
        self.rows = 0
        self.tries = 0
        self.gain_sums = Counter()
        self.barred = set()

    def assess(self):
        """Add each column's gain to its sum, and return the best split."""
        ranked = self.ranked_splits()
        self.tries += 1
        for gain, column, _, _ in ranked:
            self.gain_sums[column] += gain
        return ranked[-1]

    def is_due(self):
        self.rows += 1
        return self.rows % self.setting["grace_period"] == 0 and np.count_nonzero(self.bayes.counts) > 1

    def try_to_split(self):
        gain, column, test, table = self.assess()
        if gain < 1e-10 or column in self.barred:
            return
        if self.gain_sums[column] / self.tries > self.bound() or self.bound() < self.setting["tie_threshold"]:
            self.split(column, test, table)

    def review(self):
        """Split anew if another column has overtaken the tested one, and say whether it has."""
        _, column, test, table = self.assess()
        lead = (self.gain_sums[column] - self.gain_sums[self.column]) / self.tries
        tie = self.setting["tie_threshold"]
        overtaken = lead > self.bound() or (self.bound() < tie and lead > tie / 2)
        if overtaken:
            self.barred = set()
            self.split(column, test, table)
        return overtaken

    def split(self, column, test, table):
        super().split(column, test, table)
        self.tries = 0  # while the sums stay, as in MOA
        if self.schema.sizes[column]:
            for child in self.children.values():
                child.barred = self.barred | {column}


class AnytimeTree:
    """EFDT (Manapragada, Webb and Salehi, 2018), for streams whose classes and categories all come early."""

    def __init__(self, setting, schema):
        self.period = setting["review_period"]
        self.root = AnytimeNode(setting | {"leaf": "nb-adaptive"}, schema)
        self.rows = 0
        self.steps = Counter()

    def votes(self, x):
        return self.root.votes(x)

    def learn(self, x, y, weight):
        reviewing = self.rows % self.period == 0
        self.rows += 1
        node = self.root
        while node and node.children is not None:
            node.bayes.learn(x, y, weight)
            if reviewing and node.review():
                self.steps["root replaced" if node is self.root else "branch replaced"] += 1
                return
            node = node.child(x)
        if node:
            node.learn(x, y, weight)
