"""The jobs that wait for a worker, as outcomes, timing probes and the rungs of halving change them."""

from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cluster.pool import Lost
from orchestrator.runs.execution.devices import DeviceChoice
from orchestrator.runs.execution.keeper import Keeper
from orchestrator.runs.jobs.job import BankJob
from orchestrator.runs.jobs.pilot import Pilot
from orchestrator.runs.monitoring.progress import Progress, count
from orchestrator.store.ledger import PerCell

if TYPE_CHECKING:
    from orchestrator.runs.execution.rungs import HalvingRun


class JobQueue:
    """A pool takes `jobs` from the left, and gives each outcome to `take`, which may add more."""

    def __init__(
        self,
        choice: DeviceChoice,
        keeper: Keeper,
        progress: Progress,
        halving: "HalvingRun | None",
        checkpoint_every: float,
    ) -> None:
        self.choice = choice
        self.keeper = keeper
        self.progress = progress
        self.halving = halving
        self.checkpoint_every = checkpoint_every
        self.jobs: deque[Any] = deque()
        self.planned: list[BankJob] = []  # the present round: all that is missing, or all up to the next rung
        self.later: list[BankJob] = []  # the jobs that timing probes may yet put on a GPU
        self._unfinished = 0  # jobs of the round

    @property
    def expected(self) -> list[BankJob]:
        return self.planned + self.later

    def begin(self, missing: PerCell) -> bool:
        """Plan and announce the first round. Returns whether there is anything to run."""
        say = self.progress.say
        self._set_round(self.halving.next_jobs(self.choice.jobs, say) if self.halving else self.choice.jobs(missing))
        if not self.planned:
            return False
        self.jobs.extend(self.choice.hold_back(self.planned))
        self.later = self.choice.candidates
        if self.later:
            say("Timing a few banks on the CPU and on a GPU.")
        else:
            self.choice.announce(self.planned, self.progress.notices.say)
        resumed = sum(len(job.keys) for job in self.planned if job.start and not job.case.grown_from)
        if resumed:
            furthest = max(job.first_row for job in self.planned)
            say(f"Resuming {count(resumed, 'cell')} from checkpoints, the furthest at row {furthest:,}.")
        return True

    def take(self, job: BankJob | Pilot, outcome: Any, stopping: bool) -> None:
        if isinstance(job, Pilot):
            self._take_timing(job, outcome)
            return
        if stopping:
            self.progress.say("Stopping. Saving the running banks.")
        blameless = stopping and isinstance(outcome, Lost)  # the signal has ended its worker too
        following = [job] if blameless else self.keeper.settle(job, outcome)
        self.jobs.extendleft(following)
        self.progress.ended(job, following)
        self._unfinished += len(following) - 1
        if self.halving and not following:
            self.halving.observe(job, outcome)
        if self.halving and not self._unfinished:
            self._next_rung(self.halving)

    def _take_timing(self, pilot: Pilot, outcome: Any) -> None:
        """Once all probes are in, the jobs that waited for them are queued on their devices."""
        placed = self.choice.take(pilot, outcome)
        if not placed:
            return
        waiting = self.choice.waiting
        self.choice.announce([*(set(self.planned) - set(waiting)), *placed], self.progress.notices.say)
        self.progress.exchange(waiting, placed)
        self.jobs.extendleft(reversed(placed))
        self._unfinished += len(placed) - len(waiting)
        self.later.clear()

    def _next_rung(self, halving: "HalvingRun") -> None:
        """Queue the survivors, for the same workers."""
        self._set_round(halving.next_jobs(self.choice.jobs, self.progress.say))
        if self.planned:
            self.jobs.extend(self.planned)
            self.progress.begin(self.planned)

    def _set_round(self, jobs: list[BankJob]) -> None:
        self.planned = [replace(job, pause_after=self.checkpoint_every) for job in jobs]
        self._unfinished = len(jobs)
