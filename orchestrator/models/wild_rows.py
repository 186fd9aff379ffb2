"""Finding the rows whose values are so large that learning them would ruin a model in service.

A row with a value over 100 times as large as any before is first tried on a copy. If it would change a tenth of the
answers to ordinary rows, or move so many numbers out of their 90% intervals, it is answered but not learned, with a
message. After 20 such rows the new size counts as real, up to a million times. A model that has diverged is never
saved.
"""

import numpy as np

from learners.targets import is_labelled
from orchestrator.models.encoding import Features
from orchestrator.models.extent import excess, is_within
from orchestrator.models.trained import Trained
from orchestrator.streams.texts import OPEN_KINDS, Texts

WILD = 100  # times the size of a feature's values so far
ABSURD = 1e6
PATIENCE = 20  # rows that are passed over, after which values that are not absurd count as real
PROBES = 200  # made-up ordinary rows
RUINED = 0.1  # the share of their answers that one row must not change
USUAL = 0.9  # the level of the interval that a number must leave to count as changed


class WildRows:
    """Tries each wild row on a copy of the model."""

    def __init__(self, trained: Trained) -> None:
        self.trained = trained
        self.passed_over = 0
        self._sizeless = [j for j, column in enumerate(trained.encoder.schema.columns) if column.kind]

    def rows_before_wild(self, x: np.ndarray) -> int:
        """How many of these next rows come before the first with a wild value."""
        wild = self._excess(x).max(axis=1) > (WILD if self.passed_over < PATIENCE else ABSURD)
        return int(np.append(wild, True).argmax())

    def ruinous_columns(self, row: Features, label: np.ndarray) -> list[int]:
        """The columns of a row's wild values, the wildest first, if learning them would ruin the model.

        A row without a label is tried with the model's own answer.
        """
        extent = self.trained.extent
        if extent is not None and is_within(row.x, extent, WILD):
            return []
        if self.rows_before_wild(row.x):
            return []
        if not is_labelled(label).all():
            label = self.trained.answer(row.x, texts=row.texts).predictions
        times = self._excess(row.x)[0]
        if not self._ruins(row.x, label, row.texts, times > WILD):
            return []
        self.passed_over += 1
        return [j for j in np.argsort(-times).tolist() if times[j] > WILD]

    def cause(self, row: Features, column: int) -> str:
        name = self.trained.encoder.schema.columns[column].name
        return f"{row.x[0, column]:g} in column {name!r} would ruin the model"

    def _excess(self, x: np.ndarray) -> np.ndarray:
        times = excess(x, self.trained.extent)
        times[:, self._sizeless] = 0
        return times

    def _ruins(self, row: np.ndarray, label: np.ndarray, texts: Texts, wild: np.ndarray) -> bool:
        """Whether learning a row makes the model diverge, or answer otherwise than without the row's wild values."""
        with_wild = self._after(row, label, texts)
        if with_wild.diverged:
            return True
        without = self._after(np.where(wild, np.nan, row), label, texts)
        probes = self._probes()
        predictions = with_wild.answer(probes).predictions
        if without.conformal:
            lower, upper = without.answer(probes, level=USUAL).bounds.T
            kept = (lower <= predictions) & (predictions <= upper)
        else:
            kept = predictions == without.answer(probes).predictions
        return bool(np.mean(~kept) > RUINED)

    def _after(self, row: np.ndarray, label: np.ndarray, texts: Texts) -> Trained:
        """A copy of the model that has learned this row."""
        trial = self.trained.copy()
        trial.answer(row, label, texts=texts)
        return trial

    def _probes(self) -> np.ndarray:
        """Rows spread evenly over the values that the model has seen."""
        sizes = np.array(self.trained.encoder.schema.sizes)
        shares = np.random.default_rng(0).random((PROBES, len(sizes)))
        low, high = np.full((2, len(sizes)), np.nan) if self.trained.extent is None else self.trained.extent
        probes = np.where(sizes, np.floor(shares * sizes), low * (1 - shares) + high * shares)
        probes[:, self.trained.encoder.schema.of_kind(*OPEN_KINDS)] = np.nan
        return probes


def without(row: Features, columns: list[int]) -> Features:
    """The row with these values missing."""
    x = row.x.copy()
    x[0, columns] = np.nan
    return Features(x, row.texts)
