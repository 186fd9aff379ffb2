"""The counts from which every metric is computed, kept on the device that predicts."""

from pathlib import Path

import numpy as np

from learners.bank import State
from learners.compiled.jit import kernel
from learners.gpu import DeviceArray, launch, to_device, to_host

SOURCE = Path(__file__).with_name("scores.cu")
MAX_CONFUSION_CLASSES = 100
FEW_CLASSES = 8  # for which a vector pass over each class is quicker than counting one by one
_BY_SETTING = ("hits", "predicted", "confusion")


class Scores:
    """Hits and predictions by bin and class, and a confusion matrix, for each setting."""

    def __init__(self, settings: int, bins: int, classes: int, device: str = "cpu") -> None:
        self.settings = settings
        self.classes = classes
        self.device = device
        side = classes if classes <= MAX_CONFUSION_CLASSES else 0
        shapes = (bins, classes), (bins, classes), (side, side)
        zeros = {name: np.zeros((settings, *shape), np.int32) for name, shape in zip(_BY_SETTING, shapes, strict=True)}
        self.set_state(zeros | {"support": np.zeros((bins, classes), np.int64)})

    def add(self, predictions: np.ndarray | DeviceArray, truth: np.ndarray, bins: np.ndarray) -> None:
        """Count each event whose truth is not -1."""
        if predictions.shape != (len(truth), self.settings):
            raise ValueError(f"advance() must return events by settings, not the shape {predictions.shape}")
        scored = truth >= 0
        np.add.at(self.support, (bins[scored], truth[scored]), 1)
        if self.device == "gpu":
            events = predictions, to_device(truth, np.int32), to_device(bins, np.int64), *predictions.shape
            launch(SOURCE, "count", predictions.size, *events, self.classes, len(self.counts[2]), *self.counts)
        else:
            _count(np.ascontiguousarray(predictions, np.int32), truth, bins, *self.counts)

    def get_state(self) -> State:
        """Copies on the host. All but `support`, the rows of each class, have the settings as their first axis."""
        state = {name: np.moveaxis(to_host(c), -1, 0).copy() for name, c in zip(_BY_SETTING, self.counts, strict=True)}
        if (state["predicted"].sum(axis=(1, 2)) != self.support.sum()).any():
            raise ValueError(f"advance() predicted a class outside 0 to {self.classes - 1}")
        return state | {"support": self.support.copy()}

    def set_state(self, state: State) -> None:
        counts = [np.array(np.moveaxis(state[name], 0, -1), np.int32, order="C") for name in _BY_SETTING]
        self.counts = list(map(to_device, counts)) if self.device == "gpu" else counts
        self.support = state["support"].astype(np.int64)


@kernel
def _count(
    predictions: np.ndarray,
    truth: np.ndarray,
    bins: np.ndarray,
    hits: np.ndarray,
    predicted: np.ndarray,
    confusion: np.ndarray,
) -> None:
    for t in range(len(truth)):
        if truth[t] < 0:
            continue
        row = predictions[t]
        right = hits[bins[t], truth[t]]
        made = predicted[bins[t]]
        for i in range(len(row)):
            right[i] += row[i] == truth[t]
        if len(made) <= FEW_CLASSES:
            for k in range(len(made)):
                same = made[k]
                pair = confusion[truth[t], k]
                for i in range(len(row)):
                    same[i] += row[i] == np.int32(k)
                    pair[i] += row[i] == np.int32(k)
            continue
        for i in range(len(row)):
            guess = np.uint32(row[i])
            if guess < len(made):
                made[guess, i] += 1
                if len(confusion):
                    confusion[np.uint32(truth[t]), guess, i] += 1
