"""IBM's LSF."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from cluster.errors import ClusterError
from cluster.queues.directives import Directive, pairs_in
from cluster.queues.scheduler import CORES, GPUS, MEMORY, NAME, Queued, Scheduler, call, megabytes

# What a -R can set. Its select only chooses among the hosts.
_REQUIREMENTS = {MEMORY: r"rusage\[[^]]*\bmem *=", GPUS: r"rusage\[[^]]*\bngpus\w* *=", "span": r"\bspan\["}


class Lsf(Scheduler):
    job_class = "LSF"
    prefix = "#BSUB"
    job_id = "$LSB_JOBID"
    array_id = "$LSB_JOBID"
    index = "$((LSB_JOBINDEX - 1))"
    single = r"/^#BSUB -J /s/\[.*\][%0-9]*//"
    getopt = False
    time_limit = r"-W ([\d:]+)"
    several_hosts = r"-R .*\bspan\[(ptile|block|hosts=(?!1\b))"
    option_subjects: ClassVar = {"-J": NAME, "-n": CORES, "-gpu": GPUS, "-oo": "-o", "-rn": "-r"}

    def subjects(self, directive: Directive) -> set[str]:
        if directive.option != "-R":
            return super().subjects(directive)
        return {subject for subject, pattern in _REQUIREMENTS.items() if re.search(pattern, directive.value)}

    def array(self, name: str, count: int) -> list[str]:
        return [f'-J "{name}[1-{count}]{self._throttle}"'] if count > 1 else []

    def header(self, name: str, logs: Path, count: int = 1) -> list[str]:
        plain = f"{self.prefix} -J {name}"
        lines = [line for line in super().header(name, logs, count) if line != plain]
        return lines if count > 1 else [plain, *lines]

    def submit(self, script: Path) -> str:
        return self._id_in(call(self.submitter, cwd=script.parent, input=script.read_text()))

    def submit_line(self, script: str, *options: str) -> str:
        return super().submit_line(f"< {script}", *options)  # bsub reads directives only from its input

    def after(self, ids: Sequence[str]) -> str:
        conditions = " && ".join(f"ended({id})" for id in ids)
        return f'-w "{conditions}"'

    def jobs(self, name: str) -> list[Queued]:
        try:
            rows = call("bjobs", "-noheader", "-o", "jobid stat", "-J", name)
        except ClusterError as error:
            if re.search("No (unfinished |matching )?job found|Job <.*> is not found", str(error)):
                return []
            raise
        return [
            Queued(id, state == "RUN", state.lower())
            for id, state in re.findall(r"^(\d+) +(\w+)", rows, re.MULTILINE)
            if state not in ("DONE", "EXIT")
        ]

    def _completed(self, theirs: list[Directive], memory: int) -> list[Directive]:
        """Add our number of GPUs to a -gpu that names only a model or a mode."""
        completed = []
        for directive in theirs:
            if directive.option == "-gpu" and self.site.gpus and "num" not in pairs_in(directive.value, ":"):
                value = f"num={self.site.gpus}:{directive.value}".rstrip(":-")  # a dash stands for the defaults
                directive = directive._replace(value=value, text=f'-gpu "{value}"')
            completed.append(directive)
        return completed

    def _seconds_in(self, limit: str) -> int:
        """The seconds in a limit of the form [hours:]minutes."""
        return super()._seconds_in(f"{limit}:0")

    def _options(self, memory: int) -> dict[str, Any]:
        """The options, but for the limit on memory. In `_directives` that names its unit, so lsf.conf need not."""
        site = self.site
        no_limit = {"lsf_units": "mb", "job_directives_skip": ["#BSUB -M "]}
        return {"project": site.account, "ncpus": site.cores, "walltime": site.seconds // 60} | no_limit

    def _directives(self, logs: Path, count: int, memory: int) -> list[str]:
        return [
            f"-M {megabytes(memory)}MB" if self.site.memory else "",
            self._reservation(memory),
            f'-gpu "num={self.site.gpus}"' if self.site.gpus else "",
            "-o /dev/null" if self.log(logs) else f"-o {logs}/%J_%I.log",
            "-r",
        ]

    def _reservation(self, memory: int) -> str:
        """The directive that reserves memory, which -M only limits. A site counts it for each job, or for each core."""
        if not self.site.memory or self.site_sets(MEMORY):
            return ""
        per_core = False
        why = "bparams did not say that this site counts by core"
        with suppress(ClusterError):
            if re.search(r"RESOURCE_RESERVE_PER_(TASK|SLOT) *= *[Yy]", call("bparams", "-a")):
                per_core = True
                why = "bparams says that this site counts so"
        self.notes.append(f"Memory is reserved for {'each core' if per_core else 'the whole job'}: {why}.")
        reserved = memory / self._slots if per_core else memory
        return f'-R "rusage[mem={megabytes(reserved)}MB]"'
