"""Running jobs on a Dask cluster.

Dask carries jobs, results and messages, and notices workers that come and go. Choosing each job's worker is done
here, for four things that Dask's scheduler cannot do, least of all on a cluster that the user has configured:

- Copy a stream or checkpoint to just the worker that will need it, if that cannot see the file.
- Report each death of a worker at once, and against the very job that it ran, so that a fatal setting is found.
- Keep GPU jobs to one owner of each GPU, after its self-check, on workers that declare no resources.
- Start no further job after a stop, while the running ones are still collected.
"""

import asyncio
import concurrent.futures
import contextlib
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker

from cluster.errors import ClusterError, GpuError
from cluster.pool import Capacity, Job, Lost, Outcomes, Pool, Work
from cluster.roster import Roster, Worker
from cluster.transfer import Files, provide
from cluster.worker import Inputs, Unseen, end_run, run_check, run_job

POLL = 0.5  # seconds between looks at the cluster
REPORTS_PER_SECOND = 20  # of progress, from all workers together. Each makes at most one in a POLL.
LOOK_PER_WORKER = 0.005  # seconds. A large cluster is looked at more rarely, since no job starts meanwhile.
STORING = 0.05  # seconds for which the caller may store outcomes before idle workers get jobs again
PATIENCE = 10  # seconds without a worker before the user is told

Supervise = Callable[[list[Worker], list[tuple[Job, Worker]]], None]  # gets the workers, and which job runs on which


class DaskPool(Pool):
    """The workers of a client, which stays open. An unfit worker is left idle, or closed if the cluster is `ours`.

    Whoever supplies the workers can `supervise` them, between one look at the cluster and the next.
    """

    def __init__(
        self, client: Client, ours: bool = False, supervise: Supervise = lambda workers, running: None
    ) -> None:
        self.client = client
        self.ours = ours
        self.supervise = supervise

    def capacity(self, device: str) -> Capacity:
        if device == "gpu" and not self.client.nthreads():
            self.client.wait_for_workers(1)
        roster = Roster(self.client, find_gpus=device != "cpu")
        roster.look()
        workers = roster.workers.values()
        slots = sum(worker.cores for worker in workers)
        gpus = sum(bool(worker.gpu) for worker in workers)
        return Capacity(max(1, slots), gpus, "no worker of the cluster has both a GPU and CuPy")

    def run(self, work: Work) -> Outcomes:
        dispatcher = _Dispatcher(self, work)
        ended: deque[tuple[Job, Any]] = deque()  # that the caller has yet to store
        try:
            while ended or (work.jobs and not work.stop) or any(task.job for task in dispatcher.running.values()):
                try:
                    if not ended:
                        dispatcher.start()
                    ended += dispatcher.collect(wait=not ended)
                    if len(ended) <= 2 * len(dispatcher.roster.workers):  # or a slow disk would fill the memory
                        dispatcher.start()
                except BaseException:
                    yield from ended
                    raise
                until = time.monotonic() + STORING
                while ended and time.monotonic() < until:
                    yield ended.popleft()
                if not (work.stop or ended):
                    running = [(task.job, task.worker) for task in dispatcher.running.values() if task.job]
                    self.supervise(list(dispatcher.roster.workers.values()), running)
        finally:
            dispatcher.close()


@dataclass(frozen=True)
class _Task:
    job: Job | None  # None for a GPU's self-check
    worker: Worker
    future: Any  # Dask's
    result: concurrent.futures.Future[Any]


class _Dispatcher:
    def __init__(self, pool: DaskPool, work: Work) -> None:
        self.client = pool.client
        self.ours = pool.ours
        self.work = work
        self.jobs = work.jobs
        self.listen = work.listen
        self.name = f"streamsweep-{uuid.uuid4().hex}"
        self.roster = Roster(self.client, find_gpus=work.check_gpu is not None)
        self.running: dict[str, _Task] = {}
        self.messages: deque[Any] = deque()
        self.busy_at = time.monotonic()
        self.recalled = False
        self.client.subscribe_topic(self.name, lambda event: self.messages.append(event[1]))

    def start(self) -> None:
        """Give the next job that it can run to each idle thread. CPU workers choose first."""
        if time.monotonic() - self.roster.looked >= max(POLL, len(self.roster.workers) * LOOK_PER_WORKER):
            self.roster.look()
        if self.work.stop:
            self._recall()
            return
        if not self.jobs:
            self._notice_waiting()
            return
        tasks = defaultdict(list)
        for task in self.running.values():
            tasks[task.worker.address].append(task)
        workers = self.roster.workers.values()
        report_interval = max(POLL, len(workers) / REPORTS_PER_SECOND)
        idle = []  # each free thread, by its number on its worker
        for worker in workers:
            idle += [(thread, worker) for thread in range(len(tasks[worker.address]), worker.threads)]
        idle.sort(key=lambda pair: (bool(pair[1].gpu), pair[0]))
        for _, worker in idle:
            worker_tasks = tasks[worker.address]
            job = self._next_for(worker, [task.job for task in worker_tasks])
            if not job:
                continue
            if job.gpu and not worker.checked:
                worker_tasks.append(self._submit(None, worker, run_check, cloudpickle.dumps(self.work.check_gpu)))
                continue
            inputs = self._inputs(worker, job)
            if inputs:
                self.jobs.remove(job)
                payload = cloudpickle.dumps(job)  # as bytes, which Dask does not search for futures
                worker_tasks.append(self._submit(job, worker, run_job, payload, inputs, self.name, report_interval))
                self.listen(job, 0.0)
        self._notice_waiting()

    def _next_for(self, worker: Worker, running: list[Job | None]) -> Job | None:
        """The next job that a worker can run beside these, if there is one.

        A GPU's jobs come first. Its worker takes a CPU job only with a core to spare, which GPU jobs also need.
        """
        if any(job is None or job.alone for job in running):
            return None
        job = next((job for job in self.jobs if job.gpu), None) if worker.gpu else None
        if job is None and len(running) < worker.cores:
            job = next((job for job in self.jobs if not job.gpu), None)
        return None if job and job.alone and running else job

    def collect(self, wait: bool) -> list[tuple[Job, Any]]:
        """The jobs that have ended, after waiting a moment for one if asked to."""
        if wait and self.running:
            results = [task.result for task in self.running.values()]
            concurrent.futures.wait(results, POLL, concurrent.futures.FIRST_COMPLETED)
        elif wait:
            time.sleep(POLL / 5)
        while self.messages:
            event = self.messages.popleft()
            if event["key"] in self.running:
                self.listen(self.running[event["key"]].job, event["message"])
        ended = []
        for key, task in list(self.running.items()):
            if key in self.running and (task.result.done() or task.worker.address not in self.roster.workers):
                outcome = self._outcome(self.running.pop(key))
                if isinstance(outcome, GpuError) or (task.job is None and isinstance(outcome, Lost)):
                    self._dismiss(task, outcome)
                elif task.job is None:
                    task.worker.checked = True
                elif outcome is None:
                    self.jobs.appendleft(task.job)
                else:
                    ended.append((task.job, outcome))
        return ended

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the cluster may be gone
            for task in self.running.values():
                task.result.cancel()
            if self.running and self.client.status == "running":
                self.client.cancel([task.future for task in self.running.values()])
                self._recall()
            self.client.unsubscribe_topic(self.name)

    def _recall(self) -> None:
        """Ask the running jobs to return. Their answers are not awaited, since one dead node would hold up the rest."""
        if self.running and not self.recalled:
            self.recalled = True
            for address in {task.worker.address for task in self.running.values()}:
                asyncio.run_coroutine_threadsafe(self._end_run(address), self.client.loop.asyncio_loop)

    async def _end_run(self, address: str) -> None:
        with contextlib.suppress(Exception):
            await self.client.run(end_run, self.name, workers=[address], on_error="ignore")

    def _submit(self, job: Job | None, worker: Worker, function: Any, *args: Any) -> _Task:
        key = f"streamsweep-{uuid.uuid4().hex}"
        future = self.client.submit(function, *args, key=key, workers=[worker.address])
        result = asyncio.run_coroutine_threadsafe(self._fetch(future), self.client.loop.asyncio_loop)
        self.running[key] = _Task(job, worker, future, result)
        return self.running[key]

    async def _fetch(self, future: Any) -> Any:
        ended = asyncio.Event()
        loop = asyncio.get_running_loop()

        def wake(_: Any) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(ended.set)

        future.add_done_callback(wake)
        await ended.wait()  # cancelling this is quiet, whereas a cancelled gather logs an error
        return await self.client.gather(future, asynchronous=True)

    def _outcome(self, task: _Task) -> Any:
        if task.result.cancel():
            task.future.cancel()
            return Lost(task.worker.address)
        try:
            outcome, leaving = task.result.result()
        except (KilledWorker, concurrent.futures.CancelledError):
            return Lost(task.worker.address)
        finally:
            task.future.release()
        if leaving:
            task.worker.threads = 0
        if isinstance(outcome, Unseen):
            task.worker.shares_disk = False
            return None
        return outcome

    def _dismiss(self, task: _Task, outcome: GpuError | Lost) -> None:
        reason = "It died during its self-check." if isinstance(outcome, Lost) else outcome
        same_worker = [key for key, other in self.running.items() if other.worker is task.worker and other.job]
        for key in same_worker:
            self.jobs.appendleft(self.running[key].job)  # through no fault of its own
            self._outcome(self.running.pop(key))
        self.listen(None, f"Stopped using the worker of GPU {task.worker.gpu}. {reason}")
        self.roster.dismiss(task.worker)
        if task.job:
            self.jobs.appendleft(task.job)
        if self.ours:
            self.client.retire_workers([task.worker.address], close_workers=True)

    def _notice_waiting(self) -> None:
        has_gpu = any(worker.gpu for worker in self.roster.workers.values())
        if self.roster.dismissed and not has_gpu and any(job.gpu for job in self.jobs):
            raise GpuError("No working GPU is left.")
        if self.running or not self.jobs:
            self.busy_at = time.monotonic()
        elif time.monotonic() - self.busy_at > PATIENCE:
            self.listen(None, f"Waiting for a {'GPU ' if self.jobs[0].gpu else ''}worker to join the cluster.")

    def _inputs(self, worker: Worker, job: Job) -> Inputs | None:
        """The worker's paths to a job's folder and saved file, or None if the worker has just gone."""
        saved = job.saved
        try:
            if worker.shares_disk:  # asking it first would hold up all the others
                return Inputs(job.folder, saved, _files_of(job))
            if job.folder not in worker.folders:
                worker.folders[job.folder] = provide(self.client, worker.address, job.folder)
            with contextlib.suppress(FileNotFoundError):  # which the job will find too
                if saved:
                    saved = provide(self.client, worker.address, saved)
        except OSError as error:
            if isinstance(error.errno, int) and not isinstance(error, ConnectionError):
                raise ClusterError(f"Cannot copy input to the worker at {worker.address}: {error}.") from error
            return None
        return Inputs(worker.folders[job.folder], saved)


def _files_of(job: Job) -> tuple[Files, ...]:
    files = [Files.of(job.folder)]
    with contextlib.suppress(FileNotFoundError):  # which the job will find too
        files += [Files.of(job.saved)] if job.saved else []
    return tuple(files)
