"""Noticing compilation, so that the user can be told and timings can leave it out."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class CompilerClock(event.Listener):
    """The seconds that this thread has spent compiling kernels or loading them from disk."""

    def __init__(self, on_compile: Callable[[], None]) -> None:
        self.on_compile: Callable[[], None] | None = on_compile
        self.thread = threading.get_ident()
        self.depth = 0
        self.began = 0.0
        self.seconds = 0.0

    def on_start(self, started: Any) -> None:
        if threading.get_ident() != self.thread:
            return
        if self.depth == 0:
            self.began = time.perf_counter()
        self.depth += 1
        ours = started.kind == "numba:run_pass" and not started.data["module"].startswith("numba")
        if ours and self.on_compile:
            announce = self.on_compile
            self.on_compile = None
            announce()

    def on_end(self, ended: Any) -> None:
        if threading.get_ident() == self.thread:
            self.depth -= 1
            if self.depth == 0:
                self.seconds += time.perf_counter() - self.began


@contextmanager
def watch_compiler(on_compile: Callable[[], None]) -> Iterator[CompilerClock]:
    clock = CompilerClock(on_compile)
    with event.install_listener("numba:compiler_lock", clock), event.install_listener("numba:run_pass", clock):
        yield clock
