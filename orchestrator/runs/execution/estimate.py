"""What a sweep will cost, from a short timed pilot of a few of its banks."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rich.filesize import decimal

from cluster.local import PROCESS_BYTES, LocalPool
from cluster.pool import Capacity, InlinePool, Work
from grids.partition import families
from learners.plugins.source import importing_from
from orchestrator.runs.jobs.job import BankJob
from orchestrator.runs.jobs.pilot import Pilot, Timing
from orchestrator.runs.monitoring.progress import Progress, count
from orchestrator.runs.plan import Plan
from orchestrator.runs.planning.packing import GPU_SPEED

PILOT_SECONDS = 6.0  # in all, compiling aside
SHORTEST_TRIAL = 0.1
TRIALS = 6  # at most, for each learner
COPIES = 4  # of a bank's state at once, while it is being saved


@dataclass(frozen=True)
class Estimate:
    cells: int
    banks: int
    cpu_seconds: float
    gpu_seconds: float
    gpu_timed: bool  # or else guessed from the CPU
    longest: float  # bank
    capacity: Capacity
    worker_bytes: float
    results_bytes: float  # in memory, while results.nc is built
    disk_bytes: float
    checkpoint_bytes: float
    kept_bytes: float  # of the states at the ends of growing streams

    def __str__(self) -> str:
        slots = self.capacity.slots
        gpus = self.capacity.gpus
        wall = max(self.longest, self.cpu_seconds / slots, self.gpu_seconds / max(gpus, 1))
        machines = count(slots, "core") + (f" and {count(gpus, 'GPU')}" if self.gpu_seconds else "")
        guess = "" if self.gpu_timed else f", a guess: there is no GPU here, so one is taken for {GPU_SPEED} cores"
        rows = {
            "Work": f"{count(self.cells, 'cell')} in {count(self.banks, 'bank')}",
            "CPU time": self.cpu_seconds and _hours(self.cpu_seconds),
            "GPU time": self.gpu_seconds and _hours(self.gpu_seconds) + guess,
            "Wall time": f"{_duration(wall)} on {machines}; the longest bank takes {_duration(self.longest)}",
            "Memory": f"{_size(self.worker_bytes)} for each worker; {_size(self.results_bytes)} to build results.nc",
            "Disk": f"{_size(self.disk_bytes)}, and up to {_size(self.checkpoint_bytes)} of checkpoints",
            "Kept": self.kept_bytes and f"{_size(self.kept_bytes)} of disk for the kept states of growing streams",
        }
        lines = [f"{name:<11}{text}" for name, text in rows.items() if text]
        return "\n".join([*lines, "The times come from a short pilot on this machine. Ask for about twice as much."])


def estimate(plan: Plan, jobs: list[BankJob], capacity: Capacity, progress: Progress) -> Estimate:
    """The planner's costs, corrected for each learner by what its trials took."""
    kinds = defaultdict(list)
    for job in jobs:
        kinds[job.settings[0]["learner"], job.gpu].append(job)
    samples = {kind: _sample(of_kind) for kind, of_kind in kinds.items()}
    progress.say("Timing a short pilot.")
    with importing_from(plan.learner_folders):
        timings, gpu_timed = _pilot([job for sample in samples.values() for job in dict.fromkeys(sample)], progress)
    seconds: dict[BankJob, float] = {}
    for kind, of_kind in kinds.items():
        ratios = [timings[job].seconds / job.costs.sum() for job in samples[kind] if job in timings]
        seconds |= {job: job.cost * float(np.mean(ratios or [1])) for job in of_kind}
    states = {
        job: size
        for kind, of_kind in kinds.items()
        for job, size in _state_bytes(plan, of_kind, samples[kind], timings)
    }
    state = max(states.values())
    counts = sum(len(job.keys) * plan.price(job.case).counts for job in jobs)
    classes = max(len(data.schema.classes) for data in plan.data.values())
    periods = plan.manifest.periods
    figures = max(plan.price(case).figures for case in plan.cases.values())  # floats for each cell
    every_cell = len(plan.manifest.cases) * len(plan.settings)
    details = min(8 * every_cell * periods * classes, 2**29)
    cells = sum(len(job.keys) for job in jobs)
    return Estimate(
        cells=cells,
        banks=len(jobs),
        cpu_seconds=sum(taken for job, taken in seconds.items() if not job.gpu),
        gpu_seconds=sum(taken for job, taken in seconds.items() if job.gpu),
        gpu_timed=gpu_timed,
        longest=max(seconds.values()),
        capacity=capacity,
        worker_bytes=PROCESS_BYTES + COPIES * state,
        results_bytes=PROCESS_BYTES + 2 * details + every_cell * (1000 + 32 * figures),
        disk_bytes=4096 * len(jobs) + cells * (200 + 4 * periods + 14 * (figures - periods)) + 2.5 * counts,
        checkpoint_bytes=state * min(len(jobs), 2 * capacity.slots),
        kept_bytes=sum(size for job, size in states.items() if job.case.schedule.growing),
    )


def _state_bytes(
    plan: Plan, jobs: list[BankJob], sample: list[BankJob], timings: dict[BankJob, Timing]
) -> list[tuple[BankJob, float]]:
    """Of the largest of these banks, and of all whose states are kept.

    The planner's figures are bounds, so they are scaled by what the trials held.
    """

    def planned(job: BankJob) -> float:
        schema = plan.data[job.case.key].schema.weighing(job.case.schedule.rows)
        return max(1.0, sum(family.memory for family in families(job.settings, schema)))

    largest = {job.case.key: job for job in sorted(jobs, key=lambda job: len(job.keys))}.values()
    share = max((timings[job].state_bytes / planned(job) for job in sample if job in timings), default=1.0)
    kept = [job for job in jobs if job.case.schedule.growing]
    return [(job, share * planned(job)) for job in {*largest, *sample, *kept}]


def _sample(jobs: list[BankJob]) -> list[BankJob]:
    """The banks to time: at even steps through the total cost, so that a costly one may come twice."""
    ends = np.cumsum([job.cost for job in jobs])
    return [jobs[i] for i in np.searchsorted(ends, (np.arange(TRIALS) + 0.5) / TRIALS * ends[-1])]


def _pilot(jobs: list[BankJob], progress: Progress) -> tuple[dict[BankJob, Timing], bool]:
    each = max(PILOT_SECONDS / len(jobs), SHORTEST_TRIAL)
    timings: dict[BankJob, Any] = {}
    on_gpu = [job for job in jobs if job.gpu]
    gpu_timed = bool(on_gpu and LocalPool().capacity("auto").gpus)
    if gpu_timed:  # on a worker, so that this process opens no CUDA context
        work = Work(deque(Pilot(job, each) for job in on_gpu), check_gpu=str)
        timings |= {trial.job: outcome for trial, outcome in LocalPool(1).run(work)}
    here = {replace(job, gpu=False): job for job in jobs if job not in timings}
    work = Work(deque(Pilot(job, each) for job in here), lambda _, message: progress.listen(None, message))
    for trial, outcome in InlinePool().run(work):
        job = here[trial.job]
        guessed = job.gpu and isinstance(outcome, Timing)
        timings[job] = outcome._replace(seconds=outcome.seconds / GPU_SPEED) if guessed else outcome
    for job, outcome in timings.items():
        if not isinstance(outcome, Timing):
            progress.say(f"A bank of {job.settings[0]['learner']} failed in the pilot: {outcome}")
    return {job: outcome for job, outcome in timings.items() if isinstance(outcome, Timing)}, gpu_timed


def _hours(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else f"{_duration(seconds)} ({seconds / 3600:.3f} hours)"


def _duration(seconds: float) -> str:
    unit, size = next((pair for pair in (("h", 3600), ("min", 60)) if seconds >= 2 * pair[1]), ("s", 1))
    return f"{seconds / size:,.1f} {unit}"


def _size(size: float) -> str:
    return decimal(math.ceil(size / 1e6) * 10**6)
