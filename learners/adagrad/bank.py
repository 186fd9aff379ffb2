"""The bank of `adagrad`. Its settings share the scaling, the words and the hashes."""

from collections.abc import Iterator, Sequence

import numpy as np

from learners.adagrad import hashed_weights, kernel, unit_count
from learners.bank import Chunk, State
from learners.features.scaler import Scaler
from learners.params import Setting
from learners.raw.calendar import hours_and_weekdays
from learners.raw.hashing import words_of
from learners.rows.model import reserve
from learners.schema import DATE, KEY, Schema
from learners.scores import SCORES_AT_ONCE, ScoringBank


class AdagradBank(ScoringBank):
    """AdaGrad (Duchi, Hazan and Singer, 2011) with the hashing trick (Weinberger and others, 2009).

    Numbers are standardised, and a missing one has an indicator. So has each category, key and word, and a date's hour
    and weekday. The scores are added to the log of the classes' counts, or to the mean of the labels.
    """

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        self.numeric = [j for j in schema.of_kind("") if not schema.sizes[j]]
        self.indicated = [j for j in schema.of_kind("", KEY) if schema.sizes[j] or schema.columns[j].kind]
        self.dates = schema.of_kind(DATE)
        self.scaler = Scaler(np.zeros(len(self.numeric), np.int64), "standard")
        self.units = unit_count(schema)
        dense = (1 + len(self.numeric)) * self.units
        sizes = [dense + hashed_weights(setting, schema) + self.units for setting in settings]
        self.tables = [reserve((size, 2), np.float32) for size in sizes]  # weights, and their squared gradients
        self.labels = np.zeros(max(schema.outputs, kernel.MOMENTS))  # the classes' counts, or the labels' moments

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray]]:
        widest = max(self.schema.outputs * len(self.settings), len(self.schema.columns))
        for events in chunk.pieces(SCORES_AT_ONCE // widest):
            piece = chunk[events]
            features = self._features(piece)
            y = piece.y.astype(float)
            scores = np.zeros((len(piece), self.schema.outputs, len(self.settings)))
            for i, (setting, table) in enumerate(zip(self.settings, self.tables, strict=True)):
                labels = self.labels.copy()
                rates = setting["learning_rate"], setting["learning_rate"] * setting["numbers"]
                rules = kernel.Rules(*rates, setting["fade"], self.units, not self.schema.classes)
                own = np.zeros(scores.shape[:2])
                kernel.advance(features, y, piece.labelled, rules, table, labels, np.zeros(self.schema.outputs), own)
                scores[:, :, i] = own
            self.labels = labels
            yield events, scores

    def statistics(self) -> list[np.ndarray]:
        return [self.scaler.statistics]

    def get_state(self) -> list[State]:
        shared = self.scaler.get_state() | {"labels": self.labels.copy()}
        used = [np.flatnonzero(table[:, kernel.SQUARES]) for table in self.tables]
        return [shared | {"used": rows, "table": table[rows]} for table, rows in zip(self.tables, used, strict=True)]

    def set_state(self, states: Sequence[State]) -> None:
        self.scaler.set_state(states[0])
        self.labels = states[0]["labels"].copy()
        self.tables = [reserve(table.shape, np.float32) for table in self.tables]
        for table, state in zip(self.tables, states, strict=True):
            table[state["used"]] = state["table"]

    def _features(self, chunk: Chunk) -> kernel.Features:
        numbers = chunk.x[:, self.numeric]
        values = chunk.x[:, self.indicated]
        if len(self.dates):
            values = np.hstack([values, *map(np.floor, hours_and_weekdays(chunk.x[:, self.dates]))])
        words = words_of(chunk, self.schema)
        missing = np.isnan(numbers)
        bounds = np.zeros(len(chunk) + 1, np.int64)
        hashes = np.empty(values.size + missing.sum() + len(words.hashes), np.int64)
        kernel.gather(np.ascontiguousarray(values), np.ascontiguousarray(missing), words, bounds, hashes)
        return kernel.Features(self.scaler.transform(np.ascontiguousarray(numbers), chunk.observed), bounds, hashes)
