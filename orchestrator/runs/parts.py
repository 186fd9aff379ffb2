"""Part files: the finished cells of one bank, as plain arrays."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import numpy as np

from learners.errors import InputError

FORMAT_VERSION = 1


class Status(IntEnum):
    """Where two parts hold one cell, the higher status wins."""

    PENDING = 0
    FAILED = 1
    PRUNED = 2
    DIVERGED = 3
    OK = 4


@dataclass(frozen=True)
class Part:
    """Cells of one case. Every array but `bin_starts` and `support` has the cells as its first axis.

    A part of pruned cells also has `row`, which is how far they came.
    """

    case: str
    keys: list[str]  # of the settings
    status: np.ndarray
    device: str
    error: str = ""  # the traceback, in a part whose cells failed
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def failure(cls, case: str, keys: Sequence[str], device: str, error: str) -> "Part":
        return cls(case, list(keys), np.full(len(keys), Status.FAILED, np.int8), device, error)

    @property
    def cause(self) -> str:
        """The failure in one short line, by which failures are grouped."""
        lines = self.error.strip().splitlines() or [""]
        frames = [i for i, line in enumerate(lines) if line.startswith("  File ")]
        after = lines[frames[-1] :] if frames else lines
        return next((line for line in after if not line.startswith(" ")), lines[-1])[:160]

    def to_bytes(self) -> bytes:
        about = {"format_version": FORMAT_VERSION, "case": self.case, "device": self.device, "error": self.error}
        arrays = {
            name: array.astype(np.min_scalar_type(array.max(initial=0))) if array.dtype.kind == "i" else array
            for name, array in self.arrays.items()
        }
        arrays |= {"about": np.array(json.dumps(about).encode()), "keys": np.array(self.keys, "S")}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, status=self.status, **arrays)
        return buffer.getvalue()

    @classmethod
    def read(cls, source: Path | io.BytesIO, counts: bool = True) -> "Part":
        with np.load(source, allow_pickle=False) as file:
            about = json.loads(file["about"].item())
            check_version(about["format_version"], FORMAT_VERSION, source)
            keys, status = file["keys"].astype(str).tolist(), file["status"]
            arrays = {name: file[name] for name in file.files if counts and name not in ("about", "keys", "status")}
        arrays = {name: a.astype(np.int64) if a.dtype.kind == "u" else a for name, a in arrays.items()}
        return cls(about["case"], keys, status, about["device"], about["error"], arrays)


def check_version(found: int, known: int, source: object) -> None:
    if found > known:
        raise InputError(f"{source} has format {found}, from a newer streamsweep. Upgrade streamsweep to open it.")
