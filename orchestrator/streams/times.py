"""When a stream's labels come, if they come by the clock."""

import heapq
import re
from typing import NamedTuple

import numpy as np

from learners.errors import InputError
from learners.targets import is_labelled
from orchestrator.streams.data import StreamData

_SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
DURATION = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_SECONDS)})", re.IGNORECASE)
_MICROSECONDS = 86_400e6  # in a day
_MOST_DISORDER = 1 / 20  # of the time that a stream spans
_PATIENCE = 2  # times the longest wait so far, after which a missing label is taken never to come
_BLOCK = 65_536  # rows


class LabelTimes(NamedTuple):
    """For each row of a stream."""

    due: np.ndarray  # when its label is known
    before: np.ndarray  # the row before which it comes; the number of rows if it is still to come; 0 if it never will


def rises(times: np.ndarray) -> bool:
    """Whether times that are all known are in order, but for a little."""
    reached = np.maximum.accumulate(times)
    return bool(len(times)) and (reached - times).max() <= (reached[-1] - reached[0]) * _MOST_DISORDER


def label_times(data: StreamData, label_after: str | float | None) -> LabelTimes:
    """A label is due at its `label_time`, or else `label_after` its row's time, and comes once a row has that time."""
    times = _column(data, "time")
    _check_order(data, times)
    due = np.full(data.rows, np.nan)
    if label_after is not None:
        due = _with_next_known(times) + _in_units_of_time(data, label_after)
    labelled = is_labelled(data.y)
    if "label_time" in data.details:
        known_at = _column(data, "label_time")
        _check_label_times(data, labelled & np.isnan(known_at), label_after)
        due = np.where(np.isnan(known_at), due, known_at)
    due[np.isnan(due) | ~labelled] = np.inf
    before = _first_rows_to_reach(times, due)
    waits = (due - times)[np.isfinite(due - times)]
    patience = _PATIENCE * waits.max() if len(waits) else np.inf
    before[~labelled & (times < np.nanmax(times) - patience)] = 0
    return LabelTimes(due, before)


def early_labels(data: StreamData) -> list[str]:
    """A sentence on the labels that are said to be known before their rows, if there are any."""
    if "label_time" not in data.details or data.details["label_time_is_date"] != data.details["time_is_date"]:
        return []
    early = np.count_nonzero(_column(data, "label_time") < _column(data, "time"))
    if not early:
        return []
    return [
        f"In {early:,} rows, {data.details['label_time']!r} is before {data.details['time']!r}, so their labels come "
        "at once. Check that the two are not swapped, and have the same time zone and precision."
    ]


def _first_rows_to_reach(times: np.ndarray, due: np.ndarray) -> np.ndarray:
    """For each row, the first later one whose time is at least its `due`, or else the number of rows."""
    if (times[1:] >= times[:-1]).all():
        return np.maximum(np.searchsorted(times, due), np.arange(1, len(times) + 1))
    found = np.full(len(times), len(times))
    waiting: list[tuple[float, int]] = []
    for start in range(0, len(times), _BLOCK):
        block = slice(start, start + _BLOCK)
        for row, (now, own_due) in enumerate(zip(times[block].tolist(), due[block].tolist(), strict=True), start):
            while waiting and waiting[0][0] <= now:
                found[heapq.heappop(waiting)[1]] = row
            if own_due < np.inf:
                heapq.heappush(waiting, (own_due, row))
    return found


def _column(data: StreamData, role: str) -> np.ndarray:
    """Numbers as they are, and dates as whole microseconds, whose sums have no round-off."""
    values = data.beside(role).to_numpy()
    return in_microseconds(values) if data.details["time_is_date"] else values


def in_microseconds(days: np.ndarray) -> np.ndarray:
    return np.rint(days * _MICROSECONDS)


def wait_of(label_after: str | float) -> float:
    """A duration in microseconds, or a plain number as it is."""
    duration = DURATION.fullmatch(str(label_after))
    if duration:
        return round(float(duration[1]) * _SECONDS[duration[2].lower()] * 1e6)
    return float(label_after)


def _with_next_known(times: np.ndarray) -> np.ndarray:
    """A missing time is that of the next row that has one, so that no label comes early."""
    known = np.flatnonzero(~np.isnan(times))
    return np.append(times[known], np.nan)[np.searchsorted(known, np.arange(len(times)))]


def _in_units_of_time(data: StreamData, label_after: str | float) -> float:
    column = f"{data.source}: Column {data.details['time']!r}"
    duration = DURATION.fullmatch(str(label_after))
    if data.details["time_is_date"] and not duration:
        raise InputError(f"{column} holds dates, so label_after needs a unit, as in '{label_after}d' or '2h'.")
    if duration and not data.details["time_is_date"]:
        raise InputError(f"{column} holds no dates. Give label_after as a number in its unit, or set date_format.")
    return wait_of(label_after)


def _check_order(data: StreamData, times: np.ndarray) -> None:
    known = np.flatnonzero(~np.isnan(times))
    column = f"{data.source}: Column {data.details['time']!r}"
    if not len(known):
        raise InputError(f"{column} is empty, so labels cannot come by the clock. Name another in time.")
    if not rises(times[known]):
        latest = np.maximum.accumulate(times[known])
        behind = int(np.argmax(latest - times[known]))
        ahead = int(np.argmax(latest == latest[behind]))
        raise InputError(
            f"{column} does not rise: row {known[behind] + 1:,} is long before row {known[ahead] + 1:,}. "
            "Labels come by this clock, so sort the rows by it, or correct that time."
        )


def _check_label_times(data: StreamData, lacking: np.ndarray, label_after: str | float | None) -> None:
    column = f"{data.source}: Column {data.details['label_time']!r}"
    is_empty = np.isnan(_column(data, "label_time")).all()
    if not is_empty and data.details["label_time_is_date"] != data.details["time_is_date"]:
        raise InputError(
            f"{column} and {data.details['time']!r} must both hold dates, or both numbers. "
            "label_time says when each label became known, and label_after how long all of them take."
        )
    if lacking.any() and label_after is None:
        raise InputError(
            f"{column} is empty in {int(lacking.sum()):,} rows that have a label, first in row "
            f"{int(np.argmax(lacking)) + 1:,}. Fill it in, or say with label_after how long such labels take."
        )
