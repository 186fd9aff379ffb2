"""Running the missing cells of a sweep and storing them. Every way to run comes through here."""

from collections import deque
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from cluster.errors import ClusterError, GpuError
from cluster.local import LocalPool
from cluster.pool import Capacity, InlinePool, Lost, Pool, Work
from cluster.signals import Stop, Stopped, stop_on
from learners.params import Param
from learners.plugins.source import importing_from
from orchestrator.evaluation.selfcheck import gpu_banks, self_check
from orchestrator.runs.activity import heartbeat
from orchestrator.runs.devices import DEVICE, DeviceChoice, find_capacity
from orchestrator.runs.job import BadCheckpoint, BankJob, Finished, Halve, Outcome, Outgrown, Paused
from orchestrator.runs.notices import opening_notices
from orchestrator.runs.pilot import Pilot
from orchestrator.runs.plan import Plan
from orchestrator.runs.progress import Progress, count
from orchestrator.store.folder import RunFolder
from orchestrator.store.ledger import Ledger, PerCell
from orchestrator.store.manifest import Manifest

if TYPE_CHECKING:
    import xarray as xr

    from orchestrator.runs.rungs import HalvingRun

WORKER_START = 2.0  # seconds, roughly
MAX_DEATHS = 3  # of workers in a row, before the one setting that they were running is blamed
CHECKPOINT_EVERY = Param("checkpoint_every", float, 300.0, "Seconds between two checkpoints of a bank.", above=0)


@dataclass(frozen=True)
class Options:
    device: str = DEVICE.default
    retry_failed: bool = False
    checkpoint_every: float = CHECKPOINT_EVERY.default

    def __post_init__(self) -> None:
        DEVICE.check(self.device, "run")
        CHECKPOINT_EVERY.check(self.checkpoint_every, "run")


@dataclass
class Run:
    """One run of a plan into a folder, on a pool of workers."""

    plan: Plan
    folder: RunFolder
    pool: Pool
    progress: Progress
    options: Options
    submission: str | None = None  # for `status`: the name of its folder under jobs/
    shard: int | None = None
    stored: int = 0  # how many parts and checkpoints it has added

    def whole(self) -> "xr.Dataset":
        """Run what the folder lacks, and write results.nc. That is written after a stop too, with the rest pending."""
        capacity = self.begin()
        try:
            self.work(capacity)
        except (KeyboardInterrupt, Stopped, ClusterError):
            write_results(self.folder, self.plan.manifest)
            raise
        return write_results(self.folder, self.plan.manifest)

    def begin(self) -> Capacity:
        capacity = find_capacity(self.pool, self.options.device)
        self.folder.begin(self.plan.manifest)
        return capacity

    def work(self, capacity: Capacity, share: PerCell | None = None, stop: Stop | None = None) -> None:
        """Run the missing cells, or those of them in a share. A signal raises, once the running banks are saved."""
        ledger = Ledger(self.folder, self.plan.manifest, verify=share is None)
        ledger.tidy()
        for notice in opening_notices(self.plan, ledger, self.missing(ledger, share)):
            self.progress.say(notice)
        run_baselines(self.plan, ledger, share if self.shard else None)
        try:
            self._run(ledger, share, capacity, self.options.device, stop)
        except GpuError as error:
            ledger = Ledger(self.folder, self.plan.manifest)
            if self.options.device == "gpu" or ledger.ran_on["gpu"].any():
                raise GpuError(f"{error} See `streamsweep doctor`, or finish with --device cpu.") from None
            self.progress.say(f"{error} Running on the CPU instead.")
            self._run(ledger, share, capacity._replace(gpus=0), "cpu", stop)

    def missing(self, ledger: Ledger, share: PerCell | None) -> PerCell:
        missing = ledger.missing(self.options.retry_failed)
        return missing if share is None else {case: cells & share[case] for case, cells in missing.items()}

    def _run(self, ledger: Ledger, share: PerCell | None, capacity: Capacity, device: str, stop: Stop | None) -> None:
        halving = self._halving_run()
        ledger = halving.ledger if halving else ledger
        choice = DeviceChoice(self.plan, capacity, ledger, device)
        say = self.progress.say

        def plan_round() -> list[BankJob]:
            """All that is missing; or with halving, all up to the next rung."""
            found = halving.next_jobs(choice.jobs, say) if halving else choice.jobs(self.missing(ledger, share))
            return [replace(job, pause_after=self.options.checkpoint_every) for job in found]

        planned = plan_round()
        if not planned:
            return
        jobs = deque(choice.hold_back(planned))
        unfinished = len(planned)
        later = choice.candidates
        say("Timing a few banks on the CPU and on a GPU.") if later else choice.announce(planned, say)
        resumed = sum(len(job.keys) for job in planned if job.start and not job.case.grown_from)
        if resumed:
            furthest = max(job.first_row for job in planned)
            say(f"Resuming {count(resumed, 'cell')} from checkpoints, the furthest at row {furthest:,}.")
        on_gpu = [setting for job in planned + later if job.gpu for setting in job.settings]
        check = partial(self_check, gpu_banks(on_gpu, self.plan.manifest.probabilities)) if on_gpu else None
        pool = self._pool_for(planned + later)
        with (
            stop_on() if stop is None else nullcontext(stop) as asked,
            importing_from(self.plan.learner_folders),
            self.progress.tracking(planned),
            heartbeat(self.folder, self.progress.snapshot, self.submission, self.shard),
            closing(pool.run(Work(jobs, self.progress.listen, check, asked, later))) as outcomes,
        ):
            for job, outcome in outcomes:
                if isinstance(job, Pilot):
                    placed = choice.take(job, outcome)
                    if placed:
                        choice.announce([*(set(planned) - set(choice.waiting)), *placed], say)
                        self.progress.exchange(choice.waiting, placed)
                        jobs.extendleft(reversed(placed))
                        unfinished += len(placed) - len(choice.waiting)
                        later.clear()
                    continue
                if asked:
                    self.progress.say("Stopping. Saving the running banks.")
                following = [job] if asked and isinstance(outcome, Lost) else self._settle(ledger, job, outcome)
                jobs.extendleft(following)
                self.progress.ended(job, following)
                unfinished += len(following) - 1
                if halving and not following:
                    halving.observe(job, outcome)
                if halving and not unfinished and (planned := plan_round()):  # on the same workers
                    jobs.extend(planned)
                    unfinished = len(planned)
                    self.progress.begin(planned)
        if jobs or stop is None:  # a signal that we caught ourselves is never swallowed
            asked.raise_if_asked()

    def _pool_for(self, jobs: list[BankJob]) -> Pool:
        """The pool to use. A lone short bank runs in this process, unless it holds a user's code, which may crash."""
        job = jobs[0]
        free = isinstance(self.pool, LocalPool) and self.pool.workers is None
        short = len(jobs) == 1 and job.cost < WORKER_START and not (job.gpu or job.stop_at)
        return InlinePool() if free and short and not job.plugins else self.pool

    def _halving_run(self) -> "HalvingRun | None":
        if not self.plan.halving:
            return None
        from orchestrator.runs.rungs import HalvingRun

        return HalvingRun(self.plan.halving, self.plan, self.folder, self.options.retry_failed)

    def _settle(self, ledger: Ledger, job: BankJob, outcome: Outcome | Lost) -> list[BankJob]:
        """Store what a job has brought, and return the jobs that take its place."""
        match outcome:
            case Finished(part, kept):
                ledger.add_part(job.case.key, job.keys, part, kept)
                self.stored += 1
                return []
            case Paused(row, checkpoint):
                start = ledger.add_checkpoint(job.case.key, job.keys, row, checkpoint)
                self.stored += 1
                return [] if row == job.stop_at else [replace(job, start=start, deaths=0)]
            case Halve():
                return job.halves()
            case Outgrown():
                self.progress.say(f"A setting of {job.settings[0]['learner']} outgrew its GPU, and moves to the CPU.")
                return [replace(job, gpu=False)]
            case BadCheckpoint(cause):
                if job.saved and job.saved.exists():
                    self.folder.set_aside(job.saved, cause)
                return [replace(job, start=None)]
            case Lost(worker):
                self.progress.say(f"The worker at {worker} died. Its cells will run again.")
                return self._after_death(ledger, replace(job, deaths=job.deaths + 1))
        return [job]

    def _after_death(self, ledger: Ledger, job: BankJob) -> list[BankJob]:
        """The jobs that replace one whose worker died. After two deaths a bank is halved, to find the cause."""
        if len(job.keys) > 1 and job.deaths > 1:
            return [replace(half, deaths=1) for half in job.halves()]
        if job.deaths < MAX_DEATHS:
            return [job]
        error = "WorkerDied: this setting ended each worker that ran it, perhaps by running out of memory."
        return self._settle(ledger, job, job.failure("", error))


def run_baselines(plan: Plan, ledger: Ledger, share: PerCell | None = None) -> None:
    """Score the baselines in this process and first, so that even an unfinished run can be ranked."""
    jobs = deque(job for job in plan.baseline_jobs(ledger) if share is None or share[job.case.key].any())
    for job, outcome in InlinePool().run(Work(jobs)):
        ledger.add_part(job.case.key, job.keys, outcome.part)


def write_results(folder: RunFolder, manifest: Manifest) -> "xr.Dataset":
    from orchestrator.results.netcdf import refresh

    results = refresh(folder, manifest)
    if not (results["status"] == "pending").any():
        folder.pack_jobs()
    return results
