"""The classic benchmark streams, after MOA's generators."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from learners.params import Param
from learners.schema import Column, Schema
from orchestrator.streams.data import Rows
from orchestrator.streams.generators.base import Generator, numbered, plain_schema, random_sources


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

    params: ClassVar[tuple[Param, ...]] = (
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


class LedDrift(Led):
    """LED whose first segments have changed places with the first random bits."""

    params = (
        Param("noise", float, 0.1, "chance that a segment is flipped", low=0, high=1),
        Param("irrelevant", int, 17, "number of random bits", low=7, high=10_000),
        Param("drift_features", int, 1, "how many segments have changed places", low=0, high=7),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        super().__init__(setting, seed)
        moved = np.arange(setting["drift_features"])
        self._order = np.arange(len(self.schema.columns))
        self._order[moved] = moved + 7
        self._order[moved + 7] = moved

    def sample(self, concepts: np.ndarray) -> Rows:
        x, y = super().sample(concepts)
        return x[:, self._order], y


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


class Stagger(Generator):
    """The size, colour and shape of a block, in class 1 if they fit one of Schlimmer and Granger's (1986) concepts."""

    params = (
        Param("function", int, 1, "small and red; green or a circle; or medium or large", low=1, high=3),
        Param("noise", float, 0.0, "share of labels that are flipped", low=0, high=1),
    )
    _COLUMNS = (
        Column("size", ("small", "medium", "large")),
        Column("color", ("red", "blue", "green")),
        Column("shape", ("circle", "square", "triangle")),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._blocks, self._flips = random_sources(seed, 2)
        self.schema = Schema(self._COLUMNS, numbered(2))
        self._function = setting["function"]
        self._noise = setting["noise"]

    def sample(self, concepts: np.ndarray) -> Rows:
        x = np.floor(3 * self._blocks.random((len(concepts), 3)))
        size, color, shape = x.T
        rules = (size == 0) & (color == 0), (color == 2) | (shape == 0), size > 0
        flipped = self._flips.random(len(x)) < self._noise
        return x, rules[self._function - 1] ^ flipped


class Sine(Generator):
    """Uniform points, in the class of the side of a sine curve on which the first two values lie (Gama et al. 2004)."""

    params = (
        Param("function", int, 1, "SINE1, its reverse, SINE2 or its reverse", low=1, high=4),
        Param("irrelevant", int, 2, "number of further uniform values", low=0, high=10_000),
        Param("noise", float, 0.0, "share of labels that are flipped", low=0, high=1),
    )

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._points, self._flips = random_sources(seed, 2)
        self.schema = plain_schema(2 + setting["irrelevant"], 2)
        self._function = setting["function"]
        self._noise = setting["noise"]

    def sample(self, concepts: np.ndarray) -> Rows:
        x = self._points.random((len(concepts), len(self.schema.columns)))
        curve = np.sin(x[:, 0]) if self._function <= 2 else 0.5 + 0.3 * np.sin(3 * np.pi * x[:, 0])
        above = x[:, 1] >= curve
        reverse = self._function % 2 == 0
        flipped = self._flips.random(len(x)) < self._noise
        return x, above ^ reverse ^ flipped


class Waveform(Generator):
    """A random blend of two of three triangular waves, with normal noise, in the class of the pair (Breiman, 1984)."""

    params = (Param("irrelevant", int, 0, "number of further columns of noise; 19 is usual", low=0, high=10_000),)
    _PEAKS = (6, 14, 10)
    _PAIRS = ((0, 1), (0, 2), (1, 2))

    def __init__(self, setting: Mapping[str, Any], seed: int) -> None:
        self._blends, self._errors = random_sources(seed, 2)
        self.schema = plain_schema(21 + setting["irrelevant"], 3)
        distances = np.abs(np.arange(len(self.schema.columns)) - np.array(self._PEAKS)[:, None])
        self._waves = np.maximum(6 - distances, 0)

    def sample(self, concepts: np.ndarray) -> Rows:
        choices, shares = self._blends.random((len(concepts), 2)).T
        y = (3 * choices).astype(int)
        first, second = self._waves[np.array(self._PAIRS)[y].T]
        x = shares[:, None] * first + (1 - shares[:, None]) * second
        return x + self._errors.standard_normal(x.shape), y


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
