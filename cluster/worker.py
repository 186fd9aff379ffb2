"""What runs on a Dask worker."""

import pickle
import time
from pathlib import Path
from typing import Any

from distributed import get_worker

from cluster.errors import GpuError, Stopped
from cluster.pool import Context

REPORT_INTERVAL = 0.5  # seconds between two reports of progress

_ended: set[str] = set()  # the runs whose jobs should stop


def end_run(run: str) -> None:
    _ended.add(run)


def run_check(payload: bytes) -> str | GpuError:
    try:
        return pickle.loads(payload)()
    except Exception as error:
        return GpuError(f"It failed its self-check: {error}.")


def run_job(payload: bytes, folder: Path, run: str) -> Any:
    worker, last = get_worker(), time.monotonic()
    key = worker.get_current_task()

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
    except GpuError as error:
        return error
