"""OOB, UOB, SRP and ROSE. `make` gives a new base learner for a schema."""

import math
from collections import Counter

import numpy as np

from learners.schema import Schema
from tests.plain.moa import Adwin


def normalised(votes):
    return votes / (votes.sum() or 1)


class ClassShares:
    """Each class's share of the recent labels."""

    def __init__(self, classes, theta):
        self.values = np.full(classes, 1 / classes)
        self.theta = theta

    def add(self, y):
        self.values *= self.theta
        self.values[y] += 1 - self.theta


class Resampling:
    """OOB with `max` as the target share, and UOB with `min` (Wang, Minku and Yao, 2015)."""

    def __init__(self, setting, schema, make, draws, target):
        self.members = [make(schema) for _ in range(setting["members"])]
        self.shares = ClassShares(len(schema.classes), setting["theta"])
        self.draws = draws
        self.target = target

    def votes(self, x):
        return sum(normalised(member.votes(x)) for member in self.members)

    def learn(self, x, y, weight):
        self.shares.add(y)
        rate = self.target(self.shares.values) / self.shares.values[y]
        for member in self.members:
            k = self.draws.poisson(rate)
            if k:
                member.learn(x, y, weight * k)


class Patch:
    """A learner that sees only some columns."""

    def __init__(self, make, schema, columns):
        self.columns = columns
        self.model = make(Schema(tuple(schema.columns[j] for j in columns), schema.classes))

    def votes(self, x):
        return self.model.votes(x[self.columns])

    def learn(self, x, y, weight):
        self.model.learn(x[self.columns], y, weight)


class Member:
    """A model, its successor if it has one, and the two detectors that watch it."""

    def __init__(self, setting, model):
        self.setting = setting
        self.model = model
        self.successor = None
        self.warning = Adwin(setting["warning_delta"])
        self.drift = Adwin(setting["delta"])
        self.scored = []  # predicted and true classes
        self.uneasy = False  # whether its latest row gave a warning, and no drift

    def score(self, x, y):
        self.scored.append((int(self.model.votes(x).argmax()), int(y)))

    def learn(self, x, y, weight, new_model):
        """Returns whether the member has drifted."""
        self.model.learn(x, y, weight)
        error = self.model.votes(x).argmax() != y
        if self.successor:
            self.successor.learn(x, y, weight)
        warned = self.warning.rises(error)
        if warned:
            self.successor = new_model()
            self.warning = Adwin(self.setting["warning_delta"])
        drifted = self.drift.rises(error)
        self.uneasy = warned and not drifted
        if drifted:
            self.scored = []
        if drifted and self.successor is not self.model:
            self.model = self.successor or new_model()
            self.drift = Adwin(self.setting["delta"])
            if self.successor:
                self.warning = Adwin(self.setting["warning_delta"])
        return drifted


class Srp:
    """Streaming random patches (Gomes, Read and Bifet, 2019). As in MOA, a promoted model stays the successor too."""

    def __init__(self, setting, schema, make, draws):
        self.setting = setting
        self.schema = schema
        self.make = make
        self.draws = draws
        self.steps = Counter()
        self.resets = 0
        self.members = []
        while len(self.members) < setting["members"]:  # needs at least as many subsets as members
            model = self.new_model()
            if all(model.columns != member.model.columns for member in self.members):
                self.members.append(Member(setting, model))

    def new_model(self):
        columns = len(self.schema.columns)
        size = math.floor(self.setting["subspace"] * columns + 0.5)
        return Patch(self.make, self.schema, self.draws.subset(size, columns))

    def votes(self, x):
        total = 0
        for member in self.members:
            hits = sum(predicted == y for predicted, y in member.scored)
            weight = 100 * hits / len(member.scored) if hits else 1
            total += weight * normalised(member.model.votes(x))
        return total

    def learn(self, x, y, weight):
        for member in self.members:
            member.score(x, y)
            k = self.draws.poisson(self.setting["poisson"])
            if k and member.learn(x, y, weight * k, self.new_model):
                self.steps["promoted" if member.successor else "restarted"] += 1
                self.resets += 1


class Rose:
    """ROSE (Cano and Krawczyk, 2022), with the departures that docs/reference.md lists."""

    def __init__(self, setting, schema, make, draws):
        self.setting = setting
        self.schema = schema
        self.make = make
        self.draws = draws
        self.shares = ClassShares(len(schema.classes), setting["theta"])
        self.history = []
        self.members = self.recruits()
        self.challengers = self.recruits()
        self.contest_ends = setting["window"]
        self.steps = Counter()
        self.resets = 0

    def recruits(self):
        columns = len(self.schema.columns)
        half = columns // 2
        subsets = []
        for _ in range(self.setting["members"]):
            size = 1 + half + int(self.draws.uniform() * half)
            subsets.append(self.draws.subset(size, columns))
        widest = np.argmax([len(subset) for subset in subsets])
        subsets[widest] = self.draws.subset(columns, columns)
        return [Member(self.setting, Patch(self.make, self.schema, subset)) for subset in subsets]

    def merit(self, member):
        """Kappa times accuracy."""
        scored = member.scored[-self.setting["window"] :]
        if not scored:
            return 0
        predicted, true = zip(*scored, strict=True)
        accuracy = sum(guess == y for guess, y in scored) / len(scored)
        chance = sum(predicted.count(k) * true.count(k) for k in set(true)) / len(scored) ** 2
        kappa = (accuracy - chance) / (1 - chance) if chance < 1 else 1
        return kappa * accuracy

    def votes(self, x):
        weights = [max(self.merit(member), 0) for member in self.members]
        if not any(weights):
            weights = [1] * len(weights)
        return sum(w * normalised(member.model.votes(x)) for w, member in zip(weights, self.members, strict=True))

    def teach(self, member, x, y, rate):
        """Returns whether the member has drifted."""
        k = self.draws.poisson(rate)
        drifted = k > 0 and member.learn(x, y, k, lambda: Patch(self.make, self.schema, member.model.columns))
        if drifted:
            member.successor = None
        return drifted

    def learn(self, x, y, weight):
        self.history.append((x, y))
        self.shares.add(y)
        rate = self.setting["poisson"] * (1 + math.log(max(self.shares.values) / self.shares.values[y]))
        for member in self.members:
            member.score(x, y)
            self.resets += self.teach(member, x, y, rate)
        if not self.challengers and any(member.uneasy for member in self.members):
            self.start_contest()
        for challenger in self.challengers:
            challenger.score(x, y)
            self.teach(challenger, x, y, rate)
        if len(self.history) == self.contest_ends:
            self.end_contest()

    def start_contest(self):
        self.challengers = self.recruits()
        self.contest_ends = len(self.history) + self.setting["window"]
        room = self.setting["stored_rows"] // len(self.schema.classes)
        later = Counter(y for _, y in self.history)
        for x, y in self.history:
            later[y] -= 1
            if later[y] < room:
                for challenger in self.challengers:
                    self.teach(challenger, x, y, self.setting["poisson"])
        self.steps["contest"] += 1

    def end_contest(self):
        ranked = sorted(self.members + self.challengers, key=self.merit)[::-1]
        winners = ranked[: len(self.members)]
        columns = len(self.schema.columns)
        if len({j for member in winners for j in member.model.columns}) < columns:
            winners[-1] = next(member for member in ranked if len(member.model.columns) == columns)
            self.steps["columns kept"] += 1
        self.steps["challenger won"] += sum(member in self.challengers for member in winners)
        self.members = winners
        self.challengers = []
