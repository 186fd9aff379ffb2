"""Float64 functions for kernels, written so that the loops around them can use vector instructions."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from learners.compiled.jit import inline


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return intrinsic(lambda typing, value: (target(source), generate))


def _root(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [args[0].type]), args)


bits_of = _reinterpret(types.float64, types.int64)  # which order numbers above 0 as the numbers do
float_of = _reinterpret(types.int64, types.float64)
# The instruction itself. Numba's `math.sqrt` gives the same bits, but through a call, which empties the registers.
sqrt = intrinsic(lambda typing, value: (types.float64(types.float64), _root))
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves a whole number, with the exponent's bias, in the low bits


@inline
def exp(x: float) -> float:
    """e^x to 14 digits, as 2^n e^r with |r| <= ln(2) / 2. Gives 0 below -708, and stops growing at 708."""
    bounded = -708.0 if x < -708.0 else 708.0 if x > 708.0 else np.float64(x)
    biased = bounded * 1.4426950408889634 + _ROUNDER
    n = biased - _ROUNDER
    r = (bounded - n * 0.693147180369123816490) - n * 1.90821492927058770002e-10  # ln 2 in two parts
    r2 = r * r
    odd = 1 + r2 * (1 / 6 + r2 * (1 / 120 + r2 * (1 / 5040 + r2 * (1 / 362880 + r2 * (1 / 39916800)))))
    even = 1 + r2 * (1 / 2 + r2 * (1 / 24 + r2 * (1 / 720 + r2 * (1 / 40320 + r2 * (1 / 3628800)))))
    return 0.0 if x < -708.0 else (even + r * odd) * float_of(bits_of(biased) << 52)
