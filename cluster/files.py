"""Files on shared disks: writing them so that nobody finds half of one, with no locks; reading them; and their ages."""

import errno
import fnmatch
import functools
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ParamSpec, TypeVar

_RETRY_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 3)  # seconds
_Args = ParamSpec("_Args")
_Result = TypeVar("_Result")


def retrying_stale(function: Callable[_Args, _Result]) -> Callable[_Args, _Result]:
    """Retry a function after NFS's "stale file handle", which means that another machine has replaced the file."""

    @functools.wraps(function)
    def call(*args: _Args.args, **options: _Args.kwargs) -> _Result:
        for pause in _RETRY_PAUSES:
            try:
                return function(*args, **options)
            except OSError as error:
                if error.errno != errno.ESTALE:
                    raise
                time.sleep(pause)
        return function(*args, **options)

    return call


@retrying_stale
def read_bytes(path: Path) -> bytes:
    return path.read_bytes()


@retrying_stale
def modified(path: Path) -> float:
    return path.stat().st_mtime


@retrying_stale
def listing(folder: Path, pattern: str) -> list[Path]:
    """What a folder holds under such names, in their order."""
    try:
        return [folder / name for name in sorted(fnmatch.filter(os.listdir(folder), pattern))]
    except (FileNotFoundError, NotADirectoryError):
        return []


def disk_time(folder: Path) -> float:
    """The time by the clock that stamps this folder's files, which may be a server's; or ours, if it is read-only."""
    probe = folder / f".clock.{uuid.uuid4().hex}.tmp"
    try:
        probe.touch()
        return modified(probe)
    except OSError:
        return time.time()
    finally:
        with suppress(OSError):
            probe.unlink()


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path beside the target, and rename what was made there to the target. After an error it is removed.

    A file replaces an earlier one. A folder gives way to one that another process has finished first.
    """
    aside = target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex}.tmp")
    try:
        yield aside
        try:
            _rename(aside, target)
        except OSError:
            if not (aside.is_dir() and target.is_dir()):
                raise
    finally:
        if aside.is_dir():
            shutil.rmtree(aside, ignore_errors=True)
        else:
            aside.unlink(missing_ok=True)


@retrying_stale
def write_atomically(path: Path, content: bytes | memoryview, private: bool = False) -> None:
    with replacing(path) as aside:
        write_new(aside, content, private=private)


def write_new(path: Path, content: bytes | memoryview, private: bool = False) -> None:
    """Make a file, and see that it is on the disk. Only its owner can read one that is `private`."""
    mode = 0o600 if private else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _rename(source: Path, target: Path) -> None:
    """Rename a file, trying for some seconds, since Windows refuses while another process has the target open."""
    for pause in _RETRY_PAUSES:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    os.replace(source, target)
