"""Reading the TOML files that people write."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cluster.errors import ClusterError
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
