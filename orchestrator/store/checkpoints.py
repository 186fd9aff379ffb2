"""Checkpoint files: settings in mid-stream, as plain arrays. Any of them can carry on in any bank."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from learners.bank import State
from orchestrator.store.archive import Archive

ARCHIVE = Archive("streamsweep checkpoint", version=1, compressed=False)  # time may be short


class Saved(NamedTuple):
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

    def to_bytes(self) -> bytes:
        layout, arrays = _pack(self.states)
        about = {"case": self.case, "row": self.row, "device": self.device, "layout": layout}
        return ARCHIVE.to_bytes(about, arrays | {"keys": np.array(self.keys, "S"), "seconds": self.seconds})

    @classmethod
    def read(cls, source: Path | io.BytesIO, states: bool = True) -> "Checkpoint":
        with ARCHIVE.open(source) as (about, file):
            keys, unpacked = file["keys"].astype(str).tolist(), _unpack(about["layout"], file) if states else []
            return cls(about["case"], about["row"], about["device"], keys, file["seconds"], unpacked)


def _pack(states: list[State]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Each distinct array once, end to end with the others of its type. `table` says which each setting holds."""
    names = {name: i for i, name in enumerate(dict.fromkeys(name for state in states for name in state))}
    table = np.full((len(states), len(names)), -1, np.int32)
    numbers: dict[int, int] = {}  # by the identity of an array
    pools: dict[np.dtype, tuple[int, list[np.ndarray]]] = {}
    forms: dict[tuple[int, ...], int] = {}  # a pool's number, then a shape
    form_of: list[int] = []
    for i, state in enumerate(states):
        for name, given in state.items():
            if id(given) not in numbers:
                numbers[id(given)], array = len(numbers), np.asarray(given)
                number, pool = pools.setdefault(array.dtype, (len(pools), []))
                pool.append(array.ravel())
                form_of.append(forms.setdefault((number, *array.shape), len(forms)))
            table[i, names[name]] = numbers[id(given)]
    arrays = {f"values_{number}": np.concatenate(pool, dtype=dtype) for dtype, (number, pool) in pools.items()}
    return {"names": list(names), "forms": list(forms)}, arrays | {"table": table, "form_of": np.array(form_of, "i4")}


def _unpack(layout: dict[str, Any], file: Mapping[str, np.ndarray]) -> list[State]:
    pools = {number: file[f"values_{number}"] for number in {form[0] for form in layout["forms"]}}
    arrays = []
    for form in file["form_of"].tolist():
        number, *shape = layout["forms"][form]
        size, rest = math.prod(shape), pools[number]
        arrays.append(rest[:size].reshape(shape))
        pools[number] = rest[size:]
    return [
        {name: arrays[number] for name, number in zip(layout["names"], row, strict=True) if number >= 0}
        for row in file["table"].tolist()
    ]
