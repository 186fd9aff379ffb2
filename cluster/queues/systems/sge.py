"""Grid Engine."""

import getpass
import math
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar
from xml.etree import ElementTree

from cluster.errors import ClusterError
from cluster.queues.directives import Directive, pairs_in
from cluster.queues.scheduler import ARRAY, CORES, FAILED, GPUS, MEMORY, NAME, Queued, Scheduler, call, megabytes

_GPU_RESOURCES = ("gpu", "gpus", "ngpus", "gpu_card", "num_gpu", "num_gpus")
_MEMORY_RESOURCE = re.compile(r"(?!.*(gpu|cuda|^gmem))(\w*mem\w*|h_data|h_rss|virtual_free|mf|vf)", re.IGNORECASE)


class Sge(Scheduler):
    job_class = "SGE"
    prefix = "#$"
    job_id = "$JOB_ID"
    array_id = "$JOB_ID"
    index = "$((SGE_TASK_ID - 1))"
    single = r"/^#\$ -tc\{0,1\} /d"
    getopt = False
    time_limit = r"-l (?:.*,)?h_rt=([\d:]+)"
    option_subjects: ClassVar = {"-N": NAME, "-pe": CORES, "-t": ARRAY}

    def subjects(self, directive: Directive) -> set[str]:
        if self._is_a_wish(directive):
            return set()
        if directive.option != "-l":
            return super().subjects(directive)
        return {self._subject_of(resource) for resource in pairs_in(directive.value, ",")}

    def array(self, name: str, count: int) -> list[str]:
        throttle = [f"-tc {self.site.jobs_at_once}"] if self.site.jobs_at_once else []
        return [f"-t 1-{count}", *throttle] if count > 1 else []

    def header(self, name: str, logs: Path, count: int = 1) -> list[str]:
        """The directives, without -cwd for a folder that -o cannot name, which cannot be the working one either."""
        return [line for line in super().header(name, logs, count) if not (line == "#$ -cwd" and self.log(logs))]

    def after(self, ids: Sequence[str]) -> str:
        return f'-hold_jid "{",".join(ids)}"'

    def jobs(self, name: str) -> list[Queued]:
        try:
            listed = ElementTree.fromstring(call("qstat", "-xml", "-g", "d", "-u", getpass.getuser()))
        except ElementTree.ParseError as error:
            raise ClusterError(f"Cannot read what qstat answered ({error}). Is this a Grid Engine site?") from None
        found = []
        reasons = dict[str, str]()
        for job in listed.iter("job_list"):
            if job.findtext("JB_name") != name:
                continue
            id = job.findtext("JB_job_number", "")
            state = job.get("state", "")
            if "E" in job.findtext("state", ""):
                reasons[id] = reasons.get(id) or _why_failed(id)
                found.append(Queued(id, running=False, state=FAILED, reason=reasons[id]))
            else:
                found.append(Queued(id, state == "running", state))
        return found

    def _is_a_wish(self, directive: Directive) -> bool:
        """Whether it is a site's request that follows -soft, and so need not be met."""
        soft = False
        for earlier in self.directives:
            if earlier is directive:
                return soft and directive.option in ("-l", "-q")
            soft = {"-soft": True, "-hard": False}.get(earlier.option, soft)
        return False

    def _subject_of(self, resource: str) -> str:
        if _MEMORY_RESOURCE.fullmatch(resource):
            only_limits = self._consumables.get(resource) == "NO" and self._consumables.get("mem_free", "NO") != "NO"
            return f"resource {resource}" if only_limits else MEMORY
        if resource in _GPU_RESOURCES:
            return GPUS
        of_gpus = re.search("gpu|cuda", resource, re.IGNORECASE) and "mem" not in resource.lower()
        return GPUS if of_gpus and self._consumables.get(resource, "NO") != "NO" else f"resource {resource}"

    @cached_property
    def _consumables(self) -> dict[str, str]:
        """How each resource is counted, by its name and its shortcut: YES for each slot, JOB, or NO."""
        try:
            rows = [line.split() for line in call("qconf", "-sc").splitlines()]
        except ClusterError:
            return {}
        return {name: row[5] for row in rows if len(row) > 5 for name in row[:2]}

    def _options(self, memory: int) -> dict[str, Any]:
        request = f"mem_free={megabytes(memory / self._slots)}M"
        skipped = [] if self.site.memory else [request]
        return {"project": self.site.account, "resource_spec": request, "job_directives_skip": skipped}

    def _directives(self, logs: Path, count: int, memory: int) -> list[str]:
        return [
            f"-pe smp {self.site.cores}" if self.site.cores > 1 else "",
            self._gpus() if self.site.gpus and not self.site_sets(GPUS) else "",
            "-o /dev/null" if self.log(logs) else f"-o {logs}/",
            "-S /bin/bash",
            "-r y",
            "-notify",
        ]

    def _gpus(self) -> str:
        """The request for GPUs. A consumable is usually counted for each slot, so four cores each ask for a quarter."""
        gpus = self.site.gpus
        cores = self._slots
        known = self._consumables
        name = next((name for name in _GPU_RESOURCES if name in known), "gpu")
        if known.get(name) == "YES":
            request = f"-l {name}={math.floor(gpus / cores * 1e5) / 1e5:g}"
            how = f"qconf says that {name} is counted for each of the job's {cores} slots"
        else:
            request = f"-l {name}={gpus}"
            how = f"qconf says that {name} is not counted by slot" if name in known else "qconf named no such resource"
        self.notes.append(f"GPUs are asked for with {request}: {how}. A directive of yours would replace it.")
        return request


def _why_failed(id: str) -> str:
    found = re.search(r"error reason +\d+: *(?:\S+ \S+ \[[\d:]+\]: *)?(.*)", call("qstat", "-j", id, check=False))
    return found[1].strip() if found else f"see qstat -j {id}"
