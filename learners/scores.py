"""Banks that give a score to each class, and the one rule that makes a prediction of those scores."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from learners.bank import Bank, Chunk, Forecast
from learners.compiled.jit import inline, kernel
from learners.gpu import DeviceArray, cupy, launch, to_host
from learners.probabilities import VOTES, from_device_scores, from_scores

SOURCE = Path(__file__).with_name("scores.cu")
SCORES_AT_ONCE = 2**18  # on a CPU, so that they stay in its cache
VALUES_AT_ONCE = 2**25  # on a GPU, in any one array that is made for a piece of a chunk
_FEW_SETTINGS = 8  # below which vector instructions do not pay


class ScoringBank(Bank):
    """A built-in bank. It predicts the class with the highest score, and the first of them on a tie."""

    link = VOTES  # how its scores become probabilities

    @abstractmethod
    def class_scores(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray | DeviceArray]]:
        """Advance over a chunk piece by piece, and yield each piece's events with their scores.

        Scores are a C-contiguous array of events by classes by settings, which the next piece may overwrite.
        `records` is set once the last piece has been taken.
        """

    def advance(self, chunk: Chunk) -> np.ndarray | DeviceArray:
        library = cupy() if self.device == "gpu" else np
        predictions = library.empty((len(chunk), len(self.settings)), np.int32)
        for events, scores in self.class_scores(chunk):
            choose(scores, predictions[events])
        return predictions

    def _forecasts(self, chunk: Chunk) -> Iterator[Forecast]:
        room: np.ndarray = np.empty(0)
        for events, scores in self.class_scores(chunk):
            scores, predictions = to_host(scores), np.empty((len(scores), len(self.settings)), np.int32)
            choose(scores, predictions)
            room = room if len(room) >= len(scores) else np.empty(scores.shape)
            yield Forecast(events, predictions, from_scores(self.link, scores, predictions, room))

    def _device_forecasts(self, chunk: Chunk) -> Iterator[Forecast]:
        for events, scores in self.class_scores(chunk):
            predictions = cupy().empty((len(scores), len(self.settings)), np.int32)
            choose(scores, predictions)
            yield Forecast(events, predictions, from_device_scores(self.link, scores, predictions))


class GpuBank(ScoringBank):
    """Predictions stay on the device, where they are scored."""

    device = "gpu"
    samples: ClassVar[list[dict[str, Any]]]  # grid tables that reach every kernel, for the self-check
    widest: int  # the most values that an event needs in one array

    @abstractmethod
    def score_piece(self, piece: Chunk) -> DeviceArray:
        """Advance over some events, and return their class scores."""

    def class_scores(self, chunk: Chunk) -> Iterator[tuple[slice, DeviceArray]]:
        widest = max(int(self.widest), len(self.settings) * len(self.schema.classes))
        for events in chunk.pieces(VALUES_AT_ONCE // widest):
            yield events, self.score_piece(chunk[events])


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
