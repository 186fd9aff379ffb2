"""The two baselines that every ranking shows. They look at labels alone."""

from collections.abc import Sequence

import numpy as np

from learners.bank import Bank, Chunk, State
from learners.declaration import Cost, Learner
from learners.params import Setting
from learners.schema import Schema


class Baseline(Bank):
    """A bank whose prediction depends on the labels so far, and on nothing else."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        self.answer = 0
        self.counts = np.zeros(len(schema.classes), np.int64)

    def answers_after(self, labels: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def advance(self, chunk: Chunk) -> np.ndarray:
        labelled = chunk.y >= 0
        labels = chunk.y[labelled]
        answers = np.concatenate([[self.answer], self.answers_after(labels)]).astype(np.int32)
        self.answer = answers[-1]
        self.counts += np.bincount(labels, minlength=len(self.counts))
        return answers[np.cumsum(labelled) - labelled, None].repeat(len(self.settings), axis=1)

    def get_state(self) -> list[State]:
        return [{"answer": np.array(self.answer), "counts": self.counts.copy()}] * len(self.settings)

    def set_state(self, states: Sequence[State]) -> None:
        self.answer, self.counts = int(states[0]["answer"]), states[0]["counts"].copy()


class NoChange(Baseline):
    """Predicts the latest label: the baseline of Žliobaitė and others (2015) for streams with temporal dependence."""

    def answers_after(self, labels: np.ndarray) -> np.ndarray:
        return labels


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


NO_CHANGE = Learner(
    "no-change", "Repeats the latest label.", "learners.baselines:NoChange", lambda setting, schema: Cost(30)
)
MAJORITY = Learner(
    "majority", "The most frequent label so far.", "learners.baselines:Majority", lambda setting, schema: Cost(80)
)
