"""The base class of generators.

Each kind of random draw has a NumPy generator of its own, consumed in row order. So the rows do not depend on how
many are drawn at a time, and a short stream is a prefix of a longer one.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from learners.params import Param
from learners.schema import Column, Schema
from orchestrator.streams.data import Rows

GENERATED_ROWS = 100_000
_ENTROPY = 0x5354524D  # keeps a stream's draws apart from those of a learner with the same seed


class Generator(ABC):
    """An endless stream. A subclass declares `params`, and sets `schema` when it is built."""

    params: ClassVar[tuple[Param, ...]]
    usual_rows: ClassVar[int] = GENERATED_ROWS
    schema: Schema
    drifts: Sequence[int] = ()  # the rows at which it changes
    _drawn = 0

    @abstractmethod
    def __init__(self, setting: Mapping[str, Any], seed: int) -> None: ...

    def notices(self, rows: int) -> list[str]:
        """What to tell the user about a stream of this many rows."""
        return []

    def concepts(self, count: int) -> np.ndarray:
        """Move on by `count` rows, and give what decides the distribution of each: by default, its number."""
        self._drawn += count
        return np.arange(self._drawn - count, self._drawn)

    @abstractmethod
    def sample(self, concepts: np.ndarray) -> Rows:
        """A fresh row from each of these distributions."""

    def draw(self, count: int) -> Rows:
        """The next `count` rows."""
        return self.sample(self.concepts(count))


def random_sources(seed: int, count: int, purpose: int = 0) -> list[np.random.Generator]:
    """Independent random generators. What wraps or mixes generators takes its own, under another `purpose`."""
    return np.random.default_rng([_ENTROPY + purpose, seed]).spawn(count)


def plain_schema(features: int, classes: int, categories: tuple[str, ...] | None = None) -> Schema:
    return Schema(tuple(Column(f"x{i}", categories) for i in range(features)), numbered(classes))


def numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))
