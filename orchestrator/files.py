"""The files that users name: reading their TOML, and writing what they ask for.

`--out` and `--save` refuse, before any work, to replace the data, its labels, a sweep file, a run's own files or a
read-only file. A file that is replaced keeps its mode and owner, a link is followed, and a pipe or device is written to
as it is. A full disk or a closed pipe under standard output ends a command with one line and exit status 1.
"""

import os
import re
import shutil
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cluster.errors import ClusterError
from cluster.files import replacing, write_new
from learners.errors import InputError
from learners.params import check_depth, too_deep

_OF_A_RUN = ("results.nc", "manifest.json.gz", "earlier", "parts", "checkpoints", "kept", "streams", "jobs", "code")
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")


@contextmanager
def read_toml(path: Path, kind: str) -> Iterator[dict[str, Any]]:
    """The file's tables. A complaint about them gets the file's name."""
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the {kind} file {path}: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a valid TOML file in UTF-8: {error}.") from None
    except RecursionError:
        raise too_deep(str(path)) from None
    check_depth(tables, str(path))
    try:
        yield tables
    except (InputError, ClusterError) as error:
        raise InputError(f"{path}: {error}") from None


def check_destination(path: Path, inputs: Mapping[Path, str] | None = None) -> Path:
    """Refuse, before any work, a place where a file could not be written, or only at a loss.

    `inputs` says what each file is that the work depends on.
    """
    path = path.expanduser()
    target = path.resolve()
    if path.is_dir() or not (path.exists() or target.parent.is_dir()):
        problem = "it is a folder" if path.is_dir() else f"there is no folder {target.parent}"
        raise InputError(f"Cannot write to {path}: {problem}. Give the name of a file in a folder that exists.")
    if path.is_file() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write to {path}: it is read-only. Choose another name, or change its rights.")
    for other, what in (inputs or {}).items():
        if _is_or_is_in(target, other.expanduser().resolve()):
            raise InputError(f"Writing {path} would replace {what}. Choose another name.")
    if target.suffix.lower() == ".toml" and target.exists():
        raise InputError(f"Writing {path} would replace a sweep or site file. Choose another name.")
    run = _run_that_keeps(target)
    if run:
        raise InputError(f"Writing {path} would replace part of the run in {run}. Choose another name.")
    return path


def save(path: Path, content: bytes, unless: Callable[[], bool] = lambda: False) -> bool:
    """Write a file that the user has asked for, and return whether it was written. `unless` has the last word.

    A file is replaced whole and keeps its rights, a link is followed, and a pipe or device is written to as it is.
    """
    given = path.expanduser()
    try:
        if given.exists() and (not given.is_file() or is_descriptor(given)):
            with given.open("ab") as file:  # /dev/stdout may stand for a file that holds earlier output
                file.write(content)
            return True
        target = given.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as aside:
            _write_like(aside, content, target)
            if unless():
                raise _Withdrawn
    except _Withdrawn:
        return False
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. Choose another place.") from None
    return True


def is_descriptor(path: Path) -> bool:
    """Whether it names a file that this process has open, such as its standard output."""
    return _DESCRIPTOR.fullmatch(str(path)) is not None


class _Withdrawn(Exception):
    pass


def _write_like(path: Path, content: bytes, model: Path) -> None:
    """Write a new file with the owner and the rights of another, if that exists."""
    earlier = model.stat() if model.exists() else None
    write_new(path, content, private=earlier is not None)
    if earlier:
        with suppress(OSError, AttributeError):  # only root may give a file away
            os.chown(path, -1, earlier.st_gid)
            os.chown(path, earlier.st_uid, -1)
        shutil.copymode(model, path)


def _is_or_is_in(path: Path, other: Path) -> bool:
    """Also under another name, by a hard link. A new file in a folder of data would become part of the data."""
    return path.is_relative_to(other) or (path.is_file() and other.exists() and path.samefile(other))


def _run_that_keeps(path: Path) -> Path | None:
    """The run folder in which this path is the results, the manifest, or one of the stored files."""
    for folder in path.parents:
        if (folder / "manifest.json.gz").exists() and path.relative_to(folder).parts[0] in _OF_A_RUN:
            return folder
    return path.parent if path.name == "results.nc" and path.exists() else None
