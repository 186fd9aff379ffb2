"""What each running coordinator is doing, for `status`. These files claim nothing: no run waits for another's cells."""

import json
import os
import socket
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from cluster.files import disk_time, listing, modified, read_bytes, write_atomically
from orchestrator.runs.monitoring.progress import Snapshot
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
    path = folder.activity / f"{uuid.uuid4().hex[:16]}.json"
    ended = threading.Event()
    began = time.monotonic()

    def write() -> None:
        with suppress(Exception):  # this is only for show, and a full disk is reported where it matters
            activity = Activity(socket.gethostname(), os.getpid(), submission, shard, *snapshot())
            folder.activity.mkdir(exist_ok=True)
            write_atomically(path, json.dumps(asdict(activity)).encode())

    def beat() -> None:
        while not ended.wait(min(max((time.monotonic() - began) / 10, INTERVALS[0]), INTERVALS[1])):
            write()

    for other, activity, age in _records(folder):
        if not activity or age > STALE_SECONDS:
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
        with suppress(OSError):
            path.unlink()


def live_activity(folder: RunFolder, running: Mapping[str, int] | None = None) -> list[Activity]:
    """`running` is how many jobs the queue shows at work, by submission.

    So many are believed however old their files look: on Lustre, a file's time comes from its writer's clock.
    """
    live = []
    vouched = Counter[str | None](running or {})
    for _, activity, age in sorted(_records(folder), key=lambda record: record[2]):
        if activity and (age <= STALE_SECONDS or vouched[activity.submission] > 0):
            vouched[activity.submission] -= 1
            live.append(activity)
    return live


def _records(folder: RunFolder) -> Iterator[tuple[Path, Activity | None, float]]:
    """Each file, its content unless that is damaged or its process is known to be dead, and its age."""
    paths = listing(folder.activity, "[!.]*.json")
    now = disk_time(folder.activity) if paths else 0
    for path in paths:
        try:
            record = json.loads(read_bytes(path))
            age = now - modified(path)
            activity = Activity(**ACTIVITY.upgrade(record, record["format_version"], path))
        except (OSError, ValueError, TypeError, KeyError):
            yield path, None, 0
        else:
            dead = activity.host == socket.gethostname() and not _is_running(activity.pid)
            yield path, None if dead else activity, age


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
