"""Measuring what each setting of a row bank takes. The time of a model is divided only among those that it serves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from learners.compiled.clock import cpu_seconds, new_clock
from learners.compiled.jit import inline
from learners.rows.guest import Guest
from learners.rows.model import RowModel, learn, prepare, uniform, vote

PREPARE, VOTE, LEARN = range(3)
WAIT, GAP = range(2)  # calls until the next one that is timed, and since the last
_SAMPLE_EVERY = 2e-5  # seconds of a method's calls, at most
_LONGEST_GAP = 256  # calls
_FIRST_EVENTS, _TIMED_SHARE = 2000, 0.1  # on which compiled models inside others are timed


class TimedModel(RowModel):
    """Stands in for the model inside it, and times its calls: all that are slow, and a random sample of quick ones."""

    clock: np.ndarray
    calls: np.ndarray  # per method: WAIT and GAP
    draws: np.ndarray
    seconds: np.ndarray

    def __init__(self, model: RowModel, clock: np.ndarray) -> None:
        super().__init__([], model.placement)
        self.inner, self.clock = [model], clock
        self.calls, self.draws, self.seconds = np.ones((3, 2), np.int64), np.zeros(1, np.int64), np.zeros(1)

    def prepare(self, rows: int) -> None:
        began = _begin(self, PREPARE)
        prepare(self.models[0], rows)
        _end(self, PREPARE, began)

    def vote(self, i: int, t: int) -> None:
        began = _begin(self, VOTE)
        vote(self.models[0], i, t)
        _end(self, VOTE, began)

    def learn(self, i: int, t: int, y: int, weight: float) -> None:
        began = _begin(self, LEARN)
        learn(self.models[0], i, t, y, weight)
        _end(self, LEARN, began)


@inline
def _begin(model: Any, method: int) -> float:
    """If this call is timed, when it begins, put off by what reading the clock takes."""
    model.calls[method, WAIT] -= 1
    if model.calls[method, WAIT]:
        return 0.0
    first = cpu_seconds(model.clock)
    return 2 * cpu_seconds(model.clock) - first


@inline
def _end(model: Any, method: int, began: float) -> None:
    if model.calls[method, WAIT]:
        return
    took = max(cpu_seconds(model.clock) - began, 1e-9)
    model.seconds[0] += took * model.calls[method, GAP]
    longest = min(_SAMPLE_EVERY / took, _LONGEST_GAP)
    model.calls[method] = 1 + int(longest * uniform(0, 0, model.draws))


class _Inner(NamedTuple):
    """A model that serves only some of the outputs of the one around it."""

    timed: TimedModel
    around: RowModel
    slot: int  # among the models inside that
    parent: int  # the position of that one's span


def _has_guest(model: RowModel) -> bool:
    return isinstance(model, Guest) or any(map(_has_guest, model.inner))


class ModelTimes:
    """The seconds of the models at the top of a bank, and of those inside that serve only some of their settings.

    The first are timed throughout. So are the others if a guest is among them, and otherwise on a share of the events,
    for which a `TimedModel` takes their place.
    """

    def __init__(self, roots: Sequence[RowModel], votes: np.ndarray) -> None:
        self.roots, self.votes, self.clock = roots, votes, new_clock()
        self.root_seconds = np.zeros(len(roots))  # which the bank's kernel adds to
        self.spans = [self._outputs(root) for root in roots]  # the roots', then those of the models inside
        self.inside: list[_Inner] = []
        for position, root in enumerate(roots):
            self._find_inside(root, position)
        self.starts, self.stops = np.array([(span.start, span.stop) for span in self.spans]).T
        self.parents = np.array([one.parent for one in self.inside], int)
        self.forking = [(root, span) for root, span in zip(roots, self.spans, strict=False) if root.forks]
        self.always = any(_has_guest(one.timed) for one in self.inside)
        self.timing = False
        self.events = self.timed_events = 0
        self.taken = 0, 0  # those two at the last `take`
        self.rates = np.zeros(len(self.inside))  # the latest seconds for an event

    def begin_piece(self, events: int) -> None:
        """Decide whether the models inside are timed on the next events. The roots must have been compiled."""
        timing = self.always or self.timed_events <= max(_FIRST_EVENTS, _TIMED_SHARE * self.events)
        if timing != self.timing:
            for one in self.inside:
                one.around.models[one.slot] = one.timed.address if timing else one.timed.inner[0].address
        self.timing = timing
        self.events += events
        self.timed_events += events * timing

    def take(self, costs: np.ndarray) -> np.ndarray:
        """Each output's seconds since the last call. Outputs divide what they share by their estimated `costs`."""
        weights, roots = self._weights(costs), slice(len(self.roots))
        whole = np.concatenate([self.root_seconds.clip(0), self._take_inside()])
        self.root_seconds[:] = 0
        nested = np.bincount(self.parents, whole[len(self.roots) :], len(whole))
        seconds = weights * self._spread((whole - nested).clip(0), weights)
        sampled = np.add.reduceat(seconds, self.starts[roots])  # which may be more than the root took
        scale = whole[roots] / np.maximum(sampled, 1e-12)
        return seconds * np.repeat(scale, (self.stops - self.starts)[roots])

    def _take_inside(self) -> np.ndarray:
        events, timed_events = self.events - self.taken[0], self.timed_events - self.taken[1]
        self.taken = self.events, self.timed_events
        if timed_events:
            self.rates = np.array([one.timed.seconds[0] for one in self.inside]) / timed_events
            for one in self.inside:
                one.timed.seconds[0] = 0
        return self.rates * events

    def _weights(self, costs: np.ndarray) -> np.ndarray:
        weights = costs / costs.mean()
        for root, span in self.forking:
            if (loads := root.take_loads()).all():
                weights[span] *= loads / loads.mean()
        return weights

    def _spread(self, seconds: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each output, the seconds for a unit of weight, summed over the spans that hold it."""
        before = np.append(0, weights.cumsum())
        rates = seconds / (before[self.stops] - before[self.starts])
        steps = np.bincount(self.starts, rates, len(before)) - np.bincount(self.stops, rates, len(before))
        return steps.cumsum()[:-1].clip(0)

    def _find_inside(self, model: RowModel, position: int) -> None:
        """`position` is that of the model's own span, or of the nearest one around it."""
        if len(self.spans[position]) == 1:
            return
        for slot, inner in enumerate(model.inner):
            span = self._outputs(inner)
            if span and span != self.spans[position]:
                self.inside.append(_Inner(TimedModel(inner, self.clock), model, slot, position))
                self.spans.append(span)
                self._find_inside(inner, len(self.spans) - 1)
            else:
                self._find_inside(inner, position)

    def _outputs(self, model: RowModel) -> range:
        """The bank's outputs that a model writes. There are none if only the model around it reads its votes."""
        if not np.may_share_memory(model.votes, self.votes):
            return range(0)
        first = (model.votes.ctypes.data - self.votes.ctypes.data) // self.votes[0].nbytes
        return range(first, first + len(model.votes))
