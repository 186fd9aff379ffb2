"""Scaling that is fixed by the first rows, and the hidden layer."""

from typing import Any

import numpy as np

from learners.features.encoding import OneHot
from learners.params import Setting
from learners.schema import Schema

WINDOW = 100  # rows that fix the scaling
CLIP = 8


class FrozenScaler:
    def __init__(self, schema: Schema, scale: str) -> None:
        self.scale, self.encode = scale, OneHot(schema)
        self.moments = np.zeros((0, schema.inputs))  # the means and deviations, once they are known

    @property
    def ready(self) -> bool:
        return len(self.moments) > 0

    def fit(self, x: np.ndarray) -> None:
        values = np.ma.masked_invalid(self.encode(x))
        variances = values.var(axis=0).filled(0)
        deviations = np.sqrt(np.full_like(variances, variances.mean()) if self.scale == "shared" else variances)
        self.moments = np.stack([values.mean(axis=0).filled(0), np.where(deviations > 1e-9, deviations, 1)])

    def transform(self, x: np.ndarray) -> np.ndarray:
        values, (means, deviations) = self.encode(x), self.moments
        values = np.where(np.isnan(values), means, values)
        return values if self.scale == "none" else np.clip((values - means) / deviations, -CLIP, CLIP)


class HiddenLayer:
    """A random sigmoid layer, of which any smaller one is the start. `xp` is NumPy or CuPy."""

    def __init__(self, xp: Any, setting: Setting, inputs: int, neurons: int, seed: int) -> None:
        table = np.random.default_rng((seed, 0)).uniform(-1, 1, (neurons, inputs + 1)) * (setting["gain"] / 2)
        self.xp, self.biases = xp, xp.asarray(table[:, -1].copy())
        self.weights = xp.asarray(np.ascontiguousarray(table[:, :-1].T) * np.sqrt(3 / inputs))

    def outputs(self, z: np.ndarray) -> Any:
        return 0.5 + 0.5 * self.xp.tanh(
            self.xp.asarray(z) @ self.weights + self.biases
        )  # a sigmoid that cannot overflow
