"""One-hot encoding of whole chunks, in float64."""

import numpy as np

from learners.features import one_hot_widths
from learners.schema import Schema


def input_layout(widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each input, its column and its place among that column's inputs."""
    sizes = np.maximum(widths, 1)
    columns = np.repeat(np.arange(len(sizes)), sizes)
    return columns, np.arange(len(columns)) - (sizes.cumsum() - sizes)[columns]


class OneHot:
    """Encodes the nominal columns of rows. A missing category leaves all of its inputs missing."""

    def __init__(self, schema: Schema) -> None:
        widths = one_hot_widths(schema)
        self.columns, self.slots = input_layout(widths)
        self.widths = widths[self.columns]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values = x[:, self.columns]
        if not self.widths.any():
            return values
        chosen = values % np.maximum(self.widths, 1) == self.slots
        return np.where((self.widths == 0) | np.isnan(values), values, chosen)
