"""The loan applicants of Agrawal, Imielinski and Swami (1993), as MOA generates them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from learners.params import Param
from learners.schema import Column, Schema
from orchestrator.streams.data import Rows
from orchestrator.streams.generators.base import Generator, numbered, random_sources

_NAMES = ("salary", "commission", "age", "elevel", "car", "zipcode", "hvalue", "hyears", "loan")
_CATEGORIES = {"elevel": numbered(5), "car": numbered(20), "zipcode": numbered(9)}
_NUMERIC = [0, 1, 2, 6, 7, 8]
# MOA clamps a perturbed house value to 135,000, a tenth of the largest. Its published scores depend on that.
_LOWS = np.array([20_000, 10_000, 20, 0, 1, 0])
_HIGHS = np.array([150_000, 75_000, 80, 135_000, 30, 500_000])


class Agrawal(Generator):
    """Nine facts about a person, in class 0 if one of ten rules accepts them."""

    params = (
        Param("function", int, 1, "which of the ten rules", low=1, high=10),
        Param("perturbation", float, 0.05, "share of its range by which a number may then move", low=0, high=1),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._people, self._moves = random_sources(seed, 2)
        self.schema = Schema(tuple(Column(name, _CATEGORIES.get(name)) for name in _NAMES), numbered(2))
        self._function = setting["function"]
        self._perturbation = setting["perturbation"]

    def sample(self, concepts: np.ndarray) -> Rows:
        x = self._people.random((len(concepts), 9))
        x = x * [130_000, 65_000, 61, 5, 20, 9, 1, 30, 500_000] + [20_000, 10_000, 20, 0, 0, 0, 0.5, 1, 0]
        x[:, [2, 3, 4, 5, 7]] //= 1
        paid = x[:, 0] < 75_000
        house = (9 - x[:, 5]) * 100_000
        x[:, 1] *= paid
        x[:, 6] *= house
        y = ~_accepts(self._function, x)
        if self._perturbation:
            spans = np.tile(_HIGHS - _LOWS, (len(x), 1))
            spans[:, 3] = house
            moves = self._perturbation * spans * self._moves.uniform(-1, 1, spans.shape)
            x[:, _NUMERIC] = (x[:, _NUMERIC] + moves).clip(_LOWS, _HIGHS)
            x[:, 1] *= paid
            x[:, [2, 7]] = x[:, [2, 7]].round()
        return x, y


def _accepts(function: int, x: np.ndarray) -> np.ndarray:
    salary, commission, age, elevel, _, _, hvalue, hyears, loan = x.T
    group = np.digitize(age, [40, 60])

    def within(value: np.ndarray, lows: list[int], span: int) -> np.ndarray:
        """Whether the value lies in the band of the person's age group. Bounds are in thousands."""
        low = np.array(lows)[group]
        return (low * 1_000 <= value) & (value <= (low + span) * 1_000)

    schooled = (np.array([0, 1, 2])[group] <= elevel) & (elevel <= np.array([1, 3, 4])[group])
    earning = within(salary, [50, 75, 25], 50)
    income = 2 * (salary + commission) / 3
    rules = (
        lambda: group != 1,
        lambda: earning,
        lambda: schooled,
        lambda: np.where(schooled, within(salary, [25, 50, 50], 50), earning),
        lambda: np.where(earning, within(loan, [100, 200, 300], 200), within(loan, [200, 300, 100], 200)),
        lambda: within(salary + commission, [50, 75, 25], 50),
        lambda: income - loan / 5 > 20_000,
        lambda: income - 5_000 * elevel > 20_000,
        lambda: income - 5_000 * elevel - loan / 5 > 10_000,
        lambda: income - 5_000 * elevel + hvalue * np.maximum(hyears - 20, 0) / 50 > 10_000,
    )
    return rules[function - 1]()
