"""What each running coordinator is doing, for `status`. These files claim nothing: no run waits for another's cells."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from cluster.files import write_atomically
from orchestrator.runs.progress import Snapshot
from orchestrator.store.folder import RunFolder
from orchestrator.store.migrations import ACTIVITY

INTERVALS = (1, 30)  # writes start this many seconds apart, and thin out to this
STALE_SECONDS = 150


@dataclass(frozen=True)
class Activity:
    host: str
    pid: int
    submission: str | None
    shard: int | None
    running: int  # cells
    cost_left: float  # in estimated seconds
    speed: float | None  # estimated seconds done in each real one
    format_version: int = ACTIVITY.version


@contextmanager
def heartbeat(
    folder: RunFolder, snapshot: Callable[[], Snapshot], submission: str | None, shard: int | None
) -> Iterator[None]:
    path, ended, began = folder.activity / f"{uuid.uuid4().hex[:16]}.json", threading.Event(), time.monotonic()

    def write() -> None:
        with suppress(Exception):  # this is only for show, and a full disk is reported where it matters
            activity = Activity(socket.gethostname(), os.getpid(), submission, shard, *snapshot())
            folder.activity.mkdir(exist_ok=True)
            write_atomically(path, json.dumps(asdict(activity)).encode())

    def beat() -> None:
        while not ended.wait(min(max((time.monotonic() - began) / 10, INTERVALS[0]), INTERVALS[1])):
            write()

    for other in folder.activity.glob("[!.]*.json"):
        if not _read_if_live(other):
            with suppress(OSError):
                other.unlink()
    write()
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        path.unlink(missing_ok=True)


def live_activity(folder: RunFolder) -> list[Activity]:
    return [activity for path in folder.activity.glob("[!.]*.json") if (activity := _read_if_live(path))]


def _read_if_live(path: Path) -> Activity | None:
    try:
        record, age = json.loads(path.read_bytes()), time.time() - path.stat().st_mtime
        activity = Activity(**ACTIVITY.upgrade(record, record["format_version"], path))
    except (OSError, ValueError, TypeError, KeyError):
        return None
    dead = activity.host == socket.gethostname() and not _is_running(activity.pid)
    return None if dead or age > STALE_SECONDS else activity


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
