"""Learners that work a row at a time, any of which can stand inside another."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from learners.declaration import Learner
from learners.params import Setting
from learners.schema import Schema


@dataclass(frozen=True, kw_only=True)
class Part(Learner):
    """The first two sharing keys name its kind and what several settings must agree on to be one model."""

    model: str  # "module:Class" of its Model
    size: Callable[[Setting, Schema], int]  # the most bytes of one instance; results depend on it, through leaf_memory
    bank: str = "learners.rows.bank:RowBank"


def part_of(setting: Setting) -> Part:
    from learners.registry import find_learner

    part = find_learner(setting["learner"])
    assert isinstance(part, Part)
    return part


def sharing_of(setting: Setting) -> tuple[Hashable, ...]:
    return part_of(setting).sharing(setting)


def whole_cost(setting: Setting, schema: Schema) -> tuple[float, float]:
    """Nanoseconds per row and bytes, for a setting that shares nothing."""
    cost = part_of(setting).cost(setting, schema)
    return cost.own + cost.shared, cost.own_bytes + cost.shared_bytes
