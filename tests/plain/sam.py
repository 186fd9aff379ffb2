"""SAM-kNN (Losing, Hammer and Wersing, 2016), as MOA implements it, for numeric columns with no missing values."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist


class Row(NamedTuple):
    x: tuple
    y: int
    time: int = -1


def k_means(points, size, draws):
    """The k-means++ start, and then Lloyd's steps until no point changes its centre."""
    chosen = [int(draws.uniform() * len(points))]
    for _ in range(size):  # the last draw goes unused
        shares = cdist(points, points[chosen], "sqeuclidean").min(axis=1).cumsum()
        chosen.append(np.searchsorted(shares, draws.uniform() * shares[-1], side="right"))
    centres = points[chosen[:size]]
    while True:
        owners = cdist(points, centres).argmin(axis=1)
        for centre in set(owners):
            centres[centre] = points[owners == centre].mean(axis=0)
        if (cdist(points, centres).argmin(axis=1) == owners).all():
            return centres


class SamKnn:
    def __init__(self, setting, schema, draws):
        self.setting = setting
        self.k = setting["k"]
        self.classes = len(schema.classes)
        self.draws = draws
        self.short = []
        self.long = []
        self.right = []  # for each row so far: whether each of the three voters got it right
        self.trials = {}  # for each number of halvings: whether it missed each row, by time
        self.steps = Counter()

    def nearest(self, x, rows):
        return sorted(rows, key=lambda row: math.dist(x, row.x))[: self.k]

    def tally(self, x, rows):
        votes = np.zeros(self.classes)
        for row in self.nearest(x, rows):
            votes[row.y] += 1 / math.dist(x, row.x)
        return votes

    def memories(self):
        return {"short": self.short, "long": self.long, "both": self.short + self.long}

    def votes(self, x):
        hits = {name: sum(self.right[row.time][name] for row in self.short) for name in self.memories()}
        voter = max(hits, key=hits.get)
        self.steps[f"{voter} answered"] += 1
        return self.tally(x.tolist(), self.memories()[voter])

    def learn(self, x, y, weight):
        row = Row(tuple(x.tolist()), y, len(self.right))
        self.right.append({name: int(self.tally(row.x, rows).argmax() == y) for name, rows in self.memories().items()})
        self.short.append(row)
        if len(self.short) + len(self.long) > self.setting["limit"]:
            self.make_room()
        self.long = self.cleaned(self.long, row)
        self.adapt()

    def make_room(self):
        count = int(self.setting["long_share"] * self.setting["limit"]) + 1 - len(self.long)
        if count > 0:
            self.long += self.short[:count]
            self.short = self.short[count:]
            self.trials = {}
        compressed = []
        for y in sorted({row.y for row in self.long}):
            points = np.array([row.x for row in self.long if row.y == y])
            centres = k_means(points, max(1, len(points) // 2), self.draws)
            compressed += [Row(tuple(centre), y) for centre in centres.tolist()]
        self.long = compressed
        self.steps["compressed"] += 1

    def cleaned(self, rows, by):
        """The rows without those that contradict a short-term row, within the reach of its own class."""
        if len(self.short) <= self.k:
            return rows
        neighbours = self.nearest(by.x, [row for row in self.short if row is not by])
        reach = max((math.dist(by.x, row.x) for row in neighbours if row.y == by.y), default=0)
        wrong = [row for row in self.nearest(by.x, rows) if row.y != by.y and math.dist(by.x, row.x) <= reach]
        self.steps["cleaned"] += len(wrong)
        return [row for row in rows if row not in wrong]

    def trial_error(self, halvings):
        """The error of kNN within the newest rows. Verdicts from earlier trials stand."""
        rows = self.short[-(len(self.short) >> halvings) :]
        verdicts = self.trials.setdefault(halvings, {})
        for n, row in enumerate(rows[self.k :], self.k):
            if row.time not in verdicts:
                verdicts[row.time] = int(self.tally(row.x, rows[:n]).argmax() != row.y)
        return sum(verdicts[row.time] for row in rows[self.k :]) / (len(rows) - self.k)

    def adapt(self):
        """Cut the short-term memory to the length with the lowest error."""
        least = 2 * self.setting["min_window"]
        if len(self.short) < least:
            return
        errors = [self.trial_error(0)]
        while len(self.short) >> (len(errors) - 1) >= least:
            halvings = len(errors)
            if self.trial_error(halvings) < errors[0]:
                del self.trials[halvings]
            errors.append(self.trial_error(halvings))
        best = int(np.argmin(errors))
        if best == 0:
            return
        kept = len(self.short) >> best
        retired = self.short[:-kept]
        self.short = self.short[-kept:]
        self.trials = {halvings - best: trial for halvings, trial in self.trials.items() if halvings >= best}
        for row in self.short:
            retired = self.cleaned(retired, row)
        self.long += retired
        self.steps["cut"] += 1
