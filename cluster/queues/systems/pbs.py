"""PBS Professional and OpenPBS."""

import getpass
from pathlib import Path
from typing import Any, ClassVar

from cluster.queues.scheduler import Queued, Scheduler, call, megabytes


class Pbs(Scheduler):
    job_class, prefix = "PBS", "#PBS"
    job_id, index = "${PBS_JOBID%%.*}", "$PBS_ARRAY_INDEX"
    names_job, asks_memory, asks_gpus = r"-N \S+", "-l mem=", "-l.*gpus="
    single = "/^#PBS -J /d"
    clashes: ClassVar = {
        "-l select=": r"-l.*\b(select|nodes|ncpus|mem)=",  # PBS refuses the older requests beside a select
        "-l walltime=": "-l.*walltime=",
        "-q ": "-q",
        "-A ": "-A",
        "-o ": "-o",
        "-r ": "-r",
    }

    def array(self, name: str, count: int) -> list[str]:
        return [f"-J 0-{count - 1}{self._throttle}"] if count > 1 else []

    def jobs(self, name: str) -> list[Queued]:
        found = [
            Queued(id.partition(".")[0], state == "running", state)
            for state, letters in (("running", "RBE"), ("pending", "QHWTS"))
            for id in call("qselect", "-u", getpass.getuser(), "-N", name, "-s", letters, "-T").split()
        ]
        arrays = {job.id.partition("[")[0] + "[]" for job in found if not job.id.endswith("[]")}
        return [job for job in found if job.id not in arrays]  # an array counts by its subjobs

    def _options(self, memory: int) -> dict[str, Any]:
        site = self.site
        select = f"select=1:ncpus={site.cores}" + f":mem={megabytes(memory)}MB" * bool(site.memory)
        return {"account": site.account, "resource_spec": select + f":ngpus={site.gpus}" * bool(site.gpus)}

    def _directives(self, logs: Path, count: int, memory: int) -> list[str]:
        return ["-o /dev/null" if self.log(logs) else f"-o {logs}/", "-j oe", "-r y"]
