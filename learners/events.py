"""Chunks of one event, made with no work on arrays, since a service makes two for each row."""

import numpy as np

from learners.bank import Chunk

_YES = np.ones(1, bool)
_NO = np.zeros(1, bool)


class _Event(Chunk):
    """An event that a running scaler takes in."""

    observed = _YES


def question(x: np.ndarray, no_label: np.ndarray, texts: np.ndarray | None) -> Chunk:
    """A row to answer as if it came next, and then to forget."""
    event = _Event(x, no_label, _NO, _YES, None, 0, texts, True)
    event.__dict__["labelled"] = _NO
    return event


def lesson(x: np.ndarray, y: np.ndarray, texts: np.ndarray | None) -> Chunk:
    """A new row that comes with its label."""
    event = _Event(x, y, _YES, _YES, None, 0, texts)
    event.__dict__["labelled"] = _YES
    return event
