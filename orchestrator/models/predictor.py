"""Answering rows for `predict`, and learning from them, but not from one that would ruin the model."""

from collections.abc import Callable, Sequence

import numpy as np

from learners.targets import is_labelled
from orchestrator.models.encoding import Features
from orchestrator.models.extent import excess
from orchestrator.models.trained import Answers, Trained, check_request
from orchestrator.streams.data import block_rows
from orchestrator.streams.tables.matching import MatchedRows
from orchestrator.streams.texts import OPEN_KINDS, Texts, texts_at

WILD = 100  # times the size of a feature's values so far
ABSURD = 1e6
PATIENCE = 20  # rows that are passed over, after which values that are not absurd count as real
PROBES = 200  # made-up ordinary rows
RUINED = 0.1  # the share of their answers that one row must not change
USUAL = 0.9  # the level of the interval that a number must leave to count as changed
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
        self.passed_over = 0
        self.follows_clock = learn and bool(self.encoder.origin.times)
        self._said_at_once = False
        self._sizeless = [j for j, column in enumerate(self.encoder.schema.columns) if column.kind]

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
            times = excess(x[start : start + min(4096, block_rows(x.shape[1]))], self.trained.extent)
            times[:, self._sizeless] = 0
            wild = times.max(axis=1) > (WILD if self.passed_over < PATIENCE else ABSURD)
            tame_rows = int(np.append(wild, True).argmax())
            tame_rows = self._rows_to_known_id(ids[start : start + tame_rows], tame_rows)
            rows = slice(start, start + max(1, tame_rows))  # up to the next wild row, or just that one
            written = texts_at(texts, rows)
            ruinous = wild[0] and self._ruins(x[rows], y[rows], written, times[0] > WILD)
            if ruinous:
                blocks.append(self.trained.answer(x[rows], None, self.probabilities, self.level, written))
                self._pass_over(place(start), x[start], int(times[0].argmax()))
            else:
                blocks.append(self._learn(Features(x[rows], written), y[rows], clock[rows], ids[rows]))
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
        sizes = np.array(self.encoder.schema.sizes)
        shares = np.random.default_rng(0).random((PROBES, len(sizes)))
        low, high = np.full((2, len(sizes)), np.nan) if self.trained.extent is None else self.trained.extent
        probes = np.where(sizes, np.floor(shares * sizes), low * (1 - shares) + high * shares)
        probes[:, self.encoder.schema.of_kind(*OPEN_KINDS)] = np.nan
        return probes

    def _pass_over(self, place: str, row: np.ndarray, column: int) -> None:
        self.passed_over += 1
        name = self.encoder.schema.columns[column].name
        self.say(f"{place} is answered but not learned: {row[column]:g} in column {name!r} would ruin the model.")
