"""The files that users name: reading their TOML, and writing what they ask for."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cluster.errors import ClusterError
from cluster.files import write_atomically
from learners.errors import InputError
from learners.params import check_depth, too_deep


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


def check_destination(path: Path) -> Path:
    """Refuse, before any work, a place where a file could not be written."""
    path = path.expanduser()
    if path.is_dir() or not path.parent.is_dir():
        problem = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"Cannot write to {path}: {problem}. Give the name of a file in a folder that exists.")
    return path


def save(path: Path, content: bytes) -> None:
    """Write a file that the user has asked for."""
    try:
        path.expanduser().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path.expanduser(), content)
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. Choose another place.") from None
