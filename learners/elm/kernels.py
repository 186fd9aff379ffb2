"""Updating and solving an ELM's systems on the CPU. Only the upper triangle of U is read or written.

LAPACK is slow on small matrices, and would need a copy of each.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from learners.compiled.floats import sqrt
from learners.compiled.jit import inline, kernel
from learners.compiled.simd import TILE, aligned_zeros, round_up
from learners.compiled.wide import LANES

WIDEST = 512  # neurons. Beyond them a matrix leaves the cache, and LAPACK is quicker.
_WIDTH = LANES // 2  # of a vector of float64 that fills two registers
_VECTOR = ir.VectorType(ir.DoubleType(), _WIDTH)


def room_for(neurons: int, classes: int) -> np.ndarray:
    """The array that `solve` works in. An odd number of vectors in a row spreads its columns over the cache."""
    vectors = -(-(neurons + max(classes, TILE)) // _WIDTH) | 1
    return aligned_zeros(round_up(neurons, TILE), vectors * _WIDTH, dtype=np.float64)


@kernel
def accumulate(u: np.ndarray, rho: np.ndarray, coefficients: np.ndarray, terms: np.ndarray) -> None:
    """Scale each system's U by its rho, and add its combination of the terms."""
    n = u.shape[1]
    for s in range(len(u)):
        for i in range(n):
            row = u[s, i][i:]
            factor = rho[s]
            if factor != 1:
                for j in range(len(row)):
                    row[j] *= factor
            for t in range(len(terms)):
                term = terms[t][i * n + i :]
                factor = coefficients[s, t]
                if factor:
                    for j in range(len(row)):
                        row[j] += factor * term[j]


def ordered_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b with each sum in one order. BLAS rounds an entry differently as the shapes around it change."""
    out = np.zeros((len(a), b.shape[1]))
    _add_product(np.ascontiguousarray(a), np.ascontiguousarray(b), out)
    return out


@kernel
def _add_product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    depth = len(b)
    for i in range(len(a)):
        row = out[i]
        for k in range(0, depth - depth % 4, 4):
            first, second, third, fourth = a[i, k : k + 4]
            for j in range(len(row)):
                row[j] = row[j] + first * b[k, j] + second * b[k + 1, j] + third * b[k + 2, j] + fourth * b[k + 3, j]
        for k in range(depth - depth % 4, depth):
            first = a[i, k]
            for j in range(len(row)):
                row[j] += first * b[k, j]


@kernel
def solve(
    u: np.ndarray,
    v: np.ndarray,
    alphas: np.ndarray,
    widths: np.ndarray,
    room: np.ndarray,
    beta: np.ndarray,
    failed: np.ndarray,
) -> None:
    """Fill in `beta`: systems by widths by classes by neurons. V stands beside U + alpha I, and so becomes Y."""
    n, classes = v.shape[1:]
    for s in range(len(u)):
        room[n:] = 0
        for i in range(n):
            source = u[s, i][i:]
            row = room[i][i:]
            for j in range(len(source)):
                row[j] = source[j]
            row[0] += alphas[s]
            for c in range(classes):
                room[i, n + c] = v[s, i, c]
        failed[s] = not _factorise(room, n, n + classes)
        if failed[s]:
            continue
        for k in range(len(widths)):
            for c in range(classes):
                found = beta[s, k, c]
                for i in range(widths[k] - 1, -1, -1):
                    found[i] = (room[i, n + c] - _dot(room[i][i + 1 : widths[k]], found[i + 1 :])) / room[i, i]


@inline
def _factorise(r: np.ndarray, n: int, columns: int) -> bool:
    """Factorise r in place by Cholesky's method, a tile of rows at a time. Returns whether that succeeded."""
    for first in range(0, n, TILE):
        start = first - first % _WIDTH
        for i in range(first, first + TILE):
            r[i, start:i] = 0
        for j in range(start, columns, _WIDTH):
            _subtract_above(r, first, j, r.shape[1])
        for i in range(first, min(first + TILE, n)):
            row = r[i][i:columns]
            for earlier in range(first, i):
                above = r[earlier][i:]
                factor = above[0]
                for j in range(len(row)):
                    row[j] -= factor * above[j]
            if not row[0] > 0:
                return False
            factor = 1 / sqrt(row[0])
            for j in range(len(row)):
                row[j] *= factor
    return True


@inline
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    first = 0.0
    second = 0.0
    third = 0.0
    fourth = 0.0
    for quarter in range(len(a) // 4):
        j = 4 * quarter
        first = first + a[j] * b[j]
        second = second + a[j + 1] * b[j + 1]
        third = third + a[j + 2] * b[j + 2]
        fourth = fourth + a[j + 3] * b[j + 3]
    for j in range(len(a) // 4 * 4, len(a)):
        first += a[j] * b[j]
    return (first + second) + (third + fourth)


@intrinsic
def _subtract_above(_: Any, r: Any, first: Any, column: Any, stride: Any) -> Any:
    """For a tile of rows i from `first`, and a vector of columns j: r[i, j] -= r[k, i] r[k, j], for each k < first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        (first, column, stride) = args[1:]
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fma = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{_WIDTH}f64")

        def at(i: Any, j: Any) -> Any:
            return builder.gep(data, [builder.add(builder.mul(i, stride), j)], inbounds=True)

        rows = [builder.add(first, first.type(i)) for i in range(TILE)]
        targets = [builder.bitcast(at(i, column), _VECTOR.as_pointer()) for i in rows]
        sums = [cgutils.alloca_once_value(builder, builder.load(target, align=8)) for target in targets]
        with cgutils.for_range(builder, first) as loop:
            above = builder.fneg(builder.load(builder.bitcast(at(loop.index, column), _VECTOR.as_pointer()), align=8))
            for i, total in zip(rows, sums, strict=True):
                factor = builder.insert_element(_VECTOR(None), builder.load(at(loop.index, i)), ir.IntType(32)(0))
                factor = builder.shuffle_vector(factor, factor, ir.VectorType(ir.IntType(32), _WIDTH)(None))
                builder.store(builder.call(fma, [factor, above, builder.load(total)]), total)
        for target, total in zip(targets, sums, strict=True):
            builder.store(builder.load(total), target, align=8)
        return context.get_dummy_value()

    return types.none(r, types.intp, types.intp, types.intp), generate
