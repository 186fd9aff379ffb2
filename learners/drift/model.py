"""`drift-reset` over the row protocol."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from learners.compiled.jit import inline
from learners.decision import winner
from learners.drift import DETECTORS
from learners.drift.adwin import SIZE, rises
from learners.drift.detectors import DRIFT, FIELDS, NORMAL, WARNING, ddm, eddm, hddm_a, page_hinkley
from learners.params import Setting
from learners.rows.model import (
    BATCH,
    Placement,
    RowModel,
    StateArray,
    build_model,
    children,
    learn,
    prepare,
    raise_alarm,
    repeat_votes,
    reset,
    vote,
)

DDM, EDDM, PAGE_HINKLEY, HDDM_A, ADWIN = range(5)  # in the order of DETECTORS
SIDE, CALM = range(2)  # which of the two copies votes, and whether the detector has been normal since its last warning
_WARNING_NAMES = ("warning_level", "warning_confidence")
_DRIFT_NAMES = ("drift_level", "threshold", "drift_confidence", "delta")


class DriftReset(RowModel):
    """The wrapper of Gama and others (2004), as MOA implements it: the spare copy outlives a false alarm."""

    detector: int
    warning: float
    drift: float
    states: np.ndarray
    flags: np.ndarray
    guesses: np.ndarray  # the row of the latest vote, and the class that won
    clock: np.ndarray
    alarms: np.ndarray

    def __init__(self, settings: Sequence[Setting], placement: Placement) -> None:
        super().__init__(settings, placement)
        setting = settings[0]
        self.alarms = placement.alarms
        self.clock = np.zeros(1, np.int64)
        self.detector = DETECTORS.index(setting["detector"])
        self.warning, self.drift = (sum(setting.get(n, 0.0) for n in names) for names in (_WARNING_NAMES, _DRIFT_NAMES))
        self.states = self.pool(SIZE if self.detector == ADWIN else FIELDS)
        self.flags = self.pool(2, dtype=np.int64)
        self.guesses = self.pool(2, dtype=np.int64)
        place = placement.outputs(0, 1).inside("base", instances=2 * placement.instances, alarms=np.zeros(1, np.int64))
        self.inner = [build_model([setting["base"]], place)]
        self.outlier = self.inner[0].outlier

    def state_arrays(self, output: int, live: np.ndarray) -> Iterator[StateArray]:
        yield from self.pools(live, "states", "flags")
        yield from self.inner[0].state_arrays(0, children(live, 2))

    def prepare(self, rows: int) -> None:
        self.clock[0] += BATCH
        prepare(self.models[0], rows)

    def vote(self, i: int, t: int) -> None:
        vote(self.models[0], 2 * i + self.flags[i, SIDE], t)
        self.guesses[i, 0] = self.clock[0] + t
        self.guesses[i, 1] = 0 if self.outlier[0] else winner(self.votes[0])
        repeat_votes(self.votes)

    def learn(self, i: int, t: int, y: int, weight: float) -> None:
        if self.guesses[i, 0] != self.clock[0] + t:
            vote(self, i, t)
        flags = self.flags[i]
        self.guesses[i, 0] = 0
        signal = _detect(self, self.states[i], 1.0 * (self.guesses[i, 1] != y))
        spare = 2 * i + 1 - flags[SIDE]
        if signal == NORMAL:
            flags[CALM] = 1
        elif signal == WARNING:
            if flags[CALM]:
                reset(self.models[0], spare)
            flags[CALM] = 0
            learn(self.models[0], spare, t, y, weight)
        else:
            reset(self.models[0], spare ^ 1)
            flags[SIDE] = 1 - flags[SIDE]
            self.states[i] = 0
            raise_alarm(self.alarms)
        learn(self.models[0], 2 * i + flags[SIDE], t, y, weight)


@inline
def _detect(model: Any, state: np.ndarray, error: float) -> int:
    if model.detector == DDM:
        return ddm(state, error, model.warning, model.drift)
    if model.detector == EDDM:
        return eddm(state, error)
    if model.detector == PAGE_HINKLEY:
        return page_hinkley(state, error, model.drift)
    if model.detector == HDDM_A:
        return hddm_a(state, error, model.warning, model.drift)
    return DRIFT if rises(state, error, model.drift) else NORMAL
