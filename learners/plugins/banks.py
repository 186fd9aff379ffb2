"""The edge between a user's own Bank and the rest of the program."""

from collections.abc import Iterator, Sequence

import numpy as np

from learners.bank import Bank, Chunk, Forecast, State
from learners.errors import NoStateError
from learners.gpu import to_device
from learners.params import Setting
from learners.schema import Schema


class UserBank(Bank):
    """Gives a user's bank chunks of its own, and checks and completes its answers."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int, bank: Bank) -> None:
        super().__init__(settings, schema, seed)
        self.bank = bank
        self.device = bank.device

    def forecasts(self, chunk: Chunk, probabilities: bool = False) -> Iterator[Forecast]:
        answered = 0
        for forecast in self.bank.forecasts(chunk.copy(), probabilities):
            start, stop, _ = forecast.events.indices(len(chunk))
            if start != answered:
                break
            answered = stop
            yield self._completed(forecast, stop - start, probabilities)
        if answered != len(chunk):
            raise ValueError("forecasts() must answer all events of a chunk, in their order")
        self.records = self.bank.records

    def get_state(self) -> list[State]:
        try:
            return self.bank.get_state()
        except Exception as error:
            raise NoStateError(repr(error)) from error

    def set_state(self, states: Sequence[State]) -> None:
        self.bank.set_state(states)

    def diverged(self) -> np.ndarray:
        return self.bank.diverged()

    def _completed(self, forecast: Forecast, events: int, probabilities: bool) -> Forecast:
        """The forecast, with NaN for probabilities that are wanted and that it lacks."""
        if np.shape(forecast.predictions) != (events, len(self.settings)):
            found = np.shape(forecast.predictions)
            raise ValueError(f"A bank must return predictions as events by settings, not the shape {found}")
        if not probabilities:
            return forecast._replace(probabilities=None)
        shape = (events, len(self.schema.classes), len(self.settings))
        if forecast.probabilities is None:
            absent = np.broadcast_to(np.nan, shape)
            return forecast._replace(probabilities=to_device(absent) if self.device == "gpu" else absent)
        if np.shape(forecast.probabilities) != shape:
            found = np.shape(forecast.probabilities)
            raise ValueError(f"A bank must give probabilities as events by classes by settings, not the shape {found}")
        if self.device == "gpu":
            return forecast
        return forecast._replace(probabilities=as_probabilities(np.asarray(forecast.probabilities, float)))


def as_probabilities(weights: np.ndarray) -> np.ndarray:
    """What a user's learner said of each class, divided by its sum. With no weight at all, the classes are equal."""
    if (weights < 0).any() or np.isinf(weights).any():
        raise ValueError("The learner gave a probability that is negative or infinite")
    weights = np.where(weights.sum(axis=1, keepdims=True) == 0, 1, weights)
    return weights / weights.sum(axis=1, keepdims=True)
