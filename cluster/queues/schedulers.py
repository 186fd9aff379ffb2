"""What each batch scheduler calls things.

dask-jobqueue words the request for resources and knows how to submit and cancel. This adds job arrays, GPUs, quoted
log paths, and a look at the queue.
"""

import getpass
import hashlib
import os
import re
import shlex
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from xml.etree import ElementTree

from cluster.errors import ClusterError
from cluster.queues.site import Site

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
        return {"slurm": Slurm(), "pbs": Pbs(), "sge": Sge(), "lsf": Lsf()}[name]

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
        return self._id_in(_call(*self.submit_command(script), cwd=script.parent))

    def submit_command(self, script: Path) -> list[str]:
        return [self.submitter, str(script)]

    @property
    def submitter(self) -> str:
        return self._job_class().submit_command

    def cancel(self, jobs: Sequence[Queued]) -> None:
        if jobs:  # some may have ended meanwhile, which these commands report as an error
            _call(self._job_class().cancel_command, *dict.fromkeys(job.id for job in jobs), check=False)

    def again(self, script: Path, name: str, index: int, count: int) -> None:
        """From inside a job: have its own part of the script run once more."""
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


class Slurm(Scheduler):
    job_class, prefix, warns = "SLURM", "#SBATCH", True
    job_id, index = "$SLURM_JOB_ID", "$SLURM_ARRAY_TASK_ID"

    def array(self, name: str, count: int) -> str:
        return f"--array=0-{count - 1}" if count > 1 else ""

    def jobs(self, name: str) -> list[Queued]:
        rows = _call("squeue", "--noheader", "--array", f"--user={os.getuid()}", f"--name={name}", "--format=%i|%T|%r")
        return [
            Queued(id, state in ("RUNNING", "COMPLETING"), state.lower(), "" if reason == "None" else reason)
            for id, state, reason in (row.split("|", 2) for row in rows.splitlines())
        ]

    def again(self, script: Path, name: str, index: int, count: int) -> None:
        try:
            _call("scontrol", "requeue", self._own_id())
        except ClusterError:  # some sites forbid it; but a requeue that works may also kill the command
            if "JobState=RUNNING" in self._show():
                super().again(script, name, index, count)

    def evicted(self) -> bool:
        return bool(re.search(r"JobState=RUNNING.*\bPreemptTime=\d|JobState=TIMEOUT", self._show(), re.DOTALL))

    def _show(self) -> str:
        return _call("scontrol", "show", "job", self._own_id(), check=False)

    def _own_id(self) -> str:
        """The plain id of an array's last job also stands for the whole array."""
        array, index = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
        return f"{array}_{index}" if array else os.environ.get("SLURM_JOB_ID", "")

    def _options(self, site: Site, memory: int) -> dict[str, Any]:
        options = {"account": site.account, "job_cpu": site.cores, "job_mem": f"{-(-memory // 2**20)}M"}
        return options | ({"job_directives_skip": ["#SBATCH -n 1"]} if site.nodes else {})

    def _directives(self, site: Site, logs: Path, count: int) -> list[str]:
        log = str(logs).replace("%", "%%") + ("/%A_%a.log" if count > 1 else "/%j.log")
        return [
            *([f"--nodes={site.nodes}", "--ntasks-per-node=1", "--no-kill"] if site.nodes else []),
            f"--gres=gpu:{site.gpus}" if site.gpus and not _has(site, r"--gres.*gpu|--gpus|-G") else "",
            f"--output={shlex.quote(log)}",
            "--open-mode=append",
            "--requeue",
            f"--signal=B:USR1@{site.warning_seconds}",
        ]


class Pbs(Scheduler):
    """PBS Professional and OpenPBS."""

    job_class, prefix = "PBS", "#PBS"
    job_id, index = "${PBS_JOBID%%.*}", "$PBS_ARRAY_INDEX"

    def array(self, name: str, count: int) -> str:
        return f"-J 0-{count - 1}" if count > 1 else ""

    def jobs(self, name: str) -> list[Queued]:
        return [
            Queued(id.partition(".")[0], state == "running", state)
            for state, letters in (("running", "RBE"), ("pending", "QHWTS"))
            for id in _call("qselect", "-u", getpass.getuser(), "-N", name, "-s", letters).split()
        ]

    def _options(self, site: Site, memory: int) -> dict[str, Any]:
        select = f"select=1:ncpus={site.cores}:mem={-(-memory // 2**20)}MB" + f":ngpus={site.gpus}" * bool(site.gpus)
        skip = ["select="] if _has(site, "-l.*select=") else []
        return {"account": site.account, "resource_spec": select, "job_directives_skip": skip}

    def _directives(self, site: Site, logs: Path, count: int) -> list[str]:
        return [f"-o {shlex.quote(f'{logs}/')}", "-j oe", "-r y"]


class Sge(Scheduler):
    job_class, prefix = "SGE", "#$"
    job_id, index = "$JOB_ID", "$((SGE_TASK_ID - 1))"

    def array(self, name: str, count: int) -> str:
        return f"-t 1-{count}" if count > 1 else ""

    def jobs(self, name: str) -> list[Queued]:
        try:
            listed = ElementTree.fromstring(_call("qstat", "-xml", "-g", "d", "-u", getpass.getuser()))
        except ElementTree.ParseError as error:
            raise ClusterError(f"Cannot read what qstat answered ({error}). Is this a Grid Engine site?") from None
        return [
            Queued(job.findtext("JB_job_number", ""), job.get("state") == "running", job.get("state", ""))
            for job in listed.iter("job_list")
            if job.findtext("JB_name") == name
        ]

    def _options(self, site: Site, memory: int) -> dict[str, Any]:
        return {"project": site.account, "resource_spec": f"mem_free={-(-memory // site.cores // 2**20)}M"}

    def _directives(self, site: Site, logs: Path, count: int) -> list[str]:
        return [
            f"-pe smp {site.cores}" if site.cores > 1 and not _has(site, "-pe") else "",
            f"-l gpu={site.gpus}" if site.gpus and not _has(site, "-l.*gpu") else "",
            f"-o {shlex.quote(f'{logs}/')}",
            "-S /bin/bash",
            "-r y",
            "-notify",
        ]


class Lsf(Scheduler):
    job_class, prefix = "LSF", "#BSUB"
    job_id, index = "$LSB_JOBID", "$((LSB_JOBINDEX - 1))"

    def array(self, name: str, count: int) -> str:
        return f'-J "{name}[1-{count}]"' if count > 1 else f"-J {name}"

    def submit(self, script: Path) -> str:
        return self._id_in(_call(self.submitter, cwd=script.parent, input=script.read_text()))

    def submit_command(self, script: Path) -> list[str]:
        return ["sh", "-c", f"bsub < {shlex.quote(str(script))}"]  # bsub reads directives only from its input

    def jobs(self, name: str) -> list[Queued]:
        rows = _call("bjobs", "-noheader", "-o", "jobid stat", "-J", name, check=False)  # finding none is an error
        return [
            Queued(id, state == "RUN", state.lower())
            for id, state in re.findall(r"^(\d+) +(\w+)", rows, re.MULTILINE)
            if state not in ("DONE", "EXIT")
        ]

    def _options(self, site: Site, memory: int) -> dict[str, Any]:
        return {"project": site.account, "ncpus": site.cores, "mem": memory, "walltime": site.seconds // 60}

    def _directives(self, site: Site, logs: Path, count: int) -> list[str]:
        gpus = f'-gpu "num={site.gpus}"' if site.gpus and not _has(site, "-gpu") else ""
        return [gpus, f"-o {shlex.quote(f'{logs}/%J_%I.log')}", "-r"]


def _has(site: Site, pattern: str) -> bool:
    """Whether the site words this directive itself."""
    return any(re.match(pattern, directive) for directive in site.directives)


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def _call(*command: str, check: bool = True, **options: Any) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_TIMEOUT, **options)
    except FileNotFoundError:
        raise ClusterError(f"There is no {command[0]} here. Run this on the cluster's login node.") from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{command[0]} gave no answer in {COMMAND_TIMEOUT} seconds. Try again later.") from None
    if check and done.returncode:
        raise ClusterError(f"{command[0]} failed: {' '.join((done.stderr or done.stdout).split())}")
    return done.stdout
