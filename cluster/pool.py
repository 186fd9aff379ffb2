"""One interface for running jobs, in this process or on a cluster."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from cluster.errors import GpuError
from cluster.gpus import find_gpus


@dataclass(frozen=True)
class Context:
    """What a running job knows of its surroundings."""

    folder: Path  # the job's input folder, or this worker's copy of it
    report: Callable[[Any], None]  # sends a small message to the coordinator; raises Stopped if the run is ending


class Job(Protocol):
    @property
    def folder(self) -> Path:
        """Input files that never change under this folder's name."""

    @property
    def gpu(self) -> bool:
        """Whether it needs a GPU worker."""

    def run(self, context: Context) -> Any:
        """Raises GpuError if its worker's GPU has stopped working."""


@dataclass(frozen=True)
class Lost:
    """The outcome of a job whose worker died."""

    worker: str


class Capacity(NamedTuple):
    slots: int  # how many CPU jobs can run at once
    gpus: int = 0
    why_no_gpu: str = ""


Listener = Callable[[Any, Any], None]  # gets a job and a message from it, or None and a sentence from the pool
GpuCheck = Callable[[], str]  # runs on a GPU worker before its first GPU job, and raises if it is unfit
Outcomes = Generator[tuple[Any, Any], None, None]


class Pool(ABC):
    @abstractmethod
    def capacity(self, device: str) -> Capacity:
        """What there is to run on, for the device "auto", "cpu" or "gpu"."""

    @abstractmethod
    def run(self, jobs: deque[Any], listen: Listener, check_gpu: GpuCheck | None = None) -> Outcomes:
        """Take jobs from the left, and yield each with its outcome as it ends. The caller may add jobs meanwhile."""


class InlinePool(Pool):
    """Runs jobs in this process, where a debugger can follow them. It uses a GPU only when told to."""

    def capacity(self, device: str) -> Capacity:
        if device != "gpu":
            return Capacity(1, 0, "with no workers, a GPU is used only on request")
        gpus = find_gpus(("cupy",))
        return Capacity(1, len(gpus.devices[:1]), gpus.why_none)

    def run(self, jobs: deque[Any], listen: Listener, check_gpu: GpuCheck | None = None) -> Outcomes:
        if check_gpu:
            try:
                check_gpu()
            except Exception as error:
                raise GpuError(f"The GPU failed its self-check: {error}.") from error
        while jobs:
            job = jobs.popleft()
            yield job, job.run(Context(job.folder, partial(listen, job)))
