"""The promises that every learner keeps: no look-ahead, and the same answer however it is run."""

import functools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from learners.registry import LEARNERS
from orchestrator.evaluation import contract
from orchestrator.evaluation.loop import Evaluation
from orchestrator.evaluation.schedule import Schedule
from streamsweep import Grid
from tests.support import drive, events, mixed_rows

EAGER = {"grace_period": 15, "split_confidence": 0.2, "tie_threshold": 0.3}
TREE = Grid("ht", **EAGER, memory=0.1)
JUMPY = {"members": 3, "delta": 0.9}
# Small grids that cross every interval and capacity within a few hundred rows. A learner without one gets its defaults.
GRIDS = {
    "committee": Grid(
        "committee",
        step=[0.15, 1],
        blend=["layered", "simple"],
        voters=[Grid("rpl", neurons=[7, 20]), Grid("knn", window=20), TREE, "no-change", Grid("temporal", base="knn")],
    ),
    "no-change": Grid("no-change"),
    "majority": Grid("majority"),
    "rpl": Grid("rpl", neurons=[50, 7, 20], momentum=[0.3, 1], learning_rate=[0.05, 3], loss=["log", "squared"])
    + Grid("rpl", activation=["relu", "relu-inc", "rbf"], neurons=[33, 5], scale="minmax", learning_rate=[0.1, 1]),
    "rpl-adaptive": Grid("rpl-adaptive", activation=["sigmoid", "rbf"], neurons=[20, 5], interval=[17, 60], delta=0.9),
    "calibrated": Grid("calibrated", base=["naive-bayes", Grid("knn", k=[1, 5], window=30)], step=[0.1, 1]),
    "refit": Grid("refit", window=[60, 500], every=["auto", 40], trees=3)
    + Grid("refit", window=120, every="never", drift=True, delta=0.9, trees=3),
    "naive-bayes": Grid("naive-bayes"),
    "sgd": Grid("sgd", loss=["hinge", "log", "squared"], scale=["standard", "none"], l2=0.5)
    + Grid("sgd", multiclass=["moa-binary", "moa-multiclass"], encoding="index", missing="zero"),
    "knn": Grid("knn", k=[30, 1, 4], window=[20, 50]),
    "step-knn": Grid("step-knn", k=[30, 1, 4], window=[20, 50]),
    "ht": Grid("ht", **EAGER, leaf=["nb", "majority", "nb-adaptive", "sgd"], memory=[0.004, 1], subspace=[1, 0.5])
    + Grid(
        "ht", **EAGER, leaf=[Grid("knn", k=[1, 3], window=9), "naive-bayes"], leaf_memory=0.002, leaf_rule="adaptive"
    )
    + Grid("ht", **EAGER, leaf=[TREE, Grid("arf", members=2, base=TREE), Grid("stacked", ensemble=TREE)], memory=0.01),
    "hat": Grid("hat", **EAGER, leaf=["nb-adaptive", "majority"], delta=0.9, memory=[0.01, 1]),
    "efdt": Grid("efdt", **EAGER, review_period=11, memory=[0.01, 1]),
    "sam-knn": Grid("sam-knn", k=[1, 4], limit=60, min_window=8),
    "srp": Grid("srp", **JUMPY, warning_delta=0.95, base=[{"grace_period": 20}, "naive-bayes", "sgd"]),
    "arte": Grid("arte", **JUMPY, **EAGER, window=[7, 500], memory=0.1),
    "sgbt": Grid("sgbt", stages=[3, 1], learning_rate=0.3, cuts=["exact", "sampled"], drift_threshold=2, memory=0.1),
    "oob": Grid("oob", members=3, base=TREE),
    "uob": Grid("uob", members=3, base=TREE),
    "rose": Grid("rose", **JUMPY, warning_delta=0.95, window=30, stored_rows=20, base=TREE),
    "drift-reset": Grid("drift-reset", detector=["ddm", "eddm", "page-hinkley", "hddm-a", "adwin"], threshold=2)
    + Grid("drift-reset", drift_level=1, base=[TREE, Grid("temporal", base="sgd"), "majority"]),
    "temporal": Grid("temporal", labels=[0, 2], differences=True, base=[TREE, Grid("rpl", neurons=[20, 7])])
    + Grid("temporal", base="sgd", lags=[2, 9], trends=[3, 20])
    + Grid("temporal", base=Grid("os-elm", neurons=9, partition=20)),
    "bagging": Grid("bagging", members=3, base=[TREE, "sgd", Grid("stacked", ensemble="naive-bayes", neurons=5)]),
    "adwin-bagging": Grid("adwin-bagging", **JUMPY, base=[TREE, Grid("knn", window=20)]),
    "leveraging-bagging": Grid("leveraging-bagging", **JUMPY, base=[TREE, Grid("bagging", members=2, base="sgd")]),
    "arf": Grid("arf", **JUMPY, warning_delta=0.95, base=[{"grace_period": 20}, "naive-bayes"]),
    "filtered": Grid(
        "filtered", neurons=[20, 5], activation=["relu-inc", "rbf"], base=[TREE, "sgd", Grid("knn", window=9)]
    )
    + Grid("filtered", ratio=1, encoding="index", base=Grid("sgd-f", neurons=7)),
    "stacked": Grid("stacked", ensemble=Grid("lb-ht", **JUMPY, base=TREE), top=["sgd", "naive-bayes"], neurons=[9, 20]),
    "sgd-f": Grid("sgd-f", base__learning_rate=[0.001, 0.01]),
    "knn-f": Grid("knn-f", ratio=2, base={"k": [1, 5], "window": 30}),
    "ht-f": Grid("ht-f", ratio=2, base=EAGER),
    "ht-knn": Grid("ht-knn", **EAGER, leaf__window=25, leaf_rule=["always", "adaptive"]),
    "ht-sgd": Grid("ht-sgd", **EAGER, leaf__loss=["hinge", "log"]),
    "ht-sgd-f": Grid("ht-sgd-f", **EAGER, leaf__ratio=[2, 10]),
    "lb-ht": Grid("lb-ht", **JUMPY, base=EAGER),
    "lb-sgd-f": Grid("lb-sgd-f", **JUMPY),
    "elm": Grid("elm", neurons=[30, 8], train_rows=[50, 260], alpha=[0.1, 2]),
    "os-elm": Grid("os-elm", neurons=[30, 8], partition=[3, 45], decay=[1, 0.9]),
    "ss-elm": Grid("ss-elm", neurons=[30, 8], train_rows=260, neighbours=[2, "auto"]),
    "sos-elm": Grid("sos-elm", neurons=[30, 8], partition=45, power=[1, 2]),
    "ssoe-elm": Grid("ssoe-elm", neurons=[30, 8], partition=120, manifold=[0, 1]),
    "fp-elm": Grid("fp-elm", neurons=[30, 8], partition=17, h_s=0.1, forgetting=["supervised", "drop"]),
    "ssoe-fp-elm": Grid(
        "ssoe-fp-elm", neurons=[70, 8], partition=23, h_s=0.1, h_u=0, forgetting=["hybrid", "unsupervised", "none"]
    ),
}
NOT_RANDOM = {"no-change", "majority", "naive-bayes", "sgd", "knn", "ht-knn", "ht-sgd", "hat", "efdt", "drift-reset"}
NOT_RANDOM |= {"adagrad", "encoded", "refit", "calibrated", "step-knn"}
# Presets whose kernels other names here cover. The pretend GPU is too slow to run those again.
REPEATS = {"ht-f", "ht-sgd", "lb-ht", "lb-sgd-f", "ss-elm", "sos-elm", "fp-elm"}


def subjects():
    for name, learner in LEARNERS.items():
        if "classification" not in learner.tasks:
            continue
        yield pytest.param((name, "cpu"), id=name)
        if any(map(learner.gpu, GRIDS.setdefault(name, Grid(name)).settings())):
            if name not in REPEATS:
                yield pytest.param((name, "pretend"), id=f"{name}-pretend-gpu", marks=pytest.mark.slow)
            yield pytest.param((name, "gpu"), id=f"{name}-gpu", marks=pytest.mark.gpu)


@functools.cache
def trials_of(name, device):
    """The pretend GPU is slow, so it gets only the harder of the two streams."""
    found = contract.trials(GRIDS[name], gpu=device != "cpu")
    assert found
    return found[len(found) // 2 :] if device == "pretend" else found


@pytest.fixture(params=list(subjects()))
def trials(request):
    if request.param[1] == "pretend":
        request.getfixturevalue("pretend_gpu")
    return trials_of(*request.param)


@pytest.mark.parametrize("check", contract.CHECKS)
def test_the_public_checks(trials, check):
    for trial in trials:
        check(trial)


def test_scores_of_probabilities_are_the_same_alone_in_a_bank_and_resumed(trials):
    for trial in trials:
        x, y, _ = mixed_rows(400, len(trial.schema.classes))
        data, schedule = (
            SimpleNamespace(x=x, y=y, texts=None, schema=trial.schema),
            Schedule(400, 0, 0.7, delay=3, periods=7),
        )

        def counts(settings, states=None, until=400):
            evaluation = Evaluation(trial.bank(settings), data, schedule, {"probabilities": True})  # noqa: B023
            if states:
                evaluation.set_state(states)
            while evaluation.row < until:
                evaluation.step(until)
            return evaluation.counts() if evaluation.done else evaluation.get_state()

        together, halfway = counts(trial.settings), counts(trial.settings, until=131)
        last = trial.settings[-1:]
        for found in counts(last), counts(last, halfway[-1:]):
            for name in ("auc", "average_precision", "period_auc", "period_log_loss", "period_brier", "model_bytes"):
                np.testing.assert_array_equal(found[name][0], together[name][-1], name)


def test_without_labels_the_answer_is_class_0(trials):
    for trial in trials:
        assert not drive(trial.bank(), replace(trial.chunk, y=np.full_like(trial.chunk.y, -1))[:150]).any()


def test_a_column_with_no_values_does_no_harm(trials):
    x, y, schema = mixed_rows(400)
    x[:, 2], best = np.nan, 0
    for trial in (trial for trial in trials if trial.schema == schema):
        bank = trial.bank()
        best = max(best, (drive(bank, events(x, y)) == y[:, None])[-100:].mean(axis=0).max())
        assert not bank.diverged().any()
    assert best > (0.2 if trial.settings[0]["learner"] in ("no-change", "majority") else 0.6)


def test_the_seed_matters_to_random_learners_alone(trials):
    differs = any((drive(trial.bank(seed=1), trial.chunk) != trial.expected).any() for trial in trials)
    assert differs == (trials[0].settings[0]["learner"] not in NOT_RANDOM)
