"""Letting a bank learn how far the target lies from its running mean, rather than the target itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from learners.bank import Chunk, State, prefixed, unprefixed
from learners.baselines import Mean
from learners.gpu import DeviceArray, to_device
from learners.params import Setting
from learners.schema import Schema
from learners.scores import ScoringBank


class Centred(ScoringBank):
    """Stands before a ScoringBank among a class's bases. That bank's scores are added to the running mean."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int) -> None:
        super().__init__(settings, schema, seed)
        self.mean = Mean(settings[:1], schema, seed)

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray | DeviceArray]]:
        means = self.mean.advance(chunk)
        centred = replace(chunk, y=chunk.y - means[:, 0])
        offsets = to_device(means[:, None]) if self.device == "gpu" else means[:, None]
        for events, scores in super().score_chunk(centred):  # type: ignore[safe-super]
            yield events, offsets[events] + scores

    def score_event(self, event: Chunk) -> np.ndarray:
        return ScoringBank.score_event(self, event)  # by way of `score_chunk`, whatever the other base does

    def get_state(self) -> list[State]:
        mean = prefixed("mean.", self.mean.get_state()[0])
        return [state | mean for state in super().get_state()]  # type: ignore[safe-super]

    def set_state(self, states: Sequence[State]) -> None:
        super().set_state(states)  # type: ignore[safe-super]
        self.mean.set_state([unprefixed("mean.", states[0])])
