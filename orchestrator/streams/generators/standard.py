"""The drifting streams of the papers on adaptive random forests and streaming random patches (Gomes et al.)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from learners.params import Param, defaults_of
from orchestrator.streams.data import Rows
from orchestrator.streams.generators.agrawal import Agrawal
from orchestrator.streams.generators.base import Generator, random_sources
from orchestrator.streams.generators.classic import LedDrift, Rbf, Sea

_ROWS = 1_000_000
_ABRUPT = 1 / 5_000  # a drift's width as a share of the rows between drifts: 50 of 250,000
_GRADUAL = 1 / 5
_TIMING = (
    Param("every", int, None, "rows between drifts; by default a quarter of the stream", low=1),
    Param("width", int, None, "about how many rows each drift takes", low=0),
)


class Succession(Generator):
    """Concepts of one generator in turn. Each gives way to the next along a sigmoid, as in MOA's ConceptDriftStream."""

    usual_rows = _ROWS
    base: ClassVar[type[Generator]]
    varied: ClassVar[str]  # the parameter in which the concepts differ
    values: ClassVar[tuple[int, ...]]
    width_share: ClassVar[float]

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._coins, seeds = random_sources(seed, 2, purpose=3)
        self._generators = [
            self.base({**setting, self.varied: value}, int(seeds.integers(2**62))) for value in self.values
        ]
        self.schema = self._generators[0].schema
        every = setting["every"] or max(1, setting["rows"] // len(self.values))
        self.drifts = [every * i for i in range(1, len(self.values))]
        self._width = round(every * self.width_share) if setting["width"] is None else setting["width"]

    def notices(self, rows: int) -> list[str]:
        unreached = [row for row in self.drifts if row >= rows]
        return [
            f"The stream ends before its drift at row {row:,}. Raise rows, or lower every." for row in unreached[:1]
        ]

    def concepts(self, count: int) -> np.ndarray:
        """The number of the concept that each of the next rows comes from."""
        distances = super().concepts(count)[:, None] - np.array(self.drifts)
        if self._width:
            chances = (1 + np.tanh(2 * distances / self._width)) / 2  # the sigmoid, in a form that cannot overflow
            passed = self._coins.random(distances.shape) < chances
        else:
            passed = distances >= 0
        return passed.cumprod(axis=1).sum(axis=1)

    def sample(self, concepts: np.ndarray) -> Rows:
        x = np.empty((len(concepts), len(self.schema.columns)))
        y = np.empty(len(concepts), int)
        for concept in np.unique(concepts):
            chosen = concepts == concept
            x[chosen], y[chosen] = self._generators[concept].draw(int(chosen.sum()))
        return x, y


def _succession(base: type[Generator], varied: str, values: tuple[int, ...], width_share: float) -> type[Generator]:
    params = (*(param for param in base.params if param.name != varied), *_TIMING)
    attributes = {"params": params, "base": base, "varied": varied, "values": values, "width_share": width_share}
    return type(f"{base.__name__}Succession", (Succession,), attributes)


def _moving_rbf(drift_speed: float) -> type[Generator]:
    defaults = defaults_of(Rbf.params) | {"classes": 5, "drift_speed": drift_speed}
    params = tuple(replace(param, default=defaults[param.name]) for param in Rbf.params)
    return type("MovingRbf", (Rbf,), {"params": params, "usual_rows": _ROWS})


STANDARD_STREAMS = {
    "sea-abrupt": _succession(Sea, "function", (1, 2, 1, 4), _ABRUPT),
    "sea-gradual": _succession(Sea, "function", (1, 2, 1, 4), _GRADUAL),
    "agrawal-abrupt": _succession(Agrawal, "function", (1, 2, 1, 4), _ABRUPT),
    "agrawal-gradual": _succession(Agrawal, "function", (1, 2, 1, 4), _GRADUAL),
    "led-abrupt": _succession(LedDrift, "drift_features", (1, 3, 5, 7), _ABRUPT),
    "led-gradual": _succession(LedDrift, "drift_features", (1, 3, 5, 7), _GRADUAL),
    "rbf-moderate": _moving_rbf(0.0001),
    "rbf-fast": _moving_rbf(0.001),
}
