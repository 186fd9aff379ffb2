"""One interface for running jobs, in this process or on a cluster."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from cluster.errors import GpuError
from cluster.gpus import find_gpus, keep_to_granted_gpus
from cluster.signals import Stop

GPU_JOBS = 4  # that a GPU worker of ours runs at once, each in a thread, since a small one leaves most of a GPU idle


@dataclass(frozen=True)
class Context:
    """What a running job is given: its files, and its line to the coordinator."""

    folder: Path  # the job's input folder, or this worker's copy of it
    saved: Path | None  # likewise, the file that it carries on from
    report: Callable[[Any], None]  # sends a small message to the coordinator
    stopping: Callable[[], bool]  # whether to return soon, because the run or this worker is ending


class Job(Protocol):
    """A piece of work that a pool can run."""

    @property
    def folder(self) -> Path:
        """Input files that many jobs read, and that never change under this folder's name."""

    @property
    def saved(self) -> Path | None:
        """A file that this job alone reads. It may have gone."""

    @property
    def gpu(self) -> bool:
        """Whether it needs a GPU worker."""

    @property
    def alone(self) -> bool:
        """Whether its worker must run nothing else meanwhile."""

    def run(self, context: Context) -> Any:
        """Do the work and return its outcome. Raises GpuError if its worker's GPU has stopped working."""


@dataclass(frozen=True)
class Lost:
    """The outcome of a job whose worker died."""

    worker: str


class Capacity(NamedTuple):
    slots: int  # how many CPU jobs can run at once
    gpus: int = 0
    why_no_gpu: str = ""


@dataclass(frozen=True)
class Work:
    """The jobs that a pool is to run, and how it reports on them."""

    jobs: deque[Any]  # taken from the left; the caller may add to them meanwhile
    # Gets a job and a message from it (0.0 as it starts), or None and a sentence from the pool.
    listen: Callable[[Any, Any], None] = lambda job, message: None
    check_gpu: Callable[[], str] | None = None  # runs on a GPU worker before its first GPU job, and raises if unfit
    stop: Stop = field(default_factory=Stop)  # once it is set no job starts, and running ones are asked to return
    later: list[Any] = field(default_factory=list)  # jobs that the caller may add, and for which workers are wanted

    @property
    def expected(self) -> list[Any]:
        return [*self.jobs, *self.later]


Outcomes = Generator[tuple[Any, Any], None, None]


class Pool(ABC):
    @abstractmethod
    def capacity(self, device: str) -> Capacity:
        """What there is to run on, for the device "auto", "cpu" or "gpu"."""

    @abstractmethod
    def run(self, work: Work) -> Outcomes:
        """Yield each job with its outcome as it ends."""


class InlinePool(Pool):
    """Runs jobs in this process, where a debugger can follow them. It uses a GPU only when told to."""

    def capacity(self, device: str) -> Capacity:
        if device != "gpu":
            return Capacity(1, 0, "with no workers, a GPU is used only on request")
        gpus = find_gpus(("cupy",))
        return Capacity(1, len(gpus.devices[:1]), gpus.why_none)

    def run(self, work: Work) -> Outcomes:
        if work.check_gpu:
            keep_to_granted_gpus()
            try:
                work.check_gpu()
            except Exception as error:
                raise GpuError(f"The GPU failed its self-check: {error}.") from error
        while work.jobs and not work.stop:
            job = work.jobs.popleft()
            work.listen(job, 0.0)
            context = Context(job.folder, job.saved, partial(work.listen, job), lambda: bool(work.stop))
            yield job, job.run(context)
