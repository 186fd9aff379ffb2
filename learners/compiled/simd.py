"""Vectors of float32 lanes for Numba kernels, which LLVM maps to the processor's own registers.

`load` and `splat` give 16 lanes on every processor, and those of wide.py may give more. Every operation but `total`
acts on each lane alone, so a lane's result never depends on its neighbours. Offsets count elements from the start of a
C-contiguous array of any shape, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from learners.compiled.jit import inline

LANES = 16  # a cache line
TILE = 6  # vectors in a register tile: 12 of the 16 registers of AVX2
SQUARE = 8  # the side of what `turn` transposes

Vector = Any
Tile = tuple[Vector, ...]


class _VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


def _floats(lanes: int) -> ir.VectorType:
    return ir.VectorType(ir.FloatType(), lanes)


def _ints(values: list[int]) -> ir.Constant:
    return ir.VectorType(ir.IntType(32), len(values))(values)


register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _floats(kind.lanes)))


def has_avx512() -> bool:
    """Whether Numba compiles for AVX-512. It keeps kernels apart on disk by these same features."""
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    return "+avx512f" in features.split(",")


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = int(np.prod(shape))
    memory: np.ndarray = np.zeros(size + LANES, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _operation(emit: Callable[..., Any], count: int, result: Any = None) -> Any:
    """An intrinsic of `count` arguments, whose result is by default of the first one's type.

    `emit` gets the builder and the arguments, with arrays as pointers.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, arg).data if isinstance(kind, types.Array) else arg
            for kind, arg in zip(signature.args, args, strict=True)
        ]
        value = emit(builder, *values)
        return context.get_dummy_value() if result is types.none else value

    def typer(*kinds: Any) -> Any:
        if any(isinstance(k, types.Array) and (k.dtype != types.float32 or k.layout != "C") for k in kinds):
            return None
        scalars = {types.Integer: types.intp, types.IntegerLiteral: types.intp, types.Float: types.float32}
        returned = kinds[0] if result is None else result
        return returned(*(scalars.get(type(kind), kind) for kind in kinds)), generate

    typers = (lambda _, a: typer(a), lambda _, a, b: typer(a, b), lambda _, a, b, c: typer(a, b, c))
    return intrinsic(typers[count - 1])


def _at(builder: Any, lanes: int, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset], inbounds=True), _floats(lanes).as_pointer())


def _load(builder: Any, lanes: int, data: Any, offset: Any) -> Any:
    return builder.load(_at(builder, lanes, data, offset), align=4)


def _store(builder: Any, data: Any, offset: Any, value: Any) -> None:
    builder.store(value, _at(builder, value.type.count, data, offset), align=4)


def _splat(builder: Any, lanes: int, value: Any) -> Any:
    first = builder.insert_element(_floats(lanes)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _ints([0] * lanes))


def _fma(builder: Any, *args: Any) -> Any:
    vector = args[0].type
    kind = ir.FunctionType(vector, [vector] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{vector.count}f32"), args)


def _exponent(builder: Any, value: Any) -> Any:
    shifts = _ints([23] * value.type.count)
    return builder.bitcast(builder.shl(builder.bitcast(value, shifts.type), shifts), value.type)


def _total(builder: Any, value: Any) -> Any:
    assert value.type.count == LANES, "a sum must not depend on the processor"
    for distance in (8, 4, 2, 1):
        value = builder.fadd(value, builder.shuffle_vector(value, value, _ints([i ^ distance for i in range(LANES)])))
    return builder.extract_element(value, ir.IntType(32)(0))


def _prefetch(builder: Any, data: Any, offset: Any) -> None:
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, word(0), word(3), word(1)])


def vector_makers(lanes: int) -> tuple[Any, Any]:
    """`load(array, i)` and `splat(number)` for vectors of so many lanes."""
    vector = _VectorType(lanes)
    loader = _operation(lambda b, data, i: _load(b, lanes, data, i), 2, vector)
    splatter = _operation(lambda b, value: _splat(b, lanes, value), 1, vector)
    return loader, splatter


load, splat = vector_makers(LANES)
store = _operation(_store, 3, types.none)
prefetch = _operation(_prefetch, 2, types.none)
# These give a vector as wide as their first argument. `broadcast` fills it with one element of an array.
broadcast = _operation(lambda b, v, data, i: _splat(b, v.type.count, b.load(b.gep(data, [i], inbounds=True))), 3)
_load_like = _operation(lambda b, v, data, i: _load(b, v.type.count, data, i), 3)
_like = _operation(lambda b, v, value: _splat(b, v.type.count, value), 2)
fma = _operation(_fma, 3)  # a * b + c
at_least = _operation(lambda b, v, low: b.select(b.fcmp_ordered(">", low, v), low, v), 2)  # NaN stays NaN
at_most = _operation(lambda b, v, high: b.select(b.fcmp_ordered("<", high, v), high, v), 2)
where_equal = _operation(lambda b, u, v, w: b.select(b.fcmp_ordered("==", u, v), w, w.type(None)), 3)
where_above = _operation(lambda b, u, v, w: b.select(b.fcmp_ordered(">", u, v), w, w.type(None)), 3)
total = _operation(_total, 1, types.float32)
_low_bits_as_exponent = _operation(_exponent, 1)


@intrinsic
def prefetch_start(_: Any, array: Any) -> Any:
    """Prefetch the first cache line of an array of any type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _prefetch(builder, context.make_array(array)(context, builder, args[0]).data, ir.IntType(64)(0))
        return context.get_dummy_value()

    return types.none(array), generate


@intrinsic
def turn(_: Any, source: Any, i: Any, source_row: Any, target: Any, j: Any, target_row: Any) -> Any:
    """Copy the square at source[i] to target[j], transposed. The others are the lengths of their rows."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def rows(first: int) -> list[Any]:
            data = context.make_array(signature.args[first])(context, builder, args[first]).data
            starts = (builder.add(args[first + 1], builder.mul(args[first + 2], args[1].type(r))) for r in side)
            pointer = ir.VectorType(ir.FloatType(), SQUARE).as_pointer()
            return [builder.bitcast(builder.gep(data, [start]), pointer) for start in starts]

        side = range(SQUARE)
        order = ir.VectorType(ir.IntType(32), SQUARE)
        values = [builder.load(row, align=4) for row in rows(0)]
        for bit in 1, 2, 4:  # each round swaps one bit of the row's number with that of the column's
            masks = [order([(c & ~bit | r & bit) + SQUARE * bool(c & bit) for c in side]) for r in side]
            values = [builder.shuffle_vector(values[r & ~bit], values[r | bit], masks[r]) for r in side]
        for value, row in zip(values, rows(3), strict=True):
            builder.store(value, row, align=4)
        return context.get_dummy_value()

    return types.none(source, types.intp, types.intp, target, types.intp, types.intp), generate


def _define(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda context: lambda a, b: a if a == b and isinstance(a, _VectorType) else None)
    lower = lower_builtin(function, _VectorType, _VectorType)
    lower(lambda context, builder, sig, args: getattr(builder, instruction)(*args))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@inline
def exp(x: Vector) -> Vector:
    """e^x to float32's precision, as 2^n e^r with |r| <= ln(2) / 2. Gives 0 below -88 and stops growing at 88."""
    x = at_most(at_least(x, _like(x, -88.0)), _like(x, 88.0))
    rounder = _like(x, 1.5 * 2**23 + 127)  # adding it leaves n, with the exponent's bias, in the low bits
    biased = fma(x, _like(x, 1.4426950408889634), rounder)
    n = biased - rounder
    r = fma(n, _like(x, 2.1219444005469057e-4), fma(n, _like(x, -0.693359375), x))  # ln 2 in two parts
    series = fma(_like(x, 1 / 720), r, _like(x, 1 / 120))
    series = fma(fma(series, r, _like(x, 1 / 24)), r, _like(x, 1 / 6))
    series = fma(fma(fma(series, r, _like(x, 0.5)), r, _like(x, 1.0)), r, _like(x, 1.0))
    return series * _low_bits_as_exponent(biased)


@inline
def sigmoid(x: Vector) -> Vector:
    return _like(x, 1.0) / (_like(x, 1.0) + exp(_like(x, 0.0) - x))


@inline
def fill_tile(v: Vector) -> Tile:
    return v, v, v, v, v, v


@inline
def store_tile(a: np.ndarray, i: int, step: int, tile: Tile) -> None:
    store(a, i, tile[0])
    store(a, i + step, tile[1])
    store(a, i + 2 * step, tile[2])
    store(a, i + 3 * step, tile[3])
    store(a, i + 4 * step, tile[4])
    store(a, i + 5 * step, tile[5])


@inline
def fma_tile(v: Vector, a: Tile, b: Tile) -> Tile:
    first = fma(v, a[0], b[0]), fma(v, a[1], b[1]), fma(v, a[2], b[2])
    return first[0], first[1], first[2], fma(v, a[3], b[3]), fma(v, a[4], b[4]), fma(v, a[5], b[5])


@inline
def add_products(
    tile: Tile, depth: int, a: np.ndarray, i: int, across: int, along: int, b: np.ndarray, j: int, step: int
) -> Tile:
    """The matrix product: tile[r] += a[i + r * across + k * along] * (b's vector at j + k * step), for k in order."""
    t0, t1, t2, t3, t4, t5 = tile
    for _ in range(depth):
        v = _load_like(t0, b, j)
        t0 = fma(broadcast(v, a, i), v, t0)
        t1 = fma(broadcast(v, a, i + across), v, t1)
        t2 = fma(broadcast(v, a, i + 2 * across), v, t2)
        t3 = fma(broadcast(v, a, i + 3 * across), v, t3)
        t4 = fma(broadcast(v, a, i + 4 * across), v, t4)
        t5 = fma(broadcast(v, a, i + 5 * across), v, t5)
        i += along
        j += step
    return t0, t1, t2, t3, t4, t5
