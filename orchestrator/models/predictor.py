"""Answering rows for `predict`, and learning from them, but not from one that would ruin the model."""

import copy
from collections.abc import Callable

import numpy as np

from orchestrator.models.extent import excess
from orchestrator.models.model import Model
from orchestrator.streams.data import block_rows

WILD, ABSURD = 100, 1e6  # times the size of a feature's values so far
PATIENCE = 20  # rows that are passed over, after which values that are not absurd count as real
PROBES, RUINED = 200, 0.1  # made-up ordinary rows, and the share of their answers that one row must not change

Answers = tuple[np.ndarray, np.ndarray]  # the positions of the classes, and the probabilities if those are wanted


class Predictor:
    def __init__(self, model: Model, learn: bool, probabilities: bool, say: Callable[[str], None]) -> None:
        assert model._fitted
        self.model, self.encoder = model, model._fitted[0]
        self.learn, self.probabilities, self.say = learn, probabilities, say
        self.passed_over = 0

    def warm_up(self) -> None:
        """Load the kernels, before a row waits for them."""
        self._steps(np.zeros((1, len(self.encoder.schema.columns))), None)

    def answer(self, x: np.ndarray, y: np.ndarray, place: Callable[[int], str]) -> Answers:
        """`place` names a row, given its position."""
        if not self.learn:
            return self._steps(x, None)
        blocks, start = [], 0
        while start < len(x):
            times = excess(x[start : start + min(4096, block_rows(x.shape[1]))], self.model._extent)
            wild = times.max(axis=1) > (WILD if self.passed_over < PATIENCE else ABSURD)
            stop = start + max(1, int(np.append(wild, True).argmax()))
            ruinous = wild[0] and self._ruins(x[start:stop], y[start:stop], times[0] > WILD)
            blocks.append(self._steps(x[start:stop], None if ruinous else y[start:stop]))
            if ruinous:
                self._pass_over(place(start), x[start], int(times[0].argmax()))
            start = stop
        return np.concatenate([one for one, _ in blocks]), np.vstack([shares for _, shares in blocks])

    def _steps(self, x: np.ndarray, y: np.ndarray | None) -> Answers:
        if self.probabilities:
            return self.model._forecast(x, y)
        return np.concatenate(list(self.model._steps(x, y))), np.empty((len(x), 0))

    def _ruins(self, row: np.ndarray, label: np.ndarray, wild: np.ndarray) -> bool:
        """Whether learning a row makes the model diverge, or answer otherwise than without the row's wild values."""
        answers = []
        for values in row, np.where(wild, np.nan, row):
            trial = copy.copy(self.model)
            list(trial._steps(values, label))
            if values is row and diverged(trial):
                return True
            answers.append(np.concatenate(list(trial._steps(self._probes(), None))))
        return bool((answers[0] != answers[1]).mean() > RUINED)

    def _probes(self) -> np.ndarray:
        """Rows spread evenly over the values that the model has seen."""
        sizes = np.array(self.encoder.schema.sizes)
        shares = np.random.default_rng(0).random((PROBES, len(sizes)))
        low, high = np.full((2, len(sizes)), np.nan) if self.model._extent is None else self.model._extent
        return np.where(sizes, np.floor(shares * sizes), low * (1 - shares) + high * shares)

    def _pass_over(self, place: str, row: np.ndarray, column: int) -> None:
        self.passed_over += 1
        name = self.encoder.schema.columns[column].name
        self.say(f"{place} is answered but not learned: {row[column]:g} in column {name!r} would ruin the model.")


def diverged(model: Model) -> bool:
    assert model._fitted
    return bool(model._fitted[1].diverged().any())
