"""Who sits on a committee. A change to the default voters is a new version of the learner."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any

from learners.declaration import GpuPath, completed
from learners.params import Setting
from learners.rows import composed_path, declared


def _each(learner: str, **axes: Sequence[Any]) -> list[Setting]:
    return [{"learner": learner, **dict(zip(axes, one, strict=True))} for one in itertools.product(*axes.values())]


@cache
def default_voters(lagged: bool = True) -> list[Setting]:
    sigmoid = _each("rpl", activation=["sigmoid"], neurons=[400], learning_rate=[0.003, 0.01, 0.03, 0.1, 0.3])
    relu = _each("rpl", activation=["relu"], neurons=[400], learning_rate=[0.0003, 0.001, 0.003, 0.01, 0.03])
    linear = _each("sgd", learning_rate=[0.001, 0.01, 0.1])
    forest = _each("arf")
    voters = [*sigmoid, *relu, *linear, *forest, *_each("knn", k=[1, 3, 10], window=[30, 200, 1000, 5000])]
    voters += [{"learner": name} for name in ("no-change", "majority", "naive-bayes", "hat", "lb-ht", "srp", "fp-elm")]
    if lagged:
        voters += _each("temporal", base=[*sigmoid[1:4], *relu[1:4], *linear, *forest], labels=[2], differences=[True])
    return [completed(voter) for voter in voters]


def voters_of(setting: Setting) -> list[Setting]:
    return setting.get("voters") or default_voters(setting["lagged"])


def family_of(voter: Setting) -> str:
    return f"lagged {voter['base']['learner']}" if voter["learner"] == "temporal" else voter["learner"]


def gpu_path(voter: Setting) -> GpuPath | None:
    """Trees and ensembles need hundreds of settings to fill a GPU, so as voters they stay on the CPU."""
    path = declared(voter).gpu(voter)
    composed = composed_path({"learner": "naive-bayes"})
    return None if path and composed and path.bank == composed.bank else path


def banks_of(voters: Sequence[Setting], gpu: bool) -> list[list[int]]:
    """The positions of the voters that run together."""
    banks: dict[Hashable, list[int]] = defaultdict(list)
    for j, voter in enumerate(voters):
        learner = declared(voter)
        banks[gpu and gpu_path(voter), learner.bank, learner.sharing(voter)[0]].append(j)
    return list(banks.values())
