"""A cluster of single-threaded worker processes on this machine, reachable on loopback only."""

import logging
import os
import signal
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Any

from cluster.pool import Listener, Outcomes, Pool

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


def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its cgroup."""
    from dask.system import cpu_count

    return cpu_count()


class LocalPool(Pool):
    """Starts workers when there are jobs, and no more of them than jobs."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers

    @property
    def slots(self) -> int:
        return self.workers or usable_cores()

    def run(self, jobs: deque[Any], listen: Listener) -> Outcomes:
        from cluster.dispatch import DaskPool

        with local_client(min(self.slots, len(jobs))) as client:
            yield from DaskPool(client).run(jobs, listen)


@contextmanager
def local_client(workers: int) -> Iterator[Any]:
    import dask
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_QUIET))
        stack.enter_context(_spawning())
        with _interrupts_blocked():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,  # Dask would count the memory-mapped stream against each worker
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        yield client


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
