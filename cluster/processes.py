"""Starting worker processes on this machine, and replacing those that die.

They are plain subprocesses with an environment of their own. Dask's nannies would go through multiprocessing, which
changes this process's environment and runs the user's script again in each worker.
"""

import gc
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from cluster.gpus import variables_for

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
ONE_CORE = "STREAMSWEEP_ONE_CORE"  # set for our workers, whose further threads are only for a GPU's jobs
QUIET = {  # Dask's settings for our schedulers and workers, which have few, long tasks
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.diagnostics.nvml": False,  # its monitor raises on a masked GPU, a card in MIG mode or a stale driver
    "distributed.scheduler.work-stealing": False,
    "distributed.nanny.pre-spawn-environ": {"MALLOC_TRIM_THRESHOLD_": None},
}
# Workers are ended outright. The tracker of dask-cuda's nannies then removes their semaphores, and need not say so.
_TRACKER_REPORT = "ignore:resource_tracker:UserWarning"


def collect_garbage_rarely() -> None:
    """Run the collector rarely, in a process that is ours. Imports, grids and states are many objects that stay."""
    gc.set_threshold(200_000)


def worker_environment(devices: Sequence[str] = ()) -> dict[str, str]:
    """For a process that imports what this one does, and has one thread and these GPUs."""
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), *map(os.path.abspath, sys.path)]))
    return os.environ | ONE_THREAD | variables_for(devices) | {ONE_CORE: "1", "PYTHONPATH": path}


class WorkerProcesses:
    """One process for each CPU worker, and one in which dask-cuda starts a worker for each GPU.

    They start at once, so that their imports overlap with the scheduler's, and wait for `connect`.
    With `lasting`, a worker that its scheduler closes is replaced too.
    """

    def __init__(self, cpu_workers: int, gpus: Sequence[str], lasting: bool) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="streamsweep-", ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)
        self._lasting = lasting
        self._options: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._ending = False
        self._devices: list[Sequence[str]] = [[]] * cpu_workers  # for each process
        if gpus:
            self._devices.append(gpus)
        self._processes = [self._start(devices) for devices in self._devices]
        self._watchers = [
            threading.Thread(target=self._watch, args=[i], daemon=True) for i in range(len(self._devices))
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()
        self._scratch.cleanup()

    def connect(self, scheduler: str, **options: Any) -> None:
        """Send the workers to this scheduler. The options are those of `serve` in cluster/serve.py."""
        self._options = {"scheduler": scheduler, "folder": str(self.folder), **options}
        for watcher in self._watchers:
            watcher.start()

    @property
    def alive(self) -> int:
        """How many of the processes run, or are being replaced."""
        return sum(watcher.is_alive() for watcher in self._watchers)

    def end(self, saving: bool = False) -> None:
        """End the workers and wait for them. With `saving`, they first hand in what they have."""
        with self._lock:
            self._ending = True
        for process in self._processes:
            if saving:
                process.terminate()
            else:
                process.kill()
        for process in self._processes:
            process.wait()
            _close_input(process)

    def _start(self, devices: Sequence[str]) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-W", _TRACKER_REPORT, "-m", "cluster.serve"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, env=worker_environment(devices))

    def _watch(self, i: int) -> None:
        """Tell process i where to go, and replace it whenever it dies. One that dies before it is up is given up."""
        while True:
            process = self._processes[i]
            joined = self.folder / f"joined-{i}"
            with suppress(OSError, ValueError):  # it has ended already
                assert process.stdin
                process.stdin.write(json.dumps(self._options | {"joined": str(joined)}).encode() + b"\n")
                process.stdin.flush()
            died = process.wait() != 0
            with self._lock:
                if self._ending or not joined.exists() or not (died or self._lasting):
                    return
                joined.unlink()
                _close_input(process)
                self._processes[i] = self._start(self._devices[i])


def _close_input(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        assert process.stdin
        process.stdin.close()
