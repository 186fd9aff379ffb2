"""Kernels that are compiled when they are called, and never run. Only a process made for that turns this on.

Several such processes can go through the same work at once, since each passes over what another is compiling.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

_PATIENCE = 5  # CPU seconds of a piece of work, compiling aside


class Rehearsal:
    def __init__(self) -> None:
        self.on = False
        self._deadline = 0.0

    def begin(self) -> None:
        """Start a piece of work. The first call must come before any kernel is imported."""
        self.on = True
        self._deadline = time.process_time() + _PATIENCE

    def compile(self, build: Callable[[], Any], is_taken: Callable[[], bool]) -> bool:
        """Build something unless another process is at it, and return whether it was built."""
        began = time.process_time()
        if began > self._deadline:
            raise TimeoutError("The work seems to wait for the result of a kernel.")
        if is_taken():
            return False
        build()
        self._deadline += time.process_time() - began
        return True

    def disarm(self, kernel: Any, is_taken: Callable[[], bool]) -> None:
        """Make each call of a kernel from Python only compile it, and return 0 or what it is `rehearsed_as`."""
        compile_for = kernel._compile_for_args

        def rehearse(*args: Any) -> Callable[..., Any]:
            self.compile(partial(compile_for, *args), is_taken)
            return getattr(kernel, "stand_in", lambda *_: 0)

        kernel._insert = lambda *_: None  # so that the dispatcher never finds machine code, and asks for it each time
        kernel._compile_for_args = rehearse


REHEARSAL = Rehearsal()


def rehearsed_as(stand_in: Callable[..., Any]) -> Callable[[Any], Any]:
    """Decorate a kernel whose caller would not get on with the result 0."""

    def decorate(kernel: Any) -> Any:
        kernel.stand_in = stand_in
        return kernel

    return decorate
