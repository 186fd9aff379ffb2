"""Flush-to-zero mode. Decaying velocities and RBF outputs reach subnormal numbers, which are very slow on x86."""

import platform
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from learners.compiled.jit import kernel

_FLUSH = 0x8040  # the flush-to-zero and denormals-are-zero bits of the MXCSR register
_X86 = platform.machine().lower() in ("x86_64", "amd64")


@intrinsic
def _swap_bits(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        if not _X86:
            return word(0)
        slot = cgutils.alloca_once(builder, word)

        def call(name: str) -> None:
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{name}")
            builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])

        call("stmxcsr")
        before = builder.load(slot)
        builder.store(builder.or_(builder.and_(before, word(~_FLUSH)), args[0]), slot)
        call("ldmxcsr")
        return builder.and_(before, word(_FLUSH))

    return types.int32(types.int32), generate


@kernel
def flush_subnormals() -> int:
    """Treat subnormal numbers as zero in this thread. Returns its mode until now, which the caller must restore."""
    return _swap_bits(np.int32(_FLUSH))


@kernel
def restore_mode(mode: int) -> None:
    _swap_bits(np.int32(mode))


class SubnormalsFlushed:
    """A context in which this thread treats subnormal numbers as zero."""

    def __enter__(self) -> None:
        self.mode = flush_subnormals()

    def __exit__(self, *error: object) -> None:
        restore_mode(self.mode)
