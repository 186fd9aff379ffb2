"""Banks that give scores, of which the task makes predictions."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from learners.bank import Bank, Chunk, Forecast
from learners.gpu import DeviceArray, cupy
from learners.probabilities import VOTES, from_device_scores, from_scores
from learners.targets import target_type
from learners.tasks import Task, find_task

SCORES_AT_ONCE = 2**18  # on a CPU, so that they stay in its cache
VALUES_AT_ONCE = 2**25  # on a GPU, in any one array that is made for a piece of a chunk
EVERY = slice(None)


class ScoringBank(Bank):
    """A bank that gives each event a score for each class, or one that is the number it predicts."""

    link = VOTES  # how its scores become probabilities

    @cached_property
    def task(self) -> Task:
        return find_task(self.schema.task)

    @cached_property
    def target_type(self) -> np.dtype:
        return target_type(self.schema.target)

    @abstractmethod
    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray | DeviceArray]]:
        """Advance over a chunk piece by piece, and yield each piece's events with their scores.

        Scores are a C-contiguous array of events by outputs by settings, which the next piece may overwrite.
        `records` is set once the last piece has been taken.
        """

    def score_event(self, event: Chunk) -> np.ndarray:
        """The scores of a chunk of one event, for which a bank may know a shorter way."""
        [(_, scores)] = self.score_chunk(event)
        return scores

    def statistics(self) -> list[np.ndarray]:
        """The arrays of its scalers, which change with each event that is `observed`."""
        return []

    def forecasts(self, chunk: Chunk, probabilities: bool = False) -> Iterator[Forecast]:
        if len(chunk.y) == 1 and self.device == "cpu":
            yield self._forecast_event(chunk, probabilities)
        else:
            yield from self._forecasts(chunk, probabilities)

    def _forecast_event(self, event: Chunk, probabilities: bool) -> Forecast:
        """The forecast of a chunk of one event, as a service asks for it. A tentative one leaves no trace."""
        before = [(array, array.copy()) for array in self.statistics()] if event.tentative else []
        try:
            scores = self.score_event(event)
        finally:
            for array, values in before:
                array[...] = values
        predictions = np.empty((1, len(self.settings)), self.target_type)
        self.task.decide(scores, predictions)
        if not probabilities:
            return Forecast(EVERY, predictions)
        return Forecast(EVERY, predictions, from_scores(self.link, scores, predictions, np.empty(scores.shape)))

    def _forecasts(self, chunk: Chunk, probabilities: bool) -> Iterator[Forecast]:
        library = cupy() if self.device == "gpu" else np
        predictions = library.empty((len(chunk), len(self.settings)), self.target_type)
        buffer: np.ndarray = np.empty(0)  # for the probabilities of one piece after another
        for events, scores in self.score_chunk(chunk):
            decided = predictions[events]
            self.task.decide(scores, decided)
            if probabilities and self.device == "gpu":
                yield Forecast(events, decided, from_device_scores(self.link, scores, decided))
            elif probabilities:
                if len(buffer) < len(scores):
                    buffer = np.empty(scores.shape)
                yield Forecast(events, decided, from_scores(self.link, scores, decided, buffer))
        if not probabilities:
            yield Forecast(EVERY, predictions)


class GpuBank(ScoringBank):
    """Predictions stay on the device, where they are scored."""

    device = "gpu"
    samples: ClassVar[list[dict[str, Any]]]  # grid tables that reach every kernel, for the self-check
    widest: int  # the most values that an event needs in one array

    @abstractmethod
    def score_piece(self, piece: Chunk) -> DeviceArray:
        """Advance over some events, and return their scores."""

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, DeviceArray]]:
        widest = max(int(self.widest), len(self.settings) * self.schema.outputs)
        for events in chunk.pieces(VALUES_AT_ONCE // widest):
            yield events, self.score_piece(chunk[events])
