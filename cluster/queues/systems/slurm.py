"""Slurm."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from cluster.errors import ClusterError
from cluster.queues.scheduler import Queued, Scheduler, call
from cluster.queues.site import Site


class Slurm(Scheduler):
    job_class, prefix, warns = "SLURM", "#SBATCH", True
    job_id, index = "$SLURM_JOB_ID", "$SLURM_ARRAY_TASK_ID"

    def array(self, name: str, count: int) -> str:
        return f"--array=0-{count - 1}" if count > 1 else ""

    def jobs(self, name: str) -> list[Queued]:
        # Hidden partitions, or filters in the user's environment, must not hide a job.
        options = "--all", "--array", "--noheader", f"--user={os.getuid()}", f"--name={name}", "--format=%i|%T|%r"
        rows = call("squeue", *options, env={k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")})
        return [
            Queued(id, state in ("RUNNING", "COMPLETING"), state.lower(), "" if reason == "None" else reason)
            for id, state, reason in (row.split("|", 2) for row in rows.splitlines())
        ]

    def again(self, script: Path, name: str, index: int, count: int) -> None:
        try:
            call("scontrol", "requeue", self._own_id())
        except ClusterError:  # some sites forbid it; but a requeue that works may also kill the command
            if "JobState=RUNNING" in self._show():
                super().again(script, name, index, count)

    def evicted(self) -> bool:
        return bool(re.search(r"JobState=RUNNING.*\bPreemptTime=\d|JobState=TIMEOUT", self._show(), re.DOTALL))

    def _show(self) -> str:
        return call("scontrol", "show", "job", self._own_id(), check=False)

    def _own_id(self) -> str:
        """This job's id, with its index: the plain id of an array's last job also stands for the whole array."""
        array, index = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
        return f"{array}_{index}" if array else os.environ.get("SLURM_JOB_ID", "")

    def _options(self, site: Site, memory: int) -> dict[str, Any]:
        options = {"account": site.account, "job_cpu": site.cores, "job_mem": f"{-(-memory // 2**20)}M"}
        return options | ({"job_directives_skip": ["#SBATCH -n 1"]} if site.nodes else {})

    def _directives(self, site: Site, logs: Path, count: int) -> list[str]:
        log = str(logs).replace("%", "%%") + ("/%A_%a.log" if count > 1 else "/%j.log")
        return [
            *([f"--nodes={site.nodes}", "--ntasks-per-node=1", "--no-kill"] if site.nodes else []),
            f"--gres=gpu:{site.gpus}" if site.gpus and not site.has_directive(r"--gres.*gpu|--gpus|-G") else "",
            f"--output={shlex.quote(log)}",
            "--open-mode=append",
            "--requeue",
            f"--signal=B:USR1@{site.warning_seconds}",
        ]
