"""Timing the parts of a bank that run one after another in Python."""

from collections.abc import Iterator, Sequence
from time import perf_counter, thread_time
from typing import TypeVar

import numpy as np

# Reading a thread's CPU time takes a system call. So the wall clock stands in, and is set by it this often, in seconds.
SYNC_EVERY = 0.0005

Part = TypeVar("Part")


class Stopwatch:
    """The CPU seconds of each of several parts."""

    def __init__(self, parts: int) -> None:
        self.seconds = [0.0] * parts
        self.offset = 0.0
        self.sync_at = 0.0

    def now(self) -> float:
        """This thread's CPU time."""
        wall = perf_counter()
        if wall > self.sync_at:
            self.offset = wall - thread_time()
            self.sync_at = wall + SYNC_EVERY
        return wall - self.offset

    def each(self, parts: Sequence[Part]) -> Iterator[tuple[int, Part]]:
        """Enumerate the parts, and charge each with the time until the next is asked for. A lone one is not timed."""
        return self._timed(parts) if len(parts) > 1 else enumerate(parts)

    def take(self) -> np.ndarray:
        """The seconds since the last call."""
        seconds = self.seconds
        self.seconds = [0.0] * len(self.seconds)
        return np.maximum(seconds, 0)

    def _timed(self, parts: Sequence[Part]) -> Iterator[tuple[int, Part]]:
        seconds = self.seconds
        began = self.now()
        for i, part in enumerate(parts):
            yield i, part
            wall = perf_counter()
            ended = self.now() if wall > self.sync_at else wall - self.offset  # which mostly spares a call
            seconds[i] += ended - began
            began = ended
