"""SGD with momentum for many settings at once, rearranged into matrix products.

A lane is one unit of one setting. Its weights W and velocities V change only once for each block of B labelled rows.
With p of the block's rows seen, their steps d_s, K[s] = z_s . z, and c_i = 1 + m + ... + m^i, a row's margin is

    a = W . z + (c_p - 1) V . z + sum over s < p of c_(p-1-s) K[s] d_s

and when the block is full

    W <- W + (c_B - 1) V + sum over s of c_(B-1-s) d_s z_s
    V <- m^B V + sum over s of m^(B-1-s) d_s z_s

That is four products with z. Most lanes need two: they keep only U = W + V m / (1 - m), the weights at rest, which
grow by d_s z_s / (1 - m). Their V . z comes from the steps and Gram entries of the last few blocks, their `lag`, since
older steps have faded below float32's precision. The first line then reads a = U . z - m^(p+1) / (1 - m) V . z + ...

Blocks count labelled rows from the start of the stream, and every sum runs in a fixed order. So a lane's result is
the same to the last bit, whatever its company and wherever chunks end.
"""

from typing import NamedTuple

import numpy as np

from learners.compiled.jit import inline, kernel, routine
from learners.compiled.simd import LANES as LINE
from learners.compiled.simd import (
    TILE,
    add_products,
    broadcast,
    fill_tile,
    fma,
    fma_tile,
    prefetch,
    sigmoid,
    store,
    store_tile,
    where_above,
    where_equal,
)
from learners.compiled.wide import LANES, load, load_tile, splat
from learners.rpl.slab import PANEL, RING, fill_slab, find_live
from learners.rpl.state import BLOCKS, KEEPS_V, B

STRIP = 48  # neurons whose weights and inputs stay in the first-level cache while all of a slab's rows use them

# A lane's constants. The first four start runs of B + 1, for i = 0 .. B: c_i, m^i, the factor of V . z with i rows
# seen, and the factor by which a step moves the weights when i rows follow it in its block.
SUMS, POWERS, CARRY, GAIN = range(0, 4 * (B + 1), B + 1)
RATE, SQUARED, CLASS, CONSTANTS = range(4 * (B + 1), 4 * (B + 1) + 4)


class Groups(NamedTuple):
    """Runs of lanes with one width and lag, by rising width. They are scanned in whole vectors."""

    widths: np.ndarray  # neurons + 1, as the constant input comes first
    lags: np.ndarray
    reaches: np.ndarray  # the longest lag of this and all later groups
    first_lane: np.ndarray  # in the packs
    end_lane: np.ndarray  # past its last lane, and past any idle ones that fill up that lane's pack
    first_setting: np.ndarray  # and one past the end
    first_vector: np.ndarray  # likewise
    constants: np.ndarray  # vectors, CONSTANTS, LANES
    steps: np.ndarray  # vectors, RING, LANES
    linear: bool  # whether the units predict a number, rather than pass a sigmoid


class Packs(NamedTuple):
    """The same lanes a vector at a time with no gaps between groups, for the products. Those that keep V come first."""

    widths: np.ndarray  # packs, LANES: rising within a pack, in float32
    offsets: np.ndarray  # where each starts in the two below
    weights: np.ndarray  # flat; for each pack its widest lane (rounded up to a tile) by LANES, 0 past a lane's width
    velocities: np.ndarray  # likewise, but only for the first packs


class Scratch(NamedTuple):
    """The arrays that the kernel works in."""

    slab: np.ndarray  # width by B: z for up to B consecutive events
    live: np.ndarray  # whether each tile of the slab has any z but 0; empty if that is not looked at
    gram: np.ndarray  # B, RING: the slab's rows against the ring's
    near: np.ndarray  # 2, B, LANES: room for the pack or vector in hand
    sums: np.ndarray  # 2, B, lanes: W . z and V . z
    moves: np.ndarray  # 2, B + 1, lanes: the factors of each z_s, and last of V, in the updates of W and V
    margins: np.ndarray  # B, lanes of the largest group


@routine
def _multiply(
    slab: np.ndarray,
    events: int,
    live: np.ndarray,
    neurons: tuple[int, int],
    b: np.ndarray,
    at: int,
    step: int,
    out: np.ndarray,
    i: int,
) -> None:
    """For each event t, add to the vector at out[t, i] the sum of slab[j, t] b[at + j step] over a range of j."""
    (j, stop) = neurons
    stride = out.shape[1]
    while j < stop:
        end = j if len(live) else min(stop, j + STRIP)
        while end < min(stop, j + STRIP) and live[end // TILE]:
            end = min(stop, (end // TILE + 1) * TILE)
        if end == j:
            j = (j // TILE + 1) * TILE
            continue
        first = at + j * step
        for t in range(0, events, TILE):
            for ahead in range(STRIP * TILE // B if end - j >= STRIP else 0):
                for line in range(0, LANES, LINE):
                    prefetch(b, first + (STRIP + t * STRIP // B + ahead) * step + line)
            tile = load_tile(out, t * stride + i, stride)
            store_tile(out, t * stride + i, stride, add_products(tile, end - j, slab, j * B + t, 1, B, b, first, step))
        j = end


@inline
def _extend_gram(
    scratch: Scratch, events: int, ring: np.ndarray, block: int, reach: int, start: int, stop: int
) -> None:
    """Add a range of neurons to the products of the slab's rows with those of the last `reach` blocks."""
    for row in range(0, RING, LANES):
        ages = (block - row // B) % BLOCKS, (block - (row + LANES - 1) // B) % BLOCKS
        if min(ages) <= reach:
            at = row // PANEL * ring.shape[1] * PANEL + row % PANEL
            _multiply(scratch.slab, events, scratch.live, (start, stop), ring, at, PANEL, scratch.gram, row)


@inline
def _multiply_pack(packs: Packs, pack: int, events: int, scratch: Scratch) -> None:
    """Compute W . z for a pack, and V . z if it keeps V."""
    at = packs.offsets[pack]
    width = int(packs.widths[pack, -1])
    near = scratch.near[0]
    keeps_v = int(at < len(packs.velocities))
    live = scratch.live[:0] if keeps_v else scratch.live[:]
    for half in range(1 + keeps_v):
        for t in range(B):
            store(near, t * LANES, splat(0.0))
        matrix = packs.velocities if half else packs.weights
        _multiply(scratch.slab, events, live, (0, width), matrix, at, LANES, near, 0)
        for t in range(events):
            store(scratch.sums[half, t], pack * LANES, load(near, t * LANES))


@inline
def _recall(table: np.ndarray, steps: np.ndarray, block: int, lag: int, events: int, scratch: Scratch) -> None:
    """Compute V . z from the steps of the last blocks, into near[0]."""
    found = scratch.near[0]
    moves = scratch.near[1]
    for t in range(B):
        store(found, t * LANES, splat(0.0))
    for age in range(lag, 0, -1):
        first = (block - age) % BLOCKS * B
        for s in range(B):
            store(moves, s * LANES, load(table, (POWERS + B - 1 - s) * LANES) * load(steps, (first + s) * LANES))
        for t in range(0, events, TILE):
            tile = fma_tile(
                load(table, (POWERS + B) * LANES), load_tile(found, t * LANES, LANES), fill_tile(splat(0.0))
            )
            tile = add_products(tile, B, scratch.gram, t * RING + first, RING, 1, moves, 0, LANES)
            store_tile(found, t * LANES, LANES, tile)


@inline
def _scan(
    groups: Groups, group: int, vector: int, y: np.ndarray, labelled: np.ndarray, position: int, scratch: Scratch
) -> None:
    """Compute each event's margin in turn for a vector of lanes, and its step if it has a label."""
    table = groups.constants[vector]
    steps = groups.steps[vector]
    lag = groups.lags[group]
    place = (vector - groups.first_vector[group]) * LANES
    lane = groups.first_lane[group] + place
    seen = position % B
    one = splat(1.0)
    first = position - seen
    if lag != KEEPS_V:
        _recall(table, steps, position // B, lag, len(y), scratch)
    for t in range(len(y)):
        speed = load(scratch.sums[1, t], lane) if lag == KEEPS_V else load(scratch.near, t * LANES)
        a = fma(load(table, (CARRY + seen) * LANES), speed, load(scratch.sums[0, t], lane))
        for s in range(seen):
            weight = load(table, (SUMS + seen - 1 - s) * LANES) * broadcast(a, scratch.gram, t * RING + first + s)
            a = fma(weight, load(steps, (first + s) * LANES), a)
        store(scratch.margins[t], place, a)
        if not labelled[t]:
            continue
        if groups.linear:
            error = splat(y[t]) - a
            slope = splat(np.float32(1) / scratch.gram[t, first + seen])  # over z . z
        else:
            output = sigmoid(a)
            error = where_equal(load(table, CLASS * LANES), splat(y[t]), one) - output
            squared = load(table, SQUARED * LANES)
            slope = fma(squared * output, one - output, one - squared)
        store(steps, (first + seen) * LANES, load(table, RATE * LANES) * error * slope)
        seen += 1
    if seen == B:  # a short vector spills into the next group's lanes, which that group then overwrites
        for s in range(B):
            step = load(steps, (first + s) * LANES)
            store(scratch.moves[0, s], lane, load(table, (GAIN + B - 1 - s) * LANES) * step)
            if lag == KEEPS_V:
                store(scratch.moves[1, s], lane, load(table, (POWERS + B - 1 - s) * LANES) * step)
        if lag == KEEPS_V:
            store(scratch.moves[0, B], lane, load(table, (CARRY + B) * LANES))
            store(scratch.moves[1, B], lane, load(table, (POWERS + B) * LANES))


@inline
def _update_pack(
    packs: Packs, pack: int, block: np.ndarray, at: int, stride: int, live: np.ndarray, scratch: Scratch
) -> None:
    """Update a pack with the full block, whose z_s[j] is block[at + j * stride + s]."""
    weights = packs.weights
    velocities = packs.velocities
    widths = packs.widths[pack]
    near = scratch.near
    keeps_v = packs.offsets[pack] < len(velocities)
    for half in range(1 + keeps_v):
        for s in range(B):
            store(near[half], s * LANES, load(scratch.moves[half, s], pack * LANES))
    for j in range((int(widths[-1]) - 1) // TILE * TILE, -1, -TILE):  # backwards: the last neurons are in the cache
        if len(live) and not (keeps_v or live[j // TILE]):
            continue
        i = packs.offsets[pack] + j * LANES
        tile = load_tile(weights, i, LANES)
        if keeps_v:
            tile = fma_tile(load(scratch.moves[0, B], pack * LANES), load_tile(velocities, i, LANES), tile)
        store_tile(weights, i, LANES, add_products(tile, B, block, at + j * stride, stride, 1, near, 0, LANES))
        if keeps_v:
            decay = load(scratch.moves[1, B], pack * LANES)
            tile = fma_tile(decay, load_tile(velocities, i, LANES), fill_tile(splat(0.0)))
            tile = add_products(tile, B, block, at + j * stride, stride, 1, near, B * LANES, LANES)
            store_tile(velocities, i, LANES, tile)
        for row in range(max(j, int(widths[0])), j + TILE):
            i = packs.offsets[pack] + row * LANES
            store(weights, i, where_above(load(widths, 0), splat(np.float32(row)), load(weights, i)))
            if keeps_v:
                store(velocities, i, where_above(load(widths, 0), splat(np.float32(row)), load(velocities, i)))


@inline
def _write_scores(margins: np.ndarray, members: np.ndarray, units: int, scores: np.ndarray) -> None:
    """Copy one event's margins in a group to the scores of its settings. A lone unit stands for the last class."""
    for unit in range(units):
        source = margins[unit * len(members) :]
        target = scores[len(scores) - units + unit]
        if members[-1] - members[0] == len(members) - 1:  # side by side, as they mostly are
            target = target[members[0] :]
            for i in range(len(members)):
                target[i] = source[i]
            continue
        for i in range(len(members)):
            target[members[i]] = source[i]


@kernel
def advance(
    z: np.ndarray,
    y: np.ndarray,
    labelled: np.ndarray,
    groups: Groups,
    packs: Packs,
    ring: np.ndarray,
    position: int,
    units: int,
    scratch: Scratch,
    members: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Score and learn each event. `position` is the ring's next row, and its new value is returned.

    With `live`, products with tiles of zeros are left out. That is exact while z is at most 1, as no U can overflow.
    """
    start = 0
    while start < len(y):
        stop = start  # a slab ends after B events, or where the block does
        filled = position % B
        while stop < min(len(y), start + B) and filled < B:
            filled += labelled[stop]
            stop += 1
        events = stop - start
        first = position - position % B
        fill_slab(scratch.slab, ring, position, z[start:stop], labelled[start:stop], filled - position % B)
        find_live(scratch.slab, scratch.live)
        scratch.gram[:] = 0
        for group, width in enumerate(groups.widths):
            narrower = groups.widths[group - 1] if group else 0
            _extend_gram(scratch, events, ring, position // B, groups.reaches[group], narrower, width)
            lane = groups.first_lane[group]
            for vector in range(groups.first_vector[group], groups.first_vector[group + 1]):
                last = vector + 1 == groups.first_vector[group + 1]
                end = groups.end_lane[group] if last else lane + LANES
                for pack in range(-(-lane // LANES), -(-end // LANES)):
                    _multiply_pack(packs, pack, events, scratch)
                _scan(groups, group, vector, y[start:stop], labelled[start:stop], position, scratch)
                end_pack = end // LANES if filled == B else 0  # the weights change only once the block is full
                for pack in range(lane // LANES, end_pack):
                    if position == first:  # the slab is the block, and is more compact than the ring
                        _update_pack(packs, pack, scratch.slab, 0, B, scratch.live, scratch)
                    else:
                        _update_pack(packs, pack, ring[first // PANEL], first % PANEL, PANEL, scratch.live[:0], scratch)
                lane = end
            settings = members[groups.first_setting[group] : groups.first_setting[group + 1]]
            for t in range(events):
                _write_scores(scratch.margins[t], settings, units, scores[start + t])
        start = stop
        position = (first + filled) % RING
    return position
