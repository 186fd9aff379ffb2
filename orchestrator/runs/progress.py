"""Telling the user how a run is going: a bar on a terminal, plain lines elsewhere."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from orchestrator.runs.job import BankJob

LINE_INTERVALS = (5, 300)  # plain lines start this many seconds apart, and thin out to this


class Progress:
    def __init__(self, shown: bool = True) -> None:
        self.console = Console(stderr=True, quiet=not shown, markup=False, highlight=False, emoji=False)
        self._said: set[str] = set()
        self._bar: Bar | None = None

    def say(self, sentence: str) -> None:
        """Print a sentence, unless it has been said already."""
        if sentence not in self._said:
            self._said.add(sentence)
            self.console.print(sentence, soft_wrap=True)

    @contextmanager
    def tracking(self, jobs: Sequence[BankJob]) -> Iterator[None]:
        self._cells, self._cost = sum(len(job.keys) for job in jobs), sum(job.cost for job in jobs)
        self._cells_done, self._cost_done = 0, 0.0
        self._running: dict[BankJob, float] = {}
        self._began = self._printed = time.monotonic()
        self._first: tuple[float, float] | None = None  # the time and share at the first sign of work
        if not (self.console.is_terminal or self.console.is_jupyter):
            yield
            return
        columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        with Bar(*columns, console=self.console, refresh_per_second=4, transient=True) as self._bar:
            self._task = self._bar.add_task("starting", total=1)
            yield

    def listen(self, job: BankJob | None, message: Any) -> None:
        """Take a sentence, or the share of a job that is done."""
        if isinstance(message, str):
            self.say(message)
        elif job is not None:
            self._running[job] = message
            self._show()

    def ended(self, job: BankJob, finished: bool) -> None:
        self._running.pop(job, None)
        if finished:
            self._cells_done += len(job.keys)
            self._cost_done += job.cost
        self._show()

    def _show(self) -> None:
        now = time.monotonic()
        share = min(1.0, (self._cost_done + sum(job.cost * done for job, done in self._running.items())) / self._cost)
        since, before = self._first = self._first or (now, share)
        text = f"{self._cells_done:,} of {self._cells:,} cells"
        if before < share < 1 and now - since > 1:
            text += f", {timedelta(seconds=round((now - since) * (1 - share) / (share - before)))} left"
        interval = min(max((now - self._began) / 4, LINE_INTERVALS[0]), LINE_INTERVALS[1])
        if self._bar:
            self._bar.update(self._task, completed=share, description=text)
        elif now - self._printed >= interval or self._cells_done == self._cells:
            self._printed = now
            self.console.print(f"{share:4.0%}  {text}", soft_wrap=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
