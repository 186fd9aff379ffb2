"""Partitioning settings into banks that keep shared work together and cost about the same."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from learners.declaration import Cost, GpuPath
from learners.families import SHARED_BYTES, Family, group_settings, running_cost
from learners.params import Setting
from learners.registry import learner_of
from learners.schema import Schema

_FREE = Cost(0)
MAX_SETTINGS = 4096  # in a bank
WORTH_SPLITTING = 0.7  # the largest share of a bank's cost that its larger half may keep


def families(settings: Sequence[Setting], schema: Schema, extra: Cost = _FREE, gpu: bool = False) -> list[Family]:
    """Group the settings. `extra` is what each costs outside its bank, for its scores."""
    found = group_settings(settings, schema, learner_of, _gpu_path if gpu else None)
    return [replace(family, costs=family.costs + extra) for family in found]


def _gpu_path(setting: Setting) -> GpuPath | None:
    return learner_of(setting).gpu(setting)


def split(family: Family, cost: float, memory: float, worth: float = WORTH_SPLITTING) -> Iterator[Family]:
    """Halve a family until each bank fits in `memory`, and is within `cost` or would gain little from halving."""
    too_large = len(family) > MAX_SETTINGS or family.memory > max(memory, 1.25 * family.costs[:, SHARED_BYTES].max())
    if len(family) > 1 and (too_large or family.cost > cost):
        at = _best_cut(family, worth, forced=too_large)
        if at is not None:
            yield from split(family[:at], cost, memory, worth)
            yield from split(family[at:], cost, memory, worth)
            return
    yield family


def halve(family: Family, worth: float) -> list[Family]:
    """The two halves of a family, or just itself if the larger would keep more than this share of its cost."""
    at = _best_cut(family, worth, forced=False) if len(family) > 1 else None
    return [family] if at is None else [family[:at], family[at:]]


def _best_cut(family: Family, worth: float, forced: bool) -> int | None:
    """Where to split a family in two: as evenly as possible, and where the least shared work is lost."""
    starts = family.group_starts
    left = running_cost(family.costs, starts)[:-1]
    ends = np.roll(starts, -1)
    right = running_cost(family.costs[::-1], ends[::-1])[-2::-1]
    larger = np.maximum(left, right)
    depths = family.depths[1:]
    cuts = np.arange(1, len(family))
    for depth in np.unique(depths):
        allowed = depths <= depth
        if depth == depths.max():
            allowed &= (depths < depth) | (cuts % family.grain == 0)
        if allowed.any() and larger[allowed].min() <= worth * family.cost:
            return int(cuts[allowed][larger[allowed].argmin()])
    return len(family) // 2 if forced else None
