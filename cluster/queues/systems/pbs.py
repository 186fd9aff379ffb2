"""PBS Professional and OpenPBS."""

import getpass
import shlex
from pathlib import Path
from typing import Any

from cluster.queues.scheduler import Queued, Scheduler, call
from cluster.queues.site import Site


class Pbs(Scheduler):
    job_class, prefix = "PBS", "#PBS"
    job_id, index = "${PBS_JOBID%%.*}", "$PBS_ARRAY_INDEX"

    def array(self, name: str, count: int) -> str:
        return f"-J 0-{count - 1}" if count > 1 else ""

    def jobs(self, name: str) -> list[Queued]:
        return [
            Queued(id.partition(".")[0], state == "running", state)
            for state, letters in (("running", "RBE"), ("pending", "QHWTS"))
            for id in call("qselect", "-u", getpass.getuser(), "-N", name, "-s", letters).split()
        ]

    def _options(self, site: Site, memory: int) -> dict[str, Any]:
        select = f"select=1:ncpus={site.cores}:mem={-(-memory // 2**20)}MB" + f":ngpus={site.gpus}" * bool(site.gpus)
        skip = ["select="] if site.has_directive("-l.*select=") else []
        return {"account": site.account, "resource_spec": select, "job_directives_skip": skip}

    def _directives(self, site: Site, logs: Path, count: int) -> list[str]:
        return [f"-o {shlex.quote(f'{logs}/')}", "-j oe", "-r y"]
