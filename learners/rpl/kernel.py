"""SGD with momentum for many settings at once, rearranged into matrix products.

A lane is one unit of one setting, and 16 lanes of one width form a pack. The weights W and velocities V change only
once for each block of B labelled rows. With p of the block's rows seen, their steps d_s, K[s] = z_s . z, and
c_i = 1 + m + ... + m^i, a row's margin is

    a = W . z + (c_p - 1) V . z + sum over s < p of c_(p-1-s) K[s] d_s

and when the block is full

    W <- W + (c_B - 1) V + sum over s of c_(B-1-s) d_s z_s
    V <- m^B V + sum over s of m^(B-1-s) d_s z_s

Blocks count labelled rows from the start of the stream, and every sum runs in a fixed order. So a lane's result is
the same to the last bit, whatever its company and wherever chunks end.
"""

from typing import NamedTuple

import numpy as np

from learners.compiled.jit import inline, kernel
from learners.compiled.simd import (
    LANES,
    TILE,
    add_products,
    broadcast,
    fill_tile,
    fma,
    fma_tile,
    load,
    load_tile,
    prefetch,
    sigmoid,
    splat,
    store,
    store_tile,
    where_equal,
)

B = 24
GRAM = 2 * LANES  # a row of K: B entries and padding
STRIP = 48  # neurons whose weights and inputs stay in the first-level cache while all of a slab's rows use them

# The rows of a pack's table of constants. Each of the first three starts a run of B + 1 rows, for i = 0 .. B.
SUMS, CARRY, POWERS = 0, B + 1, 2 * (B + 1)  # c_i, c_i - 1, m^i
RATE, SQUARED, CLASS, CONSTANTS = range(3 * (B + 1), 3 * (B + 1) + 4)


class Packs(NamedTuple):
    """The lanes of a bank, in groups of rising width. Within a group they go class by class, then by setting."""

    widths: np.ndarray  # per group: neurons + 1, as the constant input comes first
    first_pack: np.ndarray  # per group, and one past the end
    first_setting: np.ndarray  # likewise
    offsets: np.ndarray  # per pack: where it starts in weights and velocities
    constants: np.ndarray  # packs, CONSTANTS, LANES
    weights: np.ndarray  # flat; for each pack its width (rounded up to a tile) by LANES
    velocities: np.ndarray
    steps: np.ndarray  # packs, B, LANES: d for the rows of the open block
    block: np.ndarray  # width by B: z for the rows of the open block


class Scratch(NamedTuple):
    slab: np.ndarray  # width by B: z for up to B consecutive events
    gram: np.ndarray  # B, GRAM: the block's rows against the slab's
    sums: np.ndarray  # 2, B, LANES
    margins: np.ndarray  # B, lanes of the largest group
    best: np.ndarray  # per setting


@inline
def _extend_gram(gram: np.ndarray, block: np.ndarray, slab: np.ndarray, start: int, stop: int) -> None:
    for s in range(0, B, TILE):
        for t in range(0, B, LANES):
            tile = load_tile(gram, s * GRAM + t, GRAM)
            tile = add_products(tile, stop - start, block, start * B + s, 1, B, slab, start * B + t, B)
            store_tile(gram, s * GRAM + t, GRAM, tile)


@inline
def _multiply(packs: Packs, offset: int, width: int, slab: np.ndarray, events: int, sums: np.ndarray) -> None:
    """W . z and V . z of one pack, for each event of the slab."""
    for i in range(0, 2 * B * LANES, LANES):
        store(sums, i, splat(0.0))
    for j in range(0, width, STRIP):
        depth, at = min(STRIP, width - j), offset + j * LANES
        for t in range(0, events, TILE):
            for half, matrix in enumerate((packs.weights, packs.velocities)):
                for ahead in range(STRIP * TILE // B):
                    prefetch(matrix, at + (STRIP + t * STRIP // B + ahead) * LANES)
                i = (half * B + t) * LANES
                tile = add_products(load_tile(sums, i, LANES), depth, slab, j * B + t, 1, B, matrix, at, LANES)
                store_tile(sums, i, LANES, tile)


@inline
def _scan(table: np.ndarray, steps: np.ndarray, y: np.ndarray, seen: int, scratch: Scratch, lane: int) -> None:
    """Each event's margin in turn, and its step if it has a label."""
    one = splat(1.0)
    for t in range(len(y)):
        a = fma(load(table, (CARRY + seen) * LANES), load(scratch.sums, (B + t) * LANES), load(scratch.sums, t * LANES))
        for s in range(seen):
            weight = load(table, (SUMS + seen - 1 - s) * LANES) * broadcast(scratch.gram, s * GRAM + t)
            a = fma(weight, load(steps, s * LANES), a)
        store(scratch.margins, t * scratch.margins.shape[1] + lane, a)
        if y[t] >= 0:
            output = sigmoid(a)
            target = where_equal(load(table, CLASS * LANES), splat(np.float32(y[t])), one)
            squared = load(table, SQUARED * LANES)
            slope = fma(squared * output, one - output, one - squared)
            store(steps, seen * LANES, load(table, RATE * LANES) * (target - output) * slope)
            seen += 1


@inline
def _close_block(packs: Packs, pack: int, width: int, block: np.ndarray, sums: np.ndarray) -> None:
    table, steps = packs.constants[pack], packs.steps[pack]
    for s in range(B):
        store(sums, s * LANES, load(table, (SUMS + B - 1 - s) * LANES) * load(steps, s * LANES))
        store(sums, (B + s) * LANES, load(table, (POWERS + B - 1 - s) * LANES) * load(steps, s * LANES))
    for j in range((width - 1) // TILE * TILE, -1, -TILE):  # backwards: the last neurons are still in the cache
        at = packs.offsets[pack] + j * LANES
        tile = load_tile(packs.weights, at, LANES)
        tile = fma_tile(load(table, (CARRY + B) * LANES), load_tile(packs.velocities, at, LANES), tile)
        store_tile(packs.weights, at, LANES, add_products(tile, B, block, j * B, B, 1, sums, 0, LANES))
        tile = load_tile(packs.velocities, at, LANES)
        tile = fma_tile(load(table, (POWERS + B) * LANES), tile, fill_tile(splat(0.0)))
        store_tile(packs.velocities, at, LANES, add_products(tile, B, block, j * B, B, 1, sums, B * LANES, LANES))


@inline
def _choose(margins: np.ndarray, units: int, best: np.ndarray, out: np.ndarray) -> None:
    """The class with the largest margin for each setting of a group, the lowest on ties."""
    count = len(out)
    if units == 1:
        for i in range(count):
            out[i] = margins[i] > 0
        return
    for i in range(count):
        best[i], out[i] = margins[i], 0
    for k in range(1, units):
        rival = margins[k * count :]
        for i in range(count):
            better = rival[i] > best[i]
            out[i] = k if better else out[i]
            best[i] = rival[i] if better else best[i]


@kernel
def advance(
    z: np.ndarray, y: np.ndarray, packs: Packs, seen: int, units: int, scratch: Scratch, out: np.ndarray
) -> int:
    """Predict and learn each event. `seen` counts the rows of the open block; its new value is returned."""
    slab, neurons, start = scratch.slab, packs.widths[-1] - 1, 0
    while start < len(y):
        stop, filled = start, seen  # a slab ends after B events, or where the block does
        while stop < min(len(y), start + B) and filled < B:
            filled += y[stop] >= 0
            stop += 1
        for first in range(0, neurons, LANES):
            for t in range(start, stop):
                for j in range(first, min(first + LANES, neurons)):
                    slab[j + 1, t - start] = z[t, j]
        block = slab
        if filled - seen < B:
            block, s = packs.block, seen
            for t in range(start, stop):
                if y[t] >= 0:
                    for j in range(1, neurons + 1):
                        block[j, s] = slab[j, t - start]
                    s += 1

        scratch.gram[:] = 0
        for group, width in enumerate(packs.widths):
            _extend_gram(scratch.gram, block, slab, packs.widths[group - 1] if group else 0, width)
            for pack in range(packs.first_pack[group], packs.first_pack[group + 1]):
                _multiply(packs, packs.offsets[pack], width, slab, stop - start, scratch.sums)
                lane = (pack - packs.first_pack[group]) * LANES
                _scan(packs.constants[pack], packs.steps[pack], y[start:stop], seen, scratch, lane)
                if filled == B:
                    _close_block(packs, pack, width, block, scratch.sums)
            for t in range(start, stop):
                columns = out[t][packs.first_setting[group] : packs.first_setting[group + 1]]
                _choose(scratch.margins[t - start], units, scratch.best, columns)
        start, seen = stop, filled % B
    return seen
