"""Compositions of row learners on a GPU: a block of threads for each setting, and a warp for each member.

Each setting is a CPU model that never runs. It has small pools, which are copied to the device and back, so state has
one layout on both. When a tree nearly fills its pool, the setting's state moves to a model with larger ones.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from learners.bank import Chunk, State
from learners.gpu import DeviceArray, cupy, launch_blocks, read_source, to_device, to_host
from learners.params import Setting
from learners.rows import raises_alarms
from learners.rows.bank import RowBank, alarm_records
from learners.rows.model import RowModel
from learners.schema import Schema
from learners.scores import GpuBank

SOURCE = Path(__file__).with_name("composed.cu")
MOST_WARPS = 12  # of a block, which leaves each thread 168 registers
FIRST_LEAVES = 32
_ALIGNMENT = 128  # bytes
_TYPES = {
    "double": np.float64,
    "float": np.float32,
    "i64": np.int64,
    "int": np.int32,
    "unsigned": np.uint32,
    "bool": bool,
}


class ComposedBank(GpuBank):
    """Settings whose compositions have one type on the device."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        members = max(map(_members, settings))
        self.warps = -(-members // -(-members // MOST_WARPS))  # as few as need no more turns
        self.residents = [Resident(setting, schema, seed, self.warps) for setting in settings]
        self.resetting = np.array([raises_alarms(setting) for setting in settings])
        self.widest = len(schema.columns)
        self.stamp = 1

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, DeviceArray]]:
        self.alarms = [np.zeros((0, len(self.settings)), np.int32)]
        yield from super().score_chunk(chunk)
        self.records = alarm_records(np.concatenate(self.alarms), self.resetting) if self.resetting.any() else []

    def score_piece(self, piece: Chunk) -> DeviceArray:
        library = cupy()
        count = len(self.settings)
        classes = len(self.schema.classes)
        events = to_device(piece.x, np.float64), to_device(piece.y, np.int32), *map(to_device, (piece.new, piece.asked))
        scores = library.zeros((len(piece), classes, count), np.float64)
        reached = library.zeros(count, np.int64)
        alarms = library.zeros((len(piece), count), np.int32)
        shape = (*piece.x.shape, classes, self.stamp)
        macros = {"MODEL": device_type(self.residents[0].root), "THREADS": 32 * MOST_WARPS}
        while True:
            places = to_device(np.array([one.place for one in self.residents]))
            cramped = library.zeros(count, np.int32)
            arguments = places, *events, *shape, reached, cramped, alarms, scores
            launch_blocks(SOURCE, "drive", count, 32 * self.warps, arguments, **macros)
            growing = np.flatnonzero(to_host(cramped))
            if not len(growing):
                break
            for i in growing.tolist():
                self._restore(i, self.residents[i].downloaded().get_state()[0])
        self.stamp += len(piece)
        self.alarms += [to_host(alarms)] if self.resetting.any() else []
        return scores

    def get_state(self) -> list[State]:
        return [one.downloaded().get_state()[0] for one in self.residents]

    def set_state(self, states: Sequence[State]) -> None:
        for i, state in enumerate(states):
            self._restore(i, state)

    def diverged(self) -> np.ndarray:
        return np.array([one.downloaded().diverged()[0] for one in self.residents])

    def _restore(self, i: int, state: State) -> None:
        del self.residents[i].memory  # so that the old pools and the new need not fit at once
        self.residents[i] = Resident(self.settings[i], self.schema, self.seed, self.warps, state)


class Resident:
    """One setting in one piece of device memory: its struct, its arrays, and scratch for each warp."""

    def __init__(self, setting: Setting, schema: Schema, seed: int, warps: int, state: State | None = None) -> None:
        trees = (sizes for name, sizes in (state or {}).items() if name.endswith("sizes"))  # their nodes and leaves
        leaves = max((int((sizes * [1, 2]).max(initial=0)) for sizes in trees), default=0) + 2 * max(2, *schema.sizes)
        self.host = RowBank([setting], schema, seed, leaves=max(FIRST_LEAVES, leaves))  # twice as many, and two splits
        if state:
            self.host.set_state([state])
        (self.root,) = self.host.roots.models
        values = list(_values(self.root, type(self.root).__name__, iter(self.root.inner)))
        self.arrays = [value for value in values if value.ndim]
        words = sum(1 + value.ndim for value in values)
        sizes = np.array([8 * words, *(array.nbytes for array in self.arrays)])
        self.bounds = np.cumsum(-(-sizes // _ALIGNMENT) * _ALIGNMENT)
        stride = len(schema.classes) + _scratch(self.root)
        self.memory = cupy().empty(int(self.bounds[-1]) + 8 * stride * warps, np.uint8)
        self.place = self.memory.data.ptr, self.memory.data.ptr + self.bounds[-1], stride

        image = np.zeros(self.bounds[-1], np.uint8)
        addresses = iter(self.memory.data.ptr + self.bounds)
        struct = [(next(addresses), *value.shape) if value.ndim else (value.view(np.int64),) for value in values]
        image[: 8 * words].view(np.int64)[:] = [word for field in struct for word in field]
        for array, copy in self._places_in(image):
            copy[...] = array
        self.memory[: len(image)].set(image)

    def downloaded(self) -> RowBank:
        for array, copy in self._places_in(to_host(self.memory[: int(self.bounds[-1])])):
            array[...] = copy
        return self.host

    def _places_in(self, image: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for array, start in zip(self.arrays, self.bounds, strict=False):
            yield array, image[start : start + array.nbytes].view(array.dtype).reshape(array.shape)


def device_type(model: RowModel | None) -> str:
    """Such as Bagging<Tree<NoLearner>>."""
    if model is None:
        return "NoLearner"
    name = type(model).__name__
    inner = iter(model.inner)
    types = [device_type(next(inner, None)) for kind, _ in _fields(name) if not _known(kind)]
    return f"{name}<{', '.join(types)}>" if types else name


def _values(owner: Any, struct: str, inner: Iterator[RowModel]) -> Iterator[np.ndarray]:
    """The arrays and numbers of an object, in the order of its struct."""
    for kind, name in _fields(struct):
        array = re.fullmatch(r"Array<(\w+), (\d)>", kind)
        if array:
            value = getattr(owner, name)
            assert (value.dtype, value.ndim) == (np.dtype(_TYPES[array[1]]), int(array[2])), f"{struct}.{name}"
            yield value
        elif kind in ("i64", "double"):
            yield np.array(getattr(owner, name), _TYPES[kind])
        elif _known(kind):
            yield from _values(getattr(owner, name), kind, inner)
        elif model := next(inner, None):
            yield from _values(model, type(model).__name__, iter(model.inner))
        else:
            yield np.array(0, np.int64)  # NoLearner


@functools.cache
def _fields(struct: str) -> list[tuple[str, str]]:
    """The type and name of each field that a struct's first paragraph declares, after those that it inherits."""
    found = re.search(rf"struct {struct}(?: : (\w+))? {{\n(.*?)\n\n", read_source(SOURCE), re.DOTALL)
    assert found, struct
    lines = re.findall(r"^    (\w+(?:<.*>)?) ([\w, ]+);$", found[2], re.MULTILINE)
    return [*(_fields(found[1]) if found[1] else []), *((k, name) for k, names in lines for name in names.split(", "))]


@functools.cache
def _known(kind: str) -> bool:
    """Whether a field's type is no parameter of its template."""
    return kind in _TYPES or f"struct {kind.partition('<')[0]} " in read_source(SOURCE)


def _scratch(model: RowModel) -> int:
    return model.scratch + sum(map(_scratch, model.inner))


def _members(setting: Setting) -> int:
    """Of the largest ensemble that is not inside a tree or another ensemble."""
    inner = (setting[name] for name in ("base", "ensemble", "top") if name in setting)
    return setting.get("members") or max(map(_members, inner), default=1)
