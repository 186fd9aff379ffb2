"""A semi-supervised learner of your own: prototypes that all rows move, and that labelled rows name."""

import math
from collections import Counter

from streamsweep import Grid, Stream, rank, run


class Prototypes:
    unlabelled = True
    nominal_as = "one-hot"

    def __init__(self, size=50, rate=0.05, fade=0.9):
        self.size = size
        self.rate = rate
        self.fade = fade
        self.centres = []
        self.labels = []

    def nearest(self, x, among):
        return min(among, key=lambda i: math.dist(x.values(), self.centres[i]), default=None)

    def predict_one(self, x):
        i = self.nearest(x, [i for i, labels in enumerate(self.labels) if labels])
        return None if i is None else self.labels[i].most_common(1)[0][0]

    def learn_one(self, x, y):
        if len(self.centres) < self.size:
            self.centres.append(list(x.values()))
            self.labels.append(Counter())
        i = self.nearest(x, range(len(self.centres)))
        self.centres[i] = [c + self.rate * (value - c) for c, value in zip(self.centres[i], x.values(), strict=True)]
        if y is not None:
            self.labels[i] = Counter({label: self.fade * n for label, n in self.labels[i].items()})
            self.labels[i][y] += 1

    def traces(self):
        return {"named": sum(map(bool, self.labels))}


streams = {name: Stream.generate(name, rows=3000, labelled=0.1) for name in ("rbf", "moons", "sea")}
print(rank(run(streams, Grid(Prototypes, size=[20, 60]) + Grid("ssoe-fp-elm"), seeds=[0, 1])))
