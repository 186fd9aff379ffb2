"""Packs: many small files as the members of one zip file, for disks that limit the number of files.

A file is deleted only once a pack that holds it is whole and on disk. So a kill leaves at worst two copies, of which
readers take one.
"""

import errno
import io
import os
import uuid
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import locket

from cluster.files import listing, read_bytes, replacing, retrying_stale
from orchestrator.store.archive import DAMAGE

MOST_LOOSE = 300
MOST_PACKS = 100
_PACKS = "pack-*.zip"


class Stored(NamedTuple):
    name: str
    pack: Path | None
    source: Callable[[], Path | io.BytesIO]  # valid until the next one is asked for


def stored(folder: Path, pattern: str, damaged: Callable[[Path, Exception], None]) -> Iterator[Stored]:
    """The files of a folder, loose or packed. Some may come twice, and some may be gone when they are read.

    Those come again, since the packs are listed last, and until there is no new one.
    """
    for path in listing(folder, pattern):
        yield Stored(path.name, None, path.absolute)
    seen: set[Path] = set()
    while fresh := [path for path in listing(folder, _PACKS) if path not in seen]:
        seen.update(fresh)
        for path in fresh:
            try:
                with closing(_Pack(path)) as members:
                    yield from (Stored(name, path, partial(members.open, name)) for name in members.names)
            except FileNotFoundError:
                continue
            except DAMAGE as error:
                damaged(path, error)


def pack_if_crowded(folder: Path, pattern: str) -> None:
    """It only saves room, so it gives way to a full disk, and to another process that is at it."""
    if len(listing(folder, pattern)) <= MOST_LOOSE and len(listing(folder, _PACKS)) <= MOST_PACKS:
        return
    with suppress(OSError, locket.LockError), ExitStack() as stack:
        with suppress(OSError):  # a disk without locks
            stack.enter_context(locket.lock_file(str(folder / ".packing"), timeout=0))
        loose = listing(folder, pattern)
        for start in range(0, len(loose), 10 * MOST_LOOSE):
            pack(loose[start : start + 10 * MOST_LOOSE])
        packs = listing(folder, _PACKS)
        if len(packs) > MOST_PACKS:
            pack(sorted(packs, key=os.path.getsize)[: len(packs) - MOST_PACKS // 2])


def pack(files: list[Path]) -> None:
    """Replace these files and packs, all of one folder, with one pack. A damaged pack stays, for its reader to find."""
    taken: list[Path] = []

    def contents() -> Iterator[tuple[str, bytes]]:
        for path in files:
            with suppress(FileNotFoundError, *DAMAGE):
                yield from _contents(path) if path.match(_PACKS) else [(path.name, read_bytes(path))]
                taken.append(path)

    if files:
        _write(files[0].parent, contents())
    for path in taken:
        path.unlink(missing_ok=True)


def rescue(path: Path, damaged: Collection[str]) -> None:
    """Copy a pack's sound members to a new pack."""
    _write(path.parent, _contents(path, damaged))


class _Pack:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._open()
        self.names = self._file.namelist()

    @retrying_stale
    def open(self, name: str) -> io.BytesIO:
        try:
            return io.BytesIO(self._file.read(name))
        except OSError as error:
            if error.errno == errno.ESTALE:
                self._open()
            raise

    def close(self) -> None:
        self._file.close()

    @retrying_stale
    def _open(self) -> None:
        try:
            self._file = zipfile.ZipFile(self._path)
        except zipfile.BadZipFile as error:  # which also stands for a failure of the disk
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def _contents(path: Path, without: Collection[str] = ()) -> Iterator[tuple[str, bytes]]:
    with closing(_Pack(path)) as members:
        for name in members.names:
            with suppress(*DAMAGE if without else ()):  # a rescue takes what it can
                yield from [] if name in without else [(name, members.open(name).getvalue())]


def _write(folder: Path, contents: Iterable[tuple[str, bytes]]) -> None:
    with replacing(folder / _PACKS.replace("*", uuid.uuid4().hex[:16])) as aside, aside.open("wb") as file:
        with zipfile.ZipFile(file, "w") as members:
            for name, content in contents:
                if name not in members.NameToInfo:
                    members.writestr(zipfile.ZipInfo(name), content)
        file.flush()
        os.fsync(file.fileno())
    with suppress(OSError):  # so that the new name, too, outlasts a power cut; Windows opens no folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
