"""Timing a running bank.

Settings that share no work are measured apart, as are users' classes and a committee's banks of voters. The time of a
model that several share is divided by their estimated costs, and so is that of a whole bank of `rpl`, of ELMs, of a
user's Bank, or on a GPU. Where settings are measured, the bank's other work is divided equally. On Windows, compiled
row learners are divided by their estimates.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from cluster.pool import Context
from learners.gpu import own_stream

if TYPE_CHECKING:
    from learners.compiled.watch import CompilerClock

COMPILING = "Compiling kernels, which later runs will reuse."


class Clock:
    """A bank's seconds, compiling aside: this thread's CPU time, or for a GPU the time that passes."""

    def __init__(self, gpu: bool, compiler: "CompilerClock") -> None:
        self.gpu = gpu
        self.compiler = compiler
        self.seconds = 0.0
        self.last = self._now()

    def read(self) -> float:
        before = self.last
        self.last = self._now()
        passed, busy = (now - then for now, then in zip(self.last, before, strict=True))
        self.seconds += passed if self.gpu else min(passed, busy)
        return self.seconds

    def _now(self) -> tuple[float, float]:
        return time.perf_counter() - self.compiler.seconds, time.thread_time()


@contextmanager
def timed(gpu: bool, context: Context) -> Iterator[Clock]:
    """The surroundings of a running bank: its clock, and on a GPU a stream of its own."""
    import orchestrator.evaluation.loop  # noqa: F401  (so that the clock does not count its import)
    from learners.compiled.watch import watch_compiler

    with (
        own_stream() if gpu else nullcontext(),
        watch_compiler(lambda: context.report(COMPILING)) as compiler,
    ):
        yield Clock(gpu, compiler)
