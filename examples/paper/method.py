"""The study's new method: nearest neighbours that learn which features and which stored rows to trust."""

from collections import Counter

import numpy as np


class TrustedNeighbours:
    """k nearest neighbours over a memory of labelled rows, with three parts that an ablation can turn off.

    Args:
        relevance: Weigh each feature by how far apart the classes' means are in it.
        trust: Weigh each row's vote by how often it has lately agreed with its new neighbours.
        eviction: Make room by dropping the least trusted row of the older half, and not simply the oldest.
    """

    nominal_as = "one-hot"

    def __init__(self, k=9, distance="manhattan", memory=200, relevance=True, trust=True, eviction=True):
        self.k = k
        self.power = {"manhattan": 1, "euclidean": 2}[distance]
        self.memory = memory
        self.relevance = relevance
        self.trust = trust
        self.eviction = eviction
        self.seen = 0
        self.labels = np.zeros(memory, int)
        self.agreement = np.zeros(memory)
        self.arrivals = np.zeros(memory, int)

    def predict_one(self, x):
        if not self.seen:
            return None
        votes = Counter()
        for i in self.nearest(np.fromiter(x.values(), float)):
            votes[int(self.labels[i])] += self.agreement[i] if self.trust else 1
        return max(votes, key=votes.get)

    def learn_one(self, x, y):
        row = np.fromiter(x.values(), float)
        if self.seen:
            neighbours = self.nearest(row)
            self.agreement[neighbours] += 0.2 * ((self.labels[neighbours] == y) - self.agreement[neighbours])
        else:
            self.rows = np.zeros((self.memory, len(row)))
            self.weights = np.ones(len(row))
        place = self.seen if self.seen < self.memory else self.evicted()
        self.rows[place] = row
        self.labels[place] = y
        self.agreement[place] = 0.7
        self.arrivals[place] = self.seen
        self.seen += 1
        if self.seen % 25 == 0:
            self.weigh_features()

    def nearest(self, row):
        distances = np.abs(self.rows[: self.seen] - row) ** self.power @ self.weights
        return np.argpartition(distances, min(self.k, len(distances)) - 1)[: self.k]

    def evicted(self):
        if not self.eviction:
            return self.arrivals.argmin()
        older = np.flatnonzero(self.arrivals < self.seen - self.memory // 2)
        ages = (self.seen - self.arrivals[older]) / self.memory
        return older[(self.agreement[older] - 0.3 * ages).argmin()]

    def weigh_features(self):
        rows = self.rows[: self.seen]
        labels = self.labels[: self.seen]
        spreads = rows.std(axis=0) + 1e-9
        self.weights = 1 / spreads**self.power
        if self.relevance:
            classes, counts = np.unique(labels, return_counts=True)
            means = np.array([rows[labels == label].mean(axis=0) for label in classes])
            between = np.average((means - rows.mean(axis=0)) ** 2, axis=0, weights=counts)
            self.weights *= 0.02 + np.sqrt(between) / spreads
