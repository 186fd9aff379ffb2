"""Committees that share their voters, each of which runs in a bank of its own kind."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from learners.bank import Chunk, Record, State, prefixed, recall
from learners.committee import blend
from learners.committee.voters import voter_families, voters_of
from learners.gpu import DeviceArray, to_device, to_host
from learners.params import Setting
from learners.rows import declared
from learners.schema import Schema
from learners.scores import ScoringBank
from learners.stopwatch import Stopwatch

VALUES_AT_ONCE = 2**20
TRACE_EVERY = 10  # rows
# The names in a state of the votes on rows whose labels may still come: the voters' probabilities and predictions, and
# the blend's answers.
_PENDING_VOTES = ("shares", "named", "given")


class _Committee:
    """One setting's voters, and the state of its blend."""

    def __init__(self, voters: Sequence[Setting], places: dict[str, int], classes: int) -> None:
        """`places` gives each voter's position in the bank, by its `repr`."""
        self.voters = np.array([places[repr(voter)] for voter in voters])
        self.series: dict[str, list[int]] = {}  # for each series of weights, the voters that it adds up
        for j, voter in enumerate(voters):
            family = re.sub(r"\W", "_", declared(voter).voter_family(voter), flags=re.ASCII)
            self.series.setdefault(f"voters_{family}", []).append(j)
        probabilities = np.zeros((0, len(voters), classes), np.float32)
        predictions = np.zeros((0, len(voters)), np.uint16)
        answers = np.zeros(0, np.int64)
        self.state = blend.initial_state(len(voters), classes)
        self.state.update(zip(_PENDING_VOTES, (probabilities, predictions, answers), strict=True))


class CommitteeBank(ScoringBank):
    """Committees whose distinct voters each run once."""

    def __init__(self, settings: Sequence[Setting], schema: Schema, seed: int, gpu: bool = False) -> None:
        super().__init__(settings, schema, seed)
        distinct = {repr(voter): voter for setting in settings for voter in voters_of(setting)}
        self.voters = list(distinct.values())
        places = {text: j for j, text in enumerate(distinct)}
        self.groups: list[list[int]] = []  # the voters of each bank
        self.banks = []
        for family in voter_families(self.voters, schema, gpu):
            group = sorted(family.members.tolist())
            voters = [self.voters[j] for j in group]
            self.groups.append(group)
            self.banks.append(declared(voters[0]).build(voters, schema, seed, gpu=family.gpu))
        self.device = "gpu" if gpu else "cpu"
        self.rows = 0
        self.committees = [_Committee(voters_of(setting), places, len(schema.classes)) for setting in settings]
        self.stopwatch = Stopwatch(len(self.banks))

    def score_chunk(self, chunk: Chunk) -> Iterator[tuple[slice, np.ndarray | DeviceArray]]:
        # A row that is learned without having been asked needs votes too, unless they are those of a late label.
        chunk = replace(chunk, asked=chunk.new | chunk.asked | (chunk.lags is None))
        sampled = chunk.new & ((self.rows + np.cumsum(chunk.new)) % TRACE_EVERY == 1)
        self.rows += int(chunk.new.sum())
        shape = sampled.sum(), len(self.settings)
        traces = {name: np.full(shape, np.nan) for committee in self.committees for name in committee.series}
        classes = len(self.schema.classes)
        done = 0
        for events in chunk.pieces(VALUES_AT_ONCE // (classes * max(len(self.voters), len(self.settings)))):
            piece = chunk[events]
            votes = self.collect_votes(piece)
            scores = np.zeros((len(piece), classes, len(self.settings)))
            for i, committee in enumerate(self.committees):
                blended, weights = self._blend(committee, self.settings[i], piece, votes, sampled[events])
                scores[..., i] = blended
                for name, members in committee.series.items():
                    traces[name][done : done + len(weights), i] = weights[:, members].cumsum(axis=1)[:, -1]
            done += len(weights)
            yield events, to_device(scores) if self.device == "gpu" else scores
        self.records = [Record(name, np.flatnonzero(sampled), values) for name, values in traces.items()]

    def collect_votes(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        """Advance the voters. Returns their probabilities, as events by voters by classes, and their classes."""
        classes = len(self.schema.classes)
        all_probabilities = np.empty((len(chunk), len(self.voters), classes), np.float32)
        all_predictions = np.empty((len(chunk), len(self.voters)), np.uint16)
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
                    certain = predictions[:, None] == np.arange(classes)[:, None]
                    probabilities = np.where(absent, certain, probabilities)
                all_probabilities[events, group] = probabilities.transpose(0, 2, 1)
                all_predictions[events, group] = predictions
        return all_probabilities, all_predictions

    def take_seconds(self, costs: np.ndarray) -> np.ndarray:
        """Each committee's seconds. A voter's time is divided among the committees that it belongs to."""
        by_voter = np.zeros(len(self.voters))
        for group, seconds in zip(self.groups, self.stopwatch.take(), strict=True):
            by_voter[group] = seconds / len(group)
        by_voter /= np.bincount(np.concatenate([committee.voters for committee in self.committees]))
        return np.array([by_voter[committee.voters].sum() for committee in self.committees])

    def _blend(
        self, committee: _Committee, setting: Setting, chunk: Chunk, votes: tuple[np.ndarray, ...], sampled: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """One committee's scores, and its weights at the sampled events."""
        state = committee.state
        waiting = len(committee.state["given"])
        probabilities, predictions = votes
        answers = np.zeros(len(chunk), np.int64)
        fresh = probabilities.take(committee.voters, axis=1), predictions.take(committee.voters, axis=1), answers
        all_votes = tuple(np.concatenate([state[name], new]) for name, new in zip(_PENDING_VOTES, fresh, strict=True))
        origins = waiting + np.arange(len(chunk))
        kept = recall(origins, chunk, np.arange(waiting))
        scores = np.zeros((len(chunk), len(self.schema.classes)))
        weights = np.zeros((sampled.sum(), len(committee.voters)))
        events = origins, np.ascontiguousarray(chunk.y), chunk.asked, chunk.labelled, sampled
        learned = state["weights"], state["corrections"], state["mistakes"]
        scratch = np.zeros(len(self.schema.classes))
        blend.run(all_votes, events, learned, (setting["step"], setting["fade"]), scratch, scores, weights)
        state |= {name: array[kept] for name, array in zip(_PENDING_VOTES, all_votes, strict=True)}
        return scores, weights

    def get_state(self) -> list[State]:
        of_voter: dict[int, State] = {}
        for group, bank in zip(self.groups, self.banks, strict=True):
            of_voter.update(zip(group, bank.get_state(), strict=True))
        states = []
        for committee in self.committees:
            states.append(
                {"rows": np.array(self.rows)} | {name: array.copy() for name, array in committee.state.items()}
            )
            for position, j in enumerate(committee.voters):
                states[-1] |= prefixed(f"{position}.", of_voter[j])
        return states

    def set_state(self, states: Sequence[State]) -> None:
        of_voter: list[State] = [{} for _ in self.voters]
        for committee, state in zip(self.committees, states, strict=True):
            self.rows = int(state["rows"])
            committee.state = {name: state[name].copy() for name in committee.state}
            for name, array in state.items():
                position, _, rest = name.partition(".")
                if rest:
                    of_voter[committee.voters[int(position)]][rest] = array
        for group, bank in zip(self.groups, self.banks, strict=True):
            bank.set_state([of_voter[j] for j in group])
