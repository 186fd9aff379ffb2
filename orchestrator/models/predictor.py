"""Answering rows for `predict`, and learning from them, but not from one that would ruin the model."""

from collections.abc import Callable, Sequence

import numpy as np

from learners.targets import is_labelled
from orchestrator.models.encoding import Features
from orchestrator.models.trained import Answers, Trained, check_request
from orchestrator.models.wild_rows import WildRows, without
from orchestrator.streams.data import block_rows
from orchestrator.streams.tables.matching import MatchedRows
from orchestrator.streams.texts import texts_at

_AT_ONCE = (
    "This model's labels came late, but these rows do not say when theirs were known. So each is learned at once, and "
    "the scores here may flatter the model."
)


class Predictor:
    def __init__(
        self, trained: Trained, learn: bool, probabilities: bool, say: Callable[[str], None], level: float | None = None
    ) -> None:
        check_request(trained.encoder.schema.task, probabilities, level)
        self.trained = trained
        self.encoder = trained.encoder
        self.learn = learn
        self.probabilities = probabilities
        self.level = level  # of prediction intervals, if they are wanted
        self.say = say
        self.wild_rows = WildRows(trained)
        self.follows_clock = learn and bool(self.encoder.origin.times)
        self._said_at_once = False

    def warm_up(self) -> None:
        """Load the kernels, before a row waits for them."""
        self.trained.answer(np.zeros((1, len(self.encoder.schema.columns))), None, self.probabilities, self.level)

    def answer(self, matched: MatchedRows, place: Callable[[int], str], ids: Sequence[str | None] = ()) -> Answers:
        """Predict the rows, and learn them if that is wanted. Those with `ids` and no label then wait for one.

        `place` names a row, given its position.
        """
        x, y, texts, clock = matched
        if not self.learn:
            return self.trained.answer(x, None, self.probabilities, self.level, texts)
        blocks = []
        start = 0
        while start < len(x):
            if self._brings_a_late_label(x[start], y[start], ids[start] if ids else None):
                row = slice(start, start + 1)
                blocks.append(self.trained.answer(x[row], None, self.probabilities, self.level, texts_at(texts, row)))
                self.trained.feedback(str(ids[start]), y[row])
                start += 1
                continue
            tame_rows = self.wild_rows.rows_before_wild(x[start : start + min(4096, block_rows(x.shape[1]))])
            tame_rows = self._rows_to_known_id(ids[start : start + tame_rows], tame_rows)
            rows = slice(start, start + max(1, tame_rows))  # up to the next wild row, or just that one
            features = Features(x[rows], texts_at(texts, rows))
            ruinous = [] if tame_rows else self.wild_rows.ruinous_columns(features, y[rows])
            if not ruinous:
                blocks.append(self._learn(features, y[rows], clock[rows], ids[rows]))
            else:
                blocks.append(self.trained.answer(features.x, None, self.probabilities, self.level, features.texts))
                cause = self.wild_rows.cause(features, ruinous[0])
                if any(ids[rows]) and not is_labelled(y[start]):
                    self._learn(without(features, ruinous), y[rows], clock[rows], ids[rows])
                    self.say(f"{place(start)} waits for its label without one value: {cause}.")
                else:
                    self.say(f"{place(start)} is answered but not learned: {cause}.")
            start = rows.stop
        return Answers.joined(blocks)

    def _learn(self, rows: Features, y: np.ndarray, times: np.ndarray, ids: Sequence[str | None]) -> Answers:
        labelled = is_labelled(y)
        if any(ids):
            self.trained.await_labels(rows, [None if known else id for id, known in zip(ids, labelled, strict=True)])
        if times.shape[1]:
            answers = self.trained.answer_by_clock(rows, y, times, self.probabilities, self.level)
        else:
            answers = self.trained.answer(rows.x, y, self.probabilities, self.level, rows.texts)
        early = self.trained.held.at_once or (self.encoder.options.get("delay") and labelled.any())
        if early and not self._said_at_once:
            self._said_at_once = True
            self.say(_AT_ONCE)
        return answers

    def _brings_a_late_label(self, x: np.ndarray, y: np.ndarray, id: str | None) -> bool:
        """Whether a row waits under this id, and here comes again with its label, and the same values or none."""
        waiting = self.trained.waiting.rows.get(id or "")
        if waiting is None or not is_labelled(y):
            return False
        return bool(np.isnan(x).all()) or np.allclose(x, waiting.features.x[0], 1e-12, 0, equal_nan=True)

    def _rows_to_known_id(self, ids: Sequence[str | None], rows: int) -> int:
        """How many of the rows come before one, other than the first, whose id may be waiting by then."""
        met = set()
        for t, id in enumerate(ids):
            if t and id and (id in met or id in self.trained.waiting.rows):
                return t
            met.add(id)
        return rows
