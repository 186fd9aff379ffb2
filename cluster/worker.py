"""What runs on a Dask worker."""

import os
import pickle
import shutil
import signal
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from distributed import get_worker

from cluster.errors import GpuError
from cluster.pool import Context
from cluster.processes import collect_garbage_rarely
from cluster.signals import ENDING
from cluster.transfer import Files

LEAVING_SECONDS = 120  # the longest that a signalled worker waits for its job to be collected

_ended: set[str] = set()  # the runs whose jobs should return
_leaving = threading.Event()


class Answer(NamedTuple):
    outcome: Any  # None if the job was not started
    leaving: bool  # the worker takes no more jobs


class Inputs(NamedTuple):
    """A worker's paths to a job's folder and saved file."""

    folder: Path
    saved: Path | None
    assumed: tuple[Files, ...] = ()  # what the worker is taken to see there, and must check


class Unseen:
    """The outcome of a job that was not started, since its worker needs copies of its inputs."""


def dask_setup(worker: Any) -> None:
    """Let a signalled worker hand in its running job before it ends. The workers that we start preload this."""

    def leave() -> None:
        _leaving.wait()
        for _ in range(LEAVING_SECONDS):
            time.sleep(1)
            if not worker.state.tasks:
                break
        os._exit(75)  # not 0, so that a local run replaces it

    collect_garbage_rarely()
    threading.Thread(target=leave, daemon=True).start()
    for number in ENDING:
        signal.signal(number, lambda *_: _leaving.set())


def end_run(run: str) -> None:
    _ended.add(run)


def run_check(payload: bytes) -> Answer:
    try:
        outcome = pickle.loads(payload)()
    except Exception as error:
        outcome = GpuError(f"It failed its self-check: {error}.")
    return Answer(outcome, _leaving.is_set())


def run_job(payload: bytes, inputs: Inputs, run: str, report_interval: float) -> Answer:
    folder, saved, assumed = inputs
    if not all(files.are_here() for files in assumed):
        return Answer(Unseen(), _leaving.is_set())
    worker = get_worker()
    last = time.monotonic()
    key = worker.get_current_task()
    job = pickle.loads(payload)

    def report(message: Any) -> None:
        nonlocal last
        if isinstance(message, str) or time.monotonic() - last >= report_interval:
            last = time.monotonic()
            worker.log_event(run, {"key": key, "message": message})

    def stopping() -> bool:
        return run in _ended or _leaving.is_set()

    try:
        outcome = None if stopping() else job.run(Context(folder, saved, report, stopping))
    except GpuError as error:
        outcome = error
    finally:
        if saved and saved != job.saved:  # this worker's own copy
            shutil.rmtree(saved.parent, ignore_errors=True)
    return Answer(outcome, _leaving.is_set())
