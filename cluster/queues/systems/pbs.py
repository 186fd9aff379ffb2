"""PBS Professional and OpenPBS."""

import getpass
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from cluster.queues.directives import Directive, pairs_in
from cluster.queues.scheduler import ARRAY, GPUS, NAME, Queued, Scheduler, call, megabytes

# Resources of a node, which PBS refuses beside a select. It takes them only within one.
_OF_A_NODE = re.compile(
    r"v?mem|arch|host|vnode|model|scratch_\w+|mpiprocs|ompthreads|n?accelerator\w*|(?!p?cput$)\w*[cg]pu\w*"
)
_NEWER_NAMES = {"ppn": "ncpus", "gpus": "ngpus"}


class Pbs(Scheduler):
    job_class = "PBS"
    prefix = "#PBS"
    job_id = "${PBS_JOBID%%.*}"
    array_id = "${PBS_ARRAY_ID:-$PBS_JOBID}"
    index = "$PBS_ARRAY_INDEX"
    single = "/^#PBS -J /d"
    time_limit = r"-l (?:.*,)?walltime=([\d:]+)"
    several_hosts = r"-l (?:.*,)?(select|nodes)=((?!1\b)\d|.*\+)"
    option_subjects: ClassVar = {"-N": NAME, "-J": ARRAY}

    def subjects(self, directive: Directive) -> set[str]:
        if directive.option != "-l":
            return super().subjects(directive)
        gpus = {GPUS} if re.search(r"\bn?gpus=[1-9]", directive.value) else set()
        return {f"resource {name}" for name in pairs_in(directive.value, ",")} | gpus

    def array(self, name: str, count: int) -> list[str]:
        return [f"-J 0-{count - 1}{self._throttle}"] if count > 1 else []

    def after(self, ids: Sequence[str]) -> str:
        return f'-W "depend=afterany:{":".join(ids)}"'

    def jobs(self, name: str) -> list[Queued]:
        found = []
        for state, letters in (("running", "RBE"), ("pending", "QHWTS")):
            ids = call("qselect", "-u", getpass.getuser(), "-N", name, "-s", letters, "-T").split()
            found += [Queued(id.partition(".")[0], running=state == "running", state=state) for id in ids]
        arrays = {job.id.partition("[")[0] + "[]" for job in found if not job.id.endswith("[]")}
        return [job for job in found if job.id not in arrays]  # an array counts by its subjobs

    def _completed(self, theirs: list[Directive], memory: int) -> list[Directive]:
        """Gather all that the site asks of a node into one select, with the rest of our request."""
        asked: dict[str, str] = {}
        kept = []
        for directive in theirs:
            items = directive.value.split(",") if directive.option == "-l" else []
            moved = [item for item in items if _in_select(item.partition("=")[0].strip())]
            asked |= pairs_in(",".join(moved), ",")
            others = [item for item in items if item not in moved]
            if not moved:
                kept.append(directive)
            elif others:
                kept.append(directive.with_value(",".join(others)))
        if not asked:
            return theirs
        select = self._select(memory, asked)
        return [Directive("-l", select, f"-l {select}", line=-1), *kept]

    def _select(self, memory: int, asked: dict[str, str]) -> str:
        """Our request for a node, changed by the site's. The job runs on the first chunk of a select."""
        site = self.site
        asked = dict(asked)
        resources = {"ncpus": str(site.cores)}
        if site.memory:
            resources["mem"] = f"{megabytes(memory)}MB"
        if site.gpus:
            resources["ngpus"] = str(site.gpus)
        first, *further = (asked.pop("select", "") or asked.pop("nodes", "")).split("+")
        count = "1"
        for position, (name, value) in enumerate([*pairs_in(first, ":").items(), *asked.items()]):
            if name.isdigit():
                count = name
            elif position == 0 and not value:  # as in nodes=gpu01
                resources["host"] = name
            else:
                resources[_NEWER_NAMES.get(name, name)] = value or "True"
        chunk = ":".join([count, *(f"{name}={value}" for name, value in resources.items())])
        return "select=" + "+".join([chunk, *further])

    def _options(self, memory: int) -> dict[str, Any]:
        return {"account": self.site.account, "resource_spec": self._select(memory, {})}

    def _directives(self, logs: Path, count: int, memory: int) -> list[str]:
        return ["-o /dev/null" if self.log(logs) else f"-o {logs}/", "-j oe", "-r y"]


def _in_select(resource: str) -> bool:
    return resource in ("select", "nodes") or bool(_OF_A_NODE.fullmatch(resource))
