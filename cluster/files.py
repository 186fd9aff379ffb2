"""Writing files and folders so that nobody ever finds half of one. It needs no locks, so it suits shared disks."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_RETRY_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 3)  # seconds


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Gives a path beside the target, and renames what was made there to the target. After an error it is removed.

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
        shutil.rmtree(aside, ignore_errors=True) if aside.is_dir() else aside.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as aside, aside.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _rename(source: Path, target: Path) -> None:
    """Tries for some seconds, since Windows refuses while another process, such as `status`, has the target open."""
    for pause in _RETRY_PAUSES:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    os.replace(source, target)
