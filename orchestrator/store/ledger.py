"""What a run folder holds for each cell of a sweep: a result, a checkpoint, or nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from orchestrator.store.checkpoints import CheckpointFile
from orchestrator.store.folder import RunFolder
from orchestrator.store.manifest import Manifest
from orchestrator.store.parts import Status

PerCell = dict[str, np.ndarray]  # by case, a value for each setting


class Ledger:
    """The status and latest checkpoint of each cell: read from the folder once, and then kept up to date.

    With `verify`, every part is read to its end, so that damage is found now.
    """

    def __init__(self, folder: RunFolder, manifest: Manifest, verify: bool = False) -> None:
        self.folder = folder
        self.settings = len(manifest.keys)
        self.halving = bool(manifest.sweep["halving"])
        self.manifest = manifest
        self.columns = {key: i for i, key in enumerate(manifest.keys)}
        self.baselines = [self.columns.setdefault(key, len(self.columns)) for key in manifest.baselines.values()]
        self.status: PerCell = {case.key: np.zeros(len(self.columns), np.int8) for case in manifest.cases}
        self.has_other_positive = False  # whether some cell's probabilities were scored for another class
        # The cells that have run, but must run again for a scorer that they lack.
        self.lacking: PerCell = {case: np.zeros(len(self.columns), bool) for case in self.status}
        self.causes: dict[str, dict[int, str]] = defaultdict(dict)  # of failures, by case and setting
        self.ran_on = {device: np.zeros(len(self.columns), bool) for device in ("cpu", "gpu")}  # by setting
        # The latest checkpoints, by case and setting.
        self.saved: dict[str, dict[int, CheckpointFile]] = defaultdict(dict)
        self.others: dict[str, set[str]] = defaultdict(set)  # by case, the keys of settings that are not in this sweep
        self._needed: Counter[Path] = Counter()  # by how many cells
        self._read_parts(verify)
        self._read_checkpoints({key: case.key for case in manifest.cases for key in case.grown_from})

    def missing(self, retry_failed: bool = False) -> PerCell:
        """Which settings are left to run. Baselines are not: they run apart."""
        again = [Status.PENDING]
        if retry_failed:
            again.append(Status.FAILED)
        if not self.halving:
            again.append(Status.PRUNED)
        left = {case: np.isin(status, again) for case, status in self.status.items()}
        for wanted in left.values():
            wanted[self.baselines] = False
        return {case: wanted[: self.settings] for case, wanted in left.items()}

    def add_part(self, case: str, keys: list[str], content: bytes, kept: bytes | None = None) -> None:
        """`kept` is their state at the end. It comes first, so that a finished cell always has one."""
        if kept:
            self.folder.keep(case, kept)
        self.folder.add_part(case, content)
        self._supersede(case, keys)

    def add_checkpoint(self, case: str, keys: list[str], row: int, content: bytes) -> CheckpointFile:
        saved = CheckpointFile(self.folder.add_checkpoint(case, content), row)
        self._supersede(case, keys)
        self.saved[case] |= {self.columns[key]: saved for key in keys}
        self._needed[saved.path] = len(keys)
        return saved

    def tidy(self) -> None:
        """Delete the checkpoints that no cell needs any more, and pack the parts if they are many."""
        self._delete_unneeded(list(self._needed))
        self.folder.remove_abandoned()
        self.folder.pack_parts()

    def _supersede(self, case: str, keys: list[str]) -> None:
        latest = self.saved[case]
        if latest:
            replaced = [latest.pop(self.columns[key], None) for key in keys]
            older = Counter(saved.path for saved in replaced if saved)
            self._needed.subtract(older)
            self._delete_unneeded(older)

    def _delete_unneeded(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if not self._needed[path]:
                del self._needed[path]
                with suppress(OSError):
                    path.unlink()

    def _columns_of(self, case: str, keys: list[str]) -> np.ndarray:
        """Each key's column, or -1 for a setting that is not in this sweep, which is noted in `others`."""
        self.others[case].update(key for key in keys if key not in self.columns)
        return np.array([self.columns.get(key, -1) for key in keys])

    def _read_parts(self, verify: bool) -> None:
        for part in self.folder.read_parts(self.status, counts=verify):
            columns = self._columns_of(part.case, part.keys)
            status = self.status[part.case]
            in_sweep = columns[columns >= 0]
            if not (part.error or self.manifest.is_served_by(part.extra_scorers, part.case)):
                self.has_other_positive |= "probabilities" in part.extra_scorers
                self.lacking[part.case][in_sweep] = True
                continue
            status[in_sweep] = np.maximum(status[in_sweep], part.status[columns >= 0])
            if part.error:
                self.causes[part.case] |= dict.fromkeys(in_sweep.tolist(), part.cause)
            elif part.device in self.ran_on:
                self.ran_on[part.device][in_sweep] = True

    def _read_checkpoints(self, heirs: dict[str, str]) -> None:
        """`heirs` names the case that each shorter one has grown into."""
        kept = dict(self.folder.read_kept(heirs))
        found = [*self.folder.read_checkpoints({*self.status, *heirs}), *kept.items()]
        by_clock = {case.key for case in self.manifest.cases if case.schedule.clock}
        for path, checkpoint in sorted(found, key=lambda pair: -pair[1].row):
            if heirs.get(checkpoint.case) in by_clock and path not in kept:
                self._needed[path] = 0  # it may be from after a label that has been filled in since
                continue
            case = heirs.get(checkpoint.case, checkpoint.case)
            columns = self._columns_of(case, checkpoint.keys)
            latest = self.saved[case]
            unfinished = (columns >= 0) & (self.status[case][columns] <= Status.PRUNED)  # or run again
            in_sweep = [column for column in columns[unfinished].tolist() if column not in latest]
            self._needed[path] = len(in_sweep) + int((columns < 0).sum())  # another sweep may come back for those
            if not self.manifest.is_served_by(checkpoint.extra_scorers, case):  # it stays until its cells are done
                self.lacking[case][in_sweep] = True
            else:
                latest |= dict.fromkeys(in_sweep, CheckpointFile(path, checkpoint.row))
                if checkpoint.device in self.ran_on:
                    self.ran_on[checkpoint.device][in_sweep] = True


def total(cells: PerCell) -> int:
    return sum(int(wanted.sum()) for wanted in cells.values())
