"""The interface to a batch scheduler.

dask-jobqueue words the request for resources and knows how to submit and cancel. This adds job arrays, GPUs, quoted
log paths, and a look at the queue.
"""

import hashlib
import os
import pkgutil
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from cluster.errors import ClusterError
from cluster.queues.site import Site

SCHEDULERS = {
    "slurm": "cluster.queues.systems.slurm:Slurm",
    "pbs": "cluster.queues.systems.pbs:Pbs",
    "sge": "cluster.queues.systems.sge:Sge",
    "lsf": "cluster.queues.systems.lsf:Lsf",
}
COMMAND_TIMEOUT = 120  # seconds


class Queued(NamedTuple):
    id: str
    running: bool
    state: str  # in the scheduler's own words
    reason: str = ""  # why it waits


def job_name(folder: Path) -> str:
    """The name of the jobs that work from a folder. They are found by it, so no other folder's are ever touched."""
    return "sweep-" + hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:9]  # PBS allows 15 characters


class Scheduler(ABC):
    job_class: ClassVar[str]  # in dask_jobqueue
    prefix: ClassVar[str]  # of a directive
    job_id: ClassVar[str]  # the shell's word for this job's id
    index: ClassVar[str]  # and for its position in an array, from 0
    warns: ClassVar[bool] = False  # whether it signals a job before the time limit

    @staticmethod
    def named(name: str) -> "Scheduler":
        return pkgutil.resolve_name(SCHEDULERS[name])()

    def header(self, site: Site, name: str, logs: Path, count: int = 1) -> list[str]:
        """The directives of one job, or of an array."""
        from dask.utils import parse_bytes

        common = {"cores": site.cores, "memory": site.memory, "processes": 1, "queue": site.queue, "job_name": name}
        options = common | {"job_extra_directives": [], "job_directives_skip": [], "walltime": _clock(site.seconds)}
        job = self._job_class()(**options | self._options(site, parse_bytes(site.memory)))
        own = [*self._directives(site, logs, count), self.array(name, count), *site.directives]
        return job.job_header.splitlines() + [f"{self.prefix} {directive}" for directive in own if directive]

    def submit(self, script: Path) -> str:
        """Queue a script, and return the job's id."""
        return self._id_in(call(*self.submit_command(script), cwd=script.parent))

    def submit_command(self, script: Path) -> list[str]:
        return [self.submitter, str(script)]

    @property
    def submitter(self) -> str:
        return self._job_class().submit_command

    def cancel(self, jobs: Sequence[Queued]) -> None:
        if jobs:  # some may have ended meanwhile, which these commands report as an error
            call(self._job_class().cancel_command, *dict.fromkeys(job.id for job in jobs), check=False)

    def again(self, script: Path, name: str, index: int, count: int) -> None:
        """From inside a job: queue its own part of the script once more."""
        text = script.read_text().replace(self.index, str(index))
        if count > 1:
            alone = self.array(name, 1)
            text = text.replace(f"{self.prefix} {self.array(name, count)}\n", alone and f"{self.prefix} {alone}\n")
        copy = script.with_stem(f"{script.stem}-{index}")
        copy.write_text(text)
        self.submit(copy)

    def evicted(self) -> bool:
        """From inside a job that got SIGTERM: whether the scheduler wants the node, rather than a user the end."""
        return False

    @abstractmethod
    def array(self, name: str, count: int) -> str:
        """The directive, if any, for this many jobs."""

    @abstractmethod
    def jobs(self, name: str) -> list[Queued]:
        """This user's waiting and running jobs of this name."""

    @abstractmethod
    def _options(self, site: Site, memory: int) -> dict[str, Any]:
        """For dask-jobqueue's class."""

    @abstractmethod
    def _directives(self, site: Site, logs: Path, count: int) -> list[str]: ...

    def _job_class(self) -> Any:
        import dask_jobqueue

        return getattr(dask_jobqueue, f"{self.job_class}Cluster").job_cls

    def _id_in(self, answer: str) -> str:
        lines = answer.strip().splitlines() or [""]  # some sites print a banner first
        if not (found := re.search(self._job_class().job_id_regexp, lines[-1])):
            raise ClusterError(f"{self.submitter} named no job, but said: {answer.strip()}")
        return found["job_id"]


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def call(*command: str, check: bool = True, **options: Any) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_TIMEOUT, **options)
    except FileNotFoundError:
        raise ClusterError(f"There is no {command[0]} here. Run this on the cluster's login node.") from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{command[0]} gave no answer in {COMMAND_TIMEOUT} seconds. Try again later.") from None
    if check and done.returncode:
        raise ClusterError(f"{command[0]} failed: {' '.join((done.stderr or done.stdout).split())}")
    return done.stdout
