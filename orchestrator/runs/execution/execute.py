"""Running the missing cells of a sweep and storing them. Every way to run comes through here."""

from collections import deque
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from cluster.errors import ClusterError, GpuError
from cluster.local import LocalPool
from cluster.pool import Capacity, InlinePool, Pool, Work
from cluster.signals import Stop, Stopped, stop_on
from learners.params import Param
from learners.plugins.source import importing_from
from orchestrator.evaluation.selfcheck import gpu_banks, self_check
from orchestrator.runs.execution.compilers import Compilers
from orchestrator.runs.execution.devices import DEVICE, DeviceChoice, find_capacity
from orchestrator.runs.execution.job_queue import JobQueue
from orchestrator.runs.execution.keeper import Keeper
from orchestrator.runs.execution.notices import opening_notices
from orchestrator.runs.jobs.job import BankJob
from orchestrator.runs.monitoring.activity import heartbeat
from orchestrator.runs.monitoring.progress import Progress
from orchestrator.runs.plan import Plan
from orchestrator.store.folder import RunFolder
from orchestrator.store.ledger import Ledger, PerCell
from orchestrator.store.manifest import Manifest

if TYPE_CHECKING:
    import xarray as xr

    from orchestrator.runs.execution.rungs import HalvingRun

WORKER_START = 2.0  # seconds, roughly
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
        """Run what the folder lacks, and write results.nc."""
        self.finish()
        return write_results(self.folder, self.plan.manifest)

    def finish(self) -> None:
        """Run what the folder lacks. After a stop, results.nc is written with the rest pending."""
        capacity = self.begin()
        try:
            self.work(capacity)
        except (KeyboardInterrupt, Stopped, ClusterError):
            write_results(self.folder, self.plan.manifest)
            raise

    def begin(self) -> Capacity:
        capacity = find_capacity(self.pool, self.options.device)
        self.folder.begin(self.plan.manifest)
        self.plan.store_code(self.folder, self.progress.say)
        return capacity

    def work(self, capacity: Capacity, share: PerCell | None = None, stop: Stop | None = None) -> None:
        """Run the missing cells, or those of them in a share. A signal raises, once the running banks are saved."""
        ledger = Ledger(self.folder, self.plan.manifest, verify=share is None)
        ledger.tidy()
        for sentence in opening_notices(self.plan, ledger, self.missing(ledger, share), self.progress.notices.is_new):
            self.progress.say(sentence)
        try:
            run_baselines(self.plan, ledger, share if self.shard else None, self._compilers.listen)
            self._run(ledger, share, capacity, self.options.device, stop)
        except GpuError as error:
            ledger = Ledger(self.folder, self.plan.manifest)
            if self.options.device == "gpu" or ledger.ran_on["gpu"].any():
                raise GpuError(f"{error} See `streamsweep doctor`, or finish with --device cpu.") from None
            self.progress.say(f"{error} Running on the CPU instead.")
            self._run(ledger, share, capacity._replace(gpus=0), "cpu", stop)
        finally:
            self._compilers.end()

    def missing(self, ledger: Ledger, share: PerCell | None) -> PerCell:
        missing = ledger.missing(self.options.retry_failed)
        return missing if share is None else {case: cells & share[case] for case, cells in missing.items()}

    def _run(self, ledger: Ledger, share: PerCell | None, capacity: Capacity, device: str, stop: Stop | None) -> None:
        halving = self._halving_run()
        ledger = halving.ledger if halving else ledger
        choice = DeviceChoice(self.plan, capacity, ledger, device)
        keeper = Keeper(ledger, self.progress.say, self._count_stored)
        queue = JobQueue(choice, keeper, self.progress, halving, self.options.checkpoint_every)
        if not queue.begin(self.missing(ledger, share)):
            return
        on_gpu = [setting for job in queue.expected if job.gpu for setting in job.settings]
        check = partial(self_check, gpu_banks(on_gpu, self.plan.manifest.scorers)) if on_gpu else None
        pool = self._pool_for(queue.expected)
        with (
            stop_on() if stop is None else nullcontext(stop) as asked,
            importing_from(self.plan.learner_folders),
            self.progress.tracking(queue.planned),
            heartbeat(self.folder, self.progress.snapshot, self.submission, self.shard),
            closing(pool.run(Work(queue.jobs, self._listen, check, asked, queue.later))) as outcomes,
        ):
            for job, outcome in outcomes:
                queue.take(job, outcome, stopping=bool(asked))
        if queue.jobs or stop is None:  # a signal that we caught ourselves is never swallowed
            asked.raise_if_asked()

    @cached_property
    def _compilers(self) -> Compilers:
        return Compilers(self.plan, self.pool)

    def _listen(self, job: object, message: Any) -> None:
        self.progress.listen(job, message)
        self._compilers.listen(job, message)

    def _count_stored(self) -> None:
        self.stored += 1

    def _pool_for(self, jobs: list[BankJob]) -> Pool:
        """The pool to use. A lone short bank runs in this process, unless it holds a user's code, which may crash."""
        job = jobs[0]
        left_to_us = isinstance(self.pool, LocalPool) and self.pool.workers is None
        short = len(jobs) == 1 and job.cost < WORKER_START and not (job.gpu or job.stop_at)
        return InlinePool() if left_to_us and short and not job.plugins else self.pool

    def _halving_run(self) -> "HalvingRun | None":
        if not self.plan.halving:
            return None
        from orchestrator.runs.execution.rungs import HalvingRun

        return HalvingRun(self.plan.halving, self.plan, self.folder, self.options.retry_failed)


def run_baselines(
    plan: Plan, ledger: Ledger, share: PerCell | None = None, listen: Callable[[Any, Any], None] = Work.listen
) -> None:
    """Score the baselines in this process and first, so that even an unfinished run can be ranked."""
    jobs = deque(job for job in plan.baseline_jobs(ledger) if share is None or share[job.case.key].any())
    for job, outcome in InlinePool().run(Work(jobs, listen)):
        ledger.add_part(job.case.key, job.keys, outcome.part)


def write_results(folder: RunFolder, manifest: Manifest) -> "xr.Dataset":
    from orchestrator.results.netcdf import refresh

    results = refresh(folder, manifest)
    if not (results["status"] == "pending").any():
        folder.pack_jobs()
    return results
