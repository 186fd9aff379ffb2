"""Streams of points and pictures in the plane."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from learners.errors import InputError
from learners.params import Param
from orchestrator.streams.data import Rows
from orchestrator.streams.generators.base import Generator, plain_schema, random_sources
from orchestrator.streams.options import RowNumbers


class Location(Generator):
    """A bright spot on a noisy grid of pixels, in the class of the region where its centre lies.

    Marrón et al. name such streams LOC1 and LOC2 without defining them, so this definition is our own.
    """

    params = (
        Param("side", int, 5, "pixels along each edge", low=2, high=100),
        Param("regions", int, 2, "regions along each edge; the classes number its square", low=2, high=30),
        Param("noise", float, 0.2, "standard deviation of the noise in each pixel", low=0, high=1_000),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._centres, self._specks = random_sources(seed, 2)
        self.schema = plain_schema(setting["side"] ** 2, setting["regions"] ** 2)
        self._pixels = (np.arange(setting["side"]) + 0.5) / setting["side"]
        self._regions = setting["regions"]
        self._noise = setting["noise"]

    def sample(self, concepts: np.ndarray) -> Rows:
        centres = self._centres.random((len(concepts), 2))
        down, across = np.exp(-0.5 * ((self._pixels - centres.T[:, :, None]) / 0.1) ** 2)
        x = (down[:, :, None] * across[:, None, :]).reshape(len(concepts), -1)
        x += self._noise * self._specks.standard_normal(x.shape)
        return x, (centres * self._regions).astype(int) @ [self._regions, 1]


class Shifts(Param):
    def check(self, value: Any, owner: str) -> Any:
        offset = Param("a shift's offset", float, 0, "")
        kinds = Param("a shift's row", int, 0, "", low=0), offset, offset
        try:
            shifts = [[kind.check(part, owner) for kind, part in zip(kinds, shift, strict=True)] for shift in value]
        except (TypeError, ValueError):
            raise InputError(f"{owner}: shifts must be a list of [row, dx, dy], not {value!r}.") from None
        if len({row for row, _, _ in shifts}) < len(shifts):
            raise InputError(f"{owner}: two shifts start at one row. Remove one of them.")
        return sorted(shifts)


class Moons(Generator):
    """Two interleaved half circles, which may exchange their classes and move."""

    params = (
        Param("noise", float, 0.15, "standard deviation of the noise in each coordinate", low=0, high=1_000),
        RowNumbers("swaps", int, [], "the rows at which the classes are exchanged", low=1),
        Shifts("shifts", list, [], "[row, dx, dy]: the offset of the points from that row on"),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._places, self._specks = random_sources(seed, 2)
        self.schema = plain_schema(2, 2)
        self._noise = setting["noise"]
        self._swaps = setting["swaps"]
        self._starts = [row for row, _, _ in setting["shifts"]]
        self._offsets = np.array([[0.0, 0.0], *(offset for _, *offset in setting["shifts"])])
        self.drifts = [*self._swaps, *self._starts]

    def sample(self, concepts: np.ndarray) -> Rows:
        coin, along = self._places.random((len(concepts), 2)).T
        lower = coin < 0.5
        x = np.column_stack([np.cos(np.pi * along), np.sin(np.pi * along)])
        x[lower] = [1, 0.5] - x[lower]
        x += self._noise * self._specks.standard_normal(x.shape)
        x += self._offsets[np.searchsorted(self._starts, concepts, side="right")]
        return x, (lower + np.searchsorted(self._swaps, concepts, side="right")) % 2
