"""Running the missing cells of a sweep and storing them."""

from collections import deque
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cluster.errors import ClusterError, GpuError
from cluster.pool import Capacity, InlinePool, Lost, Pool
from orchestrator.evaluation.selfcheck import gpu_banks, self_check
from orchestrator.runs.devices import announce, find_capacity
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.job import BankJob
from orchestrator.runs.parts import Part
from orchestrator.runs.plan import Plan
from orchestrator.runs.progress import Progress, count
from orchestrator.runs.sweep import Sweep

if TYPE_CHECKING:
    import xarray as xr

MAX_DEATHS = 3  # of workers, before the one setting that they were running is blamed


def execute(
    sweep: Sweep, folder: RunFolder, pool: Pool, progress: Progress, device: str = "auto", retry_failed: bool = False
) -> "xr.Dataset":
    """Run what the folder lacks, and write results.nc. That is written after Ctrl-C too, with the rest pending."""
    from orchestrator.results.store import refresh

    plan = Plan(sweep, progress.say)
    capacity = find_capacity(pool, device)
    folder.begin(plan.manifest)
    try:
        stored = plan.progress(folder)
        missing = plan.missing(stored, retry_failed)
        progress.say(_summary(plan, missing))
        # Baselines run here and first, so that even an unfinished run can be ranked against them.
        for job, parts in InlinePool().run(deque(plan.baseline_jobs(stored)), lambda job, message: None):
            _store(folder, job, parts)
        try:
            _run_jobs(plan, missing, folder, pool, capacity, device, progress)
        except GpuError as error:
            missing = plan.missing(plan.progress(folder), retry_failed)
            if device == "gpu" or plan.stored_devices.get("gpu"):
                raise GpuError(f"{error} See `streamsweep doctor`, or finish with --device cpu.") from None
            progress.say(f"{error} Running on the CPU instead.")
            _run_jobs(plan, missing, folder, pool, capacity._replace(gpus=0), "cpu", progress)
    except (KeyboardInterrupt, ClusterError):
        progress.say("Stopping. Saving what is done.")
        refresh(folder, plan.manifest)
        raise
    return refresh(folder, plan.manifest)


def _summary(plan: Plan, missing: dict[str, np.ndarray]) -> str:
    sizes = {"stream": plan.manifest.streams, "setting": plan.settings, "seed": plan.manifest.sweep["seeds"]}
    shape = " x ".join(count(len(items), noun) for noun, items in sizes.items())
    left = sum(int(wanted.sum()) for wanted in missing.values())
    return f"{shape} = {count(len(plan.manifest.cases) * len(plan.settings), 'cell')}, {left:,} to run."


def _run_jobs(
    plan: Plan,
    missing: dict[str, np.ndarray],
    folder: RunFolder,
    pool: Pool,
    capacity: Capacity,
    device: str,
    progress: Progress,
) -> None:
    if not any(wanted.any() for wanted in missing.values()):
        return
    planned = plan.jobs(missing, capacity)
    gpu_cells, cpu_cells = (sum(len(job.keys) for job in planned if job.gpu == gpu) for gpu in (True, False))
    announce(capacity, device, gpu_cells, cpu_cells, progress.say)
    for learner in plan.mixed_learners(planned):
        progress.say(f"This folder will hold {learner} cells from both CPU and GPU, which round differently.")
    check = partial(self_check, gpu_banks(job.settings[0] for job in planned if job.gpu)) if gpu_cells else None
    jobs = deque(planned)
    with progress.tracking(planned), closing(pool.run(jobs, progress.listen, check)) as outcomes:
        for job, outcome in outcomes:
            if isinstance(outcome, Lost):
                progress.say(f"The worker at {outcome.worker} died. Its cells will run again.")
                again, outcome = _after_death(job)
                jobs.extendleft(again)
            _store(folder, job, outcome)
            progress.ended(job, finished=bool(outcome))


def _store(folder: RunFolder, job: BankJob, parts: list[bytes]) -> None:
    for content in parts:
        folder.add_part(job.case.key, content)


def _after_death(job: BankJob) -> tuple[list[BankJob], list[bytes]]:
    """Jobs to run instead, or a failure. One death may be chance; after two the bank is halved to find the cause."""
    job = replace(job, deaths=job.deaths + 1)
    if len(job.keys) > 1 and job.deaths > 1:
        return [replace(half, deaths=1) for half in job.halves()], []
    if job.deaths < MAX_DEATHS:
        return [job], []
    error = "WorkerDied: this setting ended each worker that ran it, perhaps by running out of memory."
    return [], [Part.failure(job.case.key, job.keys, "", error).to_bytes()]
