"""Workers from a batch queue, for as long as there is work for them.

`run --cluster` queues worker jobs while banks are waiting, replaces those that end, and cancels those that have nothing
left to do. A job may wait in the queue for any time. If it runs but brings no worker, the run stops, names the log and
cancels its jobs; once some worker has joined, that takes three such jobs in a row. Jobs that a killed coordinator left
behind are cancelled by the next `run --cluster` or `submit`.
"""

import math
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cluster.errors import ClusterError
from cluster.pool import Job, Work
from cluster.queues.pools import SitePool, no_worker
from cluster.queues.scheduler import FAILED, Queued, Scheduler, job_name
from cluster.queues.scripts import CANCELLED
from cluster.queues.site import Site
from cluster.roster import Worker

if TYPE_CHECKING:
    from cluster.dispatch import Supervise


DOUBTS = 5  # looks in a row before it is believed that a job is gone, or that the queue cannot be read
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
            supply.end()


class _Supply:
    """Queues and cancels worker jobs. Dask's adaptive scaling goes by its own queue, which dispatch.py keeps empty."""

    def __init__(self, site: Site, script: Path, work: Work) -> None:
        self.site = site
        self.script = script
        self.work = work
        self.scheduler = Scheduler.of(site)
        self.name = job_name(script.parent)
        self.awaited: dict[str, float | None] = {}  # jobs that have brought no worker yet, and since when they run
        self.joined: set[str | None] = set()
        self.idle: set[str] = set()  # the jobs that had nothing to do at the last look
        self.absences: Counter[str] = Counter()  # looks in a row that an awaited job has been missing from
        self.failures = 0
        self.blind_looks = 0
        self.began = time.monotonic()
        self.next_look = 0.0

    def end(self) -> None:
        ours = [Queued(id, running=True, state="") for id in self.awaited]  # which the queue may not show yet
        try:
            ours += self.scheduler.jobs(self.name)
        except ClusterError:
            ours += [Queued(id, running=True, state="") for id in self.joined if id]
        self.scheduler.cancel(ours)

    def supervise(self, workers: list[Worker], running: list[tuple[Job, Worker]]) -> None:
        self.joined |= {worker.batch_job for worker in workers}
        if (self.script.parent / CANCELLED).exists():
            self.work.stop.signal = signal.SIGTERM
        now = time.monotonic()
        if now < self.next_look or self.work.stop:
            return
        shortest, longest = LOOKS
        pause = min(max((now - self.began) / 10, shortest), longest)
        self.next_look = now + pause
        try:
            queued = self.scheduler.jobs(self.name)
        except ClusterError as error:
            self.blind_looks += 1
            if not self.joined and self.blind_looks >= DOUBTS:
                raise
            self.work.listen(None, f"{error} Looking again soon.")
            return
        self.blind_looks = 0
        self._check_starts(queued, now)
        queued = [job for job in queued if job.state != FAILED]
        unlisted = self.awaited.keys() - {job.id for job in queued}
        queued += [Queued(id, running=False, state="") for id in unlisted]
        expected = self.work.expected
        if expected:
            self.idle = set()
            wanted = self._wanted([*expected, *(job for job, _ in running)])
            self._grow(wanted - len(queued), has_jobs=bool(queued))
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
            self.absences[id] = 0 if id in by_id else self.absences[id] + 1
            if id in self.joined:
                del self.awaited[id]
                self.failures = 0
            elif id not in by_id:
                if self.absences[id] >= DOUBTS:
                    self._fail(id, "ended without starting a worker")
            elif by_id[id].state == FAILED:
                self.scheduler.cancel([by_id[id]])
                self._fail(id, f"could not start ({by_id[id].reason})")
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
