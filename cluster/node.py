"""The workers of one node of a batch job: one for each GPU through dask-cuda, and one for each other core.

Job scripts run this module. On a signal, the workers hand in what they have and the process ends.
"""

import argparse
import asyncio
import contextlib
import logging
import os
import signal
import sys
from typing import Any

from cluster.gpus import find_gpus
from cluster.local import QUIET, WORKER
from cluster.signals import ENDING, OUT_OF_TIME, Stop, interrupts_blocked, stop_on
from cluster.tls import isolate_errors

DEATH_TIMEOUT = 60  # seconds that a worker tries to reach the scheduler


def security(keys: str) -> Any:
    """One file holds the key and the certificate that every party presents and trusts."""
    from distributed import Security

    isolate_errors()
    roles = [f"tls_{role}_{part}" for role in ("client", "scheduler", "worker") for part in ("key", "cert")]
    return Security(require_encryption=True, tls_ca_file=keys, **dict.fromkeys(roles, keys))


def _nannies(args: argparse.Namespace) -> list[Any]:
    from distributed import Nanny

    options = WORKER | {"nthreads": 1, "dashboard": False, "death_timeout": DEATH_TIMEOUT}
    options |= {"security": security(args.keys), "interface": args.interface, "protocol": "tls"}
    options |= {"silence_logs": logging.WARNING}
    nannies = [Nanny(args.scheduler, env={"CUDA_VISIBLE_DEVICES": ""}, **options) for _ in range(args.cpu_workers)]
    if args.gpus:
        found = find_gpus()
        if not found.devices:
            sys.exit(f"This job has no usable GPU: {found.why_none}.")
        from dask_cuda import CUDAWorker

        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(found.devices[: args.gpus])
        nannies += CUDAWorker(args.scheduler, device_memory_limit=None, **options).nannies
    return nannies


async def _serve(args: argparse.Namespace, stop: Stop) -> None:
    import dask

    with dask.config.set(QUIET):
        with interrupts_blocked():
            nannies = _nannies(args)
            started = await asyncio.gather(*nannies, return_exceptions=True)
        for outcome in started:
            if isinstance(outcome, BaseException) and not stop:  # a short run can end before this node is up
                raise outcome
        ended = asyncio.gather(*(nanny.finished() for nanny in nannies))
        while not (stop or ended.done()):
            await asyncio.sleep(0.1)
        for nanny in nannies:
            if nanny.pid and nanny.is_alive():
                nanny.close_gracefully()  # so that it starts no new worker
                with contextlib.suppress(ProcessLookupError):
                    os.kill(nanny.pid, signal.SIGTERM)
        while any(nanny.is_alive() for nanny in nannies):
            await asyncio.sleep(0.1)
        await asyncio.gather(*(nanny.close() for nanny in nannies))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler")
    parser.add_argument("--keys", required=True, help="the file with the cluster's key and certificate")
    parser.add_argument("--cpu-workers", type=int, default=0)
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--interface")
    parser.add_argument("--stop-after", type=int, default=0, metavar="SECONDS")
    args = parser.parse_args()
    with stop_on({signal.SIGINT, *ENDING, *OUT_OF_TIME}) as stop:
        signal.alarm(args.stop_after)
        asyncio.run(_serve(args, stop))


if __name__ == "__main__":
    main()
