"""Row learners on a GPU. Each model of a CPU bank gets a twin on the device, and state passes through the CPU's."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from learners.bank import Chunk, State
from learners.gpu import DeviceArray, to_device
from learners.gpu.bank import GpuBank
from learners.params import Setting
from learners.rows.bank import RowBank
from learners.rows.model import Models
from learners.schema import Schema


class Events:
    """A chunk whose labels and flags are on the device too."""

    def __init__(self, chunk: Chunk) -> None:
        self.host, self.y, self.new = chunk, to_device(chunk.y, np.int32), to_device(chunk.new)


class Twin(ABC):
    widest: int  # as for GpuBank

    def __init__(self, model: Any, columns: np.ndarray) -> None:
        """`columns` tells where each of the model's outputs goes among the bank's predictions."""
        self.model, self.columns = model, to_device(columns, np.int64)

    @abstractmethod
    def advance(self, x: DeviceArray, events: Events, out: DeviceArray) -> None:
        """x is float64, and may have more columns than the model reads."""

    @abstractmethod
    def upload(self) -> None: ...

    @abstractmethod
    def download(self) -> None: ...


def twins(models: Models, columns: np.ndarray) -> Iterator[Twin]:
    start = 0
    for model in models.models:
        yield pkgutil.resolve_name(model.twin)(model, columns[start : start + len(model.votes)])
        start += len(model.votes)


class GpuRowBank(GpuBank):
    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        self.host = RowBank(settings, schema, seed)  # never advanced, so never compiled
        self.twins = list(twins(self.host.roots, self.host.order))
        self.widest = max(twin.widest for twin in self.twins)
        self._upload()

    def advance_piece(self, chunk: Chunk, out: DeviceArray) -> None:
        x, events = to_device(chunk.x), Events(chunk)
        for twin in self.twins:
            twin.advance(x, events, out)

    def get_state(self) -> list[State]:
        return self._downloaded().get_state()

    def set_state(self, states: Sequence[State]) -> None:
        self.host.set_state(states)
        self._upload()

    def diverged(self) -> np.ndarray:
        return self._downloaded().diverged()

    def _upload(self) -> None:
        for twin in self.twins:
            twin.upload()

    def _downloaded(self) -> RowBank:
        for twin in self.twins:
            twin.download()
        return self.host
