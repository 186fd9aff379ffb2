"""Telling the user how a run is going: a bar on a terminal, plain lines elsewhere."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from orchestrator.runs.jobs.job import BankJob
from orchestrator.runs.monitoring.notices import Notices
from orchestrator.store.folder import RunFolder

REDRAW = 0.2  # seconds
LINE_INTERVALS = (5, 300)  # plain lines start this many seconds apart, and thin out to this


LEAST_PROGRESS = 1e-9  # as a share of the run; less is round-off
LONGEST_WAIT = 10 * 365 * 86_400  # seconds; a longer estimate means nothing


class Snapshot(NamedTuple):
    running: int  # cells
    cost_left: float  # in estimated seconds
    speed: float | None  # estimated seconds done in each real one


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Fall silent once nobody reads, where rich would end the process."""
        self.quiet = True


class Progress:
    """Shows notices and progress on standard error. A failure to show them is ignored, so it never ends a run."""

    def __init__(self, shown: bool = True, folder: RunFolder | None = None) -> None:
        self.console = _Console(stderr=True, quiet=not shown, markup=False, highlight=False, emoji=False)
        self.notices = Notices(folder if shown else None, self.say)
        self._said: set[str] = set()
        self._bar: Bar | None = None

    def say(self, sentence: str) -> None:
        """Print a sentence, unless it has been said already."""
        if sentence not in self._said:
            self._said.add(sentence)
            with suppress(Exception):
                self.console.print(sentence, soft_wrap=True)

    def begin(self, jobs: Sequence[BankJob]) -> None:
        """Count these jobs from nothing."""
        self._cells = sum(len(job.keys) for job in jobs)
        self._cost = sum(job.cost for job in jobs)
        self._cells_done = 0
        self._cost_done = 0.0
        self._running: dict[BankJob, float] = {}
        self._began = self._printed = self._shown = time.monotonic()
        self._first: tuple[float, float] | None = None  # the time and cost done at the first sign of work

    @contextmanager
    def tracking(self, jobs: Sequence[BankJob]) -> Iterator[None]:
        self.begin(jobs)
        with suppress(Exception):
            if self.console.is_terminal or self.console.is_jupyter:
                columns = (
                    BarColumn(),
                    TaskProgressColumn(),
                    TimeElapsedColumn(),
                    TextColumn("{task.description}", markup=False),
                )
                self._bar = Bar(*columns, console=self.console, refresh_per_second=4, transient=True)
                self._task = self._bar.add_task("starting", total=1)
                self._bar.start()
        try:
            yield
        finally:
            with suppress(Exception):
                if self._bar:
                    self._bar.stop()

    def listen(self, job: object, message: Any) -> None:
        """Take a sentence, or the share of a job that is done."""
        if isinstance(message, str):
            self.say(message)
        elif isinstance(job, BankJob):
            self._running[job] = message
            self._show()

    def ended(self, job: BankJob, following: Sequence[BankJob]) -> None:
        """`following` are the jobs that take its place."""
        self._running.pop(job, None)
        self._cells_done += len(job.keys) - sum(len(other.keys) for other in following)
        self._cost_done += job.cost - sum(other.cost for other in following)
        self._show()

    def exchange(self, old: Sequence[BankJob], new: Sequence[BankJob]) -> None:
        """The same cells will run as other jobs."""
        self._cost += sum(job.cost for job in new) - sum(job.cost for job in old)

    def snapshot(self) -> Snapshot:
        """Any thread may ask."""
        now = time.monotonic()
        running = self._running.copy()
        done = min(self._cost, self._cost_done + sum(job.cost * share for job, share in running.items()))
        since, before = self._first or (now, done)
        if done > 0:
            self._first = since, before
        moved = done - before > LEAST_PROGRESS * self._cost and now - since > 1
        speed = (done - before) / (now - since) if moved else None
        return Snapshot(sum(len(job.keys) for job in running), self._cost - done, speed)

    def _show(self) -> None:
        with suppress(Exception):
            self._draw()

    def _describe(self, left: float, speed: float | None) -> str:
        """The longest banks run first, so until a cell is done this tells only how far they have come."""
        words = [f"{self._cells_done:,} of {self._cells:,} cells"] if self._cells_done else []
        if self._running:
            job, share = max(self._running.items(), key=lambda item: item[0].cost * (1 - item[1]))
            row = job.first_row + round(share * (job.last_row - job.first_row))
            words.append(f"running {count(sum(len(job.keys) for job in self._running), 'cell')}")
            words.append(f"{job.settings[0]['learner']} at row {row:,} of {job.case.schedule.rows:,}")
        seconds = seconds_left(left, speed)
        if self._cells_done < self._cells and seconds is not None:
            words.append(f"{timedelta(seconds=seconds)} left")
        return ", ".join(words)

    def _draw(self) -> None:
        now = time.monotonic()
        if now - self._shown < REDRAW and self._cells_done < self._cells:
            return
        self._shown, (_, left, speed) = now, self.snapshot()
        share = max(0.0, 1 - left / self._cost)
        text = self._describe(left, speed)
        interval = min(max((now - self._began) / 4, LINE_INTERVALS[0]), LINE_INTERVALS[1])
        if self._bar:
            self._bar.update(self._task, completed=share, description=text)
        elif now - self._printed >= interval or self._cells_done == self._cells:
            self._printed = now
            self.console.print(f"{share:4.0%}  {text}", soft_wrap=True)


def seconds_left(cost_left: float, speed: float | None) -> int | None:
    """The time that this much work takes at this speed, or None if the speed is too low to tell."""
    return round(cost_left / speed) if speed and 0 <= cost_left / speed < LONGEST_WAIT else None


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
