"""A cluster of single-threaded worker processes on this machine, reachable on loopback only."""

import logging
import os
import signal
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Any

from cluster.errors import GpuError
from cluster.gpus import Gpus, find_gpus
from cluster.pool import Capacity, GpuCheck, Listener, Outcomes, Pool

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
_QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.nanny.pre-spawn-environ": ONE_THREAD | {"MALLOC_TRIM_THRESHOLD_": None},
}
_WORKER = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "memory_limit": 0,  # Dask would count the memory-mapped stream against each worker
    "silence_logs": logging.CRITICAL,
}
_CLUSTER = _WORKER | {"threads_per_worker": 1, "processes": True, "scheduler_kwargs": {"dashboard": False}}


def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its cgroup."""
    from dask.system import cpu_count

    return cpu_count()


class LocalPool(Pool):
    """Starts a dask-cuda worker for each GPU, and CPU workers on the other cores: never more workers than jobs."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers

    def capacity(self, device: str) -> Capacity:
        gpus = Gpus([]) if device == "cpu" else find_gpus()
        return Capacity(self.workers or usable_cores(), len(gpus.devices[: self.workers]), gpus.why_none)

    def run(self, jobs: deque[Any], listen: Listener, check_gpu: GpuCheck | None = None) -> Outcomes:
        from cluster.dispatch import DaskPool

        slots, gpu_jobs = self.workers or usable_cores(), sum(job.gpu for job in jobs)
        gpus = find_gpus().devices[: self.workers][:gpu_jobs] if gpu_jobs else []
        with local_client(max(0, min(slots - len(gpus), len(jobs) - gpu_jobs)), gpus) as client:
            yield from DaskPool(client, ours=True).run(jobs, listen, check_gpu)


@contextmanager
def local_client(cpu_workers: int, gpus: Sequence[str] = ()) -> Iterator[Any]:
    import dask
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_QUIET))
        stack.enter_context(_spawning())
        with _interrupts_blocked():
            cluster = _cuda_cluster(gpus, cpu_workers) if gpus else LocalCluster(n_workers=cpu_workers, **_CLUSTER)
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        if gpus:
            client.wait_for_workers(len(gpus) + cpu_workers, timeout=600)
        yield client


def _cuda_cluster(gpus: Sequence[str], cpu_workers: int) -> Any:
    from distributed import Nanny

    try:
        from dask_cuda import LocalCUDACluster

        cluster = LocalCUDACluster(CUDA_VISIBLE_DEVICES=list(gpus), device_memory_limit=None, **_CLUSTER)
    except Exception as error:
        raise GpuError(f"dask-cuda could not start its workers: {error!r}.") from error
    options = _WORKER | {"nthreads": 1, "dashboard": False, "env": {"CUDA_VISIBLE_DEVICES": ""}}
    cluster.worker_spec |= {f"cpu-{i}": {"cls": Nanny, "options": dict(options)} for i in range(cpu_workers)}
    cluster.scale(len(cluster.worker_spec))
    return cluster


@contextmanager
def _spawning() -> Iterator[None]:
    """Keep spawned workers from running the user's script again, and undo Dask's changes to the environment."""
    main = sys.modules["__main__"]
    spec, environment = getattr(main, "__spec__", None), dict(os.environ)
    main.__spec__ = ModuleSpec("__main__", None)  # multiprocessing does not import a main module of this name
    os.environ.update(ONE_THREAD)
    try:
        yield
    finally:
        main.__spec__ = spec
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Threads and processes started here inherit the block, so Ctrl-C reaches only the coordinator."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # it lifts the block if it has to start later
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
