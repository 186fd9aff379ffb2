"""The voters of a committee. A change to the default voters is a new version of the learner."""

import itertools
import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from learners.committee.limits import is_affordable
from learners.declaration import TASK, completed
from learners.params import Setting
from learners.schema import CLASSIFICATION, Schema

# A week of days, a year of months, and a day and a week of hours and half hours; some with the row before them.
_SEASONS = [7, 8, 12, 23, 24, 25, 48, 49, 167, 168, 169, 336]
_TRENDS = [10, 50]


def _product(learner: str, **axes: Sequence[Any]) -> list[Setting]:
    """A setting for each combination of the axes' values."""
    return [
        {"learner": learner, **dict(zip(axes, values, strict=True))} for values in itertools.product(*axes.values())
    ]


@cache
def default_voters(lagged: bool = True, task: str = CLASSIFICATION, raw: bool = False) -> list[Setting]:
    """The voters of a committee that names none. With `lagged`, some also see the latest labels.

    Those for a `raw` stream, which has keys, text or dates, see its encoded features.
    """
    plain, temporal = _classifiers() if task == CLASSIFICATION else _regressors()
    temporal = temporal if lagged else []
    voters = _for_raw(plain, temporal) if raw else plain + temporal
    return [completed(voter, task) for voter in voters]


def voters_of(setting: Setting, schema: Schema) -> list[Setting]:
    """A committee's voters on a stream: those that it names, or the default ones that can pay their way."""
    return setting.get("voters") or _affordable_voters(setting["lagged"], schema.weighing(math.inf))


def possible_voters(setting: Setting) -> list[Setting]:
    """All that a committee may have, on one stream or another."""
    task = setting.get(TASK.name, CLASSIFICATION)
    defaults = (default_voters(setting.get("lagged", True), task, raw) for raw in (False, True))
    return setting.get("voters") or [voter for voters in defaults for voter in voters]


@lru_cache(64)
def _affordable_voters(lagged: bool, schema: Schema) -> list[Setting]:
    return [voter for voter in default_voters(lagged, schema.task, schema.is_raw) if is_affordable(voter, schema)]


def _classifiers() -> tuple[list[Setting], list[Setting]]:
    """The plain voters, and the lagged ones."""
    sigmoid = _product("rpl", activation=["sigmoid"], neurons=[400], learning_rate=[0.003, 0.03, 0.3])
    relu = _product("rpl", activation=["relu"], neurons=[400], learning_rate=[0.0003, 0.003, 0.03])
    linear = _product("sgd", learning_rate=[0.001, 0.01, 0.1])
    logistic = [{"learner": "adagrad"}, {"learner": "adagrad", "learning_rate": 0.5, "numbers": 1.0}]
    hasty = {"learner": "adagrad", "learning_rate": 1.0, "numbers": 1.0, "fade": 0.99}
    forest = {"learner": "arf"}
    boosted = {"learner": "refit"}
    plain: list[Any] = [*sigmoid, *relu, *linear, *logistic, hasty, forest, boosted]
    plain += _product("knn", k=[1, 3, 10], window=[30, 200, 1000, 5000])
    plain += _product("step-knn", k=[1, 3, 10], window=[2000])
    plain += [{"learner": name} for name in ("no-change", "majority", "naive-bayes", "srp", "fp-elm")]
    bases = [sigmoid[1], *linear[1:], logistic[1], forest, boosted]
    return plain, _product("temporal", base=bases, labels=[2], differences=[True], trends=[_TRENDS])


def _regressors() -> tuple[list[Setting], list[Setting]]:
    """The plain voters, and the lagged ones."""
    linear, recent, latest = _product("rls", forgetting=[1.0, 0.99, 0.9])
    wide = {"learner": "rls", "neurons": 100, "forgetting": 0.99}
    narrow = {"learner": "rls", "neurons": 50, "forgetting": 1.0}
    layer: dict[str, list[Any]] = {"neurons": [400], "momentum": [0.0]}
    slow, brisk, hasty = _product("rpl", **layer, activation=["relu"], learning_rate=[0.1, 0.5, 1.0])
    smooth = _product("rpl", **layer, activation=["sigmoid"], learning_rate=[0.1, 0.5])
    steps = _product("sgd", learning_rate=[0.1, 1.0])
    forest = _forest()
    fading_means = _forest(leaf="mean", grace_period=70, fading=20.0)
    voters = [linear, recent, latest, wide, slow, brisk, hasty, *smooth, *steps, {"learner": "refit"}]
    voters += _product("knn", k=[1, 3, 10, 30], window=[2000])
    voters += [_forest(leaf="mean", grace_period=20, fading=10.0, subspace=1.0)]
    voters += _product("chained", first=[linear, slow], second=[forest])
    voters += _product("chained", first=[forest], second=[fading_means, smooth[1], {"learner": "mean"}])
    voters += _product("chained", first=[forest], second=[brisk, recent], passes=["prediction"])
    lagged = [{"learner": "no-change"}, *_product("temporal", base=[narrow], differences=[True])]
    lagged += _product("temporal", base=[linear | {"forgetting": 0.999}, forest], differences=[True], change=[True])
    lagged += _product("temporal", base=[linear | {"forgetting": 0.9999}, forest], lags=[_SEASONS], change=[True])
    return voters, lagged


def _for_raw(plain: list[Setting], lagged: list[Setting]) -> list[Setting]:
    """The sparse linear voters, the plain ones behind `encoded`, and the lagged ones as they are.

    Among the many encoded features, the classifiers' forests and long windows cost more than they give.
    """
    sparse = _product("adagrad", learning_rate=[0.3], numbers=[0.5])
    encoded = _product("adagrad", learning_rate=[0.1], numbers=[0.3, 1.0])
    baselines = [voter for voter in plain if voter["learner"] in ("no-change", "majority")]
    for voter in plain:
        if voter not in baselines and voter["learner"] not in ("srp", "step-knn") and voter.get("window") != 5000:
            encoded.append(voter)
    lagged = [voter for voter in lagged if voter.get("base") != {"learner": "arf"}]
    return [*sparse, *baselines, *_product("encoded", base=encoded), *lagged]


def _forest(**tree: Any) -> Setting:
    base = {"learner": "ht", "grace_period": 30, "subspace": 0.7, "memory": 16.0, **tree}
    return {"learner": "bagging", "members": 10, "poisson": 2.0, "base": base}
