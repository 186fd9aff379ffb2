"""Flush-to-zero mode. Decaying velocities and RBF outputs reach subnormal numbers, which are very slow on x86."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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
def _set_mode(bits: int) -> int:
    return _swap_bits(bits)


@contextmanager
def flush_subnormals() -> Iterator[None]:
    """Treat subnormal numbers as zero in this thread, then restore its mode."""
    before = _set_mode(_FLUSH) if _X86 else 0
    try:
        yield
    finally:
        if _X86:
            _set_mode(before)
