"""The rule that makes a class of a row's scores: the highest wins, and the first of them on a tie."""

from pathlib import Path

import numpy as np

from learners.compiled.jit import inline, kernel
from learners.gpu import DeviceArray, launch

SOURCE = Path(__file__).with_name("decision.cu")
_FEW_SETTINGS = 8  # below which vector instructions do not pay


def choose(scores: np.ndarray | DeviceArray, predictions: np.ndarray | DeviceArray) -> None:
    """Write the winning class for each event and setting, on the device that holds the scores."""
    if isinstance(scores, np.ndarray):
        _choose(scores, np.empty(scores.shape[2], scores.dtype), predictions)
    else:
        launch(SOURCE, f"choose_{scores.dtype}", predictions.size, scores, *scores.shape, predictions)


@inline
def winner(scores: np.ndarray) -> int:
    """The class with the highest score, and the first of them on a tie."""
    best = 0
    for k in range(1, len(scores)):
        if scores[k] > scores[best]:
            best = k
    return best


@kernel
def _choose(scores: np.ndarray, highest: np.ndarray, predictions: np.ndarray) -> None:
    events, classes, settings = scores.shape
    for t in range(events):
        chosen = predictions[t]
        if settings < _FEW_SETTINGS:
            for i in range(settings):
                chosen[i] = winner(scores[t, :, i])
            continue
        first = scores[t, 0]
        for i in range(settings):  # `winner` for all settings at once, without branches
            chosen[i] = 0
            highest[i] = first[i]
        for k in range(1, classes):
            rivals = scores[t, k]
            for i in range(settings):
                rival = rivals[i]
                high = highest[i]
                chosen[i] = max(chosen[i], np.int32(k) * np.int32(rival > high))
                highest[i] = rival if rival > high else high
