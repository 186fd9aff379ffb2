"""The run folder. Files in it are written whole and never changed, so many writers need no locks."""

import errno
import hashlib
import os
import time
import uuid
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from cluster.errors import ClusterError
from cluster.files import write_atomically
from learners.errors import InputError
from orchestrator.store.archive import DAMAGE
from orchestrator.store.checkpoints import Checkpoint
from orchestrator.store.manifest import Manifest
from orchestrator.store.parts import Part

ABANDONED_SECONDS = 3600  # after which a file that is still being written must have lost its writer
_Content = TypeVar("_Content")


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.manifest = self.path / "manifest.json.gz"
        self.earlier = self.path / "earlier"  # the manifests of earlier sweeps
        self.results = self.path / "results.nc"
        self.parts = self.path / "parts"
        self.checkpoints = self.path / "checkpoints"
        self.damaged = self.path / "damaged"
        self.activity = self.path / "activity"
        self.jobs = self.path / "jobs"
        self.streams = self.path / "streams"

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
        for path in [self.manifest, *sorted(self.earlier.glob("[!.]*.json.gz"), reverse=True)]:
            if manifest := _read_if_sound(path):
                yield manifest

    def stored_cases(self) -> set[str]:
        """The cases that have any part."""
        return {name.partition("-")[0] for name in _names(self.parts)}

    def add_part(self, case: str, content: bytes) -> Path:
        return self._add(self.parts, case, content)

    def add_checkpoint(self, case: str, content: bytes) -> Path:
        return self._add(self.checkpoints, case, content)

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
        return hashlib.sha256(manifest.to_bytes() + " ".join(_names(self.parts)).encode()).hexdigest()

    def set_aside(self, path: Path, cause: object) -> None:
        warnings.warn(f"{path} is damaged ({cause}). It is set aside, and its cells must run again.", stacklevel=2)
        with suppress(OSError):  # a read-only folder can still be ranked
            self.damaged.mkdir(exist_ok=True)
            path.replace(self.damaged / path.name)

    def remove_abandoned(self) -> None:
        """Remove what killed processes left half written."""
        for folder in (self.path, self.earlier, self.parts, self.checkpoints, self.activity):
            for path in folder.glob(f".*.{'[0-9a-f]' * 32}.tmp"):
                with suppress(OSError):
                    if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                        path.unlink()

    def _keep_manifest(self, following: Manifest) -> None:
        """Copy the present manifest to earlier/, unless the following one names all of its cells."""
        present = _read_if_sound(self.manifest)
        if present is None:
            return
        named = [{*one.settings, *one.keys, *(case.key for case in one.cases)} for one in (present, following)]
        if named[0] <= named[1]:
            return
        name = f"{hashlib.sha256(present.to_bytes()).hexdigest()[:16]}.json.gz"
        repeats = list(self.earlier.glob(f"*-{name}"))
        self.earlier.mkdir(exist_ok=True)
        write_atomically(self.earlier / f"{time.time_ns():020}-{name}", present.to_bytes())
        for path in repeats:
            path.unlink(missing_ok=True)

    def _add(self, folder: Path, case: str, content: bytes) -> Path:
        path = folder.absolute() / f"{case}-{uuid.uuid4().hex[:16]}.npz"
        with self.writing():
            folder.mkdir(exist_ok=True)
            write_atomically(path, content)
        return path

    def _read(
        self, folder: Path, cases: Collection[str], read: Callable[[Path], _Content]
    ) -> Iterator[tuple[Path, _Content]]:
        for name in _names(folder):
            if name.partition("-")[0] not in cases:
                continue
            path = folder.absolute() / name
            try:
                yield path, read(path)
            except FileNotFoundError:  # another process has just removed it
                continue
            except InputError:
                raise
            except DAMAGE as error:
                self.set_aside(path, error)
            except OSError as error:
                if error.errno not in (None, errno.EINVAL):  # which is a seek to where a damaged index points
                    raise InputError(f"Cannot read {path}: {error.strerror}. Check its rights and disk.") from None
                self.set_aside(path, error)


def _read_if_sound(path: Path) -> Manifest | None:
    """None if the manifest is absent or damaged. One from a newer release is refused."""
    try:
        return Manifest.read(path)
    except InputError:
        raise
    except (OSError, *DAMAGE):
        return None


def _names(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("[!.]*.npz"))
