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
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from cluster.errors import ClusterError
from cluster.grants import in_batch_job
from cluster.queues.directives import Directive, lines_of, parse
from cluster.queues.site import Site

SCHEDULERS = {
    "slurm": "cluster.queues.systems.slurm:Slurm",
    "pbs": "cluster.queues.systems.pbs:Pbs",
    "sge": "cluster.queues.systems.sge:Sge",
    "lsf": "cluster.queues.systems.lsf:Lsf",
}
COMMAND_TIMEOUT = 120  # seconds
# What belongs to the job that we may be running in, and must not reach one that we submit.
JOB_VARIABLES = (
    "SLURM_.*|SLURMD_.*|LSB_D?JOB.*|PBS_(JOB.*|ARRAY.*|GPUFILE|NODEFILE)|NCPUS"
    "|SGE_(HGR_.*|GPU|BINDING|TASK_.*)|NSLOTS|JOB_ID|TMPDIR|CUDA_VISIBLE_DEVICES"
)
# What tells a scheduler's commands where their site is.
SITE_VARIABLES = (
    "SLURM_(CONF|CONF_SERVER|CLUSTERS)|PBS_(CONF_FILE|SERVER|DEFAULT|EXEC)"
    "|SGE_(ROOT|CELL|CLUSTER_NAME|QMASTER_PORT|EXECD_PORT)|LSF_(ENV|BIN|LIB|SERVER)DIR"
)
# The subjects of directives that matter beyond the header.
NAME = "name"
ARRAY = "array"
CORES = "cores"
MEMORY = "memory"
GPUS = "gpus"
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
    array_id: ClassVar[str]  # for that of its whole array, or of the job if it is in none
    index: ClassVar[str]  # and for its position in an array, from 0
    warns: ClassVar[bool] = False  # whether it signals a job before the time limit
    getopt: ClassVar[bool] = True  # whether a short option has one letter, which its value may follow at once
    option_subjects: ClassVar[dict[str, str]]  # what options set. Any other option is a subject of its own.
    time_limit: ClassVar[str]  # matches a directive's option and value if they set the time, which is its one group
    several_hosts: ClassVar[str] = "(?!)"  # likewise, if they ask for several tasks or hosts
    single: ClassVar[str]  # sed's commands that turn an array's script into one job's
    come_back: ClassVar[str] = "[[ $why == time ]] && submit"  # the end of again.sh

    def __init__(self, site: Site) -> None:
        self.site = site
        self.directives = parse(site.directives, self.getopt)  # the site's own
        self.notes: list[str] = []  # on choices made for the header
        for directive in self.directives:
            self._heed(directive)

    def _heed(self, directive: Directive) -> None:
        """Take what a site's directive means for the job itself, and refuse one that would break it."""
        if self.option_subjects.get(directive.option) == ARRAY:
            raise ClusterError(f"The directive {directive.text} would lose shards. Set jobs or jobs_at_once instead.")
        if directive.option == "-clear":
            raise ClusterError("The directive -clear would drop our whole request. Remove it.")
        words = f"{directive.option} {directive.value}"
        limit = re.match(self.time_limit, words)
        if limit and self._seconds_in(limit[1]):
            self.site = replace(self.site, walltime=_clock(self._seconds_in(limit[1])))
            if self.site.warning_seconds >= self.site.seconds:
                raise ClusterError(f"The directive {directive.text} leaves no time before the warning. Shorten that.")
        if not self.site.nodes and re.match(self.several_hosts, words):
            self.notes.append(f"A job is one task on one host, so some of {directive.text} will be idle. Set cores.")

    def _seconds_in(self, limit: str) -> int:
        """A time limit as this scheduler writes it: by default [[hours:]minutes:]seconds."""
        parts = reversed(limit.split(":"))
        return sum(int(part or 0) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))

    @staticmethod
    def of(site: Site) -> "Scheduler":
        return pkgutil.resolve_name(SCHEDULERS[site.scheduler])(site)

    def header(self, name: str, logs: Path, count: int = 1) -> list[str]:
        """The directives of one job, or of an array. One of the site's replaces that of ours on the same subject."""
        from dask.utils import parse_bytes

        site = self.site
        memory = parse_bytes(self.site.memory or "1GB")
        common = {"cores": site.cores, "memory": memory, "processes": 1, "queue": site.queue, "job_name": name}
        options = common | {"job_extra_directives": [], "job_directives_skip": [], "walltime": _clock(site.seconds)}
        options |= self._options(memory)
        worded = self._job_class()(**options).job_header.splitlines()
        lines = [line.removeprefix(self.prefix) for line in worded] + self._directives(logs, count, memory)
        theirs = [directive for directive in self.directives if NAME not in self.subjects(directive)]
        if len(theirs) < len(self.directives):
            self.notes.append("The directive that names the job is left out: `status` and `cancel` need our name.")
        theirs = self._completed(theirs, memory)
        replaced = {subject for directive in theirs for subject in self.subjects(directive)}
        ours = [directive for directive in parse(lines, self.getopt) if replaced.isdisjoint(self.subjects(directive))]
        return [f"{self.prefix} {line}" for line in (*lines_of(ours), *self.array(name, count), *lines_of(theirs))]

    def subjects(self, directive: Directive) -> set[str]:
        """What a directive sets."""
        return {self.option_subjects.get(directive.option, directive.option)}

    def site_sets(self, subject: str) -> bool:
        return any(subject in self.subjects(directive) for directive in self.directives)

    def log(self, logs: Path) -> str | None:
        """The shell's word for a job's log, if the script must open it since no directive can name this folder."""
        if re.fullmatch(r"[\w./+@=-]+", str(logs), re.ASCII):
            return None
        return f'{shlex.quote(str(logs))}/"{self.job_id}-$$.log"'

    def submit(self, script: Path) -> str:
        """Queue a script, and return the job's id."""
        return self._id_in(call(self.submitter, str(script), cwd=script.parent))

    def submit_line(self, script: str, *options: str) -> str:
        """The line of shell that queues a script, given the shell's word for it."""
        return " ".join([self.submitter, *options, script])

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
    def after(self, ids: Sequence[str]) -> str:
        """The submitter's option, as words of the shell, by which a job waits until these have ended in any way."""

    @abstractmethod
    def jobs(self, name: str) -> list[Queued]:
        """This user's waiting and running jobs of this name."""

    @abstractmethod
    def _options(self, memory: int) -> dict[str, Any]:
        """The options for dask-jobqueue's class that are this scheduler's own."""

    @abstractmethod
    def _directives(self, logs: Path, count: int, memory: int) -> list[str]: ...

    def _completed(self, theirs: list[Directive], memory: int) -> list[Directive]:
        """The site's directives, where one that replaces a list of ours has gained the items that it does not name."""
        return theirs

    def _site_values(self, subject: str) -> list[str]:
        return [directive.value for directive in self.directives if subject in self.subjects(directive)]

    @property
    def _slots(self) -> int:
        """The cores that a job gets at least, which a site's directive may set."""
        last_value = "".join(self._site_values(CORES)[-1:])
        numbers = re.findall(r"(?:^| )(\d+)", last_value)
        return max(int(numbers[-1]), 1) if numbers else self.site.cores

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
        found = re.search(self._job_class().job_id_regexp, lines[-1])
        if not found:
            raise ClusterError(f"{self.submitter} named no job, but said: {answer.strip()}")
        return found["job_id"]


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def megabytes(size: float) -> int:
    return int(-(-size // 2**20))


def call(*command: str, check: bool = True, **options: Any) -> str:
    """Run one of a scheduler's commands, and return what it printed."""
    unwanted = "SQUEUE_.*"  # a user's filters must not hide a job
    if in_batch_job():
        unwanted += f"|{JOB_VARIABLES}"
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
