"""Baselines.

Every ranking shows them. They look at labels alone, and only at those that learners get.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from learners.bank import Bank, Chunk, Forecast, State
from learners.declaration import Cost, Learner
from learners.params import Setting
from learners.schema import Schema

VOTES_AT_ONCE = 2**18


class Baseline(Bank):
    """A bank whose prediction depends on the labels so far, and on nothing else."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        self.answer = 0
        self.counts = np.zeros(len(schema.classes), np.int64)

    def answers_after(self, labels: np.ndarray) -> np.ndarray:
        """The prediction after each of these labels in turn."""
        raise NotImplementedError

    def forecasts(self, chunk: Chunk, probabilities: bool = False) -> Iterator[Forecast]:
        if not probabilities:
            yield Forecast(slice(None), self._predict_and_learn(chunk))
            return
        for events in chunk.pieces(VOTES_AT_ONCE // len(self.counts)):
            predictions = self._predict_and_learn(chunk[events])
            votes = self.votes_before(chunk[events], predictions[:, 0])
            votes = np.where(votes.any(axis=1, keepdims=True), votes, 1)
            fractions = votes / votes.sum(axis=1, keepdims=True)
            yield Forecast(events, predictions, fractions[:, :, None].repeat(len(self.settings), axis=2))

    def _predict_and_learn(self, chunk: Chunk) -> np.ndarray:
        labels = chunk.y[chunk.labelled]
        answers = np.concatenate([[self.answer], self.answers_after(labels)]).astype(np.int32)
        self.answer = answers[-1]
        self.counts += np.bincount(labels, minlength=len(self.counts))
        labels_before = np.cumsum(chunk.labelled) - chunk.labelled
        return answers[labels_before, None].repeat(len(self.settings), axis=1)

    def votes_before(self, chunk: Chunk, predictions: np.ndarray) -> np.ndarray:
        """Each event's votes, by class, given the counts as they are after the chunk."""
        one_hot = chunk.y[:, None] == np.arange(len(self.counts))
        return self.counts - one_hot[::-1].cumsum(axis=0)[::-1]

    def get_state(self) -> list[State]:
        return [{"answer": np.array(self.answer), "counts": self.counts.copy()}] * len(self.settings)

    def set_state(self, states: Sequence[State]) -> None:
        self.answer = int(states[0]["answer"])
        self.counts = states[0]["counts"].copy()


class NoChange(Baseline):
    """Predicts the latest label: the baseline of Žliobaitė and others (2015) for streams with temporal dependence."""

    def answers_after(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def votes_before(self, chunk: Chunk, predictions: np.ndarray) -> np.ndarray:
        return (super().votes_before(chunk, predictions) > 0) & (predictions[:, None] == np.arange(len(self.counts)))


class Majority(Baseline):
    """Predicts the most frequent label so far."""

    def answers_after(self, labels: np.ndarray) -> np.ndarray:
        order = np.argsort(labels, kind="stable")
        counts = self.counts[labels] + 1  # of each label's own class, once that label is counted
        counts[order] += np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
        # One number orders classes by count and then by position, so the leader is a running maximum.
        classes = len(self.counts)
        leader = np.maximum(counts * classes - labels, self.counts[self.answer] * classes - self.answer)
        return -np.maximum.accumulate(leader) % classes


class NumericBaseline(Bank):
    """A bank whose number depends on the labels so far, and on nothing else. Before the first it is 0."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        self.state = {name: np.zeros(()) for name in ("answer", "count", "total")}

    def answers_after(self, labels: np.ndarray) -> np.ndarray:
        """The prediction after each of these labels in turn."""
        raise NotImplementedError

    def forecasts(self, chunk: Chunk, probabilities: bool = False) -> Iterator[Forecast]:
        answers = np.append(self.state["answer"], self.answers_after(chunk.y[chunk.labelled]))
        self.state["answer"] = np.array(answers[-1])
        labels_before = np.cumsum(chunk.labelled) - chunk.labelled
        yield Forecast(slice(None), answers[labels_before, None].repeat(len(self.settings), axis=1))

    def get_state(self) -> list[State]:
        return [dict(self.state) for _ in self.settings]

    def set_state(self, states: Sequence[State]) -> None:
        self.state = dict(states[0])


class LatestValue(NumericBaseline):
    """Predicts the latest label, which forecasters call the naive or persistence forecast."""

    def answers_after(self, labels: np.ndarray) -> np.ndarray:
        return labels


class Mean(NumericBaseline):
    """Predicts the mean of all labels so far."""

    def answers_after(self, labels: np.ndarray) -> np.ndarray:
        totals = np.append(self.state["total"], labels).cumsum()
        counts = self.state["count"] + np.arange(len(totals))
        self.state["total"] = np.array(totals[-1])
        self.state["count"] = np.array(counts[-1])
        return totals[1:] / counts[1:]


NO_CHANGE = Learner(
    "no-change", "Repeats the latest label.", "learners.baselines:NoChange", lambda setting, schema: Cost(30)
)
MAJORITY = Learner(
    "majority", "The most frequent label so far.", "learners.baselines:Majority", lambda setting, schema: Cost(80)
)
NO_CHANGE_REGRESSOR = NO_CHANGE.regressor(bank="learners.baselines:LatestValue", guarded=False)
MEAN = NO_CHANGE_REGRESSOR.regressor(
    name="mean", summary="The mean of the labels so far.", bank="learners.baselines:Mean", guarded=False
)
