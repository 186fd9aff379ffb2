"""Grid Engine."""

import getpass
import shlex
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from cluster.errors import ClusterError
from cluster.queues.scheduler import Queued, Scheduler, call
from cluster.queues.site import Site


class Sge(Scheduler):
    job_class, prefix = "SGE", "#$"
    job_id, index = "$JOB_ID", "$((SGE_TASK_ID - 1))"

    def array(self, name: str, count: int) -> str:
        return f"-t 1-{count}" if count > 1 else ""

    def jobs(self, name: str) -> list[Queued]:
        try:
            listed = ElementTree.fromstring(call("qstat", "-xml", "-g", "d", "-u", getpass.getuser()))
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
            f"-pe smp {site.cores}" if site.cores > 1 and not site.has_directive("-pe") else "",
            f"-l gpu={site.gpus}" if site.gpus and not site.has_directive("-l.*gpu") else "",
            f"-o {shlex.quote(f'{logs}/')}",
            "-S /bin/bash",
            "-r y",
            "-notify",
        ]
