"""Vectors that fill two of the processor's registers: 32 lanes with AVX-512, and else 16.

A tile of them has the shape of BLAS's: each number that is loaded feeds two products, and each register six. The
operations of simd.py take them too. As lanes never meet, their number changes no result.
"""

import numpy as np

from learners.compiled.jit import inline
from learners.compiled.simd import Tile, has_avx512, vector_makers

LANES = 32 if has_avx512() else 16
load, splat = vector_makers(LANES)


@inline
def load_tile(a: np.ndarray, i: int, step: int) -> Tile:
    j = i + 3 * step
    return load(a, i), load(a, i + step), load(a, i + 2 * step), load(a, j), load(a, j + step), load(a, j + 2 * step)
