"""Friedman's (1991) regression problem, with the drifts of Ikonomovska, Gama and Džeroski (2011) as River has them.

`drift` is one of these, and `at` lists the rows of its changes:

- `"local"`: Local, expanding and abrupt. Two regions get other functions: 1.6% of the rows, then 5.4%, then 18%. By
  default at 25,000, 50,000 and 75,000.
- `"recurring"`: Global and abrupt. The function takes other columns, and then the first ones again. By default at
  50,000 and 75,000.
- `"gradual"`: Global and slow. It takes other columns twice. For `width` rows after each change, the old and the new
  function are equally likely. By default at 50,000 and 75,000.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from learners.errors import InputError
from learners.params import Param
from learners.schema import REGRESSION, Column, Schema
from orchestrator.streams.data import Rows
from orchestrator.streams.generators.base import Generator, random_sources
from orchestrator.streams.options import RowNumbers

_OWNER = "The generator 'friedman'"
_FEATURES = 10
_USUAL_ROWS = {
    "none": [],
    "local": [25_000, 50_000, 75_000],
    "recurring": [50_000, 75_000],
    "gradual": [50_000, 75_000],
}
_FIRST = (0, 1, 2, 3, 4)
_COLUMNS = {  # that the function takes, for each concept in turn
    "recurring": np.array([_FIRST, (3, 5, 1, 0, 2), _FIRST]),
    "gradual": np.array([_FIRST, (3, 4, 1, 0, 2), (1, 4, 3, 2, 0)]),
}


class Friedman(Generator):
    """Ten uniform values, of which five give the number 10 sin(pi x0 x1) + 20 (x2 - 0.5)^2 + 10 x3 + 5 x4."""

    params = (
        Param("noise", float, 1.0, "standard deviation of the normal noise on the target", low=0, high=1e6),
        Param("drift", str, "none", "how the function changes", choices=tuple(_USUAL_ROWS)),
        RowNumbers("at", int, None, "the rows of the changes: three for local drift, and else two", low=1),
        Param("width", int, 10_000, "rows after each gradual change in which both functions are as likely", low=0),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._points, self._errors, self._coins = random_sources(seed, 3)
        self.schema = Schema(tuple(Column(f"x{i}") for i in range(_FEATURES)), (), task=REGRESSION)
        self._noise = setting["noise"]
        self._drift = setting["drift"]
        self._width = setting["width"]
        self.drifts = _USUAL_ROWS[self._drift] if setting["at"] is None else setting["at"]
        self._check_drifts()

    def notices(self, rows: int) -> list[str]:
        unreached = [row for row in self.drifts if row >= rows]
        return [f"It ends before its drift at row {row:,}. Raise rows, or set at." for row in unreached[:1]]

    def sample(self, concepts: np.ndarray) -> Rows:
        x = self._points.random((len(concepts), _FEATURES))
        changes = np.searchsorted(self.drifts, concepts, "right")  # that each row comes after
        if self._drift == "gradual":
            in_transition = (changes > 0) & (concepts < np.take(self.drifts, changes - 1) + self._width)
            changes -= in_transition & (self._coins.random(len(concepts)) < 0.5)
        if self._drift in _COLUMNS:
            y = _friedman(np.take_along_axis(x, _COLUMNS[self._drift][changes], axis=1))
        else:
            y = _changed_locally(x, changes)
        return x, y + self._noise * self._errors.standard_normal(len(concepts))

    def _check_drifts(self) -> None:
        needed = len(_USUAL_ROWS[self._drift])
        if self.drifts and not needed:
            raise InputError(f'{_OWNER}: at needs a drift. Set drift to "local", "recurring" or "gradual".')
        if len(self.drifts) != needed:
            raise InputError(
                f"{_OWNER}: {self._drift} drift changes {needed} times. Give {needed} distinct rows as at."
            )
        gap = self.drifts[1] - self.drifts[0] if self._drift == "gradual" else self._width
        if self._width > gap:
            raise InputError(
                f"{_OWNER}: width is {self._width:,}, but the changes are {gap:,} rows apart. Set a smaller width."
            )


def _friedman(x: np.ndarray) -> np.ndarray:
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


def _changed_locally(x: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Two regions get other functions at the first change. At each further one they lose a bound, and so expand."""
    x0, x1, x2, x3, x4 = x.T[:5]
    in_first = (x1 < 0.3) & (x2 < 0.3) & ((x3 > 0.7) | (changes > 2)) & ((x4 < 0.3) | (changes > 1))
    in_second = (x1 > 0.7) & (x2 > 0.7) & ((x3 < 0.3) | (changes > 2)) & ((x4 > 0.7) | (changes > 1))
    first = 10 * x0 * x1 + 20 * (x2 - 0.5) + 10 * x3 + 5 * x4
    second = 10 * np.cos(x0 * x1) + 20 * (x2 - 0.5) + np.exp(x3) + 5 * x4**2
    return np.select([in_first & (changes > 0), in_second & (changes > 0)], [first, second], _friedman(x))
