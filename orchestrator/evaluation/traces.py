"""The series that learners record, summed up by bin so that their size does not grow with the stream."""

import numpy as np

from learners.bank import Record, State

_PREFIX = "trace_"
TOTAL, COUNT, FIRST = range(3)  # FIRST is the first row with a value other than 0, or infinity


class Traces:
    def __init__(self, settings: int, bin_starts: np.ndarray) -> None:
        self.settings = settings
        self.bin_starts = bin_starts
        self.series: dict[str, np.ndarray] = {}  # settings, bins, and the three figures above

    def add(self, record: Record, rows: np.ndarray) -> None:
        """`rows` tells how far the stream had come at each event of the chunk."""
        if record.name not in self.series:
            self.series[record.name] = blank(self.settings, len(self.bin_starts))
        table = self.series[record.name].T
        rows = rows[record.events]
        bins = np.searchsorted(self.bin_starts, rows, "right") - 1
        known = ~np.isnan(record.values)
        values = np.where(known, record.values, 0)
        np.add.at(table[TOTAL], bins, values)
        np.add.at(table[COUNT], bins, known)
        np.minimum.at(table[FIRST], bins, np.where(values != 0, rows[:, None], np.inf))

    def get_state(self) -> State:
        return {_PREFIX + name: table.copy() for name, table in self.series.items()}

    def set_state(self, state: State) -> None:
        self.series = {name: table.copy() for name, table in series_in(state).items()}


def blank(*shape: int) -> np.ndarray:
    return np.tile([0, 0, np.inf], (*shape, 1))


def series_in(arrays: State) -> State:
    return {name.removeprefix(_PREFIX): table for name, table in arrays.items() if name.startswith(_PREFIX)}
