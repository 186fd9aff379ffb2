"""IBM's LSF."""

import re
import shlex
from pathlib import Path
from typing import Any

from cluster.queues.scheduler import Queued, Scheduler, call
from cluster.queues.site import Site


class Lsf(Scheduler):
    job_class, prefix = "LSF", "#BSUB"
    job_id, index = "$LSB_JOBID", "$((LSB_JOBINDEX - 1))"

    def array(self, name: str, count: int) -> str:
        return f'-J "{name}[1-{count}]"' if count > 1 else f"-J {name}"

    def submit(self, script: Path) -> str:
        return self._id_in(call(self.submitter, cwd=script.parent, input=script.read_text()))

    def submit_command(self, script: Path) -> list[str]:
        return ["sh", "-c", f"bsub < {shlex.quote(str(script))}"]  # bsub reads directives only from its input

    def jobs(self, name: str) -> list[Queued]:
        rows = call("bjobs", "-noheader", "-o", "jobid stat", "-J", name, check=False)  # finding none is an error
        return [
            Queued(id, state == "RUN", state.lower())
            for id, state in re.findall(r"^(\d+) +(\w+)", rows, re.MULTILINE)
            if state not in ("DONE", "EXIT")
        ]

    def _options(self, site: Site, memory: int) -> dict[str, Any]:
        return {"project": site.account, "ncpus": site.cores, "mem": memory, "walltime": site.seconds // 60}

    def _directives(self, site: Site, logs: Path, count: int) -> list[str]:
        gpus = f'-gpu "num={site.gpus}"' if site.gpus and not site.has_directive("-gpu") else ""
        return [gpus, f"-o {shlex.quote(f'{logs}/%J_%I.log')}", "-r"]
