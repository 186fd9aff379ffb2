"""Workers from a batch queue, for as long as there is work for them."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cluster.errors import ClusterError
from cluster.pool import Job, Work
from cluster.queues.pools import SitePool, no_worker
from cluster.queues.scheduler import Queued, Scheduler, job_name
from cluster.queues.site import Site
from cluster.roster import Worker

if TYPE_CHECKING:
    from cluster.dispatch import Supervise


CANCELLED = "cancelled"  # a file of this name in its folder makes an elastic pool stop
LOOKS = (1, 30)  # looks at the queue start this many seconds apart, and thin out to this
MAX_FAILURES = 3  # jobs in a row that bring no worker, once some job has


class ElasticPool(SitePool):
    """From a login node: worker jobs are queued while there is work for them, and cancelled when there is none."""

    @property
    def _interface(self) -> str | None:
        return self.site.login_interface or self.site.interface

    @contextmanager
    def _workers(self, script: Path, work: Work) -> Iterator["Supervise"]:
        supply = _Supply(self.site, script, work)
        try:
            yield supply.supervise
        finally:
            supply.scheduler.cancel(supply.scheduler.jobs(supply.name))


class _Supply:
    """Queues and cancels worker jobs. Dask's adaptive scaling goes by its own queue, which dispatch.py keeps empty."""

    def __init__(self, site: Site, script: Path, work: Work) -> None:
        self.site, self.script, self.work = site, script, work
        self.scheduler, self.name = Scheduler.named(site.scheduler), job_name(script.parent)
        self.awaited: dict[str, float | None] = {}  # jobs that have brought no worker yet, and since when they run
        self.joined: set[str | None] = set()
        self.idle: set[str] = set()  # the jobs that had nothing to do at the last look
        self.failures = 0
        self.began, self.next_look = time.monotonic(), 0.0

    def supervise(self, workers: list[Worker], running: list[tuple[Job, Worker]]) -> None:
        self.joined |= {worker.batch_job for worker in workers}
        if (self.script.parent / CANCELLED).exists():
            self.work.stop.signal = signal.SIGTERM
        if (now := time.monotonic()) < self.next_look or self.work.stop:
            return
        self.next_look = now + min(max((now - self.began) / 10, LOOKS[0]), LOOKS[1])
        try:
            queued = self.scheduler.jobs(self.name)
        except ClusterError as error:
            if not self.joined:
                raise
            self.work.listen(None, f"{error} Carrying on with the workers that there are.")
            return
        self._check_starts(queued, now)
        if expected := self.work.expected:
            self.idle = set()
            self._grow(self._wanted([*expected, *(job for job, _ in running)]) - len(queued), bool(queued))
        else:
            idle = {job.id for job in queued} - {worker.batch_job for _, worker in running}
            self._cancel([job for job in queued if job.id in idle & self.idle])
            self.idle = idle

    def _wanted(self, jobs: list[Job]) -> int:
        on_gpus = sum(job.gpu for job in jobs) / max(self.site.gpus, 1)
        return min(self.site.size, math.ceil(max(on_gpus, len(jobs) / self.site.cores)))

    def _grow(self, count: int, has_jobs: bool) -> None:
        try:
            for _ in range(min(count, 20)):  # a few at a time, so that workers are not kept waiting for banks
                self.awaited[self.scheduler.submit(self.script)] = None
                has_jobs = True
        except ClusterError as error:  # often a limit on one user's jobs
            if not has_jobs:
                raise
            self.work.listen(None, f"{error} Carrying on with fewer jobs.")
        self.work.listen(None, f"Worker jobs are queued as {self.name}. Their logs are in {self.script.parent}")

    def _cancel(self, jobs: list[Queued]) -> None:
        self.scheduler.cancel(jobs)
        for job in jobs:
            self.awaited.pop(job.id, None)

    def _check_starts(self, queued: list[Queued], now: float) -> None:
        """Fail the jobs that have ended, or run for too long, without bringing a worker."""
        by_id = {job.id: job for job in queued}
        for id, since in list(self.awaited.items()):
            if id in self.joined:
                del self.awaited[id]
                self.failures = 0
            elif id not in by_id:
                self._fail(id, "ended without starting a worker")
            elif not by_id[id].running or since is None:
                self.awaited[id] = now if by_id[id].running else None
            elif now - since > self.site.start_timeout:
                self.scheduler.cancel([by_id[id]])
                self._fail(id, f"has run for {self.site.start_timeout} seconds, and no worker of it has connected")

    def _fail(self, id: str, how: str) -> None:
        del self.awaited[id]
        self.failures += 1
        if not self.joined or self.failures >= MAX_FAILURES:
            raise no_worker(f"Job {id} {how}", self.script.parent)
        self.work.listen(None, f"Job {id} {how}. Its log is in {self.script.parent}")
