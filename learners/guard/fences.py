"""Telling a wild value from the rest of its column.

A value is wild if it lies beyond the column's fence, several times its range away, and nothing like it came in the
last thousand values. So a lone typo is stopped, while a new level is let in from its second value on.
"""

import math

import numpy as np

from learners.compiled.jit import inline, kernel
from learners.compiled.rehearsal import rehearsed_as

# A column's statistics. For each side it has the latest wild value, and the count at which that came.
COUNT, LOW, HIGH, NEXT_LOW, NEXT_HIGH, WILD_LOW, WILD_LOW_AT, WILD_HIGH, WILD_HIGH_AT = range(9)
FIELDS = 9
# The target's frame: its first value, and the first difference from that.
ORIGIN, UNIT = range(2)
# Of the stream: its new rows, those since the learner last started, and whether it must start again.
ROWS, AGE, SPOILED = range(3)
# What maps an event's predictions back, and holds them.
OUT_ORIGIN, OUT_UNIT, OUT_LOW, OUT_HIGH = range(4)

FIRST_VALUES = 10  # which cannot be judged as they come, and so are reviewed together
PRECEDENT_VALUES = 1000
LARGEST = 1e150  # beyond which squares overflow


@inline
def _margin(count: float, span: float) -> float:
    """How far beyond a range its fence lies. Few values say little of a column's range."""
    return (3 + 100 / count) * span


@inline
def _include(column: np.ndarray, value: float) -> None:
    """Add a value to a column's range."""
    if column[COUNT] == 0:
        column[LOW] = np.inf
        column[NEXT_LOW] = np.inf
        column[HIGH] = -np.inf
        column[NEXT_HIGH] = -np.inf
    column[COUNT] += 1
    column[NEXT_LOW] = min(column[NEXT_LOW], max(column[LOW], value))
    column[NEXT_HIGH] = max(column[NEXT_HIGH], min(column[HIGH], value))
    column[LOW] = min(column[LOW], value)
    column[HIGH] = max(column[HIGH], value)


@inline
def _is_beyond(column: np.ndarray, value: float) -> bool:
    """Whether a value lies beyond the column's fence."""
    if column[COUNT] < FIRST_VALUES:
        return False
    margin = _margin(column[COUNT], column[HIGH] - column[LOW])
    return value < column[LOW] - margin or value > column[HIGH] + margin


@inline
def _has_precedent(column: np.ndarray, value: float) -> bool:
    """For a value beyond the fence: whether one like it came lately. It is remembered in any case."""
    wild = WILD_HIGH if value > column[HIGH] else WILD_LOW
    earlier = column[wild]
    recent = column[wild + 1] > 0 and column[COUNT] - column[wild + 1] < PRECEDENT_VALUES
    column[wild] = value
    column[wild + 1] = column[COUNT]
    if recent:
        _include(column, min(earlier, value) if wild == WILD_HIGH else max(earlier, value))
    return recent and not _is_beyond(column, value)


@inline
def _review(column: np.ndarray) -> bool:
    """Take a wild value out of the range of a column's first values. Returns whether there was one."""
    if column[COUNT] < FIRST_VALUES:
        return False
    without_highest = column[NEXT_HIGH] - column[LOW]
    if without_highest > 0 and column[HIGH] > column[NEXT_HIGH] + _margin(column[COUNT], without_highest):
        column[HIGH] = column[NEXT_HIGH]
        return True
    without_lowest = column[HIGH] - column[NEXT_LOW]
    if without_lowest > 0 and column[LOW] < column[NEXT_LOW] - _margin(column[COUNT], without_lowest):
        column[LOW] = column[NEXT_LOW]
        return True
    return False


@inline
def _tame_row(row: np.ndarray, new: bool, numeric: np.ndarray, columns: np.ndarray) -> None:
    """Put each wild feature of a row at the end of its range. A column that has been constant has no fence."""
    for k, j in enumerate(numeric):
        value = row[j]
        column = columns[k]
        if not abs(value) <= LARGEST:
            row[j] = np.nan
        elif column[LOW] < column[HIGH] and _is_beyond(column, value) and not (new and _has_precedent(column, value)):
            row[j] = min(max(value, column[LOW]), column[HIGH])
        elif new:
            _include(column, value)


@inline
def _framed(label: float, target: np.ndarray, frame: np.ndarray) -> float:
    """Let a label in, and return it in the target's frame; or NaN if it is wild."""
    if abs(label) > LARGEST or (_is_beyond(target, label) and not _has_precedent(target, label)):
        return np.nan
    _include(target, label)
    if math.isnan(frame[ORIGIN]):
        frame[ORIGIN] = label
    if frame[UNIT] == 0:
        frame[UNIT] = label - frame[ORIGIN]
    return (label - frame[ORIGIN]) / frame[UNIT] if frame[UNIT] else 0.0


@rehearsed_as(lambda events, *_: len(events[1]))
@kernel
def tame(
    events: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    numeric: np.ndarray,
    state: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    outputs: np.ndarray,
) -> int:
    """Change events in place to what the learner should see, and write to `outputs` what maps its answers back.

    Returns how many events were done. That is fewer than all if the learner has taken in a wild value among the first
    ones, and must start again before the next.
    """
    x, y, new, lags = events
    columns, target, frame, stream = state
    for t in range(len(y)):
        if new[t] and stream[SPOILED]:
            return t
        stream[ROWS] += new[t]
        stream[AGE] += new[t]
        half_span = (target[HIGH] - target[LOW]) / 2
        outputs[t, OUT_ORIGIN] = target[LOW] + half_span if math.isnan(frame[ORIGIN]) else frame[ORIGIN]
        outputs[t, OUT_UNIT] = frame[UNIT]
        outputs[t, OUT_LOW] = target[LOW] - half_span
        outputs[t, OUT_HIGH] = target[HIGH] + half_span
        _tame_row(x[t], new[t], numeric, columns)
        if new[t] and stream[ROWS] == FIRST_VALUES:
            for column in columns:
                stream[SPOILED] |= _review(column)
        if lags[t] >= stream[AGE] > 0:  # the label of a row from before the learner started again
            lags[t] = stream[AGE] - 1
            y[t] = np.nan
        if not math.isnan(y[t]):
            count = target[COUNT]
            y[t] = _framed(y[t], target, frame)
            if count < FIRST_VALUES and _review(target):
                stream[SPOILED] = 1
    return len(y)


@kernel
def map_back(predictions: np.ndarray, outputs: np.ndarray, out: np.ndarray) -> None:
    """Write predictions in the target's own unit, held to its range so far with half of that again on each side."""
    for t in range(len(predictions)):
        origin = outputs[t, OUT_ORIGIN]
        unit = outputs[t, OUT_UNIT]
        low = outputs[t, OUT_LOW]
        high = outputs[t, OUT_HIGH]
        answers = predictions[t]
        mapped = out[t]
        for i in range(len(answers)):
            value = origin + unit * answers[i]
            value = value if value == value else origin
            value = value if value > low else low
            mapped[i] = value if value < high else high
