"""Rows written as pairs of a column and a value, taken apart by pyarrow a chunk at a time."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Entries(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    values: pa.Array  # as text

    @classmethod
    def of(cls, pairs: pa.ListArray, mark: str) -> "Entries":
        """Take each row's list of pairs apart. A pair is empty, or a whole number, `mark` and a value."""
        flat = pairs.flatten()
        rows = pairs.value_parent_indices()
        filled = pc.not_equal(flat, "")
        halves = pc.split_pattern(flat.filter(filled), mark, max_splits=1)
        columns = pc.list_element(halves, 0).cast(pa.int64()).to_numpy()
        return cls(rows.filter(filled).to_numpy(), columns, pc.list_element(halves, 1))

    def first_repeat(self) -> int | None:
        """The position of an entry whose row has already named its column, if there is one."""
        keys = self.rows << 32 | self.columns
        if (np.diff(keys) > 0).all():
            return None
        order = np.argsort(keys, kind="stable")
        repeats = order[1:][np.diff(keys[order]) == 0]
        return int(repeats.min()) if len(repeats) else None
