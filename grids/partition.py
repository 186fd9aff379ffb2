"""Partitioning settings into banks that keep shared work together and cost about the same."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from learners.declaration import Cost
from learners.params import Setting
from learners.registry import find_learner
from learners.schema import Schema

_FREE = Cost(0)
MAX_SETTINGS = 4096  # in a bank
WORTH_SPLITTING = 0.7  # the largest share of a bank's cost that its larger half may keep


@dataclass(frozen=True)
class Family:
    """Settings that could form one bank, ordered so that neighbours share the most."""

    members: np.ndarray  # positions in the list of settings
    costs: np.ndarray  # a row of Cost for each
    depths: np.ndarray  # how many sharing keys each has in common with the one before
    grain: int
    gpu: bool

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, part: slice) -> "Family":
        return replace(self, members=self.members[part], costs=self.costs[part], depths=self.depths[part])

    def only(self, wanted: np.ndarray) -> "Family":
        """The family of just those members whose entry in `wanted` is true."""
        kept = np.flatnonzero(wanted[self.members])
        if not len(kept):
            return self[:0]
        depths = np.minimum.reduceat(self.depths[: kept[-1] + 1], np.concatenate([[0], kept[:-1] + 1]))
        return replace(self, members=self.members[kept], costs=self.costs[kept], depths=depths)

    @property
    def cost(self) -> float:
        """The time of all members as one bank, in nanoseconds per row."""
        return self.costs[:, 0].sum() + self._shared(1).sum()

    @property
    def memory(self) -> float:
        return self.costs[:, 2].sum() + self._shared(3).sum()

    @property
    def shares(self) -> np.ndarray:
        """Each member's share of the bank's time."""
        own = self.costs[:, 0]
        shared = self.costs[:, 1]
        starts = self.group_starts
        paid = self._shared(1) / np.maximum(np.add.reduceat(shared, np.flatnonzero(starts)), 1e-9)
        return (own + shared * paid[starts.cumsum() - 1]) / self.cost

    @property
    def group_starts(self) -> np.ndarray:
        """Which members begin a run that pays its shared cost once."""
        return np.concatenate([[True], self.depths[1:] < 2])

    def fitting(self, cost: float) -> int:
        """How many of the first members make a bank within this cost."""
        most = self[: int(np.searchsorted(self.costs[:, 0].cumsum(), cost)) + 1]
        return int(np.searchsorted(_running_cost(most.costs, most.group_starts), cost, "right"))

    def _shared(self, column: int) -> np.ndarray:
        return np.maximum.reduceat(self.costs[:, column], np.flatnonzero(self.group_starts))


def families(settings: Sequence[Setting], schema: Schema, extra: Cost = _FREE, gpu: bool = False) -> list[Family]:
    """Group the settings. `extra` is what each costs outside its bank, for its scores."""
    groups: dict[tuple[Hashable, ...], dict[tuple[Hashable, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
    costs = np.empty((len(settings), 4))
    for i, setting in enumerate(settings):
        learner = find_learner(setting["learner"])
        keys = learner.sharing(setting)
        groups[learner.gpu(setting) if gpu else None, learner.bank, keys[0]][keys].append(i)
        costs[i] = learner.cost(setting, schema)
    costs += extra

    found = []
    for (gpu_path, *_), group in groups.items():
        members = []
        depths = []
        previous: tuple[Hashable, ...] = ()
        for keys in sorted(group, key=lambda keys: [_sortable(key) for key in keys]):
            common = next((d for d, (a, b) in enumerate(zip(keys, previous, strict=False)) if a != b), len(previous))
            members += group[keys]
            depths += [common] + [len(keys)] * (len(group[keys]) - 1)
            previous = keys
        grain = find_learner(settings[members[0]]["learner"]).grain
        found.append(Family(np.array(members), costs[members], np.array(depths), grain, gpu_path is not None))
    return found


def split(family: Family, cost: float, memory: float, worth: float = WORTH_SPLITTING) -> Iterator[Family]:
    """Halve a family until each bank fits in `memory`, and is within `cost` or would gain little from halving."""
    crowded = len(family) > MAX_SETTINGS or family.memory > max(memory, 1.25 * family.costs[:, 3].max())
    if len(family) > 1 and (crowded or family.cost > cost):
        at = _best_cut(family, worth, forced=crowded)
        if at is not None:
            yield from split(family[:at], cost, memory, worth)
            yield from split(family[at:], cost, memory, worth)
            return
    yield family


def _best_cut(family: Family, worth: float, forced: bool) -> int | None:
    """Where to split a family in two: as evenly as possible, and where the least shared work is lost."""
    starts = family.group_starts
    left = _running_cost(family.costs, starts)[:-1]
    right = _running_cost(family.costs[::-1], np.roll(starts, -1)[::-1])[-2::-1]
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


def _running_cost(costs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The cost of a bank of the first member, of the first two, and so on."""
    lift = starts.cumsum() * (costs[:, 1].max() + 1)  # so that the running maximum starts afresh in each group
    largest = np.maximum.accumulate(costs[:, 1] + lift) - lift
    return (costs[:, 0] + np.where(starts, largest, np.diff(largest, prepend=0))).cumsum()


def _sortable(key: Hashable) -> tuple[float, str]:
    return (key, "") if isinstance(key, int | float) else (0, repr(key))
