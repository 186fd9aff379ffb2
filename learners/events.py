"""Chunks of one event, made with no work on arrays, since a service makes two for each row."""

import numpy as np

from learners.bank import Chunk

_YES = np.ones(1, bool)
_NO = np.zeros(1, bool)


class _Event(Chunk):
    """An event that a running scaler takes in."""

    observed = _YES
    asked = _YES

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, texts: np.ndarray | None, is_lesson: bool) -> Chunk:
        event = object.__new__(cls)  # a frozen dataclass sets its fields slowly
        flag = _YES if is_lesson else _NO
        vars(event).update(x=x, y=y, texts=texts, new=flag, labelled=flag, tentative=not is_lesson)
        return event


def question(x: np.ndarray, no_label: np.ndarray, texts: np.ndarray | None) -> Chunk:
    """A row to answer as if it came next, and then to forget."""
    return _Event.of(x, no_label, texts, is_lesson=False)


def lesson(x: np.ndarray, y: np.ndarray, texts: np.ndarray | None) -> Chunk:
    """A new row that comes with its label."""
    return _Event.of(x, y, texts, is_lesson=True)
