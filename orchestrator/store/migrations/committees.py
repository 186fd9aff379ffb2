"""Committees of release 0.2.0, which keep the voters and the blend that they had."""

from collections.abc import Iterator
from typing import Any

from learners.declaration import built_in, completed
from learners.params import Setting, map_inner


def first_voters(lagged: bool) -> list[Setting]:
    """The default voters of version 1."""
    layer = {"learner": "rpl", "neurons": 400}
    sigmoid = [layer | {"activation": "sigmoid", "learning_rate": rate} for rate in (0.003, 0.01, 0.03, 0.1, 0.3)]
    relu = [layer | {"activation": "relu", "learning_rate": rate} for rate in (0.0003, 0.001, 0.003, 0.01, 0.03)]
    linear = [{"learner": "sgd", "learning_rate": rate} for rate in (0.001, 0.01, 0.1)]
    forest = {"learner": "arf"}
    voters: list[dict[str, Any]] = [*sigmoid, *relu, *linear, forest]
    voters += [{"learner": "knn", "k": k, "window": window} for k in (1, 3, 10) for window in (30, 200, 1000, 5000)]
    voters += [{"learner": name} for name in ("no-change", "majority", "naive-bayes", "hat", "lb-ht", "srp", "fp-elm")]
    for base in (*sigmoid[1:4], *relu[1:4], *linear, forest) if lagged else ():
        voters.append({"learner": "temporal", "base": base, "labels": 2, "differences": True})
    return [completed(voter) for voter in voters]


def with_first_committees(setting: Setting, version: str) -> tuple[Setting, str]:
    """A stored setting and its version, with each committee of version 1 spelled out as one of today."""
    versions = iter(version.split(" "))
    kept: list[str] = []
    return _spelled_out(setting, versions, kept), " ".join([*kept, *versions])


def _spelled_out(setting: Setting, versions: Iterator[str], kept: list[str]) -> Setting:
    """Go through a setting in the order of its version's parts, and add each of those to `kept`."""
    learner = built_in(setting)
    version = next(versions, None)
    if version is None:
        return setting
    if learner and learner.name == "committee" and learner.version != 1 and version == "1":
        voters = setting.get("voters") or first_voters(setting["lagged"])
        setting = {name: value for name, value in setting.items() if name != "lagged"}
        setting |= {"voters": voters, "blend": "simple"}
        version = "2"
    kept.append(version)
    if learner is None:
        return setting
    for name in (name for name in learner.nested if name in setting):
        setting = setting | {name: map_inner(lambda inner: _spelled_out(inner, versions, kept), setting[name])}
    for implied in learner.implied(setting):
        _spelled_out(implied, versions, kept)
    return setting
