"""The program of a batch job that brings workers: one for each GPU through dask-cuda, and one for each other core.

On a signal, the workers hand in what they have and the program ends.
"""

import argparse
import signal
import sys
import time

from cluster.gpus import claim_gpus, find_gpus
from cluster.grants import within_grant
from cluster.local import workers_that_fit
from cluster.processes import WorkerProcesses
from cluster.signals import stop_in_batch_job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler")
    parser.add_argument("--keys", required=True, help="the file with the cluster's key and certificate")
    parser.add_argument("--cpu-workers", type=int, default=0)
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--interface")
    parser.add_argument("--fit-memory", action="store_true", help="start no more workers than the job's memory holds")
    parser.add_argument("--stop-after", type=int, default=0, metavar="SECONDS")
    args = parser.parse_args()
    with stop_in_batch_job() as stop:
        signal.alarm(args.stop_after)
        claim_gpus(args.gpus)
        args.cpu_workers = max(0, within_grant(args.cpu_workers + args.gpus) - args.gpus)
        if args.fit_memory:
            args.cpu_workers = min(args.cpu_workers, max(1, workers_that_fit() - args.gpus))
        gpus = find_gpus() if args.gpus else None
        if gpus and not gpus.devices:
            sys.exit(f"This job has no usable GPU: {gpus.why_none}.")
        devices = gpus.devices[: args.gpus] if gpus else []
        with WorkerProcesses(args.cpu_workers, devices, lasting=False) as workers:
            workers.connect(args.scheduler, keys=args.keys, network={"interface": args.interface}, log="WARNING")
            while workers.alive and not stop:
                time.sleep(0.1)
            workers.end(saving=True)


if __name__ == "__main__":
    main()
