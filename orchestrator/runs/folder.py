"""The run folder. Files in it are written whole and never changed, so many writers need no locks."""

import hashlib
import os
import uuid
import warnings
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from zipfile import BadZipFile

from learners.errors import InputError
from orchestrator.files import write_atomically
from orchestrator.runs.manifest import Manifest
from orchestrator.runs.parts import Part

_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError)


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.manifest = self.path / "manifest.json.gz"
        self.results = self.path / "results.nc"
        self.parts = self.path / "parts"
        self.damaged = self.path / "damaged"

    def begin(self, manifest: Manifest) -> None:
        """Make this the folder of a sweep. Parts from earlier sweeps stay."""
        if self.results.exists() and not self.parts.is_dir():
            raise InputError(f"{self.results} exists, but {self.path} is not a run folder. Choose another folder.")
        try:
            self.parts.mkdir(parents=True, exist_ok=True)
            write_atomically(self.manifest, manifest.to_bytes())
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}. Choose another folder.") from None

    def read_manifest(self) -> Manifest:
        try:
            return Manifest.read(self.manifest)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.path} is not a run folder. Give the folder that `run` wrote to.") from None
        except InputError:
            raise
        except (OSError, *_DAMAGE) as error:
            raise InputError(f"Cannot read {self.manifest} ({error}). Run the sweep again to restore it.") from None

    def add_part(self, case: str, content: bytes) -> None:
        write_atomically(self.parts / f"{case}-{uuid.uuid4().hex[:16]}.npz", content)

    def read_parts(self, cases: Collection[str]) -> Iterator[Part]:
        """The parts of these cases. A damaged one is set aside, so that its cells count as missing."""
        for name in self._part_names():
            if name.partition("-")[0] not in cases:
                continue
            try:
                yield Part.read(self.parts / name)
            except FileNotFoundError:  # another reader has just set it aside
                continue
            except InputError:
                raise
            except _DAMAGE as error:
                self._set_aside(self.parts / name, error)

    def fingerprint(self, manifest: Manifest) -> str:
        """Changes whenever the results would."""
        return hashlib.sha256(manifest.to_bytes() + " ".join(self._part_names()).encode()).hexdigest()

    def _part_names(self) -> list[str]:
        return sorted(path.name for path in self.parts.glob("[!.]*.npz"))

    def _set_aside(self, path: Path, error: Exception) -> None:
        warnings.warn(f"{path} is damaged ({error}). Its cells count as missing until the next run.", stacklevel=2)
        try:
            self.damaged.mkdir(exist_ok=True)
            path.replace(self.damaged / path.name)
        except OSError:  # a read-only folder can still be ranked
            pass
