"""Running jobs on a Dask cluster.

Each job is handed to one idle worker instead of being queued in the scheduler. That keeps the order of the jobs,
lets input reach a worker before its job does, and makes the death of a worker count against exactly its own jobs.
"""

import asyncio
import concurrent.futures
import contextlib
import time
import uuid
from collections import Counter, deque
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker

from cluster.errors import ClusterError
from cluster.pool import Job, Listener, Lost, Outcomes, Pool
from cluster.transfer import provide
from cluster.worker import end_run, run_job

POLL = 0.5  # seconds between looks at the cluster
PATIENCE = 10  # seconds without a worker before the user is told


@dataclass(frozen=True)
class _Running:
    job: Job
    address: str
    task: Any  # Dask's future
    result: concurrent.futures.Future[Any]


class DaskPool(Pool):
    """The workers of a client, which stays open."""

    def __init__(self, client: Client) -> None:
        self.client = client

    @property
    def slots(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def run(self, jobs: deque[Any], listen: Listener) -> Outcomes:
        dispatcher = _Dispatcher(self.client, listen)
        try:
            while jobs or dispatcher.running:
                dispatcher.start(jobs)
                ended = dispatcher.collect()
                dispatcher.start(jobs)  # workers carry on while the caller stores what has ended
                yield from ended
        finally:
            dispatcher.close()


class _Dispatcher:
    def __init__(self, client: Client, listen: Listener) -> None:
        self.client, self.listen = client, listen
        self.name = f"streamsweep-{uuid.uuid4().hex}"
        self.running: dict[str, _Running] = {}
        self.threads: dict[str, int] = {}  # of each live worker
        self.folders: dict[tuple[str, Path], Path] = {}
        self.messages: deque[Any] = deque()
        self.looked, self.alone_since = -POLL, time.monotonic()
        client.subscribe_topic(self.name, lambda event: self.messages.append(event[1]))

    def start(self, jobs: deque[Any]) -> None:
        """Give the next job to each idle thread."""
        self._look()
        busy = Counter(running.address for running in self.running.values())
        idle = [(n, address) for address, threads in self.threads.items() for n in range(busy[address], threads)]
        for _, address in sorted(idle):
            if jobs and (folder := self._folder(address, jobs[0].folder)):
                job, key = jobs.popleft(), f"streamsweep-{uuid.uuid4().hex}"
                payload = cloudpickle.dumps(job)  # as bytes, which Dask does not search for futures
                task = self.client.submit(run_job, payload, folder, self.name, key, key=key, workers=[address])
                result = asyncio.run_coroutine_threadsafe(self._fetch(task), self.client.loop.asyncio_loop)
                self.running[key] = _Running(job, address, task, result)

    def collect(self) -> list[tuple[Job, Any]]:
        """Wait a moment for jobs to end."""
        if self.running:
            concurrent.futures.wait([r.result for r in self.running.values()], POLL, concurrent.futures.FIRST_COMPLETED)
        else:
            time.sleep(POLL / 5)
        while self.messages:
            event = self.messages.popleft()
            if event["key"] in self.running:
                self.listen(self.running[event["key"]].job, event["message"])
        ended = []
        for key, running in list(self.running.items()):
            if running.result.done() or running.address not in self.threads:
                ended.append((running.job, self._outcome(self.running.pop(key))))
        return ended

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the cluster may be gone
            for running in self.running.values():
                running.result.cancel()
            if self.running and self.client.status == "running":
                self.client.cancel([running.task for running in self.running.values()])
                self.client.run(end_run, self.name, on_error="ignore")
            self.client.unsubscribe_topic(self.name)

    async def _fetch(self, task: Any) -> Any:
        ended, loop = asyncio.Event(), asyncio.get_running_loop()
        task.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(ended.set))
        await ended.wait()  # cancelling this is quiet, whereas a cancelled gather logs an error
        return await self.client.gather(task, asynchronous=True)

    def _outcome(self, running: _Running) -> Any:
        if running.result.cancel():
            running.task.cancel()
            return Lost(running.address)
        try:
            return running.result.result()
        except (KilledWorker, concurrent.futures.CancelledError):
            return Lost(running.address)

    def _look(self) -> None:
        """Notice workers that have come or gone."""
        now = time.monotonic()
        if now - self.looked < POLL:
            return
        try:
            if self.client.status != "running":
                raise OSError(f"the client is {self.client.status}")
            threads = self.client.nthreads()
        except OSError as error:
            raise ClusterError(f"Lost the Dask scheduler ({error}). Run again to finish the rest.") from error
        if new := [address for address in threads if address not in self.threads]:
            self._admit(new)
        self.threads, self.looked = threads, now
        if threads:
            self.alone_since = now
        elif now - self.alone_since > PATIENCE:
            self.listen(None, "Waiting for a worker to join the cluster.")

    def _admit(self, addresses: list[str]) -> None:
        ours = version("streamsweep")
        for address, theirs in self.client.run(version, "streamsweep", workers=addresses, on_error="return").items():
            if theirs != ours and not isinstance(theirs, OSError):
                has = f"streamsweep {theirs}" if isinstance(theirs, str) else "no streamsweep"
                raise ClusterError(f"The worker at {address} has {has}. Install version {ours} on every worker.")

    def _folder(self, address: str, folder: Path) -> Path | None:
        """The worker's path to an input folder, or None if the worker has just gone."""
        if (address, folder) not in self.folders:
            try:
                self.folders[address, folder] = provide(self.client, address, folder)
            except OSError as error:
                if isinstance(error.errno, int) and not isinstance(error, ConnectionError):
                    raise ClusterError(f"Cannot copy a stream to the worker at {address}: {error}.") from error
                return None
        return self.folders[address, folder]
