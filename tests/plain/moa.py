"""Naive Bayes, SGD, kNN, the tree, ADWIN and bagging, with `votes(x)` and `learn(x, y, weight)`."""

import copy
import math
from collections import Counter

import numpy as np
from scipy.special import ndtr


def predictions(model, chunk, x=None):
    found = []
    for row, label, asked in zip(chunk.x if x is None else x, chunk.y, chunk.asked, strict=True):
        if asked:
            found.append(np.argmax(model.votes(row)))
        if label >= 0:
            model.learn(row, label, 1.0)
    return np.array(found)


def entropy(counts):
    total = sum(counts)
    return -sum(count / total * math.log2(count / total) for count in counts if count / total > 0)


class Values:
    """The values that one class has had in one column."""

    def __init__(self):
        self.weights = Counter()
        self.total = self.sum = self.squares = 0.0

    def add(self, value, weight):
        self.weights[value] += weight
        self.total += weight
        self.sum += weight * value
        self.squares += weight * value**2

    def normal(self):
        """Their mean and deviation."""
        if len(self.weights) == 1:
            return min(self.weights), 0
        mean = self.sum / self.total
        return mean, math.sqrt((self.squares - self.total * mean**2) / (self.total - 1))

    def share_up_to(self, cut):
        if not self.total or cut < min(self.weights):
            return 0
        if cut >= max(self.weights):
            return 1
        mean, deviation = self.normal()
        return ndtr((cut - mean) / deviation)

    def log_likelihood(self, value, nominal):
        if not self.total:
            return -math.inf
        if nominal:
            return math.log((self.weights[value] + 1) / (self.total + max(self.weights) + 1))
        mean, deviation = self.normal()
        if deviation == 0:
            return 0 if value == mean else -math.inf
        return -(((value - mean) / deviation) ** 2) / 2 - math.log(deviation * math.sqrt(2 * math.pi))


class NaiveBayes:
    def __init__(self, schema, counts=None, columns=None):
        self.sizes = schema.sizes
        self.counts = np.zeros(len(schema.classes)) if counts is None else counts
        self.columns = range(len(self.sizes)) if columns is None else columns
        self.seen = [[Values() for _ in schema.classes] for _ in self.sizes]
        self.empty = True

    def known(self, x):
        return [(j, float(x[j])) for j in self.columns if not math.isnan(x[j])]

    def learn(self, x, y, weight):
        self.empty = False
        self.counts[y] += weight
        for j, value in self.known(x):
            self.seen[j][y].add(value, float(weight))

    def logs(self, x):
        known = [] if self.empty else self.known(x)
        logs = np.full(len(self.counts), -math.inf)
        for k in np.flatnonzero(self.counts):
            logs[k] = sum(self.seen[j][k].log_likelihood(value, self.sizes[j]) for j, value in known)
        return logs

    def guess(self, x):
        """The class that MOA answers: 0 where all its products underflow."""
        return 0 if max(self.logs(x)) < -745 else self.votes(x).argmax()

    def votes(self, x):
        logs = self.logs(x)
        highest = max(logs)
        return self.counts * np.exp(logs - highest if highest > -math.inf else logs)


class Sgd:
    def __init__(self, setting, classes):
        self.setting, self.classes, self.weights, self.biases, self.rows = setting, classes, None, np.zeros(classes), 0

    def scores(self, x):
        self.weights = np.zeros((self.classes, len(x))) if self.weights is None else self.weights
        return self.weights @ x + self.biases

    def votes(self, x):
        scores, mode = self.scores(x), self.setting["multiclass"]
        return scores if mode == "one-vs-rest" else [1, 2 * (scores[0] < 0)] if mode == "moa-binary" else scores > 0

    def learn(self, x, y, weight):
        self.rows += 1
        signs, rate = np.where(np.arange(self.classes) == y, 1, -1), self.setting["learning_rate"]
        margins = signs * self.scores(x)
        slopes = {"hinge": margins < 1, "log": 1 / (1 + np.exp(margins)), "squared": 1 - margins}[self.setting["loss"]]
        steps = rate * signs * slopes * (weight if self.setting["row_weights"] else 1)
        self.weights = self.weights * (1 - rate * self.setting["l2"] / self.rows) + np.outer(steps, x)
        self.biases = self.biases + steps


class Knn:
    def __init__(self, setting, schema):
        self.setting, self.schema, self.rows, self.labels = setting, schema, [], []

    def learn(self, x, y, weight):
        self.rows, self.labels = (
            [*self.rows, x][-self.setting["window"] :],
            [*self.labels, y][-self.setting["window"] :],
        )

    def votes(self, x):
        if not self.rows:
            return np.zeros(len(self.schema.classes))
        rows = np.array(self.rows)
        low, span = np.fmin.reduce(rows), np.fmax.reduce(rows) - np.fmin.reduce(rows)
        scaled, query = (np.where(span > 0, (v - low) / np.where(span > 0, span, 1), v * 0) for v in (rows, x))
        other = np.where(np.isnan(scaled), query, scaled)
        gaps = np.where(np.isnan(scaled - query), np.nan_to_num(np.maximum(other, 1 - other), nan=1), scaled - query)
        distances = np.square(np.where(self.schema.sizes, rows != x, gaps)).sum(axis=1).round(10)
        near = distances <= np.sort(distances)[: self.setting["k"]][-1]
        return np.bincount(np.array(self.labels)[near], minlength=len(self.schema.classes))


class Tree:
    """A node: a leaf until it splits. With `draw_columns`, each leaf uses only the columns that it draws."""

    def __init__(self, setting, schema, model=None, counts=None, draw_columns=None):
        self.setting, self.schema, self.model, self.new_model = setting, schema, model, copy.deepcopy(model)
        self.bayes, self.children, self.right = NaiveBayes(schema, counts), None, np.zeros(2)
        self.tried = self.bayes.counts.sum()
        self.draw_columns = draw_columns

    def new_leaf(self, model=None, counts=None):
        leaf = type(self)(self.setting, self.schema, copy.deepcopy(model), counts, self.draw_columns)
        leaf.new_model = self.new_model
        return leaf

    def child(self, x):
        """The node that a row goes to next, if any."""
        if self.children is None or np.isnan(x[self.column]):
            return None
        return self.children.get(self.branch(x[self.column]))

    def rival(self, x):
        return self.bayes.counts if self.setting["leaf"] == "majority" else (self.model or self.bayes).votes(x)

    def votes(self, x):
        if self.children is not None:
            child = self.child(x)
            return child.votes(x) if child else self.bayes.counts
        adaptive = self.setting["leaf"] == "nb-adaptive" or self.setting.get("leaf_rule") == "adaptive"
        return self.bayes.counts if adaptive and self.right[0] > self.right[1] else self.rival(x)

    def learn(self, x, y, weight):
        if self.children is not None:
            if not np.isnan(x[self.column]):
                branch = self.branch(x[self.column])
                if branch not in self.children:
                    self.children[branch] = self.new_leaf(self.new_model)
                self.children[branch].learn(x, y, weight)
            return
        self.count(x, y, weight)
        if self.is_due():
            self.try_to_split()

    def rival_guess(self, x):
        if self.model or self.setting["leaf"] == "majority":
            return np.argmax(self.rival(x))
        return self.bayes.guess(x)

    def count(self, x, y, weight):
        """Add a row to a leaf's contest, statistics and learner."""
        counts = self.bayes.counts
        self.right += weight * np.array([counts.any() and counts.argmax() == y, self.rival_guess(x) == y])
        if self.draw_columns and self.bayes.empty:
            self.bayes.columns = self.draw_columns()
        self.bayes.learn(x, y, weight)
        if self.model:
            self.model.learn(x, y, weight)

    def is_due(self):
        """Whether a grace period has just ended, at a leaf with several classes."""
        counts = self.bayes.counts
        if sum(counts) - self.tried < self.setting["grace_period"]:
            return False
        self.tried = sum(counts)
        return np.count_nonzero(counts) > 1

    def candidates(self, j):
        """Functions from a value to its branch, each with its table of branches by classes."""
        seen = self.bayes.seen[j]
        everything = {value for values in seen for value in values.weights}
        if self.schema.sizes[j] and everything:
            length = int(max(everything)) + 1
            table = np.array([[values.weights[v] for values in seen] for v in range(length)], float)
            yield int, table
            for v in range(length):
                yield (lambda value, v=v: int(value != v)), np.array([table[v], table.sum(axis=0) - table[v]])
        elif len(everything) > 1:
            for cut in np.linspace(min(everything), max(everything), 12)[1:-1]:
                shares = np.array([values.share_up_to(cut) for values in seen])
                table = np.array([shares, 1 - shares]) * [values.total for values in seen]
                yield (lambda value, cut=cut: int(value > cut)), table

    def gain(self, table):
        shares = table.sum(axis=1) / table.sum()
        after = sum(share * entropy(row) for share, row in zip(shares, table, strict=True) if share)
        return round(entropy(self.bayes.counts) - after, 12) if (shares > 0.01).sum() > 1 else -math.inf

    def ranked_splits(self):
        """Each column's best (gain, column, test, table). The best of all comes last."""
        best = []
        for j in range(len(self.schema.sizes)):
            options = [(self.gain(table), j, test, table) for test, table in self.candidates(j)]
            if options:
                best.append(max(options, key=lambda option: option[0]))
        return sorted(best, key=lambda option: option[0])

    def bound(self):
        spread = math.log2(max(2, np.flatnonzero(self.bayes.counts)[-1] + 1))
        return spread * math.sqrt(math.log(1 / self.setting["split_confidence"]) / (2 * self.bayes.counts.sum()))

    def try_to_split(self):
        *others, best = self.ranked_splits()
        lead = best[0] - others[-1][0] if others else math.inf
        if lead > self.bound() or self.bound() < self.setting["tie_threshold"]:
            self.split(*best[1:])

    def split(self, column, test, table):
        self.column = column
        self.branch = test
        self.children = {b: self.new_leaf(self.model, row) for b, row in enumerate(table)}


class Adwin:
    """Keeps the values themselves, in buckets."""

    def __init__(self, delta):
        self.delta, self.buckets, self.time = delta, [], 0

    @property
    def width(self):
        return sum(map(len, self.buckets))

    @property
    def mean(self):
        return sum(map(sum, self.buckets)) / self.width if self.buckets else 0

    def changed(self):
        values = np.concatenate(self.buckets)
        confidence = math.log(2 * math.log(len(values)) / self.delta)
        for cut in np.cumsum([len(bucket) for bucket in self.buckets]):
            old, new = values[:cut], values[cut:]
            if min(len(old), len(new)) >= 7:
                m = 1 / (len(old) - 4) + 1 / (len(new) - 4)
                if abs(old.mean() - new.mean()) > math.sqrt(2 * m * values.var() * confidence) + 2 * m * confidence / 3:
                    return True
        return False

    def cuts(self, value):
        cut, size = False, 1
        self.buckets.append([float(value)])
        while len(same := [i for i, bucket in enumerate(self.buckets) if len(bucket) == size]) == 6:
            self.buckets[same[0]] += self.buckets.pop(same[1])
            size *= 2
        self.time += 1
        while self.time % 32 == 0 and self.changed():
            self.buckets, cut = self.buckets[1:], True
        return cut

    def rises(self, value):
        before = self.mean
        return self.cuts(value) and self.mean > before


class Bagging:
    def __init__(self, setting, make, weights):
        self.setting, self.make, self.weights, self.resets = setting, make, weights, 0
        self.members = [make() for _ in range(setting["members"])]
        self.windows = [Adwin(setting.get("delta")) for _ in self.members]

    def votes(self, x):
        return sum(votes / (votes.sum() or 1) for votes in (member.votes(x) for member in self.members))

    def learn(self, x, y, weight):
        alarm = False
        for member, window in zip(self.members, self.windows, strict=True):
            if k := next(self.weights):
                member.learn(x, y, weight * k)
            if window.delta:
                alarm |= window.rises(np.argmax(member.votes(x)) != y)
        if alarm:
            worst = np.argmax([window.mean for window in self.windows])
            self.members[worst], self.windows[worst] = self.make(), Adwin(self.setting["delta"])
            self.resets += 1


class Forest:
    """`make` gets a model's number: member m has 2m and 2m + 1, one to vote and one to succeed it."""

    def __init__(self, setting, make, weights):
        self.setting, self.make, self.weights, self.resets = setting, make, weights, 0
        self.members = [self.member(make(2 * m), 2 * m) for m in range(setting["members"])]

    def member(self, model, number):
        detectors = {"warning": Adwin(self.setting["warning_delta"]), "drift": Adwin(self.setting["delta"])}
        return {"model": model, "number": number, "successor": None, "right": [], **detectors}

    def votes(self, x):
        ballots = [(m["model"].votes(x), 100 * np.mean(m["right"]) if any(m["right"]) else 1) for m in self.members]
        return sum(weight * (votes / (votes.sum() or 1)) for votes, weight in ballots)

    def learn(self, x, y, weight):
        for m in self.members:
            m["right"].append(np.argmax(m["model"].votes(x)) == y)
            if not (k := next(self.weights)):
                continue
            m["model"].learn(x, y, weight * k)
            if m["successor"]:
                m["successor"].learn(x, y, weight)
            error = np.argmax(m["model"].votes(x)) != y
            if m["warning"].rises(error):
                m.update(successor=self.make(m["number"] ^ 1), warning=Adwin(self.setting["warning_delta"]))
            if m["drift"].rises(error):
                kept = {} if m["successor"] else {"warning": m["warning"]}
                number = m["number"] ^ 1 if m["successor"] else m["number"]
                m.update(self.member(m["successor"] or self.make(number), number) | kept)
                self.resets += 1
