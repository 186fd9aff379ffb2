"""What runs on a Dask worker."""

import pickle
import time
from pathlib import Path
from typing import Any

from distributed import get_worker

from cluster.errors import Stopped
from cluster.pool import Context

REPORT_INTERVAL = 0.5  # seconds between two reports of progress

_ended: set[str] = set()  # the runs whose jobs should stop


def end_run(run: str) -> None:
    _ended.add(run)


def run_job(payload: bytes, folder: Path, run: str, key: str) -> Any:
    worker, last = get_worker(), time.monotonic()

    def report(message: Any) -> None:
        nonlocal last
        if run in _ended:
            raise Stopped
        if isinstance(message, str) or time.monotonic() - last >= REPORT_INTERVAL:
            last = time.monotonic()
            worker.log_event(run, {"key": key, "message": message})

    try:
        return pickle.loads(payload).run(Context(folder, report))
    except Stopped:
        return None
