"""Committees for classes."""

import numpy as np

from learners.bank import Chunk, State
from learners.committee import layered, simple
from learners.committee.bank import CommitteeBank, Events
from learners.gpu import to_host
from learners.params import Setting

_BLENDS = {"layered": layered, "simple": simple}


class ClassCommittees(CommitteeBank):
    """Committees whose voters give probabilities, and name a class."""

    pending = ("shares", "named", "given")

    def initial_state(self, setting: Setting, voters: int) -> State:
        return _BLENDS[setting["blend"]].initial_state(voters, len(self.schema.classes)) | self.no_votes(voters)

    def no_votes(self, voters: int) -> State:
        """The voters' pending votes before the first row."""
        shares = np.zeros((0, voters, len(self.schema.classes)), np.float32)
        return {"shares": shares, "named": np.zeros((0, voters), np.uint16)}

    def collect_votes(self, chunk: Chunk) -> tuple[np.ndarray, ...]:
        """The voters' probabilities, as events by voters by classes, and their classes."""
        classes = len(self.schema.classes)
        all_probabilities = np.empty((len(chunk), len(self.voters), classes), np.float32)
        all_predictions = np.empty((len(chunk), len(self.voters)))
        for group, forecast in self.panel.each_forecast(chunk, probabilities=True):
            probabilities = None if forecast.probabilities is None else to_host(forecast.probabilities)
            all_probabilities[forecast.events, group] = np.nan if probabilities is None else probabilities.mT
            all_predictions[forecast.events, group] = to_host(forecast.predictions)
        all_predictions[~chunk.asked] = 0
        valid = (all_predictions >= 0) & (all_predictions < classes)
        if not valid.all():
            voter = self.voters[valid.all(axis=0).argmin()]
            raise ValueError(f"The voter {voter['learner']} predicted something that is no class")
        absent = np.isnan(all_probabilities[:, :, 0])
        if absent.any():
            all_probabilities[absent] = all_predictions[absent, None] == np.arange(classes)
        return all_probabilities, all_predictions.astype(np.uint16)

    def blend(
        self, setting: Setting, state: State, votes: tuple[np.ndarray, ...], events: Events, out: tuple[np.ndarray, ...]
    ) -> None:
        _BLENDS[setting["blend"]].advance(setting, state, votes, events, *out)
