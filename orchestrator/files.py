"""Reading the files that people write, and writing ours so that nobody ever finds half of one."""

import os
import time
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cluster.errors import ClusterError
from learners.errors import InputError
from learners.params import check_depth, too_deep

_RETRY_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 3)  # seconds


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


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Write aside, flush to disk, then rename. Needs no locks, so it is safe on shared filesystems."""
    aside = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with aside.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _replace(aside, path)
    finally:
        aside.unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    """Rename, trying for some seconds: Windows refuses while another process, such as `status`, has the target open."""
    for pause in _RETRY_PAUSES:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    os.replace(source, target)
