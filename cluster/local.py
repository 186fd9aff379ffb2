"""A cluster of single-threaded worker processes on this machine, reachable on loopback only."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

from cluster.errors import ClusterError, GpuError
from cluster.gpus import Gpus, find_gpus
from cluster.pool import Capacity, Outcomes, Pool, Work
from cluster.signals import interrupts_blocked
from cluster.tls import isolate_errors

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.work-stealing": False,
    # Dask would otherwise give up for good on a worker that is not back 15 seconds after it died.
    "distributed.deploy.lost-worker-timeout": "365 days",
    "distributed.nanny.pre-spawn-environ": ONE_THREAD | {"MALLOC_TRIM_THRESHOLD_": None},
}
WORKER = {
    "preload": ["cluster.worker"],
    "dashboard_address": "127.0.0.1:0",
    "memory_limit": 0,  # Dask would count the memory-mapped stream against each worker
}
_WORKER = WORKER | {"host": "127.0.0.1", "silence_logs": logging.CRITICAL}
_CLUSTER = _WORKER | {"threads_per_worker": 1, "processes": True, "scheduler_kwargs": {"dashboard": False}}


def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its cgroup."""
    from dask.system import cpu_count

    return cpu_count()


class LocalPool(Pool):
    """Starts a dask-cuda worker for each GPU, and CPU workers on the other cores: never more workers than jobs.

    With `tls`, the machine's other users cannot connect to them.
    """

    def __init__(self, workers: int | None = None, tls: bool = False) -> None:
        self.workers, self.tls = workers, tls

    def capacity(self, device: str) -> Capacity:
        gpus = Gpus([]) if device == "cpu" else find_gpus()
        return Capacity(self.workers or usable_cores(), len(gpus.devices[: self.workers]), gpus.why_none)

    def run(self, work: Work) -> Outcomes:
        from cluster.dispatch import DaskPool

        slots, gpu_jobs = self.workers or usable_cores(), sum(job.gpu for job in work.jobs)
        gpus = find_gpus().devices[: self.workers][:gpu_jobs] if gpu_jobs else []
        with local_client(max(0, min(slots - len(gpus), len(work.jobs) - gpu_jobs)), gpus, self.tls) as client:
            yield from DaskPool(client, ours=True, tend=lambda *_: _check_nannies(client.cluster)).run(work)


def _check_nannies(cluster: Any) -> None:
    """A nanny replaces its worker when that dies, but closes if the new one cannot start."""
    if all(nanny.status.name in ("closed", "failed") for nanny in list(cluster.workers.values())):
        raise ClusterError("No worker is left, and no new one would start. Run again to finish the rest.")


@contextmanager
def local_client(cpu_workers: int, gpus: Sequence[str] = (), tls: bool = False) -> Iterator[Any]:
    import dask
    from distributed import Client, LocalCluster, Security

    if tls:
        isolate_errors()
    secure = {"security": Security.temporary(), "protocol": "tls://"} if tls else {}
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(QUIET))
        stack.enter_context(_spawning())
        with interrupts_blocked():
            if gpus:
                cluster = _cuda_cluster(gpus, cpu_workers, secure)
            else:
                cluster = LocalCluster(n_workers=cpu_workers, **_CLUSTER, **secure)
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        if gpus:
            client.wait_for_workers(len(gpus) + cpu_workers, timeout=600)
        yield client


def _cuda_cluster(gpus: Sequence[str], cpu_workers: int, secure: dict[str, Any]) -> Any:
    from distributed import Nanny

    try:
        from dask_cuda import LocalCUDACluster

        cluster = LocalCUDACluster(CUDA_VISIBLE_DEVICES=list(gpus), device_memory_limit=None, **_CLUSTER, **secure)
    except Exception as error:
        raise GpuError(f"dask-cuda could not start its workers: {error!r}.") from error
    options = _WORKER | secure | {"nthreads": 1, "dashboard": False, "env": {"CUDA_VISIBLE_DEVICES": ""}}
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
