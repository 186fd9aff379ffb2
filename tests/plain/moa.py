"""Naive Bayes, SGD, kNN, the tree, ADWIN and bagging, with `votes(x)` and `learn(x, y, weight)`."""

import copy
import math

import numpy as np
from scipy.stats import entropy, norm


def predictions(model, chunk, x=None):
    found = []
    for row, label, asked in zip(chunk.x if x is None else x, chunk.y, chunk.asked, strict=True):
        if asked:
            found.append(np.argmax(model.votes(row)))
        if label >= 0:
            model.learn(row, label, 1.0)
    return np.array(found)


class NaiveBayes:
    def __init__(self, schema, counts=None):
        self.schema, self.classes = schema, range(len(schema.classes))
        self.counts = np.zeros(len(self.classes)) if counts is None else counts
        self.rows = np.empty((0, len(schema.columns) + 2))

    def learn(self, x, y, weight):
        self.counts[y] += weight
        self.rows = np.vstack([self.rows, [*x, y, weight]])

    def seen(self, j, k):
        """The values of a column in a class, and their weights."""
        return self.rows[(self.rows[:, -2] == k) & ~np.isnan(self.rows[:, j])][:, [j, -1]].T

    @staticmethod
    def normal(values, weights):
        if np.ptp(values) == 0:
            return values[0], 0
        mean = np.average(values, weights=weights)
        return mean, math.sqrt((weights * (values - mean) ** 2).sum() / (weights.sum() - 1))

    def log_factor(self, j, k, value):
        values, weights = self.seen(j, k)
        if not len(values):
            return -math.inf
        if self.schema.sizes[j]:
            return math.log((weights[values == value].sum() + 1) / (weights.sum() + values.max() + 1))
        mean, deviation = self.normal(values, weights)
        if deviation == 0:
            return 0 if value == mean else -math.inf
        return -(((value - mean) / deviation) ** 2) / 2 - math.log(deviation * math.sqrt(2 * math.pi))

    def logs(self, x):
        known = np.flatnonzero(~np.isnan(x)) if len(self.rows) else []
        logs = np.array([sum(self.log_factor(j, k, x[j]) for j in known) for k in self.classes], float)
        return np.where(self.counts > 0, logs, -math.inf)

    def votes(self, x):
        logs = self.logs(x)
        return self.counts * np.exp(logs - np.nan_to_num(logs.max(), neginf=0))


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
    """A node: a leaf until it splits."""

    def __init__(self, setting, schema, model=None, counts=None):
        self.setting, self.schema, self.model, self.new_model = setting, schema, model, copy.deepcopy(model)
        self.bayes, self.children, self.right = NaiveBayes(schema, counts), None, np.zeros(2)
        self.tried = self.bayes.counts.sum()

    def rival(self, x):
        return self.bayes.counts if self.setting["leaf"] == "majority" else (self.model or self.bayes).votes(x)

    def votes(self, x):
        if self.children is not None:
            child = None if np.isnan(x[self.column]) else self.children.get(self.branch(x[self.column]))
            return child.votes(x) if child else self.bayes.counts
        adaptive = self.setting["leaf"] == "nb-adaptive" or self.setting.get("leaf_rule") == "adaptive"
        return self.bayes.counts if adaptive and self.right[0] > self.right[1] else self.rival(x)

    def learn(self, x, y, weight):
        if self.children is not None:
            if not np.isnan(x[self.column]):
                branch = self.branch(x[self.column])
                if branch not in self.children:
                    self.children[branch] = Tree(self.setting, self.schema, copy.deepcopy(self.new_model))
                self.children[branch].learn(x, y, weight)
            return
        counts = self.bayes.counts
        outlier = not self.model and self.bayes.logs(x).max() < -745  # which counts as class 0, as in MOA
        guess = 0 if outlier else np.argmax(self.rival(x))
        self.right += weight * np.array([counts.any() and counts.argmax() == y, guess == y])
        self.bayes.learn(x, y, weight)
        if self.model:
            self.model.learn(x, y, weight)
        if sum(counts) - self.tried >= self.setting["grace_period"]:
            self.tried = sum(counts)
            if np.count_nonzero(counts) > 1:
                self.try_to_split()

    def candidates(self, j):
        """Functions from a value to its branch, each with its table of branches by classes."""
        seen, everything = [self.bayes.seen(j, k) for k in self.bayes.classes], self.bayes.rows[:, j]
        everything = everything[~np.isnan(everything)]
        if self.schema.sizes[j]:
            length = int(everything.max(initial=-1)) + 1
            table = np.array([[weights[values == v].sum() for values, weights in seen] for v in range(length)])
            yield int, table
            for v in range(length):
                yield (lambda value, v=v: int(value != v)), np.array([table[v], table.sum(axis=0) - table[v]])
        elif len(everything) and np.ptp(everything):
            for cut in np.linspace(everything.min(), everything.max(), 12)[1:-1]:
                shares = [
                    0
                    if not len(v) or cut < v.min()
                    else 1
                    if cut >= v.max()
                    else norm.cdf(cut, *NaiveBayes.normal(v, w))
                    for v, w in seen
                ]
                table = np.array([shares, 1 - np.array(shares)]) * [weights.sum() for _, weights in seen]
                yield (lambda value, cut=cut: int(value > cut)), table

    def gain(self, table):
        shares = table.sum(axis=1) / table.sum()
        after = sum(share * entropy(row, base=2) for share, row in zip(shares, table, strict=True) if share)
        return round(entropy(self.bayes.counts, base=2) - after, 12) if (shares > 0.01).sum() > 1 else -math.inf

    def try_to_split(self):
        options = [
            [(self.gain(table), j, test, table) for test, table in self.candidates(j)]
            for j in range(len(self.schema.sizes))
        ]
        ranked = sorted((max(own, key=lambda c: c[0]) for own in options if own), key=lambda c: c[0])
        spread = math.log2(max(2, np.flatnonzero(self.bayes.counts)[-1] + 1))
        bound = spread * math.sqrt(math.log(1 / self.setting["split_confidence"]) / (2 * self.tried))
        if ranked[-1][0] - ranked[-2][0] > bound or bound < self.setting["tie_threshold"]:
            _, self.column, self.branch, table = ranked[-1]
            self.children = {
                b: Tree(self.setting, self.schema, copy.deepcopy(self.model), row) for b, row in enumerate(table)
            }
            for child in self.children.values():
                child.new_model = self.new_model


class Adwin:
    """Keeps the values themselves, in buckets."""

    def __init__(self, delta):
        self.delta, self.buckets, self.time = delta, [], 0

    @property
    def mean(self):
        return np.concatenate(self.buckets).mean() if self.buckets else 0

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

    def rises(self, value):
        before, cut, size = self.mean, False, 1
        self.buckets.append([value])
        while len(same := [i for i, bucket in enumerate(self.buckets) if len(bucket) == size]) == 6:
            self.buckets[same[0]] += self.buckets.pop(same[1])
            size *= 2
        self.time += 1
        while self.time % 32 == 0 and self.changed():
            self.buckets, cut = self.buckets[1:], True
        return cut and self.mean > before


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
    def __init__(self, setting, make, weights):
        self.setting, self.make, self.weights, self.resets = setting, make, weights, 0
        self.members = [self.member(make()) for _ in range(setting["members"])]

    def member(self, model):
        detectors = {"warning": Adwin(self.setting["warning_delta"]), "drift": Adwin(self.setting["delta"])}
        return {"model": model, "successor": None, "right": [], **detectors}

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
                m.update(successor=self.make(), warning=Adwin(self.setting["warning_delta"]))
            if m["drift"].rises(error):
                kept = {} if m["successor"] else {"warning": m["warning"]}
                m.update(self.member(m["successor"] or self.make()) | kept)
                self.resets += 1
