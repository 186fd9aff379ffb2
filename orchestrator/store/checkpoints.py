"""Checkpoint files: settings in mid-stream, as plain arrays. Any of them can carry on in any bank.

A checkpoint is a NumPy .npz file with `keys` and `seconds` as in a part. Its `about` also has the row, and the `layout`
of names and shapes. `values_N` holds all arrays of one type end to end, `form_of` the shape of each, and `table` which
of them each setting holds. Those are its model, scalers, random state, scores and traces. What settings share is stored
once, and labels that are still on their way follow from the row.
"""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cluster.files import retrying_stale
from learners.bank import State
from orchestrator.evaluation.scoring.scorer import ExtraScorers
from orchestrator.store.archive import Archive, extra_scorers_in
from orchestrator.store.migrations import CHECKPOINT

ARCHIVE = Archive(CHECKPOINT, compressed=False)  # time may be short


class CheckpointFile(NamedTuple):
    """A checkpoint on disk, and how far its settings have come."""

    path: Path
    row: int


@dataclass(frozen=True)
class Checkpoint:
    """Settings of one case at one row."""

    case: str
    row: int
    device: str  # that they have run on so far: "cpu", "gpu" or "mixed"
    keys: list[str]
    seconds: np.ndarray  # that each has taken so far
    states: list[State]
    extra_scorers: ExtraScorers = field(default_factory=dict)  # whose tallies the states hold, beside the task's own

    def to_bytes(self) -> bytes:
        layout, arrays = _pack(self.states)
        about = {"case": self.case, "row": self.row, "device": self.device, "layout": layout}
        about |= self.extra_scorers
        return ARCHIVE.to_bytes(about, arrays | {"keys": np.array(self.keys, "S"), "seconds": self.seconds})

    @classmethod
    @retrying_stale
    def read(cls, source: Path | io.BytesIO, prefixes: tuple[str, ...] = ("",)) -> "Checkpoint":
        """Read a checkpoint, with only those arrays of its states whose names start with one of the prefixes."""
        with ARCHIVE.open(source) as (about, file):
            keys = file["keys"].astype(str).tolist()
            unpacked = _unpack(about["layout"], file, prefixes) if prefixes else []
            return cls(
                about["case"], about["row"], about["device"], keys, file["seconds"], unpacked, extra_scorers_in(about)
            )


def _pack(states: list[State]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Pack states into a few arrays: each distinct one once, and a `table` of which each setting holds."""
    names = {name: i for i, name in enumerate(dict.fromkeys(name for state in states for name in state))}
    table = np.full((len(states), len(names)), -1, np.int32)
    numbers: dict[int, int] = {}  # by the identity of an array
    pools: dict[np.dtype, tuple[int, list[np.ndarray]]] = {}
    forms: dict[tuple[int, ...], int] = {}  # a pool's number, then a shape
    form_of: list[int] = []
    for i, state in enumerate(states):
        for name, given in state.items():
            if id(given) not in numbers:
                numbers[id(given)] = len(numbers)
                array = np.asarray(given)
                number, pool = pools.setdefault(array.dtype, (len(pools), []))
                pool.append(array.ravel())
                form_of.append(forms.setdefault((number, *array.shape), len(forms)))
            table[i, names[name]] = numbers[id(given)]
    arrays = {f"values_{number}": np.concatenate(pool, dtype=dtype) for dtype, (number, pool) in pools.items()}
    return {"names": list(names), "forms": list(forms)}, arrays | {"table": table, "form_of": np.array(form_of, "i4")}


def _unpack(layout: dict[str, Any], file: Mapping[str, np.ndarray], prefixes: tuple[str, ...]) -> list[State]:
    forms = layout["forms"]
    form_of = file["form_of"]
    pool_of, sizes = np.array([(form[0], math.prod(form[1:])) for form in forms]).reshape(-1, 2)[form_of].T
    pools = {}
    starts = np.empty(len(sizes), int)
    for number in np.unique(pool_of).tolist():
        in_pool = pool_of == number
        pools[number] = file[f"values_{number}"]
        starts[in_pool] = sizes[in_pool].cumsum() - sizes[in_pool]
    names = {name: i for i, name in enumerate(layout["names"]) if name.startswith(prefixes)}
    table = file["table"][:, list(names.values())]
    wanted = np.unique(table[table >= 0])
    spans = np.column_stack([wanted, form_of[wanted], starts[wanted], starts[wanted] + sizes[wanted]]).tolist()
    arrays = {i: pools[forms[form][0]][start:stop].reshape(forms[form][1:]) for i, form, start, stop in spans}
    return [{name: arrays[i] for name, i in zip(names, row, strict=True) if i >= 0} for row in table.tolist()]
