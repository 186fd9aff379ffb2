"""A cluster of worker processes on this machine, reachable only on loopback and with its key."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from cluster.errors import ClusterError, GpuError
from cluster.gpus import Gpus, find_gpus
from cluster.grants import within_grant
from cluster.pool import Capacity, Outcomes, Pool, Work
from cluster.processes import QUIET, WorkerProcesses

PROCESS_BYTES = 400 * 2**20  # of a worker or coordinator that holds nothing yet
_LOOPBACK = {"host": "127.0.0.1"}


def usable_cores() -> int:
    """The cores that this process may use, given its affinity, its cgroup and its batch job."""
    from dask.system import cpu_count

    return within_grant(cpu_count())


def workers_that_fit() -> int:
    """How many workers fit in the memory that this process's cgroup, its limits and Slurm allow."""
    from distributed.system import memory_limit

    limits = [memory_limit()]
    cores = int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    for name, times in ("SLURM_MEM_PER_NODE", 1), ("SLURM_MEM_PER_CPU", cores):
        megabytes = int(os.environ.get(name, 0))
        if megabytes:
            limits.append(megabytes * times * 2**20)
    return max(1, min(limits) // PROCESS_BYTES)


class LocalPool(Pool):
    """Starts a dask-cuda worker for each GPU, and CPU workers on the other cores: never more workers than jobs.

    `gpus` is the most that it takes.
    """

    def __init__(self, workers: int | None = None, gpus: int | None = None) -> None:
        self.workers = workers
        self.gpus = gpus

    def capacity(self, device: str) -> Capacity:
        gpus = Gpus([]) if device == "cpu" else find_gpus()
        devices = gpus.devices[: self.workers][: self.gpus]
        return Capacity(self.workers or usable_cores(), len(devices), gpus.why_none)

    def run(self, work: Work) -> Outcomes:
        slots = self.workers or usable_cores()
        gpu_jobs = sum(job.gpu for job in work.expected)
        gpus = find_gpus().devices[: self.workers][: self.gpus][:gpu_jobs] if gpu_jobs else []
        cpu_workers = max(0, min(slots - len(gpus), len(work.expected) - gpu_jobs))
        with _cluster(cpu_workers, gpus) as (client, processes):
            from cluster.dispatch import DaskPool

            def supervise(*_: object) -> None:
                if not processes.alive:
                    raise ClusterError("No worker is left, and no new one would start. Run again to finish the rest.")

            yield from DaskPool(client, ours=True, supervise=supervise).run(work)


@contextmanager
def local_client(cpu_workers: int, gpus: Sequence[str] = ()) -> Iterator[Any]:
    """A Dask client of new workers on this machine, all of which are up."""
    with _cluster(cpu_workers, gpus) as (client, _):
        yield client


@contextmanager
def scheduler_client(keys: Path, **options: Any) -> Iterator[Any]:
    """A client of a new Dask scheduler in this process, which demands the keys. It serves no pages unless asked to."""
    import dask
    from distributed import Client, Scheduler, SpecCluster

    from cluster.servers import PlainScheduler
    from cluster.tls import security

    secure = security(str(keys))
    options = {"port": 0, "dashboard": False, "protocol": "tls", "security": secure} | options
    spec = {"cls": Scheduler if options["dashboard"] else PlainScheduler, "options": options}
    with dask.config.set(QUIET):
        cluster = SpecCluster(scheduler=spec, silence_logs=logging.CRITICAL, security=secure)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@contextmanager
def _cluster(cpu_workers: int, gpus: Sequence[str]) -> Iterator[tuple[Any, WorkerProcesses]]:
    with ExitStack() as stack:
        processes = stack.enter_context(WorkerProcesses(cpu_workers, gpus, lasting=True))
        from cluster.tls import new_keys

        keys = stack.enter_context(new_keys(processes.folder))
        client = stack.enter_context(scheduler_client(keys, **_LOOPBACK))
        stack.callback(processes.end)  # before their scheduler goes
        processes.connect(client.scheduler.address, keys=str(keys), network=_LOOPBACK, log="CRITICAL")
        process_count = cpu_workers + (1 if gpus else 0)  # one process starts the workers of all GPUs
        while len(client.nthreads()) < cpu_workers + len(gpus):
            if processes.alive < process_count:
                error = GpuError if gpus else ClusterError
                raise error("A worker process could not start. Its own message, if it has one, stands above.")
            time.sleep(0.02)
        yield client, processes
