"""The run folder. Files in it are written whole and never changed, so many writers need no locks."""

import errno
import hashlib
import io
import os
import re
import shutil
import time
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from cluster.errors import ClusterError
from cluster.files import disk_time, listing, modified, retrying_stale, write_atomically
from learners.errors import InputError
from orchestrator.store.archive import DAMAGE
from orchestrator.store.checkpoints import Checkpoint
from orchestrator.store.manifest import Manifest
from orchestrator.store.packs import MOST_LOOSE, pack, pack_if_crowded, rescue, stored
from orchestrator.store.parts import Part

ABANDONED_SECONDS = 3600  # after which a file that is still being written must have lost its writer
MOST_JOB_FILES = 200  # logs and scripts, and likewise copies of streams, that a finished sweep leaves
_STORED = "[!.]*.npz"
_Content = TypeVar("_Content")


class RunFolder:
    def __init__(self, path: str | os.PathLike[str], read_only: bool = False) -> None:
        self.path = Path(path).expanduser()
        self.read_only = read_only  # whether reading leaves damaged files where they are
        self.manifest = self.path / "manifest.json.gz"
        self.earlier = self.path / "earlier"  # the manifests of earlier sweeps
        self.results = self.path / "results.nc"
        self.notices = self.path / "notices.json"  # those of the last run
        self.ending = self.path / "ending.json"  # what that printed
        self.parts = self.path / "parts"
        self.checkpoints = self.path / "checkpoints"
        self.kept = self.path / "kept"  # checkpoints at the ends of growing streams
        self.damaged = self.path / "damaged"
        self.activity = self.path / "activity"
        self.jobs = self.path / "jobs"
        self.streams = self.path / "streams"
        self.code = self.path / "code"  # the user's own learners
        self._added = 0  # parts

    def begin(self, manifest: Manifest) -> None:
        """Make this the folder of a sweep. Parts from earlier sweeps stay, and so do their manifests."""
        if self.results.exists() and not self.parts.is_dir():
            raise InputError(f"{self.results} exists, but {self.path} is not a run folder. Choose another folder.")
        try:
            self.parts.mkdir(parents=True, exist_ok=True)
            self._keep_manifest(manifest)
            write_atomically(self.manifest, manifest.to_bytes())
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}. Choose another folder.") from None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Explains a full disk, or whatever else keeps a file from being written."""
        try:
            yield
        except OSError as error:
            raise ClusterError(
                f"Cannot write to {self.path}: {error.strerror or error}. "
                "What is stored there is intact. Make room, and run the same command to do the rest."
            ) from None

    def read_manifest(self) -> Manifest:
        try:
            return Manifest.read(self.manifest)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.path} is not a run folder. Give the folder that `run` wrote to.") from None
        except InputError:
            raise
        except (OSError, *DAMAGE) as error:
            raise InputError(f"Cannot read {self.manifest} ({error}). Run the sweep again to restore it.") from None

    def manifests(self) -> Iterator[Manifest]:
        """The manifests of all its sweeps that can be read, the latest first."""
        for path in [self.manifest, *reversed(listing(self.earlier, "[!.]*.json.gz"))]:
            manifest = _read_if_sound(path)
            if manifest:
                yield manifest

    def stored_cases(self) -> set[str]:
        """The cases that have any part."""
        return {name.partition("-")[0] for name in self._part_names()}

    def add_part(self, case: str, content: bytes) -> None:
        self._add(self.parts, case, content)
        self._added += 1
        if self._added % (MOST_LOOSE // 3) == 0:
            self.pack_parts()

    def pack_parts(self) -> None:
        pack_if_crowded(self.parts, _STORED)

    def pack_jobs(self) -> None:
        """Once a sweep is done: pack its jobs' logs and drop their streams, if those are many files."""
        with suppress(OSError):
            found = [path for folder in listing(self.jobs, "*") for path in listing(folder, "*") if _is_a_jobs(path)]
            older = sorted(found, key=modified)[: -MOST_JOB_FILES // 10] if len(found) > MOST_JOB_FILES else []
            for folder in {path.parent for path in older}:
                pack([path for path in older if path.parent == folder])
            if 4 * len(listing(self.streams, "*")) > MOST_JOB_FILES:
                shutil.rmtree(self.streams)

    def add_checkpoint(self, case: str, content: bytes) -> Path:
        return self._add(self.checkpoints, case, content, private=True)

    def keep(self, case: str, content: bytes) -> None:
        self._add(self.kept, case, content, private=True)

    def cases_with_states(self) -> set[str]:
        return {
            path.name.partition("-")[0] for folder in (self.kept, self.checkpoints) for path in listing(folder, _STORED)
        }

    def read_kept(self, cases: Collection[str]) -> Iterator[tuple[Path, Checkpoint]]:
        """Without their states."""
        return self._read(self.kept, cases, partial(Checkpoint.read, prefixes=()))

    def read_parts(self, cases: Collection[str], counts: bool = True) -> Iterator[Part]:
        """The parts of these cases. A damaged one is set aside, so that its cells count as missing.

        Without their `counts` they are read faster, but damage to those goes unnoticed.
        """
        return (part for _, part in self._read(self.parts, cases, partial(Part.read, counts=counts)))

    def read_checkpoints(
        self, cases: Collection[str], prefixes: tuple[str, ...] = ()
    ) -> Iterator[tuple[Path, Checkpoint]]:
        """The checkpoints of these cases, by default without their states."""
        return self._read(self.checkpoints, cases, partial(Checkpoint.read, prefixes=prefixes))

    def fingerprint(self, manifest: Manifest) -> str:
        """A hash that changes whenever the results would."""
        return hashlib.sha256(manifest.to_bytes() + " ".join(self._part_names()).encode()).hexdigest()

    def set_aside(self, path: Path, cause: object) -> None:
        if self.read_only:
            warnings.warn(f"{path} is damaged ({cause}), so its cells are left out.", stacklevel=2)
            return
        warnings.warn(f"{path} is damaged ({cause}). It is set aside, and its cells must run again.", stacklevel=2)
        with suppress(OSError):  # a read-only folder can still be ranked
            self._move_aside(path)

    def remove_abandoned(self) -> None:
        """Remove what killed processes left half written."""
        for folder in (self.path, self.earlier, self.parts, self.checkpoints, self.kept, self.activity):
            for path in listing(folder, f".*.{'[0-9a-f]' * 32}.tmp"):
                with suppress(OSError):
                    if disk_time(folder) - modified(path) > ABANDONED_SECONDS:
                        path.unlink()

    def _part_names(self) -> list[str]:
        """The names of all parts, which packing leaves as they are."""
        return sorted({file.name for file in stored(self.parts, _STORED, self.set_aside)})

    def _keep_manifest(self, following: Manifest) -> None:
        """Copy the present manifest to earlier/, unless the following one names all of its cells."""
        present = _read_if_sound(self.manifest)
        if present is None:
            return
        named = [{*sweep.settings, *sweep.keys, *(case.key for case in sweep.cases)} for sweep in (present, following)]
        if named[0] <= named[1]:
            return
        name = f"{hashlib.sha256(present.to_bytes()).hexdigest()[:16]}.json.gz"
        repeats = listing(self.earlier, f"*-{name}")
        self.earlier.mkdir(exist_ok=True)
        write_atomically(self.earlier / f"{time.time_ns():020}-{name}", present.to_bytes())
        for path in repeats:
            path.unlink(missing_ok=True)

    def _add(self, folder: Path, case: str, content: bytes, private: bool = False) -> Path:
        """Store a file under a new name. States are private, since those of kNN and others hold rows."""
        path = folder.absolute() / f"{case}-{uuid.uuid4().hex[:16]}.npz"
        with self.writing():
            folder.mkdir(exist_ok=True)
            write_atomically(path, content, private)
        return path

    def _read(
        self, folder: Path, cases: Collection[str], read: Callable[[Path | io.BytesIO], _Content]
    ) -> Iterator[tuple[Path, _Content]]:
        seen: set[str] = set()
        damaged: dict[Path, dict[str, Exception]] = defaultdict(dict)  # the members of packs
        for file in stored(folder, _STORED, self.set_aside):
            if file.name in seen or file.name.partition("-")[0] not in cases:
                continue
            path = folder.absolute() / file.name
            try:
                content = retrying_stale(read)(file.source())
            except FileNotFoundError:  # another process has just removed or packed it
                continue
            except InputError:
                raise
            except (OSError, *DAMAGE) as error:
                if isinstance(error, PermissionError) and folder != self.parts:  # the state of another user's bank
                    continue
                # EINVAL is a seek to where a damaged index points.
                if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                    source = file.pack or path
                    raise InputError(f"Cannot read {source}: {error.strerror}. Check its rights and disk.") from None
                if file.pack:
                    damaged[file.pack][file.name] = error
                else:
                    self.set_aside(path, error)
            else:
                seen.add(file.name)
                yield path, content
        for path, members in damaged.items():
            warnings.warn(
                f"{len(members)} of the parts in {path} are damaged. Their cells must run again.", stacklevel=2
            )
            if self.read_only:
                continue
            with suppress(OSError, *DAMAGE):
                rescue(path, members)
                self._move_aside(path)

    def _move_aside(self, path: Path) -> None:
        self.damaged.mkdir(exist_ok=True)
        path.replace(self.damaged / path.name)


def _is_a_jobs(path: Path) -> bool:
    """Whether it is a job's log or its own script, by the names that the schedulers and we give those."""
    return bool(re.fullmatch(r".*\.(log|OU|o\d+(\.\d+)?)|job-\d+\.sh", path.name))


def _read_if_sound(path: Path) -> Manifest | None:
    """None if the manifest is absent or damaged. One from a newer release is refused."""
    try:
        return Manifest.read(path)
    except InputError:
        raise
    except (OSError, *DAMAGE):
        return None
