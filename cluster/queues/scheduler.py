"""The interface to a batch scheduler.

dask-jobqueue words the request for resources and knows how to submit and cancel. This adds job arrays, GPUs, quoted
log paths, and a look at the queue.
"""

import hashlib
import os
import pkgutil
import re
import shlex
import shutil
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
# What belongs to the job that we may be running in, and must not reach one that we submit.
JOB_VARIABLES = "SLURM_.*|SLURMD_.*|LSB_JOB.*|TMPDIR|CUDA_VISIBLE_DEVICES"
# What tells a scheduler's commands where their site is.
SITE_VARIABLES = (
    "SLURM_(CONF|CONF_SERVER|CLUSTERS)|PBS_(CONF_FILE|SERVER|DEFAULT|EXEC)"
    "|SGE_(ROOT|CELL|CLUSTER_NAME|QMASTER_PORT|EXECD_PORT)|LSF_(ENV|BIN|LIB|SERVER)DIR"
)
FAILED = "failed"  # the state of a job that is in the queue, but will never run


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
    names_job: ClassVar[str]  # a pattern for the directive that names a job
    asks_memory: ClassVar[str]  # for those of ours that ask for memory
    asks_gpus: ClassVar[str]  # and for any that asks for GPUs
    clashes: ClassVar[dict[str, str]]  # for each directive of ours, one for those of a site that replace it
    single: ClassVar[str]  # sed's commands that turn an array's script into one job's
    come_back: ClassVar[str] = "[[ $why == time ]] && submit"  # the end of again.sh

    def __init__(self, site: Site) -> None:
        self.site = site
        self.notes: list[str] = []  # on choices made for the header

    @staticmethod
    def of(site: Site) -> "Scheduler":
        return pkgutil.resolve_name(SCHEDULERS[site.scheduler])(site)

    def header(self, name: str, logs: Path, count: int = 1) -> list[str]:
        """The directives of one job, or of an array."""
        from dask.utils import parse_bytes

        site, memory = self.site, parse_bytes(self.site.memory or "1GB")
        common = {"cores": site.cores, "memory": memory, "processes": 1, "queue": site.queue, "job_name": name}
        options = common | {"job_extra_directives": [], "job_directives_skip": [], "walltime": _clock(site.seconds)}
        worded = self._job_class()(**options | self._options(memory)).job_header.splitlines()
        ours = [line.removeprefix(self.prefix).strip() for line in worded] + self._directives(logs, count, memory)
        dropped = [own for own, theirs in self.clashes.items() if site.directive(theirs)]
        dropped += [] if site.memory else [self.asks_memory]
        ours = [line for line in ours if line and not any(re.match(pattern, line) for pattern in dropped)]
        theirs = [line for line in site.directives if not re.fullmatch(self.names_job, line)]
        if len(theirs) < len(site.directives):
            self.notes.append("The directive that names the job is left out: `status` and `cancel` need our name.")
        return [f"{self.prefix} {line}" for line in (*ours, *self.array(name, count), *theirs)]

    def log(self, logs: Path) -> str | None:
        """The shell's word for a job's log, if the script must open it since no directive can name this folder."""
        if re.fullmatch(r"[\w./+@=-]+", str(logs), re.ASCII):
            return None
        return f'{shlex.quote(str(logs))}/"{self.job_id}-$$.log"'

    def submit(self, script: Path) -> str:
        """Queue a script, and return the job's id."""
        return self._id_in(call(self.submitter, str(script), cwd=script.parent))

    def submit_line(self, script: str) -> str:
        """The same as a line of shell, given the shell's word for the script."""
        return f"{self.submitter} {script}"

    @property
    def submitter(self) -> str:
        return self._job_class().submit_command

    def require(self) -> None:
        if not shutil.which(self.submitter):
            raise ClusterError(f"There is no {self.submitter} here. Run this on the cluster's login node.")

    def cancel(self, jobs: Sequence[Queued]) -> None:
        if jobs:  # some may have ended meanwhile, which these commands report as an error
            ids = dict.fromkeys(job.id for job in jobs)
            call(self._job_class().cancel_command, *self._where(), *ids, check=False)

    @abstractmethod
    def array(self, name: str, count: int) -> list[str]:
        """The directives, if any, for this many jobs."""

    @abstractmethod
    def jobs(self, name: str) -> list[Queued]:
        """This user's waiting and running jobs of this name."""

    @abstractmethod
    def _options(self, memory: int) -> dict[str, Any]:
        """For dask-jobqueue's class."""

    @abstractmethod
    def _directives(self, logs: Path, count: int, memory: int) -> list[str]: ...

    def _where(self) -> list[str]:
        """The options that send a command to the cluster that has the jobs."""
        return []

    @property
    def _throttle(self) -> str:
        return f"%{self.site.jobs_at_once}" if self.site.jobs_at_once else ""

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


def megabytes(size: float) -> int:
    return int(-(-size // 2**20))


def call(*command: str, check: bool = True, **options: Any) -> str:
    """Run one of a scheduler's commands, and return what it printed."""
    in_job = os.environ.keys() & {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID"}
    unwanted = "SQUEUE_.*" + (f"|{JOB_VARIABLES}" if in_job else "")  # a user's filters must not hide a job
    environment = {
        name: value
        for name, value in os.environ.items()
        if not re.fullmatch(unwanted, name) or re.fullmatch(SITE_VARIABLES, name)
    }
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=COMMAND_TIMEOUT, env=environment, **options
        )
    except FileNotFoundError:
        raise ClusterError(f"There is no {command[0]} here. Run this on the cluster's login node.") from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{command[0]} gave no answer in {COMMAND_TIMEOUT} seconds. Try again later.") from None
    if check and done.returncode:
        raise ClusterError(f"{command[0]} failed: {' '.join((done.stderr or done.stdout).split())}")
    return done.stdout
