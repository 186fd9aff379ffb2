"""One setting with all that it has learned. It works on rows that have been read as numbers."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from learners.bank import Chunk, Forecast, RevisableBank, State, prefixed, unprefixed
from learners.errors import InputError
from learners.events import lesson, question
from learners.params import Setting
from learners.plugins import Plugin, plugins_in, remember
from learners.registry import learner_of
from learners.scores import ScoringBank
from learners.targets import is_labelled, no_label, target_type
from learners.tasks import find_task
from orchestrator.evaluation.conformal import Conformal, bounds
from orchestrator.evaluation.decisions import cheapest, cost_table
from orchestrator.evaluation.schedule import Arrivals, Schedule, Timetable, late_events
from orchestrator.files import check_destination
from orchestrator.models import storage
from orchestrator.models.encoding import Encoder, Features
from orchestrator.models.extent import extent_of
from orchestrator.models.held import HeldLabels
from orchestrator.models.single_rows import SingleRows
from orchestrator.models.waiting import MOST_LAG, Waiting, WaitingRow, not_waiting
from orchestrator.streams.data import block_rows
from orchestrator.streams.paths import inputs_of
from orchestrator.streams.texts import Texts, text_count

_MOST_ROWS = 8192  # in a chunk
_HELD = "held."
_YES = np.ones(1, bool)
_NO = np.zeros(1, bool)


class Answers(NamedTuple):
    predictions: np.ndarray  # one for each row; a class is its position
    probabilities: np.ndarray  # rows by classes, or by none unless they were asked for
    bounds: np.ndarray  # of prediction intervals: rows by lower and upper, or by none

    @classmethod
    def joined(cls, blocks: Sequence["Answers"]) -> "Answers":
        if len(blocks) == 1:
            return blocks[0]
        return cls(*(np.concatenate(arrays) for arrays in zip(*blocks, strict=True)))


def check_request(task: str, probabilities: bool = False, level: float | None = None) -> None:
    """Refuse probabilities of numbers, and intervals of classes."""
    if probabilities and find_task(task).numeric:
        raise InputError("This model predicts numbers, which have no probabilities. Ask for an interval instead.")
    if level is not None and not find_task(task).numeric:
        raise InputError("This model predicts classes, which have no intervals. Ask for probabilities instead.")


class Trained:
    """`plugins` are the user's learners in the setting, whose names may since have come to stand for others."""

    def __init__(self, setting: Setting, seed: int, encoder: Encoder, plugins: Sequence[Plugin] | None = None) -> None:
        self.setting = setting
        self.seed = seed
        self.plugins = plugins_in([setting]) if plugins is None else plugins
        self.rows = 0  # that it has seen
        self.extent: np.ndarray | None = None  # of those rows, unscaled
        remember(*self.plugins)
        learner = learner_of(setting)
        takes_words = isinstance(learner, Plugin) and learner.takes_words(setting)
        self.encoder = encoder.with_open_categories() if takes_words else encoder
        self.bank = learner.build([setting], self.encoder.schema, seed)
        self.conformal = None if encoder.schema.classes else Conformal(1)
        costs = cost_table(encoder.options, encoder.schema.classes)
        self.costs = None if costs is None else np.array(costs)
        self.waiting = Waiting()
        self.held = HeldLabels(self.encoder, self.waiting)
        self.no_label = self._no_labels(1)
        self.single_rows = SingleRows(self.encoder)

    @classmethod
    def restored(cls, saved: storage.StoredModel, plugins: Sequence[Plugin] | None = None) -> "Trained":
        trained = cls(saved.setting, saved.seed, saved.encoder, plugins)
        trained.rows = saved.rows
        trained.extent = saved.extent
        trained.bank.set_state([saved.state])
        if trained.conformal and saved.conformal:
            trained.conformal.set_state([saved.conformal])
        open_rows = saved.waiting or {}
        if "numbers" in open_rows:
            trained.waiting.set_state(open_rows)
        if f"{_HELD}numbers" in open_rows:
            trained.held.set_state(unprefixed(_HELD, open_rows))
        return trained

    @classmethod
    def load(cls, path: Path) -> "Trained":
        return cls.restored(storage.read(path))

    def stored(self) -> storage.StoredModel:
        (state,) = self.bank.get_state()
        conformal = self.conformal.get_state()[0] if self.conformal else None
        learned = state, self.extent, conformal, self.open_rows()
        return storage.StoredModel(self.setting, self.seed, self.rows, self.encoder, *learned)

    def open_rows(self) -> State:
        """The rows that wait for feedback, and those whose labels are held."""
        return self.waiting.get_state() | prefixed(_HELD, self.held.get_state())

    def save(self, path: Path) -> None:
        storage.write(check_destination(path, inputs_of(self.encoder.options)), self.stored())

    def copy(self) -> "Trained":
        return self.restored(self.stored(), self.plugins)

    @property
    def diverged(self) -> bool:
        return bool(self.bank.diverged().any())

    def answer(
        self,
        x: np.ndarray,
        y: np.ndarray | None = None,
        probabilities: bool = False,
        level: float | None = None,
        texts: Texts = None,
        timetable: Timetable | None = None,
        **labels: Any,
    ) -> Answers:
        """Predict rows, with intervals at any `level`.

        With `y` they are also learned, as in a run with these options for `labels`, and any `timetable`.
        """
        check_request(self.encoder.schema.task, probabilities, level)
        if y is not None:
            self._end_holding(y)
        return self._answer_all(self._chunks(x, y, texts, labels, timetable), probabilities, level)

    def answer_by_clock(
        self, rows: Features, y: np.ndarray, times: np.ndarray, probabilities: bool, level: float | None
    ) -> Answers:
        """Predict rows, and learn each label once a later row has reached its time."""
        return self._answer_all(_pieces(self.held.events(rows, y, times, self.rows)), probabilities, level)

    def learn_held(self) -> None:
        """Learn the labels whose time no row has reached, as is due once labels come without times."""
        if self.held.rows:
            self._answer_all(_pieces(self.held.last_events(self.rows, self.no_label.dtype)))

    def predict_next(self, row: Features) -> Any:
        """The class or number that a run would predict if this row came next. Nothing changes."""
        [forecast] = self._forecasts(self._question(row), probabilities=False)
        return self.encoder.decoded_one(forecast.predictions[0, 0])

    def probabilities_of_next(self, row: Features) -> list[float]:
        """The same for each class's probability."""
        if not self.encoder.schema.classes:
            check_request(self.encoder.schema.task, probabilities=True)
        [forecast] = self.bank.forecasts(self._question(row), probabilities=True)
        probabilities = [math.nan] if forecast.probabilities is None else forecast.probabilities.ravel().tolist()
        if math.isnan(probabilities[0]):
            raise self._no_probabilities()
        return probabilities

    def learn_row(self, row: Features, target: np.ndarray) -> None:
        """Learn one row, whose label may be missing."""
        self._end_holding(target)
        if self.waiting.rows or self.conformal or target[0] < 0:
            self._advance(Chunk(row.x, target, _YES, _YES, texts=row.texts))
            return
        event = lesson(self.encoder.scaled(row.x), target, row.texts)
        if isinstance(self.bank, ScoringBank):
            self.bank.score_event(event)
        else:
            self.bank.advance(event)
        self.rows += 1
        self.extent = extent_of(row.x, self.extent)

    def await_labels(self, rows: Features, ids: Sequence[str | None]) -> None:
        """Keep those of the next rows that have an id, until `feedback` gives their labels."""
        for t, id in enumerate(ids):
            if id:
                self.waiting.add(id, WaitingRow(self.rows + t, rows.row(t)))

    def answer_waiting(self, rows: Features, ids: Sequence[str]) -> Answers:
        """Predict the next rows, which then wait under their ids."""
        self._end_holding(self.no_label)
        self.await_labels(rows, ids)
        return self.answer(rows.x, self._no_labels(len(ids)), texts=rows.texts)

    def feedback(self, id: str, target: np.ndarray) -> None:
        """Learn the label of a row that waits, as a run learns a late one. A missing label only ends the wait."""
        if id not in self.waiting.rows:
            raise not_waiting(id)
        number, row = self.waiting.rows[id]
        self._advance(Chunk(row.x, target, _NO, _NO, np.array([self.rows - 1 - number]), texts=row.texts))
        del self.waiting.rows[id]
        self.held.rows.pop(number, None)

    def replay(self, rows: Features, y: np.ndarray, arrivals: Arrivals, ids: Mapping[str, int]) -> Answers:
        """Learn a new model's rows, of which some had their labels late, and those of the `ids` still wait."""
        if not (len(arrivals.rows) or ids):
            return self.answer(rows.x, y, texts=rows.texts)
        for id, number in ids.items():
            self.waiting.rows[id] = WaitingRow(number, rows.row(number))
        at_once = y.copy()
        at_once[arrivals.rows] = no_label(y.dtype)
        chunk, _ = late_events(rows.x, rows.texts, np.arange(len(y)), arrivals, y[arrivals.rows], len(y), len(y))
        chunk.y[chunk.asked] = at_once
        return self._answer_all(_pieces(chunk))

    def revise(self, x: np.ndarray, labels_by_sign: Mapping[int, np.ndarray]) -> None:
        """Take the rows out with the labels under -1, and put them back with those under 1."""
        assert isinstance(self.bank, RevisableBank)
        for sign, y in labels_by_sign.items():
            self.bank.revise(self.encoder.scaled(x), y, sign)

    def _end_holding(self, y: np.ndarray) -> None:
        """Before rows without times, learn the held labels if `y` has a label, or the oldest can wait no longer."""
        if self.held.rows and (is_labelled(y).any() or self.rows - self.held.oldest >= MOST_LAG):
            self.learn_held()

    def _question(self, row: Features) -> Chunk:
        return question(self.encoder.scaled(row.x), self.no_label, row.texts)

    def _no_labels(self, rows: int) -> np.ndarray:
        return np.full(rows, no_label(target_type(self.encoder.schema.target)))

    def _no_answers(self, probabilities: bool, level: float | None) -> Answers:
        classes = len(self.encoder.schema.classes) if probabilities else 0
        return Answers(self._no_labels(0), np.empty((0, classes)), np.empty((0, 2 if level else 0)))

    def _chunks(
        self, x: np.ndarray, y: np.ndarray | None, texts: Texts, labels: Mapping[str, Any], timetable: Timetable | None
    ) -> Iterator[Chunk]:
        """The rows as events, still unscaled. Without `y` they are held out, and without `texts` those are missing."""
        if texts is None and text_count(self.encoder.schema):
            texts = np.full((len(x), text_count(self.encoder.schema)), None)
        if y is None:
            y = self._no_labels(len(x))
            labels = {"holdout": 1.0}
        schedule = Schedule(len(x), self.seed, **labels)
        step = min(_MOST_ROWS, block_rows(x.shape[1]))
        for start in range(0, len(x), step):
            chunk, _ = schedule.events(x, y, start, min(start + step, len(x)), texts, timetable)
            yield chunk

    def _answer_all(self, chunks: Iterable[Chunk], probabilities: bool = False, level: float | None = None) -> Answers:
        blocks = [self._advance(chunk, probabilities, level) for chunk in chunks]
        return Answers.joined(blocks or [self._no_answers(probabilities, level)])

    def _advance(self, chunk: Chunk, probabilities: bool = False, level: float | None = None) -> Answers:
        """Answer some events, and count their new rows. The bank keeps what the waiting rows' labels will need."""
        new_rows = int(np.count_nonzero(chunk.new))
        oldest = [open_rows.oldest for open_rows in (self.waiting, self.held) if open_rows.rows]
        if oldest and (new_rows or chunk.lags is not None):
            lags = np.zeros(len(chunk), np.int64) if chunk.lags is None else chunk.lags
            chunk = replace(chunk, lags=lags, delay=max(chunk.delay, self.rows + new_rows - min(oldest)))
        answers = self._answer(chunk, probabilities, level)
        if new_rows:
            self.rows += new_rows
            self.extent = extent_of(chunk.x[chunk.new], self.extent)
            self.waiting.expire(self.rows)
        return answers

    def _answer(self, chunk: Chunk, probabilities: bool, level: float | None = None) -> Answers:
        blocks = []
        scaled = replace(chunk, x=self.encoder.scaled(chunk.x))
        for forecast in self._forecasts(scaled, probabilities):
            asked = chunk.asked[forecast.events]
            predictions = forecast.predictions[asked, 0]
            nothing = np.empty((len(predictions), 0))
            answers = Answers(predictions, nothing, nothing)
            if probabilities and forecast.probabilities is not None:
                answers = answers._replace(probabilities=forecast.probabilities[asked, :, 0])
            if self.conformal:
                half_widths = self.conformal.advance(chunk[forecast.events], forecast.predictions, level)
                answers = answers._replace(bounds=bounds(predictions, half_widths[asked, 0]) if level else nothing)
            blocks.append(answers)
        answers = Answers.joined(blocks)
        if np.isnan(answers.probabilities).any():
            raise self._no_probabilities()
        return answers

    def _forecasts(self, scaled: Chunk, probabilities: bool) -> Iterator[Forecast]:
        """The bank's forecasts, with the cheapest predictions if mistakes have costs."""
        costs = self.costs
        if costs is None:
            return self.bank.forecasts(scaled, probabilities)
        return (cheapest(forecast, costs) for forecast in self.bank.forecasts(scaled, True))

    def _no_probabilities(self) -> InputError:
        return InputError(
            f"{self.setting['learner']} gives no probabilities. A learner of your own gives them through "
            "predict_proba_one, predict_proba, or a bank's forecasts."
        )


def _pieces(chunk: Chunk) -> Iterator[Chunk]:
    return (chunk[piece] for piece in chunk.pieces(_MOST_ROWS))
