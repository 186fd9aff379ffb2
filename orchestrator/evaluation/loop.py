"""The evaluation loop, through which every setting is scored."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from learners.bank import Bank, Chunk, Forecast, State, prefixed, unprefixed
from learners.gpu import Backlog
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scores import Scores
from orchestrator.evaluation.traces import Traces, blank, series_in
from orchestrator.streams import StreamData

CHUNK_SECONDS = 0.25  # short enough to report progress and to stop promptly
CHUNK_VALUES = {"cpu": 2**21, "gpu": 2**25}  # of features and predictions together
MIN_ROWS = 48
MAX_ROWS = 8192
COUNTS = ("counts.", "support")  # how the names start that `counts_in` needs of a state


class Evaluation:
    """Feeds a stream to a bank chunk by chunk, and counts its predictions."""

    def __init__(self, bank: Bank, data: StreamData, schedule: Schedule, probabilities: bool = False) -> None:
        self.bank = bank
        self.data = data
        self.schedule = schedule
        self.bin_starts = schedule.bin_starts
        self.scores = Scores(len(bank.settings), len(self.bin_starts), len(data.schema.classes), bank.device)
        self.traces = Traces(len(bank.settings), self.bin_starts)
        self.probabilities = None
        if probabilities:
            from orchestrator.evaluation.probabilities import ProbabilityScores

            self.probabilities = ProbabilityScores(len(bank.settings), len(data.schema.classes), schedule, bank.device)
        self.listen: Callable[[Chunk, np.ndarray, Forecast], None] | None = None  # gets the events and their rows too
        self.row = 0
        self.backlog = Backlog()
        row_values = len(data.schema.columns) + len(bank.settings)
        self._most_rows = min(MAX_ROWS, max(1, CHUNK_VALUES[bank.device] // row_values))
        self._rows = min(MIN_ROWS, self._most_rows)

    @property
    def done(self) -> bool:
        return self.row == self.schedule.rows

    def step(self, until: int | None = None) -> None:
        """Advance by one chunk, but not past `until`. Its size follows the bank's speed, which changes no result."""
        began = time.perf_counter()
        stop = min(self.row + self._rows, until or self.schedule.rows)
        chunk, rows = self.schedule.events(self.data.x, self.data.y, self.row, stop)
        truth = np.where(chunk.asked, self.data.y[rows], np.int32(-1))
        bins = np.searchsorted(self.bin_starts, rows, "right") - 1
        if self.probabilities:
            forecasts = self.bank._device_forecasts if self.bank.device == "gpu" else self.bank._forecasts
            for forecast in forecasts(chunk):
                events = forecast.events
                self.scores.add(forecast.predictions, truth[events], bins[events])
                self.probabilities.add(forecast.probabilities, truth[events], rows[events])
                if self.listen:
                    self.listen(chunk[events], rows[events], forecast)
            self.probabilities.reach(min(stop, self.schedule.rows - 1))  # the last period may yet get more rows
        else:
            self.scores.add(self.bank.advance(chunk), truth, bins)
        for record in self.bank.records:
            self.traces.add(record, np.maximum.accumulate(rows))
        if self.bank.device == "gpu":
            self.backlog.add_chunk()
        took = time.perf_counter() - began
        self.row = stop
        wanted = 2 * self._rows if took < CHUNK_SECONDS / 2 else self._rows // 2 if took > 2 * CHUNK_SECONDS else 0
        self._rows = min(self._most_rows, max(MIN_ROWS, wanted or self._rows))

    def counts(self) -> State:
        """The counts to store. All but `support` and `bin_starts` have the settings as their first axis.

        At the end of the stream this closes its last period, so a state that is to go on must be taken before.
        """
        if self.probabilities:
            self.probabilities.reach(self.row)
        try:
            states = self.bank.get_state()
        except Exception:  # a user's learner that cannot give its state has no size, but it has its scores
            states = []
        return self._counts(states) | {"bin_starts": self.bin_starts}

    def get_state(self) -> list[State]:
        """For each setting, all that is needed to carry on. Pending labels follow from the row and the schedule."""
        states = self.bank.get_state()
        counts = self._counts(states)
        sketches = self.probabilities.get_state() if self.probabilities else [{} for _ in states]
        shared = {"row": np.array(self.row), "support": counts.pop("support")}
        return [
            shared
            | prefixed("counts.", {name: array[i] for name, array in counts.items()})
            | prefixed("bank.", state)
            | prefixed("sketch.", sketches[i])
            for i, state in enumerate(states)
        ]

    def set_state(self, states: Sequence[State]) -> None:
        """Restore the settings' states, which must be from one row, but need not be from one bank."""
        self.bank.set_state([unprefixed("bank.", state) for state in states])
        counts = _with_bins(counts_in(states), len(self.bin_starts))
        self.scores.set_state(counts)
        self.traces.set_state(counts)
        if self.probabilities:
            self.probabilities.set_state([unprefixed("sketch.", state) for state in states])
        self.row = int(states[0]["row"])

    def _counts(self, states: Sequence[State]) -> State:
        counts = self.scores.get_state() | self.traces.get_state()
        if len(states) == len(self.bank.settings):
            counts["model_bytes"] = self.bank.state_bytes(states)
        return counts | (self.probabilities.summary() if self.probabilities else {})


def _with_bins(counts: State, bins: int) -> State:
    """Counts from a stream that has grown since, with empty bins for its new rows."""
    more = bins - len(counts["support"])
    if not more:
        return counts
    longer = {name: np.pad(counts[name], [(0, 0), (0, more), (0, 0)]) for name in ("hits", "predicted")}
    longer |= {
        name: np.hstack([table, blank(len(table), more)]) for name, table in counts.items() if series_in({name: table})
    }
    return counts | longer | {"support": np.pad(counts["support"], [(0, more), (0, 0)])}


def counts_in(states: Sequence[State]) -> State:
    """The counts that states from one row hold, as `Evaluation.counts` gives them but for `bin_starts`."""
    counts = {"support": states[0]["support"]}
    own = [unprefixed("counts.", state) for state in states]
    for name, example in {name: array for state in own for name, array in state.items()}.items():
        absent = blank(len(example)) if series_in({name: example}) else np.full(example.shape, np.nan)
        counts[name] = np.stack([state.get(name, absent) for state in own])
    return counts
