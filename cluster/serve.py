"""The program of a worker process. It reads its options from standard input, and ends when that is closed."""

import asyncio
import json
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

from cluster.gpus import NO_DEVICE_QUERIES
from cluster.grants import keep_to_granted_cores
from cluster.pool import GPU_JOBS
from cluster.processes import QUIET, collect_garbage_rarely
from cluster.signals import ENDING, stop_on

DEATH_TIMEOUT = 60  # seconds that a worker tries to reach the scheduler


async def serve(scheduler: str, folder: str, joined: str, keys: str, network: dict[str, Any], log: str) -> None:
    """Run a CPU worker, or else dask-cuda's workers for the GPUs that this process sees.

    `joined` is a file to make once they are up, `keys` the file for TLS, and `log` the level of Dask's messages.
    """
    from cluster.servers import PlainWorker
    from cluster.tls import security

    logging.getLogger("distributed").setLevel(log)
    options = network | {"nthreads": 1, "preload": ["cluster.worker"], "local_directory": folder}
    options |= {"dashboard": False, "death_timeout": DEATH_TIMEOUT}
    options |= {"memory_limit": 0}  # Dask would count the memory-mapped stream against each worker
    options |= {"security": security(keys), "protocol": "tls"}
    if os.environ["CUDA_VISIBLE_DEVICES"]:
        options |= {"nthreads": GPU_JOBS, "worker_class": PlainWorker, "silence_logs": getattr(logging, log)}
        return await _serve_gpus(scheduler, options, Path(joined))
    worker = await PlainWorker(scheduler, **options)
    Path(joined).touch()
    await worker.finished()


async def _serve_gpus(scheduler: str, options: dict[str, Any], joined: Path) -> None:
    from dask_cuda import CUDAWorker

    # Else dask-cuda asks for the memory of a MIG slice's whole card, which is refused, and moves each worker to the
    # cores near its GPU, whoever was granted those.
    os.environ[NO_DEVICE_QUERIES] = "1"
    signal.pthread_sigmask(signal.SIG_BLOCK, ENDING)
    resource_tracker.ensure_running()  # the nannies' tracker of semaphores must outlive a signal to the whole job
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING)
    with stop_on(ENDING) as stop:
        nannies = CUDAWorker(scheduler, device_memory_limit=None, **options).nannies
        for nanny in nannies:  # this preload needs Dask's GPU monitor. CuPy opens the context when it is first used.
            nanny.preload = [name for name in nanny.preload if name != "dask_cuda.initialize"]
            nanny.preload_argv = []
        await asyncio.gather(*nannies)
        joined.touch()
        ended = asyncio.gather(*(nanny.finished() for nanny in nannies))
        while not (stop or ended.done()):
            await asyncio.sleep(0.1)
        for nanny in nannies:
            if nanny.pid and nanny.is_alive():
                nanny.close_gracefully()  # so that it starts no new worker
                with suppress(ProcessLookupError):
                    os.kill(nanny.pid, signal.SIGTERM)
        while any(nanny.is_alive() for nanny in nannies):
            await asyncio.sleep(0.1)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the coordinator, which has the work saved
    collect_garbage_rarely()
    keep_to_granted_cores()
    import dask
    import distributed  # noqa: F401 (while the scheduler starts)

    if line := sys.stdin.buffer.readline():
        threading.Thread(target=_end_with_parent, daemon=True).start()
        dask.config.set(QUIET)
        asyncio.run(serve(**json.loads(line)))
    os._exit(0)  # without waiting for a job whose scheduler has gone


if __name__ == "__main__":
    main()
