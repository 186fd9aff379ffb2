"""The range of the values that a model has seen, by which a wild one is told."""

import numpy as np

from orchestrator.streams.data import block_rows

_LEAST_SIZE = 1e6  # that is assumed of a feature which has had none yet


def extent_of(x: np.ndarray, earlier: np.ndarray | None = None) -> np.ndarray:
    """Each feature's least and greatest value in these rows and an earlier extent; NaN if it has had none."""
    if len(x) == 1 and earlier is not None:
        return _widened(earlier, x[0])
    low, high = np.full((2, x.shape[1]), np.nan) if earlier is None else earlier
    step = block_rows(x.shape[1])
    for start in range(0, len(x), step):
        block = x[start : start + step]
        low = np.fmin(low, np.fmin.reduce(block))
        high = np.fmax(high, np.fmax.reduce(block))
    return np.array([low, high])


def _widened(extent: np.ndarray, row: np.ndarray) -> np.ndarray:
    wider = np.fmax(extent, row)
    np.fmin(extent[0], row, wider[0])
    return wider


def excess(x: np.ndarray, extent: np.ndarray | None) -> np.ndarray:
    """How many times each value exceeds the size of its feature's values before it."""
    known = np.zeros(x.shape[1]) if extent is None else np.abs(extent).max(axis=0)
    sizes = np.fmax.accumulate(np.vstack([known, np.abs(x[:-1])]))
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.abs(x) / np.where(sizes > 0, sizes, _LEAST_SIZE))
