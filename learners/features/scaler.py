"""One-hot encoding and running scaling."""

import math

import numpy as np

from learners.bank import State
from learners.compiled.jit import inline, kernel
from learners.features import SCALES
from learners.features.encoding import input_layout

STANDARD, MINMAX, NONE = range(3)
COUNT, MEAN, SQUARES, LOW, HIGH = range(5)
CLIP = 5.0  # deviations


class Scaler:
    """Turns rows into float32 inputs. Its statistics cover every new row so far, the current one included.

    `widths` gives the number of one-hot inputs of each column, or 0 to take the column as a number. Missing
    inputs are replaced by `blank` if that is a number, and else by the mean.
    """

    def __init__(self, widths: np.ndarray, scale: str, blank: float = np.nan) -> None:
        self.widths = widths
        self.mode = SCALES.index(scale)
        self.blank = blank
        self.inputs = int(np.maximum(widths, 1).sum())
        self.statistics = np.zeros((5, self.inputs))
        columns, slots = input_layout(widths)
        self.column_of = np.asarray(columns, np.int64)
        self.slot_of = np.asarray(slots, np.int64)

    def transform(self, x: np.ndarray, new: np.ndarray) -> np.ndarray:
        out = np.empty((len(x), self.inputs), np.float32)
        scale_rows(x, new, self.widths, self.blank, self.mode, self.statistics, np.empty(self.inputs), out)
        return out

    def get_state(self) -> State:
        return {"scaler": self.statistics.copy()}

    def set_state(self, state: State) -> None:
        self.statistics[:] = state["scaler"]


@inline
def encode(row: np.ndarray, widths: np.ndarray, blank: float, out: np.ndarray) -> None:
    """Write a row with its nominal columns one-hot. A missing category leaves all of its inputs missing."""
    j = 0
    for column in range(len(widths)):
        value = row[column]
        width = widths[column]
        missing = math.isnan(value)
        if width == 0:
            out[j] = blank if missing else value
            j += 1
            continue
        for k in range(width):
            out[j + k] = blank if missing else 0.0
        if not missing:
            position = int(value)
            out[j + (position if position < width else position % width)] = 1.0
        j += width


@inline
def observe(values: np.ndarray, statistics: np.ndarray) -> None:
    """Update the statistics of each input that is not missing, by Welford's method."""
    for j in range(len(values)):
        value = values[j]
        if math.isnan(value):
            continue
        count = statistics[COUNT, j] + 1
        change = value - statistics[MEAN, j]
        statistics[COUNT, j] = count
        statistics[MEAN, j] += change / count
        statistics[SQUARES, j] += change * (value - statistics[MEAN, j])
        statistics[LOW, j] = value if count == 1 else min(statistics[LOW, j], value)
        statistics[HIGH, j] = value if count == 1 else max(statistics[HIGH, j], value)


@inline
def rescale(values: np.ndarray, statistics: np.ndarray, mode: int, out: np.ndarray) -> None:
    """Write the scaled inputs. A missing one counts as the mean, and one that has been constant becomes 0."""
    for j in range(len(values)):
        value = statistics[MEAN, j] if math.isnan(values[j]) else values[j]
        if mode == STANDARD:
            deviation = math.sqrt(statistics[SQUARES, j] / statistics[COUNT, j])
            value = min(max((value - statistics[MEAN, j]) / deviation, -CLIP), CLIP) if deviation > 0 else 0.0
        elif mode == MINMAX:
            span = statistics[HIGH, j] - statistics[LOW, j]
            value = (value - statistics[LOW, j]) / span if span > 0 else 0.0
        out[j] = value


@kernel
def scale_rows(
    x: np.ndarray,
    new: np.ndarray,
    widths: np.ndarray,
    blank: float,
    mode: int,
    statistics: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Encode and scale each row into `out`. New rows update the statistics first."""
    for t in range(len(x)):
        encode(x[t], widths, blank, values)
        if new[t]:
            observe(values, statistics)
        rescale(values, statistics, mode, out[t])
