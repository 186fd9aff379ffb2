"""Turning the signals that would end this process into a request to save and stop."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from types import FrameType


def _known(*names: str) -> tuple[int, ...]:
    return tuple(getattr(signal, name) for name in names if hasattr(signal, name))


ENDING = _known("SIGTERM", "SIGUSR1", "SIGUSR2")  # what batch schedulers send
OUT_OF_TIME = _known("SIGUSR1", "SIGALRM")  # the warning before a time limit: a scheduler's, or our own timer's


@dataclass
class Stop:
    """A request to stop, and the signal that made it."""

    signal: int | None = None
    at_a_terminal: bool = True  # where SIGINT is Ctrl-C. In a batch job it is one of the scheduler's signals.

    def __bool__(self) -> bool:
        return self.signal is not None

    def raise_if_asked(self) -> None:
        """Do what the signal would have done, now that the work is saved."""
        if self.signal == signal.SIGINT and self.at_a_terminal:
            raise KeyboardInterrupt
        if self.signal is not None:
            raise Stopped(128 + self.signal)


class Stopped(SystemExit):
    """A signal ended the run, after its work was saved."""


@contextmanager
def stop_on(signals: Iterable[int] = (signal.SIGINT, *ENDING), at_a_terminal: bool = True) -> Iterator[Stop]:
    """Turn these signals into a `Stop`. A second Ctrl-C interrupts at once. Outside the main thread it does nothing."""
    stop = Stop(at_a_terminal=at_a_terminal)

    def handle(number: int, frame: FrameType | None) -> None:
        if number == stop.signal == signal.SIGINT and at_a_terminal:
            raise KeyboardInterrupt
        stop.signal = stop.signal or number

    before = {}
    if threading.current_thread() is threading.main_thread():
        before = {number: signal.signal(number, handle) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


def stop_in_batch_job() -> AbstractContextManager[Stop]:
    """Turn all of a scheduler's signals into a `Stop`. Each may come twice: from the scheduler, and from the script."""
    return stop_on({signal.SIGINT, *ENDING, *OUT_OF_TIME}, at_a_terminal=False)
