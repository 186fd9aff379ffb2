"""Every learner against its plain version, row for row, on a seeded stream where its defining feature matters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

from learners.registry import LEARNERS
from learners.schema import Column, Schema
from streamsweep import Grid
from tests.plain.catalogue import PLAIN, run_plain
from tests.support import build, drive, events, setting

SEED = 3
ELSEWHERE = {"adagrad", "encoded", "refit", "calibrated"}  # whose plain versions have test files of their own


def stream(rows, concepts, *, numeric=3, nominal=0, shares=(0.5, 0.5), gap=1.5, missing=0.0, seed=0):
    """Equal stretches of rows, each with a concept: how far each column moves with the class, in units of `gap`.

    The last columns are nominal, and tell which of three ranges their number fell in.
    """
    random = np.random.default_rng(seed)
    y = random.choice(len(shares), rows, p=shares)
    slopes = np.array(concepts)[np.arange(rows) * len(concepts) // rows]
    x = random.normal(size=(rows, numeric + nominal))
    x += gap * slopes * (y[:, None] - (len(shares) - 1) / 2)
    x[:, numeric:] = np.digitize(x[:, numeric:], [-0.5, 0.5])
    x[random.random(x.shape) < missing] = np.nan
    columns = [Column(f"x{j}", tuple("abc") if j >= numeric else None) for j in range(numeric + nominal)]
    return x, y, Schema(tuple(columns), tuple(f"class {k}" for k in range(len(shares))))


def steady():
    return stream(200, [[1, 0.5, 0.7]], numeric=2, nominal=1, shares=(0.5, 0.3, 0.2))


def long_and_steady():
    return stream(400, [[1, 0.5]], numeric=2, shares=(0.5, 0.3, 0.2))


def swapping():
    """The classes swap places halfway."""
    return stream(500, [[1, 0.5, 0.7], [-1, -0.5, -0.7]], numeric=2, nominal=1, missing=0.02)


def swapping_often():
    return stream(1500, [[1, 0.5], [-1, -0.5], [0.2, 0], [1.5, 1.5], [1.5, 1.5], [0, -1]], numeric=2)


def wide_and_swapping():
    return stream(450, [[1, 1, 1, 1], [-1, -1, -1, -1], [1, -1, 1, -1]], numeric=3, nominal=1, missing=0.02)


def wide_and_swapping_once():
    return stream(400, [[1.5, 1.5, 1.5, 1.5], [-1, -1, -1, -1]], numeric=4)


def imbalanced():
    return stream(300, [[1, 0.5, 0.7]], numeric=2, nominal=1, shares=(0.7, 0.2, 0.1), gap=1)


def imbalanced_and_swapping():
    return stream(400, [[1, 1, 1, 1], [-1, -1, -1, -1]], numeric=4, shares=(0.8, 0.2))


def wide_and_imbalanced():
    """Every column tells the class, so members that miss one can win a contest."""
    return stream(300, [[1] * 6, [-1] * 6], numeric=6, shares=(0.8, 0.2), seed=1)


def shifting_categories():
    """Only categories tell the class, so that counts stay whole and no grace period hangs on the last bit."""
    return stream(1500, [[0, 1.5, 0.5], [0, -1.5, 0.5], [0, 0, -1.5]], numeric=1, nominal=2, missing=0.02)


def slowly_shifting_categories():
    """After the swap two columns are equally good, so an alternate leaf wins before it can split."""
    return stream(1200, [[0, 1.5, 0], [0, -1, -1], [0, -1, -1]], numeric=1, nominal=2)


def briefly_noisy_categories():
    """The old concept returns, so the alternate leaf loses. Had it stayed, it would split in the last stretch."""
    concepts = [[0, 2, 0]] * 3 + [[0, 0, 0]] + [[0, 2, 2]] * 6 + [[0, 2, 0]] * 3
    return stream(1950, concepts, numeric=1, nominal=2, seed=1)


def overtaken():
    """The best column changes twice."""
    concepts = [[1, 0, 0], [0, 1.5, 0], [0, 1.5, 0], [0, 1.5, 0], [0, 1, 2], [0, 1, 2]]
    return stream(900, concepts, numeric=2, nominal=1, missing=0.02, seed=1)


def recurring():
    """Two concepts alternate, and contradict each other where they overlap."""
    x, y, schema = stream(600, [[1, 0]], numeric=2, gap=2.5)
    second = np.arange(len(y)) // 100 % 2 == 1
    x[second, 1] += 2
    return x, np.where(second, 1 - y, y), schema


def in_runs():
    """Labels come in runs, and the columns say little."""
    x, y, schema = stream(300, [[1, 0.5, 0.7]], numeric=2, nominal=1, gap=1)
    order = np.argsort(2 * (np.arange(len(y)) // 30) + y, kind="stable")
    return x[order], y[order], schema


def imbalanced_and_moving():
    """The columns move, and later the classes swap."""
    x, y, schema = stream(600, [[1, 0.5, 0], [1, 0.5, 0], [-1, -0.5, 0]], shares=(0.75, 0.25))
    x[200:, 2] += 3
    return x, y, schema


class Case(NamedTuple):
    """`steps` are what the plain version must do at least once, or the stream would prove nothing about them."""

    learner: str
    stream: Callable
    params: dict
    steps: tuple = ()
    labelled: float = 0.9

    def __str__(self):
        return "-".join(filter(None, [self.learner, self.params.get("detector"), self.stream.__name__]))


TREE = {"grace_period": 40, "split_confidence": 0.05, "tie_threshold": 0.2}
HEAVY_TREE = TREE | {"grace_period": 200}  # for rows with a weight of about 6
BAG = {"members": 3, "delta": 0.1}
FOREST = BAG | {"warning_delta": 0.5, "base": HEAVY_TREE}
ROSE = FOREST | {"window": 50, "stored_rows": 30}
ARTE = HEAVY_TREE | {"members": 4, "delta": 0.9, "window": 40}
SGBT = {"stages": 4, "learning_rate": 0.3, "grace_period": 40}
HAT = {"grace_period": 50, "tie_threshold": 0}
EFDT = {"grace_period": 20, "split_confidence": 0.2, "review_period": 10}
RPL = {"neurons": 12, "learning_rate": 0.01}
ELM = {"neurons": 20, "partition": 50}
VOTERS = Grid("naive-bayes") + Grid("knn", k=5, window=40) + Grid("no-change") + Grid("majority")

CASES = [
    Case("no-change", steady, {}),
    Case("majority", in_runs, {}),
    Case("naive-bayes", swapping, {}),
    Case("sgd", steady, {"learning_rate": 0.2}),
    Case("knn", swapping, {"window": 50}),
    Case("step-knn", swapping, {"window": 50}),
    Case("sam-knn", recurring, {"limit": 120, "min_window": 12}, ("cut", "cleaned", "long answered", "both answered")),
    Case("sam-knn", long_and_steady, {"limit": 60, "min_window": 12}, ("compressed", "both answered")),
    Case("ht", swapping, TREE, ("split",)),
    Case("ht", wide_and_swapping, TREE | {"subspace": 0.5}, ("split",)),
    Case("ht-knn", steady, TREE | {"leaf": {"window": 30}}, ("split",)),
    Case("ht-sgd", steady, TREE, ("split",)),
    Case("ht-sgd-f", steady, TREE | {"leaf": {"neurons": 8}}, ("split",)),
    Case("hat", shifting_categories, HAT | {"split_confidence": 0.001}, ("alternate split",)),
    Case("hat", slowly_shifting_categories, HAT, ("alternate won",)),
    Case("hat", briefly_noisy_categories, HAT | {"leaf": "majority"}, ("alternate lost",)),
    Case("efdt", overtaken, EFDT, ("root replaced", "branch replaced")),
    Case("bagging", swapping, {"members": 3, "base": TREE}),
    Case("adwin-bagging", swapping, BAG | {"base": "naive-bayes"}, ("alarm",)),
    Case("leveraging-bagging", swapping, BAG | {"base": "naive-bayes"}, ("alarm",)),
    Case("lb-ht", swapping, BAG | {"base": HEAVY_TREE}, ("alarm",)),
    Case("lb-sgd-f", steady, BAG | {"base": {"neurons": 8}}),
    Case("arf", wide_and_swapping, FOREST, ("alarm",)),
    Case("srp", wide_and_swapping, FOREST, ("promoted",)),
    Case("srp", wide_and_swapping_once, FOREST | {"delta": 0.5, "warning_delta": 1e-5}, ("restarted",)),
    Case("arte", wide_and_swapping, ARTE, ("alarm", "member silent", "binary split", "child left out")),
    Case("sgbt", swapping, SGBT | {"drift_threshold": 2}, ("split", "promoted")),
    Case("sgbt", steady, SGBT, ("split",)),
    Case("oob", imbalanced, {"members": 3, "base": HEAVY_TREE}),
    Case("uob", imbalanced, {"members": 3, "base": TREE}),
    Case("rose", imbalanced_and_swapping, ROSE, ("alarm", "contest", "challenger won")),
    Case("rose", wide_and_imbalanced, ROSE | {"members": 2}, ("columns kept",)),
    Case("drift-reset", swapping_often, {"detector": "ddm"}, ("warning", "drift")),
    Case("drift-reset", swapping_often, {"detector": "eddm"}, ("warning", "drift")),
    Case("drift-reset", swapping_often, {"detector": "page-hinkley", "threshold": 10}, ("drift",)),
    Case("drift-reset", swapping_often, {"detector": "hddm-a"}, ("warning", "drift")),
    Case("drift-reset", swapping_often, {"detector": "adwin"}, ("drift",)),
    Case("temporal", in_runs, {"base": TREE, "labels": 2, "differences": True}, ("split",)),
    Case("filtered", steady, {"neurons": 8, "activation": "sigmoid", "base": "naive-bayes"}),
    Case("sgd-f", steady, {"neurons": 8}),
    Case("knn-f", steady, {}),
    Case("ht-f", steady, {"neurons": 8, "base": TREE | {"leaf": "majority"}}, ("split",)),
    Case("stacked", steady, {"neurons": 8, "ensemble": {"members": 3, "base": HEAVY_TREE}}),
    Case("committee", in_runs, {"voters": VOTERS, "blend": "simple", "step": 0.01}, ("overruled",)),
    Case("committee", swapping, {"voters": VOTERS}),
    Case("rpl", steady, RPL),
    Case("rpl-adaptive", swapping, RPL | {"growth": 0.5, "interval": 30, "delta": 0.1}, ("grew", "shrank")),
    Case("elm", imbalanced_and_moving, {"neurons": 20, "train_rows": 150}, labelled=0.4),
    Case("ss-elm", imbalanced_and_moving, {"neurons": 20, "train_rows": 150}, labelled=0.4),
    Case("os-elm", imbalanced_and_moving, ELM, labelled=0.4),
    Case("sos-elm", imbalanced_and_moving, ELM, labelled=0.4),
    Case("ssoe-elm", imbalanced_and_moving, ELM, labelled=0.4),
    Case("fp-elm", imbalanced_and_moving, ELM, ("forgot",), labelled=0.4),
    Case("ssoe-fp-elm", imbalanced_and_moving, ELM, ("forgot",), labelled=0.4),
]

# The defaults that make each of these learners what its name says. The plain versions follow the setting.
NO_GRAPH = {"manifold": 0, "class_weights": "none"}
DEFINING = {
    "ht-knn": {"leaf": setting("knn")},
    "ht-sgd": {"leaf": setting("sgd")},
    "ht-sgd-f": {"leaf": setting("sgd-f")},
    "sgd-f": {"base": setting("sgd"), "activation": "relu", "ratio": 10},
    "knn-f": {"base": setting("knn"), "activation": "relu", "ratio": 5},
    "ht-f": {"base": setting("ht"), "activation": "relu", "ratio": 10},
    "bagging": {"poisson": 1},
    "adwin-bagging": {"poisson": 1},
    "leveraging-bagging": {"poisson": 6},
    "lb-ht": {"poisson": 6, "base": setting("ht")},
    "lb-sgd-f": {"poisson": 6, "base": setting("sgd-f")},
    "arf": {"poisson": 6, "base": setting("ht", grace_period=50, split_confidence=0.01, subspace=0.6)},
    "srp": {"poisson": 6, "subspace": 0.6},
    "arte": {"members": 100, "poisson": 6, "window": 500, "grace_period": 100, "split_confidence": 0.01},
    "sgbt": {"stages": 100, "learning_rate": 0.0125, "subspace": 0.75, "grace_period": 25, "split_confidence": 0.05},
    "elm": NO_GRAPH,
    "os-elm": NO_GRAPH | {"forgetting": "none"},
    "fp-elm": NO_GRAPH | {"forgetting": "supervised"},
    "ss-elm": {"manifold": 0.3, "class_weights": "partition"},
    "sos-elm": {"manifold": 0.3, "class_weights": "partition", "forgetting": "none"},
    "ssoe-elm": {"manifold": 0.3, "class_weights": "running", "forgetting": "none"},
    "ssoe-fp-elm": {"manifold": 0.3, "class_weights": "running", "forgetting": "hybrid"},
}


def with_half_grace(one):
    """With fractional counts, whether a whole grace period has just passed hangs on the last bit."""
    one = {name: with_half_grace(value) if isinstance(value, dict) else value for name, value in one.items()}
    if "grace_period" in one and one["learner"] not in ("hat", "efdt"):
        one["grace_period"] -= 0.5
    return one


def alarms_of(bank, rows):
    alarms = np.zeros(rows)
    for record in bank.records:
        if record.name == "alarms":
            alarms[record.events] = record.values[:, 0]
    return alarms


@pytest.mark.parametrize("case", CASES, ids=str)
def test_learner_equals_its_plain_version(case):
    x, y, schema = case.stream()
    chunk = events(x, y, labelled=case.labelled)
    one = with_half_grace(setting(case.learner, **case.params))
    expected = run_plain(one, schema, SEED, chunk)
    assert [step for step in case.steps if not expected.steps[step]] == []

    bank = build([one], schema, SEED)
    np.testing.assert_array_equal(drive(bank, chunk)[:, 0], expected.predictions)
    if expected.alarms is not None:
        np.testing.assert_array_equal(alarms_of(bank, len(y)), expected.alarms)


def test_sam_knn_runs_k_means_until_nothing_moves():
    x, y, schema = stream(400, [[1, 0.5]], numeric=2, shares=(0.5, 0.3, 0.2), seed=10)
    chunk = events(x, y, labelled=0.9)
    one = setting("sam-knn", limit=60, min_window=12)
    expected = run_plain(one, schema, 10, chunk)
    np.testing.assert_array_equal(drive(build([one], schema, 10), chunk)[:, 0], expected.predictions)


@pytest.mark.parametrize("learner", DEFINING)
def test_preset_has_its_defining_defaults(learner):
    defaults = setting(learner)
    assert {name: defaults.get(name) for name in DEFINING[learner]} == DEFINING[learner]


@pytest.mark.parametrize(
    "learner", sorted({name for name in LEARNERS if "classification" in LEARNERS[name].tasks} - ELSEWHERE)
)
def test_every_learner_has_an_oracle(learner):
    assert learner in PLAIN, "write its plain version, and name it in tests/plain/catalogue.py"
    assert learner in {case.learner for case in CASES}, "give it a case in CASES"


def test_every_drift_detector_has_an_oracle():
    (detector,) = (param for param in LEARNERS["drift-reset"].params if param.name == "detector")
    assert {case.params["detector"] for case in CASES if case.learner == "drift-reset"} == set(detector.choices)
