"""Arrays of targets. A class is its position, or -1 for a row without a label. A number is itself, or NaN."""

import numpy as np

from learners.schema import Column


def target_type(target: Column) -> np.dtype:
    """The type of this target's values, and of the predictions for it."""
    return np.dtype("<f8" if target.categories is None else "<i4")


def no_label(dtype: np.dtype) -> np.generic:
    """The value that stands for a missing label in an array of this type."""
    return dtype.type(np.nan if dtype.kind == "f" else -1)


def is_labelled(y: np.ndarray) -> np.ndarray:
    """For each value, whether it is a label."""
    return ~np.isnan(y) if y.dtype.kind == "f" else y >= 0


def as_targets(values: np.ndarray, target: Column) -> np.ndarray:
    """Targets from the floats that a column is read as, in which a missing value is NaN."""
    dtype = target_type(target)
    return np.where(np.isnan(values), no_label(dtype), values).astype(dtype)
