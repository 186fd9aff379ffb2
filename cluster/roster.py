"""Which workers a cluster has, and which of them own a GPU."""

import os
import time
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cluster.errors import ClusterError
from cluster.gpus import own_gpu
from cluster.processes import ONE_CORE

JOB_VARIABLE = "STREAMSWEEP_JOB"  # set by the scripts of worker jobs


@dataclass
class Worker:
    address: str
    threads: int  # 0 once it is leaving
    cores: int  # how many CPU jobs it may run at once
    batch_job: str | None = None  # the id of the job that started it
    gpu: str | None = None  # of several workers that see one GPU, only one owns it
    checked: bool = False  # its GPU has passed the self-check
    shares_disk: bool = True  # until it has failed to see an input
    folders: dict[Path, Path] = field(default_factory=dict)  # its own paths to input folders


class Roster:
    """The present workers of a Dask client, each checked for its version of streamsweep as it joins."""

    def __init__(self, client: Any, find_gpus: bool) -> None:
        self.client = client
        self.find_gpus = find_gpus
        self.workers: dict[str, Worker] = {}
        self.dismissed: set[str] = set()  # the addresses and GPUs of workers that proved unfit
        self.looked = 0.0

    def look(self) -> None:
        """Notice workers that have come or gone."""
        try:
            if self.client.status != "running":
                raise OSError(f"the client is {self.client.status}")
            threads = {address: n for address, n in self.client.nthreads().items() if address not in self.dismissed}
        except OSError as error:
            raise ClusterError(f"Lost the Dask scheduler ({error}). Run again to finish the rest.") from error
        self.workers = {address: worker for address, worker in self.workers.items() if address in threads}
        new = [address for address in threads if address not in self.workers]
        if new:
            self._admit(new, threads)
        self.looked = time.monotonic()

    def dismiss(self, worker: Worker) -> None:
        self.dismissed |= {worker.address, worker.gpu or ""}
        self.workers.pop(worker.address, None)

    def _admit(self, addresses: list[str], threads: dict[str, int]) -> None:
        ours = version("streamsweep")
        for address, theirs in self._ask(addresses, version, "streamsweep").items():
            if theirs != ours:
                has = f"streamsweep {theirs}" if isinstance(theirs, str) else "no streamsweep"
                raise ClusterError(f"The worker at {address} has {has}. Install version {ours} on every worker.")
            self.workers[address] = Worker(address, threads[address], threads[address])
        for address, answer in self._ask(addresses, _variables).items():
            worker = self.workers.get(address)
            if worker:
                worker.batch_job = answer[0]
                one_core = answer[1]
                worker.cores = 1 if one_core else worker.threads
        if not self.find_gpus:
            return
        for address, gpu in self._ask(addresses, own_gpu).items():
            taken = self.dismissed | {worker.gpu for worker in self.workers.values()}
            if isinstance(gpu, str) and gpu not in taken and address in self.workers:
                self.workers[address].gpu = gpu

    def _ask(self, addresses: list[str], function: Any, *args: Any) -> dict[str, Any]:
        """The answers, or exceptions, of the workers that can be reached."""
        answers = self.client.run(function, *args, workers=addresses, on_error="return")
        return {address: answer for address, answer in sorted(answers.items()) if not isinstance(answer, OSError)}


def _variables() -> tuple[str | None, str | None]:
    return os.getenv(JOB_VARIABLE), os.getenv(ONE_CORE)
