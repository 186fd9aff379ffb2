"""What the planner knows about a learner. Declarations import no kernels, so reading them is quick."""

import pkgutil
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from learners.bank import Bank
from learners.params import Param, Setting
from learners.schema import Schema


class Cost(NamedTuple):
    """A rough price of one setting. A bank pays the sum of its settings' own costs and their largest shared one."""

    own: float  # nanoseconds of one core per row
    shared: float = 0.0
    own_bytes: float = 0.0
    shared_bytes: float = 0.0


class GpuPath(NamedTuple):
    bank: str  # "module:Class"
    key: Hashable = None  # settings in one GPU bank must agree on this, as well as on their first sharing key


@dataclass(frozen=True)
class Learner:
    name: str
    summary: str
    bank: str  # "module:Class", imported when first built
    cost: Callable[[Setting, Schema], Cost]
    params: tuple[Param, ...] = ()
    # Keys from coarse to fine. Settings may share a bank if the first is equal, and share more with each further one.
    sharing: Callable[[Setting], tuple[Hashable, ...]] = lambda setting: (None,)
    gpu: Callable[[Setting], GpuPath | None] = lambda setting: None
    grain: int = 1  # banks are most efficient with a multiple of this many settings
    version: int = 1  # part of a cell's identity: raise it when predictions change

    def build(self, settings: Sequence[Setting], schema: Schema, seed: int, gpu: bool = False) -> Bank:
        path = self.gpu(settings[0]) if gpu else None
        return pkgutil.resolve_name(path.bank if path else self.bank)(settings, schema, seed)
