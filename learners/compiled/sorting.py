"""Sorting the columns of a tile side by side, by Batcher's odd-even merges.

A network makes the same comparisons whatever the values, so it has no branch to mispredict, and one vector instruction
serves many columns.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from learners.compiled.jit import kernel

COLUMNS = 8  # of a tile, which is a C-contiguous int64 array whose values differ by less than 2^63


def merge_runs(tiles: np.ndarray, bounds: np.ndarray) -> None:
    """Sort the rows from the first bound to the last, in every tile. Between two bounds they are in order already."""
    rows = int(bounds[-1] - bounds[0])
    pairs = np.empty((rows * (rows.bit_length() + 1) ** 2 // 2, 2), np.uint16)
    _apply(tiles, pairs[: _network(bounds, pairs)])


@kernel
def _network(bounds: np.ndarray, pairs: np.ndarray) -> int:
    """Write the pairs of rows to put in order, and return their number."""
    count = 0
    runs = len(bounds) - 1
    step = 1
    while step < runs:
        for run in range(0, runs - step, 2 * step):
            low = bounds[run]
            middle = bounds[run + step]
            high = bounds[min(run + 2 * step, runs)]
            half = 1  # both runs count as this long, padded on their outer sides with values that would never move
            while half < max(middle - low, high - middle):
                half *= 2
            gap = half
            while gap:
                for start in range(middle - half + gap % half, high - gap, 2 * gap):
                    for row in range(max(start, low), min(start + gap, high - gap)):
                        pairs[count, 0] = row
                        pairs[count, 1] = row + gap
                        count += 1
                gap //= 2
        step *= 2
    return count


@kernel
def _apply(tiles: np.ndarray, pairs: np.ndarray) -> None:
    for tile in tiles:
        for n in range(len(pairs)):
            _order(tile, pairs[n, 0], pairs[n, 1])


@intrinsic
def _order(typing: Any, tile: Any, first: Any, second: Any) -> Any:
    """Put the lower value of each column in the first row, and the higher in the second."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(tile)(context, builder, args[0]).data
        kind = ir.VectorType(ir.IntType(64), COLUMNS)
        places = [builder.gep(builder.bitcast(data, kind.as_pointer()), [row]) for row in args[1:]]
        a, b = (builder.load(place, align=8) for place in places)
        difference = builder.sub(a, b)  # since LLVM makes a masked store of a minimum, and AMD's are slow
        excess = builder.select(builder.icmp_signed(">", difference, kind(None)), difference, kind(None))
        builder.store(builder.sub(a, excess), places[0], align=8)
        builder.store(builder.add(b, excess), places[1], align=8)
        return context.get_dummy_value()

    return types.none(tile, types.intp, types.intp), generate
