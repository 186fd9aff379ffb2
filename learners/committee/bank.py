"""Committees that share their voters, each of which runs in a bank of its own kind."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from learners.bank import Chunk, Record, State, prefixed, recall
from learners.committee import blend
from learners.committee.voters import banks_of, family_of, gpu_path, voters_of
from learners.gpu import DeviceArray, to_device, to_host
from learners.params import Setting
from learners.rows import declared
from learners.schema import Schema
from learners.scores import ScoringBank
from learners.stopwatch import Stopwatch

VALUES_AT_ONCE = 2**20
TRACE_EVERY = 10  # rows
_BALLOT = ("shares", "named", "given")


@dataclass
class _Seats:
    """One committee."""

    voters: np.ndarray  # their places in the bank
    families: dict[str, list[int]]
    state: State  # of the blend, and the ballots of the rows whose labels may still come


class CommitteeBank(ScoringBank):
    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int, gpu: bool = False) -> None:
        super().__init__(settings, schema, seed)
        distinct = {repr(voter): voter for setting in settings for voter in voters_of(setting)}
        self.voters = list(distinct.values())
        places = {text: j for j, text in enumerate(distinct)}
        self.groups = banks_of(self.voters, gpu)
        self.banks = []
        for own in ([self.voters[j] for j in group] for group in self.groups):
            self.banks.append(declared(own[0]).build(own, schema, seed, gpu and bool(gpu_path(own[0]))))
        self.device = "gpu" if gpu else "cpu"
        self.rows = 0
        self.committees = []
        for voters in map(voters_of, settings):
            families: dict[str, list[int]] = {}
            for j, voter in enumerate(voters):
                families.setdefault("voters_" + re.sub(r"\W", "_", family_of(voter), flags=re.ASCII), []).append(j)
            shape = len(voters), len(schema.classes)
            ballots: tuple[np.ndarray, ...]
            ballots = np.zeros((0, *shape), np.float32), np.zeros((0, len(voters)), np.uint16), np.zeros(0, np.int64)
            state = blend.blank(*shape) | dict(zip(_BALLOT, ballots, strict=True))
            self.committees.append(_Seats(np.array([places[repr(voter)] for voter in voters]), families, state))
        self.stopwatch = Stopwatch(len(self.banks))

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray | DeviceArray]]:
        # A row that is learned without having been asked needs votes too, unless they are those of a late label.
        chunk = replace(chunk, asked=chunk.new | chunk.asked | (chunk.lags is None))
        sampled = chunk.new & ((self.rows + np.cumsum(chunk.new)) % TRACE_EVERY == 1)
        self.rows += int(chunk.new.sum())
        shape = sampled.sum(), len(self.settings)
        traces = {name: np.full(shape, np.nan) for seats in self.committees for name in seats.families}
        classes = len(self.schema.classes)
        done = 0
        for events in chunk.pieces(VALUES_AT_ONCE // (classes * max(len(self.voters), len(self.settings)))):
            piece = chunk[events]
            votes = self.poll(piece)
            scores = np.zeros((len(piece), classes, len(self.settings)))
            for i, seats in enumerate(self.committees):
                scores[..., i], weights = self._decide(seats, self.settings[i], piece, votes, sampled[events])
                for name, members in seats.families.items():
                    traces[name][done : done + len(weights), i] = weights[:, members].cumsum(axis=1)[:, -1]
            done += len(weights)
            yield events, to_device(scores) if self.device == "gpu" else scores
        self.records = [Record(name, np.flatnonzero(sampled), values) for name, values in traces.items()]

    def poll(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        """Advance the voters. Returns their probabilities, as events by voters by classes, and their classes."""
        classes = len(self.schema.classes)
        shares = np.empty((len(chunk), len(self.voters), classes), np.float32)
        named = np.empty((len(chunk), len(self.voters)), np.uint16)
        for i, bank in self.stopwatch.each(self.banks):
            group = self.groups[i]
            for forecast in bank.forecasts(chunk, probabilities=True):
                events = forecast.events
                probabilities = to_host(forecast.probabilities)
                predictions = np.where(chunk.asked[events, None], to_host(forecast.predictions), 0)
                if not ((predictions >= 0) & (predictions < classes)).all():
                    raise ValueError(f"The voter {bank.settings[0]['learner']} predicted something that is no class")
                absent = np.isnan(probabilities[:, :1])
                if absent.any():
                    probabilities = np.where(absent, predictions[:, None] == np.arange(classes)[:, None], probabilities)
                shares[events, group] = probabilities.transpose(0, 2, 1)
                named[events, group] = predictions
        return shares, named

    def take_seconds(self, costs: np.ndarray) -> np.ndarray:
        """The committees in which a bank's voters sit share its time."""
        by_voter = np.zeros(len(self.voters))
        for group, seconds in zip(self.groups, self.stopwatch.take(), strict=True):
            by_voter[group] = seconds / len(group)
        by_voter /= np.bincount(np.concatenate([seats.voters for seats in self.committees]))
        return np.array([by_voter[seats.voters].sum() for seats in self.committees])

    def _decide(
        self, seats: _Seats, setting: Setting, chunk: Chunk, votes: tuple[np.ndarray, ...], sampled: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """One committee's scores, and its weights at the sampled events."""
        state = seats.state
        waiting = len(seats.state["given"])
        fresh = *(array.take(seats.voters, axis=1) for array in votes), np.zeros(len(chunk), np.int64)
        ballots = tuple(np.concatenate([state[name], new]) for name, new in zip(_BALLOT, fresh, strict=True))
        origins = waiting + np.arange(len(chunk))
        kept = recall(origins, chunk, np.arange(waiting))
        scores = np.zeros((len(chunk), len(self.schema.classes)))
        weights = np.zeros((sampled.sum(), len(seats.voters)))
        events = origins, np.ascontiguousarray(chunk.y), chunk.asked, sampled
        learned = state["weights"], state["corrections"], state["mistakes"]
        blend.run(ballots, events, learned, (setting["step"], setting["fade"]), scores[0].copy(), scores, weights)
        state |= {name: array[kept] for name, array in zip(_BALLOT, ballots, strict=True)}
        return scores, weights

    def get_state(self) -> list[State]:
        pairs = zip(self.groups, self.banks, strict=True)
        of_voter = {j: state for group, bank in pairs for j, state in zip(group, bank.get_state(), strict=True)}
        states = []
        for seats in self.committees:
            states.append({"rows": np.array(self.rows)} | {name: array.copy() for name, array in seats.state.items()})
            for seat, j in enumerate(seats.voters):
                states[-1] |= prefixed(f"{seat}.", of_voter[j])
        return states

    def set_state(self, states: Sequence[State]) -> None:
        of_voter: list[State] = [{} for _ in self.voters]
        for seats, state in zip(self.committees, states, strict=True):
            self.rows = int(state["rows"])
            seats.state = {name: state[name].copy() for name in seats.state}
            for name, array in state.items():
                seat, _, rest = name.partition(".")
                if rest:
                    of_voter[seats.voters[int(seat)]][rest] = array
        for group, bank in zip(self.groups, self.banks, strict=True):
            bank.set_state([of_voter[j] for j in group])
