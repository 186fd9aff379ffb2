"""Part files: the finished cells of one bank, as plain arrays.

A part is a NumPy .npz file without pickles, named after the hash of its stream and seed. `about` is JSON with the
format, version, case, device, optional scorers and any traceback. `keys` and `seconds` have each setting's hash and
time. The rest is `status`, `model_bytes`, counts by bin of rows and by class or sums of errors, and any figures of
probabilities or intervals.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import numpy as np

from orchestrator.evaluation.scoring.scorer import ExtraScorers
from orchestrator.store.archive import Archive, extra_scorers_in
from orchestrator.store.migrations import PART

ARCHIVE = Archive(PART)


class Status(IntEnum):
    """The state of a cell. Where two parts hold one cell, the higher status wins."""

    PENDING = 0
    FAILED = 1
    PRUNED = 2
    DIVERGED = 3
    OK = 4


@dataclass(frozen=True)
class Part:
    """Cells of one case, which are the first axis of each array but `bin_starts`, `support` and the shared ones.

    A part of pruned cells also has `row`, which is how far they came.
    """

    case: str
    keys: list[str]  # of the settings
    status: np.ndarray
    device: str
    error: str = ""  # the traceback, in a part whose cells failed
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    extra_scorers: ExtraScorers = field(default_factory=dict)  # whose arrays it holds, beside the task's own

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
        arrays = {
            name: array.astype(np.min_scalar_type(array.max(initial=0))) if array.dtype.kind == "i" else array
            for name, array in self.arrays.items()
        }
        about = {"case": self.case, "device": self.device, "error": self.error, **self.extra_scorers}
        return ARCHIVE.to_bytes(about, arrays | {"keys": np.array(self.keys, "S"), "status": self.status})

    @classmethod
    def read(cls, source: Path | io.BytesIO, counts: bool = True) -> "Part":
        with ARCHIVE.open(source) as (about, file):
            keys = file["keys"].astype(str).tolist()
            status = file["status"]
            arrays = {name: file[name] for name in file if counts and name not in ("about", "keys", "status")}
        arrays = {name: a.astype(np.int64) if a.dtype.kind == "u" else a for name, a in arrays.items()}
        return cls(about["case"], keys, status, about["device"], about["error"], arrays, extra_scorers_in(about))
