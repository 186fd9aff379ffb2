"""The plain version of every learner, by its name."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import softmax

from learners.schema import Column, Schema
from tests.plain import drift, elm, ensembles, features, moa, rivals, sam, steps, trees
from tests.plain.committee import committee, layered
from tests.plain.draws import Draws
from tests.plain.rpl import adaptive_rpl, rpl


@dataclass(frozen=True)
class Place:
    """Where a model stands in a composition. `x` has all the rows that it will be shown, and no label comes late."""

    schema: Schema
    x: np.ndarray
    seed: int
    path: str = ""

    def inside(self, name, **changes):
        return replace(self, path=f"{self.path}{name}.", **changes)

    def scaled(self, scale):
        """The rows one-hot and scaled."""
        return features.scaled(features.one_hot(self.x, self.schema), np.ones(len(self.x), bool), scale)


@dataclass
class Outcome:
    predictions: np.ndarray
    alarms: np.ndarray | None = None  # at each row
    steps: Counter = field(default_factory=Counter)  # how often the learner did each thing of note


class Majority:
    def __init__(self, classes):
        self.counts = np.zeros(classes)

    def votes(self, x):
        return self.counts

    def learn(self, x, y, weight):
        self.counts[y] += 1


class NoChange(Majority):
    def learn(self, x, y, weight):
        self.counts[:] = 0
        self.counts[y] = 1


class SoftmaxSgd(moa.Sgd):
    def votes(self, x):
        return softmax(self.scores(x))


class Transformed:
    """A model that sees each row through a function."""

    def __init__(self, model, transform):
        self.model = model
        self.transform = transform

    def votes(self, x):
        return self.model.votes(self.transform(x))

    def learn(self, x, y, weight):
        self.model.learn(self.transform(x), y, weight)


def look_up(rows, outputs):
    """The function from each row to its output. All copies of a model share it, as they share scalers and layers."""
    table = {row.tobytes(): output for row, output in zip(rows, outputs, strict=True)}
    assert len(table) == len(rows), "the rows must all differ"
    return lambda row: table[row.tobytes()]


# Each function below takes a setting and a place, and returns a function that makes new models there.


def maker(setting, place):
    return MODELS[setting["learner"]](setting, place)


def sgd(setting, place):
    transform = look_up(place.x, place.scaled(setting["scale"]))
    return lambda: Transformed(SoftmaxSgd(setting, len(place.schema.classes)), transform)


def filtered(setting, place):
    neurons = setting.get("neurons") or round(setting["ratio"] * len(place.schema.columns))
    x = place.scaled(setting["scale"])
    z = features.layer(x, np.ones(len(x), bool), setting["activation"], neurons, place.seed)
    make = maker(setting["base"], place.inside("base", schema=Schema.numeric(neurons, place.schema.classes), x=z))
    transform = look_up(place.x, z)
    return lambda: Transformed(make(), transform)


def tree(setting, place, instance=0):
    leaf = maker(setting["leaf"], place.inside("leaf"))() if isinstance(setting["leaf"], dict) else None
    columns = len(place.schema.columns)
    size = math.floor(setting["subspace"] * columns + 0.5)
    draws = Draws(place.seed, place.path, instance)

    def draw_columns():
        return draws.subset(size, columns, stop_when_full=True)

    return lambda: moa.Tree(setting, place.schema, leaf, draw_columns=draw_columns if size < columns else None)


def poisson_weights(setting, place):
    draws = Draws(place.seed, place.path)
    return (draws.poisson(setting["poisson"]) for _ in itertools.count())


def bagging(setting, place):
    make = maker(setting["base"], place.inside("base"))
    return lambda: moa.Bagging(setting, make, poisson_weights(setting, place))


def forest(setting, place):
    makers = [tree(setting["base"], place.inside("base"), number) for number in range(2 * setting["members"])]
    return lambda: moa.Forest(setting, lambda number: makers[number](), poisson_weights(setting, place))


def tree_ensemble(kind, *args):
    def function(setting, place):
        def make(schema):
            return moa.Tree(setting["base"], schema)

        return lambda: kind(setting, place.schema, make, Draws(place.seed, place.path), *args)

    return function


MODELS = {
    "majority": lambda setting, place: lambda: Majority(len(place.schema.classes)),
    "no-change": lambda setting, place: lambda: NoChange(len(place.schema.classes)),
    "naive-bayes": lambda setting, place: lambda: moa.NaiveBayes(place.schema),
    "knn": lambda setting, place: lambda: moa.Knn(setting, place.schema),
    "step-knn": lambda setting, place: lambda: steps.StepKnn(setting, place.schema),
    "sam-knn": lambda setting, place: lambda: sam.SamKnn(setting, place.schema, Draws(place.seed, place.path)),
    "hat": lambda setting, place: lambda: trees.AdaptiveTree(setting, place.schema),
    "efdt": lambda setting, place: lambda: trees.AnytimeTree(setting, place.schema),
    "drift-reset": lambda setting, place: lambda: drift.DriftReset(setting, maker(setting["base"], place)),
    "sgd": sgd,
    "arf": forest,
    "arte": lambda setting, place: lambda: rivals.Arte(setting, place.schema, place.seed),
    "sgbt": lambda setting, place: lambda: rivals.Sgbt(setting, place.schema, place.seed),
    "srp": tree_ensemble(ensembles.Srp),
    "rose": tree_ensemble(ensembles.Rose),
    "oob": tree_ensemble(ensembles.Resampling, max),
    "uob": tree_ensemble(ensembles.Resampling, min),
    **dict.fromkeys(["ht", "ht-knn", "ht-sgd", "ht-sgd-f"], tree),
    **dict.fromkeys(["filtered", "sgd-f", "knn-f", "ht-f"], filtered),
    **dict.fromkeys(["bagging", "adwin-bagging", "leveraging-bagging", "lb-ht", "lb-sgd-f"], bagging),
}


def rows_as_they_come(model, x, y):
    """Yields each row, and then has the model learn it."""
    for row, label in zip(x, y, strict=True):
        yield row
        if label >= 0:
            model.learn(row, label, 1.0)


# Each function below takes a setting, a place and a chunk, and returns the outcome.


def run_model(setting, place, chunk):
    model = maker(setting, place)()
    predictions = []
    resets = []
    for row in rows_as_they_come(model, place.x, chunk.y):
        predictions.append(model.votes(row).argmax())
        resets.append(getattr(model, "resets", 0))
    resets.append(getattr(model, "resets", 0))
    steps = getattr(model, "steps", Counter()) + Counter(alarm=resets[-1], split=int(has_split(model)))
    return Outcome(np.array(predictions), np.diff(resets), steps)


def has_split(model):
    if isinstance(model, Transformed):
        return has_split(model.model)
    return isinstance(model, moa.Tree) and model.children is not None


def run_temporal(setting, place, chunk):
    labels = [0] * setting["labels"]
    lagged = []
    for label in chunk.y:
        lagged.append(labels)
        if label >= 0:
            labels = [*labels[1:], label]
    numeric = [j for j, size in enumerate(place.schema.sizes) if size == 0 and setting["differences"]]
    changes = np.diff(place.x[:, numeric], axis=0, prepend=place.x[:1, numeric])
    before = [Column(f"label {n}", place.schema.classes) for n in range(setting["labels"])]
    after = [Column(f"change {j}") for j in numeric]
    schema = Schema((*before, *place.schema.columns, *after), place.schema.classes)
    return run_model(setting["base"], replace(place, schema=schema, x=np.hstack([lagged, place.x, changes])), chunk)


def run_stacked(setting, place, chunk):
    below = maker(setting["ensemble"], place.inside("ensemble"))()
    votes = []
    for row in rows_as_they_come(below, place.x, chunk.y):
        votes.append(np.concatenate([ensembles.normalised(member.votes(row)) for member in below.members]))
    x = features.scaled(np.array(votes), chunk.new, setting["scale"])
    z = features.layer(x, chunk.new, setting["activation"], setting["neurons"], place.seed)
    top = moa.Sgd(setting["top"], len(place.schema.classes))
    return Outcome(moa.predictions(top, chunk, features.scaled(z, chunk.new, setting["top"]["scale"])))


def run_committee(setting, place, chunk):
    shares = []
    for voter in setting["voters"]:
        model = maker(voter, place)()
        votes = [model.votes(row).copy() for row in rows_as_they_come(model, place.x, chunk.y)]
        shares.append([ensembles.normalised(one if one.any() else one + 1) for one in votes])
    shares = np.swapaxes(shares, 0, 1)
    if setting["blend"] == "layered":
        return Outcome(layered(shares, chunk.y, chunk.y >= 0, 0, setting["step"], setting["fade"]).argmax(axis=1))
    answers, blended = committee(shares, chunk.y, chunk.y >= 0, 0, setting["step"], setting["fade"])
    return Outcome(np.array(answers), steps=Counter(overruled=np.not_equal(answers, blended).sum()))


def run_rpl(setting, place, chunk):
    margins, _ = rpl(setting, place.schema, place.seed, chunk)
    return Outcome(margins.argmax(axis=1))


def run_adaptive_rpl(setting, place, chunk):
    predictions, widths = adaptive_rpl(setting, place.schema, place.seed, chunk).T
    changes = np.diff(widths)
    return Outcome(predictions, steps=Counter(grew=(changes > 0).sum(), shrank=(changes < 0).sum()))


def run_elm(setting, place, chunk):
    predictions, model = elm.elm(setting, place.schema, place.seed, chunk)
    return Outcome(predictions, steps=Counter(forgot=sum(rho < 0.9 for rho, _, _ in model.history)))


PLAIN = {
    **dict.fromkeys(MODELS, run_model),
    **dict.fromkeys(["elm", "os-elm", "ss-elm", "sos-elm", "ssoe-elm", "fp-elm", "ssoe-fp-elm"], run_elm),
    "temporal": run_temporal,
    "stacked": run_stacked,
    "committee": run_committee,
    "rpl": run_rpl,
    "rpl-adaptive": run_adaptive_rpl,
}


def run_plain(setting, schema, seed, chunk):
    return PLAIN[setting["learner"]](setting, Place(schema, chunk.x, seed), chunk)
