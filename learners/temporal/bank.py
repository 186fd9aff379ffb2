"""`temporal` at the top of a setting, where its base runs in a bank of its own kind, on that bank's device."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from learners.bank import Chunk, Forecast, State, Wrapper
from learners.gpu import to_device
from learners.params import Setting
from learners.rows import declared
from learners.schema import Schema
from learners.temporal import wide_schema
from learners.temporal.history import History


class TemporalBank(Wrapper):
    """A bank that widens each chunk, and hands it to the bank of the base learners."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int, gpu: bool = False) -> None:
        bases = [setting["base"] for setting in settings]
        base = declared(bases[0]).build(bases, wide_schema(settings[0], schema), seed, gpu=gpu)
        super().__init__(settings, schema, base, "base.")
        self.history = History(settings[0], schema)

    def forecasts(self, chunk: Chunk, probabilities: bool = False) -> Iterator[Forecast]:
        added = self.history.advance(chunk)
        wide = replace(chunk, x=np.concatenate([added.labels, chunk.x, added.changes], axis=1))
        if self.history.anchored:
            anchors = to_device(np.ascontiguousarray(added.anchors)) if self.device == "gpu" else added.anchors
            for forecast in self.inner.forecasts(replace(wide, y=chunk.y - added.anchors[:, 0])):
                yield Forecast(forecast.events, anchors[forecast.events] + forecast.predictions)
        else:
            yield from self.inner.forecasts(wide, probabilities)
        self.records = self.inner.records

    def get_own_state(self) -> State:
        return self.history.get_state()

    def set_own_state(self, state: State) -> None:
        self.history.set_state(state)
