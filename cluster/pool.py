"""One interface for running jobs, in this process or on a cluster."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol


@dataclass(frozen=True)
class Context:
    """What a running job knows of its surroundings."""

    folder: Path  # the job's input folder, or this worker's copy of it
    report: Callable[[Any], None]  # sends a small message to the coordinator; raises Stopped if the run is ending


class Job(Protocol):
    @property
    def folder(self) -> Path:
        """Input files that never change under this folder's name."""

    def run(self, context: Context) -> Any: ...


@dataclass(frozen=True)
class Lost:
    """The outcome of a job whose worker died."""

    worker: str


Listener = Callable[[Any, Any], None]  # gets a job and a message from it, or None and a sentence from the pool
Outcomes = Generator[tuple[Any, Any], None, None]


class Pool(ABC):
    @property
    @abstractmethod
    def slots(self) -> int:
        """How many jobs can run at once."""

    @abstractmethod
    def run(self, jobs: deque[Any], listen: Listener) -> Outcomes:
        """Take jobs from the left, and yield each with its outcome as it ends. The caller may add jobs meanwhile."""


class InlinePool(Pool):
    """Runs jobs in this process, where a debugger can follow them."""

    slots = 1

    def run(self, jobs: deque[Any], listen: Listener) -> Outcomes:
        while jobs:
            job = jobs.popleft()
            yield job, job.run(Context(job.folder, lambda message, job=job: listen(job, message)))  # type: ignore[misc]
