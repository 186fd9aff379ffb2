"""The inputs that `temporal` adds to a row."""

import numpy as np

from learners.bank import Chunk, State, recall
from learners.params import Setting
from learners.schema import Schema


class History:
    """The latest revealed labels, at first all class 0, and the numeric columns of the latest row."""

    def __init__(self, setting: Setting, schema: Schema) -> None:
        numeric = np.flatnonzero(np.array(schema.sizes) == 0)
        self.numeric = numeric if setting["differences"] else numeric[:0]
        self.labels = np.zeros(setting["labels"])
        self.latest = np.zeros((0, len(self.numeric)))
        self.pending = np.zeros((0, len(self.labels) + len(self.numeric)))

    def advance(self, chunk: Chunk) -> np.ndarray:
        """For each event, the labels, oldest first, and then the changes. A late label gets those that its row had."""
        labelled = chunk.labelled
        values = chunk.x[:, self.numeric]
        labels = np.concatenate([self.labels, chunk.y[labelled]])
        labels_before = np.cumsum(labelled) - labelled
        lagged = labels[labels_before[:, None] + np.arange(len(self.labels))]
        rows = np.concatenate([self.latest, values[chunk.new]])
        previous = len(self.latest) + np.cumsum(chunk.new) - chunk.new - 1
        changes = np.zeros(values.shape)
        known = previous >= 0
        with np.errstate(over="ignore"):
            changes[known] = np.clip(values[known] - rows[previous[known]], -1e308, 1e308)
        added = np.hstack([lagged, changes])
        self.labels = labels[len(labels) - len(self.labels) :]
        self.latest = rows[-1:]
        self.pending = recall(added, chunk, self.pending)
        return added

    def get_state(self) -> State:
        return {"labels": self.labels.copy(), "latest": self.latest.copy(), "pending": self.pending.copy()}

    def set_state(self, state: State) -> None:
        self.labels = state["labels"]
        self.latest = state["latest"]
        self.pending = state["pending"]

    def __getitem__(self, name: str) -> np.ndarray:
        return getattr(self, name)

    def __setitem__(self, name: str, array: np.ndarray) -> None:
        setattr(self, name, array)
