"""The layer's outputs as the kernel reads them: a slab of the events in hand, and a ring of the last labelled rows."""

import math

import numpy as np

from learners.compiled.jit import inline
from learners.compiled.simd import LANES, SQUARE, TILE, at_least, at_most, load, splat, store, total, turn
from learners.compiled.wide import LANES as WIDE_LANES
from learners.rpl.state import BLOCKS, B

RING = BLOCKS * B
PANEL = math.lcm(B, WIDE_LANES)  # rows of the ring that are stored side by side, to make whole vectors
LARGEST = np.finfo(np.float32).max


@inline
def fill_slab(
    slab: np.ndarray, ring: np.ndarray, position: int, z: np.ndarray, labelled: np.ndarray, labels: int
) -> None:
    """Turn the events' z into the slab, and add the labelled ones to the ring."""
    neurons = min(z.shape[1], len(slab) - 1)
    turned_neurons = neurons - neurons % SQUARE
    turned_events = len(z) - len(z) % SQUARE
    for j in range(0, turned_neurons, SQUARE):
        for t in range(0, turned_events, SQUARE):
            turn(z, t * z.shape[1] + j, z.shape[1], slab, (j + 1) * B + t, B)
    for t in range(len(z)):
        first_unturned = turned_neurons if t < turned_events else 0
        for j in range(first_unturned, neurons):
            slab[j + 1, t] = z[t, j]
    for i in range(0, (neurons + 1) * B, LANES):  # keep z finite, or a narrower lane's weights of 0 would give NaN
        store(slab, i, at_least(at_most(splat(LARGEST), load(slab, i)), splat(-LARGEST)))  # NaN gives the first
    panel = ring[position // PANEL]
    column = position % PANEL
    if labels == B:
        for j in range(1, neurons + 1):
            store(panel, j * PANEL + column, load(slab, j * B))
            store(panel, j * PANEL + column + B - LANES, load(slab, j * B + B - LANES))
        return
    for t in range(len(z)):
        if labelled[t]:
            for j in range(1, neurons + 1):
                panel[j, column] = slab[j, t]
            column += 1


@inline
def find_live(slab: np.ndarray, live: np.ndarray) -> None:
    """Mark the tiles of the slab that have any z but 0."""
    for tile in range(len(live)):
        largest = splat(0.0)
        for i in range(tile * TILE * B, (tile + 1) * TILE * B, LANES):
            largest = at_least(largest, load(slab, i))
        live[tile] = total(largest) > 0
