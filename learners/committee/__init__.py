"""The committee: many settings vote, and a small model learns online whom to believe."""

import pkgutil
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from learners.bank import Bank
from learners.committee.voters import banks_of, gpu_path, voters_of
from learners.declaration import Cost, GpuPath, Learner
from learners.params import Param, Setting
from learners.rows import declared
from learners.schema import Schema


def _cost(setting: Setting, schema: Schema) -> Cost:
    voters = voters_of(setting)
    classes = len(schema.classes)
    shared: dict[Hashable, tuple[float, float]] = {}
    time = 10.0 * len(voters) * classes
    size = 2.0**25
    for bank, members in enumerate(banks_of(voters, gpu=False)):
        for voter in (voters[j] for j in members):
            cost = declared(voter).cost(voter, schema)
            key = (bank, declared(voter).sharing(voter)[:2])
            shared[key] = max(shared.get(key, (0, 0)), (cost.shared, cost.shared_bytes))
            time = time + cost.own
            size = size + cost.own_bytes
    time = time + sum(one[0] for one in shared.values())
    size = size + sum(one[1] for one in shared.values())
    return Cost(len(voters) * (20 + 2 * classes), time, 16 * len(voters) * (classes + 2), size)


def _gpu(setting: Setting) -> GpuPath | None:
    banks = sorted({path.bank for voter in voters_of(setting) if (path := gpu_path(voter))})
    return GpuPath(banks[0], "committee", others=tuple(banks[1:])) if banks else None


@dataclass(frozen=True)
class _Committee(Learner):
    def build(self, settings: Sequence[Setting], schema: Schema, seed: int, gpu: bool = False) -> Bank:
        return pkgutil.resolve_name(self.bank)(settings, schema, seed, gpu)


COMMITTEE = _Committee(
    name="committee",
    summary="Many settings vote, and a small model learns online whom to believe. It needs no tuning.",
    bank="learners.committee.bank:CommitteeBank",
    cost=_cost,
    params=(
        Param("voters", dict, None, "Any grid, in place of the default voters.", choices=("default",), many=True),
        Param("lagged", bool, True, "Whether some default voters see the latest labels.", when=("voters", (None,))),
        Param("step", float, 0.15, "How fast the voters' weights move.", above=0, high=100),
        Param("fade", float, 0.9999, "What each label leaves of the past gradients and mistakes.", above=0, high=1),
    ),
    sharing=lambda setting: (repr(setting.get("voters")), None),
    gpu=_gpu,
    implied=lambda setting: [] if "voters" in setting else voters_of(setting),
)
