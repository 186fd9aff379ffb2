"""Reading the files that people write, and writing ours so that nobody ever finds half of one."""

import os
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cluster.errors import ClusterError
from learners.errors import InputError


@contextmanager
def read_toml(path: Path, kind: str) -> Iterator[dict[str, Any]]:
    """The file's tables. A complaint about them gets the file's name."""
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the {kind} file {path}: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a valid TOML file in UTF-8: {error}.") from None
    try:
        yield tables
    except (InputError, ClusterError) as error:
        raise InputError(f"{path}: {error}") from None


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Write aside, flush to disk, then rename. Needs no locks, so it is safe on shared filesystems."""
    aside = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with aside.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)
