"""Dividing the measured time of a row bank's models among its settings."""

from collections.abc import Iterator, Sequence

import numpy as np

from learners.compiled.clock import new_clock
from learners.rows.guest import Guest
from learners.rows.model import RowModel


class ModelTimes:
    """The seconds of each model at the top of a bank, and of each guest inside one, whose cost no estimate knows."""

    def __init__(self, roots: Sequence[RowModel], votes: np.ndarray) -> None:
        self.clock = new_clock()
        self.root_seconds = np.zeros(len(roots))  # which the bank's kernel adds to
        sizes = [len(root.votes) for root in roots]
        self.root_of = np.repeat(np.arange(len(roots)), sizes)  # for each output
        self.guests = [found for root in roots for found in _guests(root, votes, slice(0))]

    def take(self, costs: np.ndarray) -> np.ndarray:
        """Each output's seconds since the last call. Those of one model divide its time by their estimated `costs`."""
        guest_seconds = np.zeros(len(costs))
        for guest, outputs in self.guests:
            guest_seconds[outputs] += guest.stopwatch.take()[0] / len(guest_seconds[outputs])
        shared = np.maximum(self.root_seconds - np.bincount(self.root_of, guest_seconds), 0)
        self.root_seconds[:] = 0
        rates = shared / np.bincount(self.root_of, costs)
        return guest_seconds + costs * rates[self.root_of]


def _guests(model: RowModel, votes: np.ndarray, outputs: slice) -> Iterator[tuple[Guest, slice]]:
    """Each guest in a model, with the outputs that it serves: those it writes, or else those of the model around it."""
    if np.may_share_memory(model.votes, votes):
        first = (model.votes.ctypes.data - votes.ctypes.data) // votes[0].nbytes
        outputs = slice(first, first + len(model.votes))
    if isinstance(model, Guest):
        yield model, outputs
    for inner in model.inner:
        yield from _guests(inner, votes, outputs)
