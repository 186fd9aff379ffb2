"""Preparing rows for a model: encoding, scaling and the random layer."""

import numpy as np

from learners.params import Param
from learners.schema import ONE_HOT_LIMIT, Schema

ACTIVATIONS = ("sigmoid", "relu", "relu-inc", "rbf")
SCALES = ("standard", "minmax", "none")

ACTIVATION = Param("activation", str, "sigmoid", "The function of the random neurons.", choices=ACTIVATIONS)
GAMMA = Param("gamma", float, 0.1, "How narrow the RBF neurons are.", above=0, when=("activation", ("rbf",)))
SCALE = Param("scale", str, "standard", "Running scaling of the inputs.", choices=SCALES)
ENCODING = Param("encoding", str, "one-hot", "How nominal columns become numbers.", choices=("one-hot", "index"))


def one_hot_widths(schema: Schema, encoding: str = "one-hot") -> np.ndarray:
    """How many inputs each nominal column becomes, and 0 for a column that is taken as a number."""
    return np.minimum(np.array(schema.sizes, np.int64), ONE_HOT_LIMIT if encoding == "one-hot" else 0)
