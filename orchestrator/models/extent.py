"""The range of the values that a model has seen, by which a wild one is told."""

import math

import numpy as np

from learners.compiled.jit import kernel
from orchestrator.streams.data import block_rows

_LEAST_SIZE = 1e6  # that is assumed of a feature which has had none yet


def extent_of(x: np.ndarray, earlier: np.ndarray | None = None) -> np.ndarray:
    """Each feature's least and greatest value in these rows and an earlier extent; NaN if it has had none."""
    if len(x) == 1 and earlier is not None:
        wider = earlier.copy()
        _widen(wider, x)
        return wider
    low, high = np.full((2, x.shape[1]), np.nan) if earlier is None else earlier
    step = block_rows(x.shape[1])
    for start in range(0, len(x), step):
        block = x[start : start + step]
        low = np.fmin(low, np.fmin.reduce(block))
        high = np.fmax(high, np.fmax.reduce(block))
    return np.array([low, high])


@kernel
def is_within(x: np.ndarray, extent: np.ndarray, times: float) -> bool:
    """Whether no value of the first row is over so many times as large as its feature's so far."""
    within = True
    for j in range(x.shape[1]):
        within &= math.isnan(x[0, j]) or abs(x[0, j]) <= times * max(-extent[0, j], extent[1, j])
    return within


@kernel
def _widen(extent: np.ndarray, x: np.ndarray) -> None:
    for j in range(x.shape[1]):
        if x[0, j] < extent[0, j] or math.isnan(extent[0, j]):
            extent[0, j] = x[0, j]
        if x[0, j] > extent[1, j] or math.isnan(extent[1, j]):
            extent[1, j] = x[0, j]


def excess(x: np.ndarray, extent: np.ndarray | None) -> np.ndarray:
    """How many times each value exceeds the size of its feature's values before it."""
    known = np.zeros(x.shape[1]) if extent is None else np.abs(extent).max(axis=0)
    sizes = np.fmax.accumulate(np.vstack([known, np.abs(x[:-1])]))
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.abs(x) / np.where(sizes > 0, sizes, _LEAST_SIZE))
