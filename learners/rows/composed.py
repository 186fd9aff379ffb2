"""Compositions of row learners on a GPU: a block of threads for each setting, and a warp for each member.

Each setting is a CPU model that never runs. It has small pools, which are copied to the device and back, so state has
one layout on both. When a tree nearly fills its pool, the setting's state moves to a model with larger ones.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from learners.bank import Chunk, State
from learners.gpu import DeviceArray, cupy, launch_blocks, to_device, to_host
from learners.params import Setting
from learners.rows import nested_settings, raises_alarms, row_learner
from learners.rows.bank import RowBank, alarm_records
from learners.rows.model import RowModel
from learners.rows.structs import device_type, field_macros, field_values
from learners.schema import Schema
from learners.scores import GpuBank

SOURCE = Path(__file__).with_name("composed.cu")
MOST_WARPS = 12  # of a block, which leaves each thread 168 registers
FIRST_LEAVES = 32
_ALIGNMENT = 128  # bytes


class ComposedBank(GpuBank):
    """Settings whose compositions have one type on the device."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        members = max(map(_members, settings))
        turns = math.ceil(members / MOST_WARPS)
        self.warps = math.ceil(members / turns)  # as few as need no more turns
        self.residents = [Resident(setting, schema, seed, self.warps) for setting in settings]
        self.resetting = np.array([raises_alarms(setting) for setting in settings])
        self.widest = len(schema.columns)
        self.macros = kernel_macros(self.residents[0].root)
        self.stamp = 1

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, DeviceArray]]:
        self.alarms = [np.zeros((0, len(self.settings)), np.int32)]
        yield from super().score_chunk(chunk)
        self.records = alarm_records(np.concatenate(self.alarms), self.resetting) if self.resetting.any() else []

    def score_piece(self, piece: Chunk) -> DeviceArray:
        library = cupy()
        count = len(self.settings)
        classes = len(self.schema.classes)
        flags = [to_device(flag) for flag in (piece.new, piece.asked, piece.labelled)]
        events = to_device(piece.x, np.float64), to_device(piece.y, np.int32), *flags
        scores = library.zeros((len(piece), classes, count), np.float64)
        reached = library.zeros(count, np.int64)
        alarms = library.zeros((len(piece), count), np.int32)
        shape = (*piece.x.shape, classes, self.stamp)
        while True:
            places = to_device(np.array([resident.place for resident in self.residents]))
            pools_full = library.zeros(count, np.int32)
            arguments = places, *events, *shape, reached, pools_full, alarms, scores
            launch_blocks(SOURCE, "drive", count, 32 * self.warps, arguments, **self.macros)
            growing = np.flatnonzero(to_host(pools_full))
            if not len(growing):
                break
            for i in growing.tolist():
                self._restore(i, self.residents[i].downloaded().get_state()[0])
        self.stamp += len(piece)
        if self.resetting.any():
            self.alarms.append(to_host(alarms))
        return scores

    def get_state(self) -> list[State]:
        return [resident.downloaded().get_state()[0] for resident in self.residents]

    def set_state(self, states: Sequence[State]) -> None:
        for i, state in enumerate(states):
            self._restore(i, state)

    def diverged(self) -> np.ndarray:
        return np.array([resident.downloaded().diverged()[0] for resident in self.residents])

    def _restore(self, i: int, state: State) -> None:
        del self.residents[i].memory  # so that the old pools and the new need not fit at once
        self.residents[i] = Resident(self.settings[i], self.schema, self.seed, self.warps, state)


class Resident:
    """One setting in one piece of device memory: its struct, its arrays, and scratch for each warp."""

    def __init__(self, setting: Setting, schema: Schema, seed: int, warps: int, state: State | None = None) -> None:
        self.host = RowBank([setting], schema, seed, leaves=_leaves_for(state or {}, schema))
        if state:
            self.host.set_state([state])
        (self.root,) = self.host.roots.models
        values = list(field_values(self.root))
        self.arrays = [value for value in values if value.ndim]
        words = _words(self.root)
        sizes = np.array([8 * words, *(array.nbytes for array in self.arrays)])
        self.bounds = np.cumsum(-(-sizes // _ALIGNMENT) * _ALIGNMENT)
        stride = len(schema.classes) + _scratch(self.root)
        self.memory = cupy().empty(int(self.bounds[-1]) + 8 * stride * warps, np.uint8)
        self.place = self.memory.data.ptr, self.memory.data.ptr + self.bounds[-1], stride

        image = np.zeros(self.bounds[-1], np.uint8)
        addresses = iter(self.memory.data.ptr + self.bounds)
        struct = []
        for value in values:
            if value.ndim:
                struct += [next(addresses), *value.shape]
            else:
                struct.append(value.view(np.int64))
        image[: 8 * words].view(np.int64)[:] = struct
        for array, copy in self._places_in(image):
            copy[...] = array
        self.memory[: len(image)].set(image)

    def downloaded(self) -> RowBank:
        """The CPU bank, with the device's arrays copied into it."""
        for array, copy in self._places_in(to_host(self.memory[: int(self.bounds[-1])])):
            array[...] = copy
        return self.host

    def _places_in(self, image: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each of the model's arrays, with its place in an image of the device's memory."""
        for array, start in zip(self.arrays, self.bounds, strict=False):
            yield array, image[start : start + array.nbytes].view(array.dtype).reshape(array.shape)


def kernel_macros(root: RowModel) -> dict[str, str | int]:
    """The macros with which composed.cu is compiled for a composition."""
    return {**field_macros(), "MODEL": device_type(root), "MODEL_WORDS": _words(root), "THREADS": 32 * MOST_WARPS}


def _words(model: RowModel) -> int:
    """The length of a model's struct. A number takes one word, and an array one more for each axis."""
    return sum(1 + value.ndim for value in field_values(model))


def _leaves_for(state: State, schema: Schema) -> int:
    """The leaves that a tree's pools should hold: twice those of the largest tree in a state, and two splits more."""
    needed = 0
    for name, sizes in state.items():
        if name.endswith("sizes"):  # each tree's nodes and leaves
            needed = max(needed, int((sizes * [1, 2]).max(initial=0)))
    return max(FIRST_LEAVES, needed + 2 * max(2, *schema.sizes))


def _scratch(model: RowModel) -> int:
    """The numbers of scratch that one warp needs for a model and all inside it."""
    return model.scratch + sum(map(_scratch, model.inner))


def _members(setting: Setting) -> int:
    """The number of members of the largest ensemble that is not inside a tree or another ensemble."""
    learner = row_learner(setting)
    if learner.replicates:
        return learner.voters(setting)
    return max(map(_members, nested_settings(setting)), default=1)
