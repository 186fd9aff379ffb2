"""The row protocol: the five compiled methods that let any row learner stand inside another.

A RowModel is one place in a composition, such as "the SGD at the leaves of the trees of this ensemble". It holds every
instance that can stand there, numbered from 0, and an instance whose memory is all zeros knows nothing. It may serve
several settings at once, its outputs. Its methods are compiled (see compiled/objects.py):

    prepare(rows)            the first rows of placement.x are new input: do the work that all instances share
    vote(i, t)               write instance i's votes on row t to placement.votes: one row per output, none negative;
                             a regressor's one vote is the number that it predicts
    learn(i, t, label, weight)    the label is a number, or the position of a class
    reset(i)
    copy(i, j)               make instance j a copy of i
"""

import contextlib
import mmap
import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from learners.bank import Chunk, State
from learners.compiled.jit import inline
from learners.compiled.mixing import mix
from learners.compiled.objects import caller, copy_bytes, freeze
from learners.params import Setting
from learners.randomness import random_state
from learners.rows import GUEST, row_learner, sharing_of
from learners.schema import Schema

BATCH = 24  # rows that are prepared together
READ_AT_ONCE = 64 * BATCH  # the most events in a piece that has readers
METHODS = {
    "prepare": (int,),
    "vote": (int, int),
    "learn": (int, int, float, float),
    "reset": (int,),
    "copy": (int, int),
}
prepare, vote, learn, reset, copy = (caller(METHODS, name) for name in METHODS)
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0


class StateArray(NamedTuple):
    """The part of an array that belongs to a model's state."""

    name: str
    array: Any  # or what is indexed like one
    used: Any = ...  # an index into the array
    finite: bool = False  # whether the model has diverged once a value here is not finite


@dataclass
class Driver:
    """What a bank offers to the models in it that need Python."""

    schema: Schema  # of the stream
    start: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))  # of the batch, within its piece
    readers: list[Callable[[Chunk], None]] = field(default_factory=list)  # each gets a piece before it is run
    errors: list[BaseException] = field(default_factory=list)  # raised once the piece has run


@dataclass(frozen=True)
class Placement:
    """A model's place in a composition: the rows that it reads, and the arrays that it writes to."""

    schema: Schema
    x: np.ndarray  # BATCH rows, which may have more columns than the schema
    new: np.ndarray
    votes: np.ndarray  # outputs by classes, or by one number
    alarms: np.ndarray  # per output: resets since the bank last looked
    instances: int
    seed: int
    driver: Driver
    in_step: bool = True  # whether the batches here are the stream's own
    path: str = ""
    leaves: int | None = None  # that a tree's pools hold, if fewer than it may grow

    def outputs(self, start: int, stop: int) -> "Placement":
        return replace(self, votes=self.votes[start:stop], alarms=self.alarms[start:stop])

    def inside(self, name: str, **changes: Any) -> "Placement":
        return replace(self, path=f"{self.path}{name}.", **changes)

    def pool(self, *shape: int, dtype: Any = np.float64) -> np.ndarray:
        return reserve((self.instances, *shape), dtype)

    @property
    def key(self) -> int:
        """The key of this place's random numbers."""
        return int(random_state(self.seed, self.path).randint(2**63, dtype=np.int64))


def reserve(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """Zeros that take memory only where they are written, a small page at a time."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size < 2**16 or sys.platform == "win32":
        return np.zeros(shape, dtype)
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _NO_RESERVE)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        with contextlib.suppress(OSError):  # a kernel without huge pages
            memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, dtype).reshape(shape)


class RowModel:
    """The base of row learners. Compiled methods can read the attributes annotated as int, bool, float or ndarray."""

    x: np.ndarray
    new: np.ndarray
    votes: np.ndarray
    outlier: np.ndarray  # whether the first output's latest votes would have underflowed in MOA, which says class 0
    models: np.ndarray  # the addresses of the models inside this one
    inner_counts: np.ndarray  # for each of those, how many of its instances belong to one instance here
    memory: np.ndarray  # the address of each pool, and its bytes for one instance
    patchable = False  # whether it reads only `columns[:width[0]]`, which an ensemble may set before each call
    gpu_model = ""  # "module:Class" of a counterpart that takes a whole chunk at once on a GPU
    scratch = 0  # how many numbers of scratch its struct in model.cu needs

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        self.placement = placement
        self.x = placement.x
        self.new = placement.new
        self.votes = placement.votes
        self.member_votes = placement.votes  # what a stacked learner sees of this one
        self.classes = len(placement.schema.classes)
        self.outlier = np.zeros(1, bool)
        self.inner: list[RowModel] = []
        self.instance_pools: list[np.ndarray] = []

    def pool(self, *shape: int, dtype: Any = np.float64) -> np.ndarray:
        """An array of this shape for each instance, which `reset` clears and `copy` copies."""
        self.instance_pools.append(self.placement.pool(*shape, dtype=dtype))
        return self.instance_pools[-1]

    def prepare(self, rows: int) -> None:
        prepare_inner(self, rows)

    def reset(self, i: int) -> None:
        reset_all(self, i)

    def copy(self, i: int, j: int) -> None:
        copy_all(self, i, j)

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        """The state of one output, for the instances that are in use. An index may depend on earlier arrays."""
        raise NotImplementedError

    def running_statistics(self) -> list[np.ndarray]:
        """The arrays that new rows change, here and in the models inside this one."""
        return [array for model in self.inner for array in model.running_statistics()]

    def restoring(self, states: Sequence[State]) -> None:
        """Prepare a model at the top of a bank for these states of its outputs to be written."""

    def diverged(self, output: int, live: np.ndarray) -> bool:
        arrays = (part.array[part.used] for part in self.state_arrays(output, live) if part.finite)
        return not all(np.isfinite(array).all() for array in arrays)

    def pools(self, used: Any, *names: str, finite: bool = False) -> Iterator[StateArray]:
        """The used parts of these attributes, as state under their own names."""
        return (StateArray(self.placement.path + name, getattr(self, name), used, finite) for name in names)

    @cached_property
    def _block(self) -> np.ndarray:
        self.models = np.array([model.address for model in self.inner], np.int64)
        self.inner_counts = np.array(
            [model.placement.instances // self.placement.instances for model in self.inner], np.int64
        )
        self.memory = np.array([(pool.ctypes.data, pool[0].nbytes) for pool in self.instance_pools], np.int64).reshape(
            -1, 2
        )
        return freeze(self, METHODS)

    @property
    def address(self) -> int:
        """What compiled code calls this model by. Asking for it compiles the model."""
        return self._block.ctypes.data


class ModelGroup:
    """The models for some settings, in their order. Neighbours that can share a model do."""

    def __init__(self) -> None:
        self.models: list[RowModel] = []
        self.owners: list[tuple[RowModel, int]] = []  # for each setting, its model and output

    def add(self, settings: Sequence[Setting], placement: Placement, joint: str = "") -> "ModelGroup":
        """Build the models for more settings. `joint` names a model that takes them all."""
        if joint:
            build = pkgutil.resolve_name(joint)
            groups = [list(settings)]
        else:
            build = build_model
            groups = _sharing_groups(settings, placement)
        start = 0
        for group in groups:
            model = build(group, placement.outputs(start, start + len(group)))
            self.models.append(model)
            self.owners += [(model, output) for output in range(len(group))]
            start += len(group)
        return self

    def state_arrays(self, i: int, live: np.ndarray) -> Iterator[StateArray]:
        model, output = self.owners[i]
        return model.state_arrays(output, live)


def _sharing_groups(settings: Sequence[Setting], placement: Placement) -> list[list[Setting]]:
    """The runs of neighbouring settings that can be outputs of one model. A guest stands alone."""
    groups: list[list[Setting]] = []
    previous = None
    for setting in settings:
        key = None if _is_guest(setting, placement) else sharing_of(setting)[:2]
        if key is None or key != previous:
            groups.append([])
        groups[-1].append(setting)
        previous = key
    return groups


def build_model(settings: Sequence[Setting], placement: Placement) -> RowModel:
    """The model whose outputs are these settings."""
    learner = GUEST if _is_guest(settings[0], placement) else row_learner(settings[0])
    return pkgutil.resolve_name(learner.model)(settings, placement)


def _is_guest(setting: Setting, placement: Placement) -> bool:
    """Whether a setting must run in a bank of its own at this place."""
    return row_learner(setting) is GUEST or (row_learner(setting).follows_stream and not placement.in_step)


def prefixes(live: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of the first so many entries of each instance."""
    starts = lengths.cumsum() - lengths
    positions = np.arange(lengths.sum()) - np.repeat(starts, lengths)
    return np.repeat(live, lengths), positions


def children(live: np.ndarray, each: int) -> np.ndarray:
    """The numbers of the instances one level down, where each of the `live` instances holds this many."""
    return (live[:, None] * each + np.arange(each)).ravel()


@inline
def prepare_inner(model: Any, rows: int) -> None:
    """Prepare the batch in every model inside this one."""
    for inner in model.models:
        prepare(inner, rows)


@inline
def reset_all(model: Any, i: int) -> None:
    """Clear instance i's pools, and reset the instances inside it."""
    for n in range(len(model.memory)):
        copy_bytes(model.memory[n, 0] + i * model.memory[n, 1], 0, model.memory[n, 1])
    for m, count in enumerate(model.inner_counts):
        for n in range(count):
            reset(model.models[m], i * count + n)


@inline
def copy_all(model: Any, i: int, j: int) -> None:
    """Copy instance i's pools, and the instances inside it, to instance j."""
    for n in range(len(model.memory)):
        start = model.memory[n, 0]
        size = model.memory[n, 1]
        copy_bytes(start + j * size, start + i * size, size)
    for m, count in enumerate(model.inner_counts):
        for n in range(count):
            copy(model.models[m], i * count + n, j * count + n)


@inline
def assign(target: np.ndarray, source: np.ndarray) -> None:
    """Copy between contiguous arrays without the temporary that a slice assignment may need."""
    to = target.flat
    values = source.flat
    for i in range(source.size):
        to[i] = values[i]


@inline
def repeat_votes(votes: np.ndarray) -> None:
    """Give all outputs the votes of the first."""
    for output in range(1, len(votes)):
        assign(votes[output], votes[0])


@inline
def raise_alarm(alarms: np.ndarray) -> None:
    """Count an alarm for every output."""
    for output in range(len(alarms)):
        alarms[output] += 1


@inline
def weight_if(condition: bool, weight: float) -> float:
    """The weight if a condition holds, and else 0. It takes no branch, since one on a label is often mispredicted."""
    return weight * condition


@inline
def normalize(target: np.ndarray, votes: np.ndarray) -> None:
    """Make the votes add up to 1, unless they are all 0."""
    total = 0.0
    for value in votes:
        total += value
    for k in range(len(votes)):
        target[k] = votes[k] / total if total > 0 else 0.0


@inline
def uniform(key: int, i: int, draws: np.ndarray) -> float:
    """Instance i's next number in [0, 1): SplitMix64 over the key, the instance and its count of draws."""
    draws[i] += 1
    bits = mix(mix(np.uint64(key + i)) + np.uint64(draws[i]) * np.uint64(0x9E3779B97F4A7C15))
    return (bits >> np.uint64(11)) * 2.0**-53
