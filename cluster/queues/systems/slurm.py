"""Slurm."""

import os
import shlex
from pathlib import Path
from typing import Any, ClassVar

from cluster.errors import ClusterError
from cluster.queues.scheduler import Queued, Scheduler, call, megabytes

_COME_BACK = """\
# The plain id of an array's last job also stands for the whole array.
id=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
id=${id:-$SLURM_JOB_ID} restarts=${SLURM_RESTART_COUNT:-0}
requeued() { [[ $(scontrol show job "$id") =~ Restarts=([0-9]+) ]] && ((BASH_REMATCH[1] > restarts)); }
shown=$(scontrol show job "$id")
if [[ $shown =~ JobState=(TIMEOUT|PREEMPTED)|Reason=TimeLimit|PreemptTime=[0-9] ]]; then
  why=time # the scheduler wants the node
elif [[ $shown =~ JobState=(CANCELLED|COMPLETING) ]]; then
  why=user
fi
# A site may forbid requeueing, and under PreemptMode=CANCEL it may have no effect.
requeued || { [[ $why == time ]] && { scontrol requeue "$id"; requeued || submit; }; }"""


class Slurm(Scheduler):
    job_class, prefix, warns = "SLURM", "#SBATCH", True
    job_id, index = "$SLURM_JOB_ID", "$SLURM_ARRAY_TASK_ID"
    names_job, asks_memory, asks_gpus = r"(-J ?|--job-name[= ])\S+", "--mem=", r"--gres.*gpu|--gpus|-G"
    single, come_back = "/^#SBATCH --array/d", _COME_BACK
    clashes: ClassVar = {
        asks_memory: "--mem(-per-[cg]pu)?[= ]",
        "--gres=": asks_gpus,
        "-p ": "-p|--partition",
        "-A ": "-A|--account",
        "-t ": "-t|--time[= ]",
        "-n ": "-n|--ntasks[= ]",
        "--cpus-per-task": "-c|--cpus-per-(task|gpu)",
        "--requeue": "--no-requeue",
        "--output": "-o|--output",
    }

    def array(self, name: str, count: int) -> list[str]:
        return [f"--array=0-{count - 1}{self._throttle}"] if count > 1 else []

    def jobs(self, name: str) -> list[Queued]:
        options = "--all", "--array", "--noheader", f"--user={os.getuid()}", f"--name={name}", "--format=%i|%T|%r"
        rows = call("squeue", *options, *self._where()).splitlines()  # with --all, hidden partitions too
        return [
            Queued(id, state in ("RUNNING", "COMPLETING"), state.lower(), "" if reason == "None" else reason)
            for id, state, reason in (row.split("|", 2) for row in rows if "|" in row)
        ]

    def log(self, logs: Path) -> None:
        return None

    def _where(self) -> list[str]:
        if not (found := self.site.directive(r"(?:-M ?|--clusters?[= ])(\S+)")):
            return []
        if "," in found[1] or found[1] == "all":
            raise ClusterError(f"Job ids differ between clusters. Name one cluster, in place of {found[1]}.")
        return [f"--clusters={found[1]}"]

    def _options(self, memory: int) -> dict[str, Any]:
        self._where()  # which may refuse
        options = {"account": self.site.account, "job_cpu": self.site.cores, "job_mem": f"{megabytes(memory)}M"}
        return options | ({"job_directives_skip": ["#SBATCH -n 1"]} if self.site.nodes else {})

    def _directives(self, logs: Path, count: int, memory: int) -> list[str]:
        site, log = self.site, str(logs).replace("%", "%%") + ("/%A_%a.log" if count > 1 else "/%j.log")
        return [
            *([f"--nodes={site.nodes}", "--ntasks-per-node=1", "--no-kill"] if site.nodes else []),
            f"--gres=gpu:{site.gpus}" if site.gpus else "",
            f"--output={shlex.quote(log)}",
            "--open-mode=append",
            "--requeue",
            f"--signal=B:USR1@{site.warning_seconds}",
        ]
