"""IBM's LSF."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from cluster.errors import ClusterError
from cluster.queues.scheduler import Queued, Scheduler, call, megabytes


class Lsf(Scheduler):
    job_class, prefix = "LSF", "#BSUB"
    job_id, index = "$LSB_JOBID", "$((LSB_JOBINDEX - 1))"
    names_job, asks_memory, asks_gpus = r"-J \S+", '-M |-R "rusage', "-gpu|-R.*ngpus"
    single = r"/^#BSUB -J /s/\[.*\][%0-9]*//"
    clashes: ClassVar = {
        "-M ": "-M",
        '-R "rusage': r"-R.*rusage\[[^]]*mem",
        '-R "span': r"-R.*span\[",
        "-gpu ": asks_gpus,
        "-q ": "-q",
        "-P ": "-P",
        "-n ": "-n",
        "-W ": "-W ",
        "-o ": "-oo? ",
        "-r$": "-rn",
    }

    def array(self, name: str, count: int) -> list[str]:
        return [f'-J "{name}[1-{count}]{self._throttle}"'] if count > 1 else []

    def header(self, name: str, logs: Path, count: int = 1) -> list[str]:
        plain = f"{self.prefix} -J {name}"
        lines = [line for line in super().header(name, logs, count) if line != plain]
        return lines if count > 1 else [plain, *lines]

    def submit(self, script: Path) -> str:
        return self._id_in(call(self.submitter, cwd=script.parent, input=script.read_text()))

    def submit_line(self, script: str) -> str:
        return f"{self.submitter} < {script}"  # bsub reads directives only from its input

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

    def _options(self, memory: int) -> dict[str, Any]:
        site = self.site
        return {"project": site.account, "ncpus": site.cores, "mem": memory, "walltime": site.seconds // 60}

    def _directives(self, logs: Path, count: int, memory: int) -> list[str]:
        gpus = f'-gpu "num={self.site.gpus}"' if self.site.gpus else ""
        return [self._reservation(memory), gpus, "-o /dev/null" if self.log(logs) else f"-o {logs}/%J_%I.log", "-r"]

    def _reservation(self, memory: int) -> str:
        """-M is only a limit. A site counts what is reserved for each job, or else for each of its cores."""
        if not self.site.memory or self.site.directive(self.clashes['-R "rusage']):
            return ""
        per_core, why = False, "bparams did not say that this site counts by core"
        with suppress(ClusterError):
            if re.search(r"RESOURCE_RESERVE_PER_(TASK|SLOT) *= *[Yy]", call("bparams", "-a")):
                per_core, why = True, "bparams says that this site counts so"
        self.notes.append(f"Memory is reserved for {'each core' if per_core else 'the whole job'}: {why}.")
        return f'-R "rusage[mem={megabytes(memory / (self.site.cores if per_core else 1))}MB]"'
