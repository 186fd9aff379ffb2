"""Trying a site with one tiny job, which reports what it finds and then asks to be queued again."""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from cluster.errors import ClusterError
from cluster.files import listing, read_bytes
from cluster.queues.elastic import DOUBTS
from cluster.queues.scheduler import FAILED, Scheduler, job_name
from cluster.queues.scripts import AGAIN, CANCELLED, EXIT_OUT_OF_TIME, JOB, again_script, script
from cluster.queues.site import Site

WALLTIME = "00:05:00"
LOOK_SECONDS = 2
# Given to Python as text, so that it also runs where streamsweep is absent or another version.
_PROGRAM = f"""
import importlib.metadata, json, os, platform, sys
found = dict(host=platform.node(), python=sys.executable, folder=os.path.exists(sys.argv[1] + "/{JOB}"))
found["folder"] &= os.access(sys.argv[1], os.W_OK)
try:
    found["version"] = importlib.metadata.version("streamsweep")
    from cluster.gpus import claim_gpus, find_gpus
    claim_gpus(int(sys.argv[2]))
    found["gpus"], found["why_no_gpu"] = find_gpus()
except ImportError:
    pass
print("found", json.dumps(found), flush=True)
sys.exit({EXIT_OUT_OF_TIME})
"""


class Finding(NamedTuple):
    subject: str
    good: bool
    text: str


def probe(site: Site, folder: Path, kernels: Path, seconds: float, say: Callable[[str], None]) -> list[Finding]:
    """What a job of this site finds, in `folder`. Nothing of it stays in the queue."""
    short = replace(site, walltime=WALLTIME, warning=None) if site.seconds > 300 else site
    scheduler = Scheduler.of(replace(short, nodes=None))
    name = job_name(folder)
    arguments = ["-c", _PROGRAM, folder, site.gpus]
    (folder / JOB).write_text(script(scheduler, folder, kernels, arguments, count=1))
    # It comes back once only.
    (folder / AGAIN).write_text(again_script(scheduler, folder) + f"touch {CANCELLED}\n")
    for note in scheduler.notes:
        say(note)
    try:
        say(f"Queued job {scheduler.submit(folder / JOB)}.")
        log = _watch(scheduler, name, folder, seconds, say)
    except ClusterError as error:
        return [Finding("Queue", good=False, text=str(error))]
    finally:
        (folder / CANCELLED).touch()
        with suppress(ClusterError):
            scheduler.cancel(scheduler.jobs(name))
    return [Finding("Queue", good=True, text="the job ran"), *_findings(site, folder, log)]


def _watch(scheduler: Scheduler, name: str, folder: Path, seconds: float, say: Callable[[str], None]) -> str:
    """The job's log, once it tells all or the job is gone."""
    deadline = time.monotonic() + seconds
    absences = 0
    while absences < DOUBTS:
        logs = [path for path in listing(folder, "*") if path.suffix != ".sh"]
        log = "".join(read_bytes(path).decode(errors="replace") for path in logs)
        if re.search("This job (goes|does not come) back", log):
            break
        jobs = scheduler.jobs(name)
        absences = 0 if jobs else absences + 1
        for job in jobs:
            if job.state == FAILED:
                raise ClusterError(f"The job could not start: {job.reason}")
            if time.monotonic() > deadline:
                raise ClusterError(f"The job is still {job.state}, and is cancelled. Try again with a longer --wait.")
            reason = f" ({job.reason})" if job.reason else ""
            say(f"It is {job.state}{reason}.")
        time.sleep(LOOK_SECONDS)
    return log


def _findings(site: Site, folder: Path, log: str) -> list[Finding]:
    if not log.strip():
        remedy = "Work in a folder that the nodes see. If they see this one, a setup line failed without a word."
        return [Finding("Folder", good=False, text=f"the job left no log in {folder.parent}. {remedy}")]
    messages = [line for line in log.strip().splitlines() if not line.startswith(("found {", "This job"))]
    last = " ".join(messages[-2:])
    line = re.search(r"(?m)^found (\{.*\})$", log)
    if not line:
        return [Finding("Python", good=False, text=f"did not start. Check python and setup. The log ends: {last}")]
    found: dict[str, Any] = json.loads(line[1])
    here = version("streamsweep")
    there = found.get("version", "no")
    gpus = len(found.get("gpus", ()))
    same = f"streamsweep {here}" if there == here else f"{there} streamsweep there, {here} here. Install the same."
    shared = "shared" if found["folder"] else "Python cannot write to it. In a container, bind it."
    findings = [
        Finding("Python", good=True, text=f"{found['python']} on {found['host']}"),
        Finding("Version", there == here, same),
        Finding("Folder", found["folder"], f"{folder.parent}: {shared}"),
    ]
    if site.gpus:
        why = f": {found['why_no_gpu']}" if found.get("why_no_gpu") else ""
        findings.append(Finding("GPU", gpus >= site.gpus, f"{gpus} of {site.gpus} seen{why}"))
    back = "This job goes back" in log
    cannot = f"a job cannot queue itself again ({last}). Choose a longer walltime, or submit again by hand."
    return [*findings, Finding("Resubmission", back, "a job can queue itself again" if back else cannot)]
