"""The one bank that drives every composition of row learners."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np

from learners.bank import Chunk, Record, State
from learners.compiled.clock import cpu_seconds
from learners.compiled.jit import kernel
from learners.compiled.simd import round_up
from learners.compiled.subnormals import flush_subnormals, restore_mode
from learners.params import Setting
from learners.rows import raises_alarms, row_learner, sharing_of
from learners.rows.model import BATCH, READ_AT_ONCE, Driver, ModelGroup, Placement, assign, learn, prepare, vote
from learners.rows.timing import ModelTimes
from learners.schema import Schema
from learners.scores import SCORES_AT_ONCE, ScoringBank

_ROOT = np.zeros(1, np.int64)  # the one instance at the top


def _joint_keys(settings: Sequence[Setting]) -> list[tuple[Hashable, ...]]:
    """Each setting's joint model, or () where that would stand for only one plain model, which can share more."""
    keys = [row_learner(setting).joint(setting) or () for setting in settings]
    pairs = {(key, sharing_of(setting)[:2]) for key, setting in zip(keys, settings, strict=True)}
    models = Counter(key for key, _ in pairs)
    return [key if models[key] > 1 else () for key in keys]


class RowBank(ScoringBank):
    """Settings of any row learners. Their votes are the scores."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int, leaves: int | None = None) -> None:
        super().__init__(settings, schema, seed)
        joint = _joint_keys(settings)
        self.order = np.array(sorted(range(len(settings)), key=lambda i: repr((joint[i], sharing_of(settings[i])))))
        self.outputs = np.argsort(self.order)  # of each setting
        x = np.zeros((BATCH, len(schema.columns)))
        new = np.zeros(BATCH, bool)
        votes = np.zeros((len(settings), schema.outputs))
        alarms = np.zeros(len(settings), np.int64)
        self.driver = Driver(schema)
        self.placement = Placement(schema, x, new, votes, alarms, 1, seed, self.driver, leaves=leaves)
        self.roots = ModelGroup()
        for key, positions in itertools.groupby(self.order, joint.__getitem__):
            run = [settings[i] for i in positions]
            start = len(self.roots.owners)
            self.roots.add(run, self.placement.outputs(start, start + len(run)), str(key[0]) if key else "")
        self.bounds = np.cumsum([0, *(len(model.votes) for model in self.roots.models)])
        self.times = ModelTimes(self.roots.models, votes)
        self.scores = np.zeros((round_up(SCORES_AT_ONCE // 4 // votes.size + 1, BATCH), *votes.T.shape))
        self.resetting = np.array([raises_alarms(setting) for setting in settings])
        self.has_alarms = bool(self.resetting.any())
        self.no_alarms = np.where(self.resetting, 0.0, np.nan)
        self.buffers = x, new, votes, alarms, self.driver.start
        self.timers = self.times.clock, self.times.root_seconds

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray]]:
        alarms = np.zeros((len(chunk), len(self.settings)), np.int32)
        piece_size = min(len(self.scores), READ_AT_ONCE) if self.driver.readers else len(self.scores)
        for events in chunk.pieces(piece_size):
            yield events, self._score_piece(chunk[events], alarms[events])
        if self.has_alarms:
            self.records = alarm_records(alarms, self.resetting)

    def score_event(self, event: Chunk) -> np.ndarray:
        alarms = np.zeros((1, len(self.settings)), np.int32)
        scores = self._score_piece(event, alarms)
        if self.has_alarms:
            self.records = [Record("alarms", _ROOT, alarms + self.no_alarms)]
        return scores

    def _score_piece(self, piece: Chunk, alarms: np.ndarray) -> np.ndarray:
        """Advance over as many events as `scores` holds, or fewer, and write their alarms."""
        for read in self.driver.readers:
            read(piece)
        arrays = piece.x, piece.y, piece.observed, piece.asked, piece.labelled
        events = tuple(map(np.ascontiguousarray, arrays))
        scores = self.scores[: len(alarms)]
        _drive(self._addresses, self.bounds, self.order, events, self.buffers, scores, alarms, self.timers)
        if self.driver.errors:
            raise self.driver.errors.pop()
        return scores

    @cached_property
    def _addresses(self) -> np.ndarray:
        """Of the models at the top. Asking for them compiles the models."""
        return np.array([model.address for model in self.roots.models])

    @cached_property
    def _statistics(self) -> list[np.ndarray]:
        return [array for model in self.roots.models for array in model.running_statistics()]

    def statistics(self) -> list[np.ndarray]:
        return self._statistics

    def get_state(self) -> list[State]:
        copies: dict[object, np.ndarray] = {}
        states: list[State] = [{} for _ in self.settings]
        for state, output in zip(states, self.outputs, strict=True):
            for name, array, index, _ in self.roots.state_arrays(output, _ROOT):
                place = (array.ctypes.data, array.shape) if isinstance(array, np.ndarray) else (array, name)
                if place not in copies or not copies[place].size:  # empty arrays may have one address
                    copies[place] = array[index].copy()
                state[name] = copies[place]
        return states

    def set_state(self, states: Sequence[State]) -> None:
        for model, start, stop in zip(self.roots.models, self.bounds[:-1], self.bounds[1:], strict=True):
            model.restoring([states[i] for i in self.order[start:stop]])
        for state, output in zip(states, self.outputs, strict=True):
            for name, array, index, _ in self.roots.state_arrays(output, _ROOT):
                array[index] = state[name]

    def diverged(self) -> np.ndarray:
        return np.array([model.diverged(k, _ROOT) for model, k in self.roots.owners])[self.outputs]

    def take_seconds(self, costs: np.ndarray) -> np.ndarray:
        return self.times.take(costs[self.order])[self.outputs]


def alarm_records(alarms: np.ndarray, resetting: np.ndarray) -> list[Record]:
    """The series "alarms", from each event's alarms by setting, and which settings can raise any."""
    recorded = np.asarray(alarms.any(axis=1))
    recorded[:1] = True
    when = np.flatnonzero(recorded)
    return [Record("alarms", when, np.where(resetting, alarms[when], np.nan))]


@kernel
def _drive(
    models: np.ndarray,
    bounds: np.ndarray,
    order: np.ndarray,
    events: tuple[np.ndarray, ...],
    buffers: tuple[np.ndarray, ...],
    scores: np.ndarray,
    alarms_out: np.ndarray,
    timers: tuple[np.ndarray, np.ndarray],
) -> None:
    """Run each model at the top of a bank over some events, a batch at a time, and time it."""
    x, y, new, asked, labelled = events
    batch, batch_new, votes, alarms, batch_start = buffers
    clock, seconds = timers
    mode = flush_subnormals()
    began = cpu_seconds(clock)
    for m, model in enumerate(models):
        first = bounds[m]
        last = bounds[m + 1]
        columns = order[first:last]
        for start in range(0, len(y), BATCH):
            rows = min(BATCH, len(y) - start)
            batch_start[0] = start
            assign(batch, x[start : start + rows])
            assign(batch_new, new[start : start + rows])
            prepare(model, rows)
            for t in range(rows):
                if asked[start + t]:
                    vote(model, 0, t)
                    for c in range(votes.shape[1]):
                        class_scores = scores[start + t, c]
                        class_votes = votes[first:last, c]
                        for k in range(len(columns)):
                            class_scores[np.uint64(columns[k])] = class_votes[k]
                if labelled[start + t]:
                    learn(model, 0, t, y[start + t], 1.0)
                    for k in range(first, last):
                        alarms_out[start + t, order[k]] = alarms[k]
                        alarms[k] = 0
        now = cpu_seconds(clock)
        seconds[m] += now - began
        began = now
    restore_mode(mode)
