"""The bank of `refit`. Its settings share the latest labelled rows, and any fit that several would make."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from learners.bank import Chunk, State
from learners.compiled.jit import kernel
from learners.drift.adwin import SIZE, rises
from learners.drift.errors import MOMENTS, add_value, bounded_error, inverse_unit
from learners.params import Setting
from learners.refit import FEWEST_LABELS, MOST_LABELS, estimator_key
from learners.refit.fits import Fit, kind_of_fit
from learners.refit.window import Window
from learners.rows.bank import alarm_records
from learners.schema import Schema
from learners.scores import SCORES_AT_ONCE, ScoringBank


@dataclass
class _Model:
    """A fit, and the classes that its rows held. With no fit, `classes` has the one that they all had."""

    fit: Fit | None
    classes: np.ndarray
    seconds: float = 0.0  # that it took
    users: list[int] = field(default_factory=list)  # the settings that have taken it


@dataclass
class _Trainee:
    """One setting: its model, the rows and labels that there had been at that fit, and its detector."""

    model: _Model | None = None
    rows: int = 0
    labels: int = 0
    alarmed: int = 0  # the labels that there had been at the latest alarm, if any
    detector: np.ndarray = field(default_factory=lambda: np.zeros(0))  # ADWIN's window, and the labels' moments


class RefitBank(ScoringBank):
    """A fit follows the event that makes it due. Before its first, a setting predicts the majority or the mean."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        self.window = Window(schema, max(setting["window"] for setting in settings))
        self.rows = 0
        self.totals = np.zeros(schema.outputs)  # of each class's labels, or the sum of the numbers
        self.trainees = [_Trainee(detector=np.zeros((SIZE + MOMENTS) * setting["drift"])) for setting in settings]
        self.seconds = np.zeros(len(settings))

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray]]:
        alarms = np.zeros((len(chunk), len(self.settings)))
        for events in chunk.pieces(SCORES_AT_ONCE // (self.schema.outputs * len(self.settings))):
            piece = chunk[events]
            rows = self.rows + np.cumsum(piece.new)
            labels = self.window.labels + np.cumsum(piece.labelled)
            scores = self._first_guesses(piece)[:, :, None].repeat(len(self.settings), axis=2)
            self.rows = int(rows[-1])
            self.window.add(piece.x[piece.labelled], piece.y[piece.labelled])
            models: dict[tuple[str, int, int], _Model] = {}
            for i in range(len(self.settings)):
                self._advance(i, piece, (rows, labels), models, scores[:, :, i], alarms[events, i])
            for model in models.values():
                self.seconds[model.users] += model.seconds / len(model.users)
            yield events, scores
        watching = [setting["drift"] for setting in self.settings]
        self.records = alarm_records(alarms, np.array(watching)) if any(watching) else []

    def score_event(self, event: Chunk) -> np.ndarray:
        """A row that is only asked needs no more than the models' answers."""
        models = [trainee.model for trainee in self.trainees if trainee.model]
        if not event.tentative or len(models) < len(self.trainees):
            return super().score_event(event)
        return np.stack([self._scores(model, event.x) for model in models], axis=2)

    def get_state(self) -> list[State]:
        shared = {"rows": np.array([self.rows, self.window.labels]), "totals": self.totals.copy()}
        windows = {size: self.window.get_state(size) for size in {setting["window"] for setting in self.settings}}
        states = []
        for setting, trainee in zip(self.settings, self.trainees, strict=True):
            counts = np.array([trainee.rows, trainee.labels, trainee.alarmed])
            state = {"counts": counts, "detector": trainee.detector.copy()}
            if trainee.model:
                stored = trainee.model.fit.to_bytes() if trainee.model.fit else b""
                state |= {"classes": trainee.model.classes, "fit": np.frombuffer(stored, np.uint8)}
            states.append(shared | windows[setting["window"]] | state)
        return states

    def set_state(self, states: Sequence[State]) -> None:
        self.rows, labels = states[0]["rows"].tolist()
        self.totals = states[0]["totals"].copy()
        self.window.set_state(max(states, key=lambda state: len(state["y"])), labels)
        self.trainees = []
        for setting, state in zip(self.settings, states, strict=True):
            model = None
            if "fit" in state:
                stored = state["fit"].tobytes()
                fit = kind_of_fit(setting).from_bytes(stored, self.schema) if stored else None
                model = _Model(fit, state["classes"])
            rows, labels, alarmed = state["counts"].tolist()
            self.trainees.append(_Trainee(model, rows, labels, alarmed, state["detector"].copy()))

    def take_seconds(self, costs: np.ndarray) -> np.ndarray:
        """The time of each setting's predictions, and an equal part of each fit that it has taken."""
        seconds = self.seconds
        self.seconds = np.zeros(len(self.settings))
        return seconds

    def _first_guesses(self, chunk: Chunk) -> np.ndarray:
        """Before each event, the classes' counts or the mean."""
        if self.schema.classes:
            added = chunk.y[:, None] == np.arange(self.schema.outputs)
        else:
            added = np.nan_to_num(chunk.y[:, None])
        totals = np.vstack([self.totals, added]).cumsum(axis=0)
        self.totals = totals[-1]
        labels_before = self.window.labels + np.cumsum(chunk.labelled) - chunk.labelled
        return totals[:-1] / np.maximum(labels_before, 1)[:, None]

    def _advance(
        self,
        i: int,
        chunk: Chunk,
        counts: tuple[np.ndarray, np.ndarray],
        models: dict[tuple[str, int, int], _Model],
        scores: np.ndarray,
        alarms: np.ndarray,
    ) -> None:
        """Take setting i from fit to fit. `counts` are the rows and the labels so far, after each event."""
        setting = self.settings[i]
        trainee = self.trainees[i]
        rows, labels = counts
        start = 0
        while start < len(chunk):
            due = min(_next_fit(setting, trainee, rows, labels), _next_recovery(setting, trainee, labels))
            due = max(due, start)
            stop = min(due + 1, len(chunk))
            if trainee.model:
                began = time.thread_time()
                scores[start:stop] = self._scores(trainee.model, chunk.x[start:stop])
                self.seconds[i] += time.thread_time() - began
            if setting["drift"]:
                alarm = start + self._first_alarm(setting, trainee, chunk[start:stop], scores[start:stop])
                if alarm < stop:
                    alarms[alarm] = 1
                    due = alarm
                    trainee.alarmed = int(labels[alarm])
            start = due + 1
            if due < len(chunk):
                trainee.rows = int(rows[due])
                trainee.labels = int(labels[due])
                key = estimator_key(setting), max(trainee.labels - setting["window"], 0), trainee.labels
                if key not in models:
                    models[key] = self._fitted(setting, *self.window.between(*key[1:]))
                trainee.model = models[key]
                trainee.model.users.append(i)

    def _first_alarm(self, setting: Setting, trainee: _Trainee, chunk: Chunk, scores: np.ndarray) -> int:
        """Show a setting's errors to its detector, up to the first alarm. Returns that event, or their number."""
        predictions = scores.argmax(axis=1).astype(float) if self.schema.classes else scores[:, 0].copy()
        rules = setting["delta"], bool(self.schema.classes)
        return _watch(trainee.detector, predictions, chunk.y.astype(float), chunk.labelled, *rules)

    def _fitted(self, setting: Setting, x: np.ndarray, y: np.ndarray) -> _Model:
        began = time.thread_time()
        classes = np.zeros(1, np.int64)
        if self.schema.classes:
            classes, y = np.unique(y, return_inverse=True)
            if len(classes) == 1:
                return _Model(None, classes)
        fit = kind_of_fit(setting).train(setting, self.schema, self.seed, x, y)
        return _Model(fit, classes, time.thread_time() - began)

    def _scores(self, model: _Model, x: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(x), self.schema.outputs))
        scores[:, model.classes] = model.fit.scores(x) if model.fit else 1
        return scores


def _next_fit(setting: Setting, trainee: _Trainee, rows: np.ndarray, labels: np.ndarray) -> int:
    """The first event after which a setting's schedule wants a fit, or the number of events. A fit needs new labels."""
    if isinstance(setting["every"], int):
        enough_rows = np.searchsorted(rows, trainee.rows + setting["every"])
        return int(max(enough_rows, np.searchsorted(labels, max(trainee.labels + 1, 2))))
    wanted = trainee.labels + min(max(trainee.labels // 10, FEWEST_LABELS), MOST_LABELS)
    if setting["every"] == "never":
        wanted = min(wanted, setting["window"])
    return int(np.searchsorted(labels, wanted)) if wanted > trainee.labels else len(labels)


def _next_recovery(setting: Setting, trainee: _Trainee, labels: np.ndarray) -> int:
    """The same for the fits after an alarm: each time the labels since have doubled, until they fill the window."""
    since = trainee.labels - trainee.alarmed
    if not trainee.alarmed or since >= setting["window"]:
        return len(labels)
    return int(np.searchsorted(labels, trainee.alarmed + min(max(2 * since, FEWEST_LABELS), setting["window"])))


@kernel
def _watch(
    detector: np.ndarray, predictions: np.ndarray, y: np.ndarray, labelled: np.ndarray, delta: float, classifies: bool
) -> int:
    """Add errors to ADWIN's window until it sees them rise. Returns the event at which it did, or their number."""
    window = detector[:SIZE]
    moments = detector[SIZE:]
    for t in range(len(y)):
        if not labelled[t]:
            continue
        add_value(moments, y[t], 1.0)
        if classifies:
            error = 1.0 if predictions[t] != y[t] else 0.0
        else:
            error = bounded_error(predictions[t], y[t], inverse_unit(moments))
        if rises(window, error, delta):
            window[:] = 0
            return t
    return len(y)
