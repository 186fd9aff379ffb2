"""What stands between a row and a model: encoding, scaling and the random layer."""

import numpy as np

from learners.params import Param
from learners.schema import Schema

ONE_HOT_LIMIT = 256  # a column with more categories folds them onto this many inputs, by position

ACTIVATIONS = ("sigmoid", "relu", "relu-inc", "rbf")
SCALES = ("standard", "minmax", "none")

ACTIVATION = Param("activation", str, "sigmoid", "The function of the random neurons.", choices=ACTIVATIONS)
GAMMA = Param("gamma", float, 0.1, "How narrow the RBF neurons are.", above=0, when=("activation", ("rbf",)))
SCALE = Param("scale", str, "standard", "Running scaling of the inputs.", choices=SCALES)


def one_hot_widths(schema: Schema) -> np.ndarray:
    """How many inputs each nominal column becomes, and 0 for a numeric one."""
    return np.array([min(len(column.categories or ()), ONE_HOT_LIMIT) for column in schema.columns], np.int64)


def input_count(schema: Schema) -> int:
    """The width of a row once nominal columns are one-hot."""
    return sum(min(len(column.categories or ()), ONE_HOT_LIMIT) or 1 for column in schema.columns)
