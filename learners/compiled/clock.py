"""This thread's CPU time in compiled code. Where the system has no `clock_gettime`, it stands still."""

import time
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from learners.compiled.jit import inline
from learners.stopwatch import SYNC_EVERY

_WALL = getattr(time, "CLOCK_MONOTONIC", -1)
_THREAD = getattr(time, "CLOCK_THREAD_CPUTIME_ID", -1)
OFFSET, SYNC_AT = range(2)


def new_clock() -> np.ndarray:
    """The state that `cpu_seconds` keeps."""
    return np.zeros(2)


@intrinsic
def _nanoseconds(typing: Any, clock_id: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        integer = ir.IntType(32)
        if _THREAD < 0:
            return word(0)
        timespec = cgutils.alloca_once(builder, word, size=2)
        kind = ir.FunctionType(integer, [integer, word.as_pointer()])
        function = cgutils.get_or_insert_function(builder.module, kind, "clock_gettime")
        builder.call(function, [builder.trunc(args[0], integer), timespec])
        seconds = builder.load(timespec)
        rest = builder.load(builder.gep(timespec, [word(1)]))
        return builder.add(builder.mul(seconds, word(10**9)), rest)

    return types.int64(types.int64), generate


@inline
def cpu_seconds(clock: np.ndarray) -> float:
    """This thread's CPU time: the wall clock, set to the thread's own whenever SYNC_EVERY has passed."""
    wall = 1e-9 * _nanoseconds(_WALL)
    if wall < clock[SYNC_AT]:
        return wall - clock[OFFSET]
    thread = 1e-9 * _nanoseconds(_THREAD)
    wall = 1e-9 * _nanoseconds(_WALL)
    clock[OFFSET] = wall - thread
    clock[SYNC_AT] = wall + SYNC_EVERY
    return thread
