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


@dataclass(frozen=True)
class Learner:
    name: str
    summary: str
    bank: str  # "module:Class", imported when first built
    cost: Callable[[Setting, Schema], Cost]
    params: tuple[Param, ...] = ()
    # Keys from coarse to fine. Settings may share a bank if the first is equal, and share more with each further one.
    sharing: Callable[[Setting], tuple[Hashable, ...]] = lambda setting: (None,)
    grain: int = 1  # banks are most efficient with a multiple of this many settings
    version: int = 1  # part of a cell's identity: raise it when predictions change

    def build(self, settings: Sequence[Setting], schema: Schema, seed: int) -> Bank:
        return pkgutil.resolve_name(self.bank)(settings, schema, seed)
