"""The counts from which every metric is computed."""

import numpy as np

from learners.compiled.jit import kernel

MAX_CONFUSION_CLASSES = 100


class Scores:
    """Hits and predictions by bin, class and setting, and a confusion matrix for each setting."""

    def __init__(self, settings: int, bins: int, classes: int) -> None:
        side = classes if classes <= MAX_CONFUSION_CLASSES else 0
        self.hits = np.zeros((bins, classes, settings), np.int32)
        self.predicted = np.zeros((bins, classes, settings), np.int32)
        self.confusion = np.zeros((side, side, settings), np.int32)
        self.support = np.zeros((bins, classes), np.int64)

    def add(self, predictions: np.ndarray, truth: np.ndarray, bins: np.ndarray) -> None:
        """Count each event whose truth is not -1."""
        if predictions.shape != (len(truth), self.hits.shape[2]):
            raise ValueError(f"advance() must return events by settings, not the shape {predictions.shape}")
        scored = truth >= 0
        np.add.at(self.support, (bins[scored], truth[scored]), 1)
        predictions = np.ascontiguousarray(predictions, np.int32)
        if not _count(predictions, truth, bins, self.hits, self.predicted, self.confusion):
            raise ValueError(f"advance() predicted a class outside 0 to {self.hits.shape[1] - 1}")


@kernel
def _count(
    predictions: np.ndarray,
    truth: np.ndarray,
    bins: np.ndarray,
    hits: np.ndarray,
    predicted: np.ndarray,
    confusion: np.ndarray,
) -> bool:
    for t in range(len(truth)):
        if truth[t] < 0:
            continue
        row, right, made = predictions[t], hits[bins[t], truth[t]], predicted[bins[t]]
        for i in range(len(row)):
            right[i] += row[i] == truth[t]
        for i in range(len(row)):
            if np.uint32(row[i]) >= len(made):
                return False
            made[np.uint32(row[i]), i] += 1
        if len(confusion):
            mixed = confusion[truth[t]]
            for i in range(len(row)):
                mixed[np.uint32(row[i]), i] += 1
    return True
