"""Slurm."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from cluster.errors import ClusterError
from cluster.queues.directives import Directive
from cluster.queues.scheduler import ARRAY, CORES, GPUS, MEMORY, NAME, Queued, Scheduler, call, megabytes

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
    job_class = "SLURM"
    prefix = "#SBATCH"
    warns = True
    job_id = "$SLURM_JOB_ID"
    array_id = "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}"
    index = "$SLURM_ARRAY_TASK_ID"
    single = "/^#SBATCH --array/d"
    come_back = _COME_BACK
    time_limit = r"(?:-t|--time) ((?:\d+-)?[\d:]+)$"
    several_hosts = r"(-n|-N|--ntasks|--nodes|--ntasks-per-node) (?!1\b)"
    option_subjects: ClassVar = {
        **dict.fromkeys(["-a", "--array"], ARRAY),
        **dict.fromkeys(["-J", "--job-name"], NAME),
        **dict.fromkeys(["-c", "--cpus-per-task", "--cpus-per-gpu"], CORES),
        **dict.fromkeys(["--mem", "--mem-per-cpu", "--mem-per-gpu"], MEMORY),
        **dict.fromkeys(["-G", "--gpus", "--gpus-per-node", "--gpus-per-socket", "--gpus-per-task"], GPUS),
        **dict.fromkeys(["-M", "--cluster"], "--clusters"),
        "-A": "--account",
        "-N": "--nodes",
        "-n": "--ntasks",
        "-o": "--output",
        "-p": "--partition",
        "-t": "--time",
        "--no-requeue": "--requeue",
    }

    def subjects(self, directive: Directive) -> set[str]:
        if directive.option not in ("--gres", "--tres-per-task"):
            return super().subjects(directive)
        names = {re.split("[:=]", re.sub("^gres[/:]", "", item))[0] for item in directive.value.split(",")}
        subject_of = {"gpu": GPUS, "shard": GPUS, "mps": GPUS, "cpu": CORES}
        return {subject_of.get(name, f"resource {name}") for name in names}

    def array(self, name: str, count: int) -> list[str]:
        return [f"--array=0-{count - 1}{self._throttle}"] if count > 1 else []

    def after(self, ids: Sequence[str]) -> str:
        return f'--dependency="afterany:{":".join(ids)}"'

    def jobs(self, name: str) -> list[Queued]:
        options = "--all", "--array", "--noheader", f"--user={os.getuid()}", f"--name={name}", "--format=%i|%T|%r"
        rows = call("squeue", *options, *self._where()).splitlines()  # with --all, hidden partitions too
        found = []
        for row in rows:
            if "|" in row:
                id, state, reason = row.split("|", 2)
                running = state in ("RUNNING", "COMPLETING")
                found.append(Queued(id, running, state.lower(), "" if reason == "None" else reason))
        return found

    def log(self, logs: Path) -> None:
        return None

    def _completed(self, theirs: list[Directive], memory: int) -> list[Directive]:
        """Join the site's --gres into one list, since only the last would count."""
        lists = [directive for directive in theirs if directive.option == "--gres"]
        if not lists:
            return theirs
        items = [item for directive in lists for item in directive.value.split(",")]
        gpus = self.site.gpus
        if gpus:
            items = [f"{item}:{gpus}" if re.fullmatch(r"gpu(:(?!\d+$)[^:]+)?", item) else item for item in items]
            if not self.site_sets(GPUS):
                items.append(f"gpu:{gpus}")
        completed = []
        for directive in theirs:
            if directive is lists[-1]:
                completed.append(directive.with_value(",".join(items)))
            elif directive not in lists:
                completed.append(directive)
        return completed

    def _seconds_in(self, limit: str) -> int:
        """The seconds in a limit: minutes[:seconds], hours:minutes:seconds, or days-hours[:minutes[:seconds]]."""
        days, dash, clock = limit.rpartition("-")
        if dash:
            clock += ":0" * (2 - clock.count(":"))
        elif ":" not in clock:
            clock += ":0"
        return int(days or 0) * 86400 + super()._seconds_in(clock)

    def _where(self) -> list[str]:
        clusters = self._site_values("--clusters")[-1:]
        for name in clusters:
            if "," in name or name == "all":
                raise ClusterError(f"Job ids differ between clusters. Name one cluster, in place of {name}.")
        return [f"--clusters={name}" for name in clusters]

    def _options(self, memory: int) -> dict[str, Any]:
        self._where()  # which may refuse
        options = {"account": self.site.account, "job_cpu": self.site.cores, "job_mem": f"{megabytes(memory)}M"}
        skipped = ["#SBATCH -n 1"] if self.site.nodes else []
        if not self.site.memory:
            skipped.append("#SBATCH --mem=")
        return options | {"job_directives_skip": skipped}

    def _directives(self, logs: Path, count: int, memory: int) -> list[str]:
        site = self.site
        log = str(logs).replace("%", "%%") + ("/%A_%a.log" if count > 1 else "/%j.log")
        nodes = [f"--nodes={site.nodes}", "--ntasks-per-node=1", "--no-kill"] if site.nodes else []
        return [
            *nodes,
            f"--gres=gpu:{site.gpus}" if site.gpus else "",
            f"--output={shlex.quote(log)}",
            "--open-mode=append",
            "--requeue",
            f"--signal=B:USR1@{site.warning_seconds}",
        ]
