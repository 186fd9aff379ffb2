"""The one bank that drives every composition of row learners."""

from collections.abc import Sequence

import numpy as np

from learners.bank import Bank, Chunk, Record, State
from learners.compiled.jit import kernel
from learners.compiled.subnormals import flush_subnormals
from learners.params import Setting
from learners.rows import sharing_of
from learners.rows.model import BATCH, Models, Site, assign, learn, prepare, vote, winner
from learners.schema import Schema

_ROOT = np.zeros(1, np.int64)  # the one instance at the top


class RowBank(Bank):
    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        self.order = np.array(sorted(range(len(settings)), key=lambda i: repr(sharing_of(settings[i]))))
        self.outputs = np.argsort(self.order)  # of each setting
        x, new = np.zeros((BATCH, len(schema.columns))), np.zeros(BATCH, bool)
        votes, alarms = np.zeros((len(settings), len(schema.classes))), np.zeros(len(settings), np.int64)
        self.site = Site(schema, x, new, votes, alarms, instances=1, seed=seed)
        self.roots = Models().add([settings[i] for i in self.order], self.site)
        self.bounds = np.cumsum([0, *(len(model.votes) for model in self.roots.models)])
        self.resetting = np.array([_can_reset(setting) for setting in settings])

    def advance(self, chunk: Chunk) -> np.ndarray:
        out, alarms = np.zeros((2, len(chunk), len(self.settings)), np.int32)
        events = tuple(np.ascontiguousarray(array) for array in (chunk.x, chunk.y, chunk.new, chunk.asked))
        buffers = self.site.x, self.site.new, self.site.votes, self.site.alarms
        addresses = self.roots.addresses  # compiles, which must not happen while subnormals are flushed
        with flush_subnormals():
            _drive(addresses, self.bounds, self.order, events, buffers, out, alarms)
        if self.resetting.any():
            (when,) = np.nonzero(alarms.any(axis=1) | (np.arange(len(chunk)) == 0))
            self.records = [Record("alarms", when, np.where(self.resetting, alarms[when], np.nan))]
        return out

    def get_state(self) -> list[State]:
        copies: dict[tuple[int, tuple[int, ...]], np.ndarray] = {}
        states: list[State] = [{} for _ in self.settings]
        for state, output in zip(states, self.outputs, strict=True):
            for name, array, index, _ in self.roots.pieces(output, _ROOT):
                if (place := (array.ctypes.data, array.shape)) not in copies:
                    copies[place] = array[index].copy()
                state[name] = copies[place]
        return states

    def set_state(self, states: Sequence[State]) -> None:
        for state, output in zip(states, self.outputs, strict=True):
            for name, array, index, _ in self.roots.pieces(output, _ROOT):
                array[index] = state[name]

    def diverged(self) -> np.ndarray:
        return np.array([model.diverged(k, _ROOT) for model, k in self.roots.owners])[self.outputs]


def _can_reset(setting: Setting) -> bool:
    return "delta" in setting or any(_can_reset(value) for value in setting.values() if isinstance(value, dict))


@kernel
def _drive(
    models: np.ndarray,
    bounds: np.ndarray,
    order: np.ndarray,
    events: tuple[np.ndarray, ...],
    buffers: tuple[np.ndarray, ...],
    out: np.ndarray,
    alarms_out: np.ndarray,
) -> None:
    x, y, new, asked = events
    batch, batch_new, votes, alarms = buffers
    for m, model in enumerate(models):
        for start in range(0, len(y), BATCH):
            rows = min(BATCH, len(y) - start)
            assign(batch, x[start : start + rows])
            assign(batch_new, new[start : start + rows])
            prepare(model, rows)
            for t in range(rows):
                if asked[start + t]:
                    vote(model, 0, t)
                    for k in range(bounds[m], bounds[m + 1]):
                        out[start + t, order[k]] = winner(votes[k])
                if y[start + t] >= 0:
                    learn(model, 0, t, y[start + t], 1.0)
                    for k in range(bounds[m], bounds[m + 1]):
                        alarms_out[start + t, order[k]], alarms[k] = alarms[k], 0
