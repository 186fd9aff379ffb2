"""The memo of a model's latest vote, which spares `learn` from voting again on the row that was just predicted.

A model keeps what it needs of the vote in arrays of its own, and the memo says which row those are valid for. It has an
entry for each instance, or just one where all instances vote into the same scratch arrays. An entry may also name the
subject of the vote: the node of a tree, or the instance that last used the shared arrays.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from learners.compiled.jit import inline
from learners.params import Setting
from learners.rows.model import BATCH, Placement, RowModel, prepare_inner

STAMP, SUBJECT = range(2)  # of an entry. No two rows have the same stamp, and none has 0.
SHARED_ENTRY = 0  # the only entry of a shared memo


class MemoModel(RowModel):
    """A row model that remembers which row it last voted on. The memo is no part of its state."""

    clock: np.ndarray  # the stamp of the batch's first row
    memo: np.ndarray  # entries, 2
    shares_memo = False  # whether all instances have one entry

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        super().__init__(settings, placement)
        self.clock = np.zeros(1, np.int64)
        self.memo = np.zeros((1, 2), np.int64) if self.shares_memo else self.pool(2, dtype=np.int64)

    def prepare(self, rows: int) -> None:
        start_batch(self)
        prepare_inner(self, rows)


@inline
def start_batch(model: Any) -> None:
    """Give the rows new stamps, which puts every entry out of date."""
    model.clock[0] += BATCH


@inline
def remember_vote(model: Any, entry: int, t: int, subject: int = 0) -> None:
    """Note that the model's arrays now hold its vote on row t."""
    model.memo[entry, STAMP] = model.clock[0] + t
    model.memo[entry, SUBJECT] = subject


@inline
def remembers_vote(model: Any, entry: int, t: int, subject: int = 0) -> bool:
    """Whether the model's arrays still hold its vote on row t."""
    return model.memo[entry, STAMP] == model.clock[0] + t and model.memo[entry, SUBJECT] == subject


@inline
def subject_of_vote(model: Any, entry: int, t: int, default: int) -> int:
    """The subject of the model's vote on row t, or the default if it does not remember one."""
    return model.memo[entry, SUBJECT] if model.memo[entry, STAMP] == model.clock[0] + t else default


@inline
def forget_vote(model: Any, entry: int) -> None:
    """Note that the model has changed, and so might vote otherwise."""
    model.memo[entry, STAMP] = 0
