"""The classic benchmark streams, after MOA's generators."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from learners.params import Param
from orchestrator.streams.data import Rows
from orchestrator.streams.generators.base import Generator, plain_schema, random_sources


class Rbf(Generator):
    """Gaussian clouds around centres that each have a class, and that may move and bounce inside the unit cube."""

    params = (
        Param("features", int, 10, "number of columns", low=1, high=10_000),
        Param("classes", int, 2, "number of classes", low=2, high=1_000),
        Param("centres", int, 50, "number of centres", low=1, high=10_000),
        Param("drift_speed", float, 0.0, "distance that each centre moves before each row", low=0, high=1),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        model, self._choices, self._directions, self._distances = random_sources(seed, 4)
        count = setting["centres"]
        features = setting["features"]
        self.schema = plain_schema(features, setting["classes"])
        self._centres = model.random((count, features))
        self._classes = model.integers(setting["classes"], size=count)
        self._spreads = model.random(count)
        weights = model.random(count).cumsum()
        self._thresholds = weights[:-1] / weights[-1]
        self._steps = setting["drift_speed"] * _unit(1 - model.random((count, features)))

    def sample(self, concepts: np.ndarray) -> Rows:
        count = len(concepts)
        chosen = np.searchsorted(self._thresholds, self._choices.random(count), side="right")
        x = _unit(self._directions.uniform(-1, 1, (count, self._centres.shape[1])))
        x *= (self._distances.standard_normal(count) * self._spreads[chosen])[:, None]
        centres = self._centres[chosen]
        if self._steps.all():
            centres = bounce(centres, self._steps[chosen], concepts[:, None] + 1.0)
        return x + centres, self._classes[chosen]


def bounce(start: np.ndarray, step: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Where a rising coordinate is after so many moves, if on leaving [0, 1] it is clamped and turns round."""
    since_top = moves - (np.floor((1 - start) / step) + 1)
    crossing = np.floor(1 / step) + 1
    phase = since_top - np.floor(since_top / (2 * crossing)) * (2 * crossing)
    bouncing = np.where(phase < crossing, 1 - phase * step, (phase - crossing) * step)
    return np.where(since_top < 0, start + moves * step, bouncing)


class Hyperplane(Generator):
    """Uniform points, in class 1 where w.x >= sum(w) / 2. The first weights may wander."""

    params = (
        Param("features", int, 10, "number of columns", low=1, high=10_000),
        Param("noise", float, 0.05, "share of labels that are flipped", low=0, high=1),
        Param("drift_speed", float, 0.0, "how far each drifting weight moves after each row", low=0, high=1),
        Param("drift_features", int, 2, "how many weights drift; all, if there are fewer", low=0),
        Param("reversal", float, 0.1, "chance that a drifting weight turns round after a row", low=0, high=1),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        model, self._points, self._flips, self._turns = random_sources(seed, 4)
        self.schema = plain_schema(setting["features"], 2)
        self._setting = setting
        self._weights = model.random(setting["features"])
        drifting = min(setting["drift_features"], setting["features"]) if setting["drift_speed"] else 0
        self._headings = np.ones((1, drifting), np.int64)
        self._moves = np.zeros((1, drifting), np.int64)  # whole steps, so that no rounding builds up

    def concepts(self, count: int) -> np.ndarray:
        """The weights at each of the next rows."""
        drifting = self._moves.shape[1]
        turns = np.where(self._turns.random((count, drifting)) < self._setting["reversal"], -1, 1)
        headings = np.vstack([self._headings, turns]).cumprod(axis=0)
        moves = np.vstack([self._moves, headings[:-1]]).cumsum(axis=0)
        self._headings = headings[-1:]
        self._moves = moves[-1:]
        weights = np.tile(self._weights, (count, 1))
        weights[:, :drifting] += self._setting["drift_speed"] * moves[:-1]
        return weights

    def sample(self, concepts: np.ndarray) -> Rows:
        x = self._points.random(concepts.shape)
        above = ((x - 0.5) * concepts).sum(axis=1) >= 0
        return x, above ^ (self._flips.random(len(x)) < self._setting["noise"])


class Led(Generator):
    """The seven segments of a displayed digit, some of them wrong, followed by random bits."""

    params = (
        Param("noise", float, 0.1, "chance that a segment is flipped", low=0, high=1),
        Param("irrelevant", int, 17, "number of random bits after the segments", low=0, high=10_000),
    )
    _DIGITS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._digits, self._flips = random_sources(seed, 2)
        self.schema = plain_schema(7 + setting["irrelevant"], 10, categories=("0", "1"))
        self._segments = np.array([[bit == "1" for bit in digit] for digit in self._DIGITS.split()])
        self._chances = np.repeat([setting["noise"], 0.5], [7, setting["irrelevant"]])

    def sample(self, concepts: np.ndarray) -> Rows:
        count = len(concepts)
        y = (10 * self._digits.random(count)).astype(int)
        x = self._flips.random((count, len(self._chances))) < self._chances
        x[:, :7] ^= self._segments[y]
        return x.astype(float), y


class Sea(Generator):
    """Three values in [0, 10), in class 0 where the first two add up to at most a threshold."""

    params = (
        Param("function", int, 1, "which threshold: 8, 9, 7 or 9.5", low=1, high=4),
        Param("noise", float, 0.1, "share of labels that are flipped", low=0, high=1),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._points, self._flips = random_sources(seed, 2)
        self.schema = plain_schema(3, 2)
        self._threshold = (8, 9, 7, 9.5)[setting["function"] - 1]
        self._noise = setting["noise"]

    def sample(self, concepts: np.ndarray) -> Rows:
        count = len(concepts)
        x = 10 * self._points.random((count, 3))
        above = x[:, 0] + x[:, 1] > self._threshold
        flipped = self._flips.random(count) < self._noise
        return x, above ^ flipped


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
