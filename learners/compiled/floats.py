"""Float64 functions for kernels, which give the same bits on every processor and on a GPU.

A maths library's `exp` and `log` round as they please. These use only operations whose rounding IEEE 754 fixes, and
floats.cu does the same ones in the same order. They have no branches, so loops around them can use vector instructions.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from learners.compiled.jit import inline


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return intrinsic(lambda typing, value: (target(source), generate))


def _instruction(name: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * len(args))
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.f64"), args)

    return generate


bits_of = _reinterpret(types.float64, types.int64)  # which order numbers above 0 as the numbers do
float_of = _reinterpret(types.int64, types.float64)
# The instruction itself. Numba's `math.sqrt` gives the same bits, but through a call, which empties the registers.
sqrt = intrinsic(lambda typing, value: (types.float64(types.float64), _instruction("sqrt")))
# a * b + c, rounded once
fma = intrinsic(lambda typing, a, b, c: (types.float64(*[types.float64] * 3), _instruction("fma")))

_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves a whole number, with the exponent's bias, in the low bits
_LOG2_E = 1.4426950408889634
_LN2_HIGH = 0.693147180369123816490  # whose whole multiples are exact
_LN2_LOW = 1.90821492927058770002e-10
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
# Taylor's coefficients, the highest first: of r^3, r^5, ... and r^4, r^6, ... in e^r; and of 2 atanh(s), from s^3 on.
_EXP_ODD = tuple(1 / math.factorial(n) for n in range(13, 2, -2))
_EXP_EVEN = tuple(1 / math.factorial(n) for n in range(14, 3, -2))
_ATANH_FIRST = tuple(2 / n for n in range(19, 2, -4))
_ATANH_SECOND = tuple(2 / n for n in range(21, 4, -4))


@inline
def _series(x: float, coefficients: tuple[float, ...]) -> float:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


@inline
def exp(x: float) -> float:
    """e^x to 0.52 units in the last place, as 2^n e^r. Gives 0 below -708, and stops growing at 708."""
    bounded = -708.0 if x < -708.0 else 708.0 if x > 708.0 else np.float64(x)
    biased = fma(bounded, _LOG2_E, _ROUNDER)
    n = biased - _ROUNDER
    reduced = fma(n, -_LN2_HIGH, bounded)
    r = fma(n, -_LN2_LOW, reduced)
    r_error = fma(n, -_LN2_LOW, reduced - r)
    square = r * r
    tail = square * r * fma(_series(square, _EXP_EVEN), r, _series(square, _EXP_ODD))
    # 1 + r + r^2 / 2, with what each of its roundings loses.
    linear = 1 + r
    quadratic = fma(0.5 * r, r, linear)
    lost = fma(0.5 * r, r, linear - quadratic) + (1 - linear + r)
    power = quadratic + (fma(r_error, quadratic, lost) + tail)
    return 0.0 if x < -708.0 else power * float_of(bits_of(biased) << 52)


@inline
def _split_log(x: float) -> tuple[float, float, float]:
    """Split a normal x above 0 into n, f and c: ln x = n ln 2 + f - c, with 1 + f within a factor of √2 of 1."""
    bits = bits_of(x)
    n = (bits - _ROOT_HALF_BITS) >> 52
    f = float_of(bits - (n << 52)) - 1
    s = f / (2 + f)  # ln(1 + f) = 2 atanh(s), and 2 s = f - s f
    square = s * s
    fourth = square * square
    series = fma(_series(fourth, _ATANH_SECOND), square, _series(fourth, _ATANH_FIRST))
    return np.float64(n), f, s * fma(-square, series, f)


@inline
def log(x: float) -> float:
    """The natural logarithm of a normal number above 0, to one unit in the last place. Infinity and NaN stay."""
    n, f, correction = _split_log(np.float64(x))
    value = fma(n, _LN2_HIGH, f - fma(n, -_LN2_LOW, correction))
    return value if x < np.inf else x


@inline
def log2(x: float) -> float:
    """The base-2 logarithm of a finite, normal number above 0, to 2 units in the last place; exact for 2^n."""
    n, f, correction = _split_log(np.float64(x))
    return fma(f - correction, _LOG2_E, n)
