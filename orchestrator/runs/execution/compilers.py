"""Compiling a sweep's kernels on spare cores, ahead of the workers, which would meet them one after another."""

import subprocess
import sys
import tempfile
from typing import Any

import cloudpickle

from cluster.local import LocalPool, usable_cores, workers_that_fit
from cluster.pool import Pool
from cluster.processes import worker_environment
from orchestrator.runs.jobs.clock import COMPILING
from orchestrator.runs.plan import Plan

MOST_COMPILERS = 7


class Compilers:
    """Processes that start once a job says that it is compiling, and end when they are through or the run ends."""

    def __init__(self, plan: Plan, pool: Pool) -> None:
        self.plan = plan
        self.pool = pool
        self.started = False
        self.processes: list[subprocess.Popen[bytes]] = []

    def end(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()

    def listen(self, job: object, message: Any) -> None:
        if message == COMPILING and isinstance(self.pool, LocalPool) and not self.started:
            cores = min(self.pool.workers or usable_cores(), usable_cores())
            self.started = True
            self._start(min(cores - 1, workers_that_fit() - cores - 1, MOST_COMPILERS))

    def _start(self, count: int) -> None:
        jobs = self.plan.sample_jobs() if count > 0 else []
        command = [sys.executable, "-P", "-m", "orchestrator.runs.jobs.rehearsal"]
        silent = subprocess.DEVNULL
        for i in range(count if jobs else 0):
            first = i * len(jobs) // count
            try:
                with tempfile.TemporaryFile() as file:
                    cloudpickle.dump(jobs[first:] + jobs[:first], file)
                    file.seek(0)
                    process = subprocess.Popen(
                        command, stdin=file, stdout=silent, stderr=silent, env=worker_environment()
                    )
            except OSError:  # the workers compile what they need
                return
            self.processes.append(process)
