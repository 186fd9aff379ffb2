"""Carrying out successive halving. Who goes on follows from stored counts alone, so a resumed run chooses alike."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from grids.names import entrants_in
from learners.bank import State
from learners.registry import learner_of
from orchestrator.evaluation.loop import COUNTS, counts_in
from orchestrator.evaluation.scoring.bins import Bins
from orchestrator.runs.halving import Halving, is_blind
from orchestrator.runs.jobs.job import BankJob, Finished, Paused
from orchestrator.runs.plan import Plan
from orchestrator.store.checkpoints import Checkpoint
from orchestrator.store.folder import RunFolder
from orchestrator.store.ledger import Ledger, PerCell, total
from orchestrator.store.parts import Part, Status

REPACKED_BYTES = 128 * 2**20  # of one checkpoint of survivors
_UNDEFINED = -1e300  # in place of such a score: below any other, and above a failure


class HalvingRun:
    """Decides at each rung which settings go on: for each stream apart, by their mean score over the seeds."""

    def __init__(self, halving: Halving, plan: Plan, folder: RunFolder, retry_failed: bool) -> None:
        self.halving = halving
        self.plan = plan
        self.done_rungs = 0
        self.rung_count = len(halving.rungs(plan.manifest.periods))
        self.rungs = {key: halving.rungs_of(case.schedule) for key, case in plan.cases.items()}
        self.columns = {key: i for i, key in enumerate(plan.manifest.keys)}
        count = len(plan.settings)
        self.scores = {case: np.full((self.rung_count, count), np.nan) for case in plan.cases}  # NaN: not there yet
        self.blind = {case: np.zeros(self.rung_count, bool) for case in plan.cases}  # whose rows can tell nothing
        self.learners = np.unique([setting["learner"] for setting in plan.settings], return_inverse=True)[1]
        for part in folder.read_parts(plan.cases):
            if plan.manifest.is_served_by(part.extra_scorers, part.case):
                self._score_part(part)
        for _, checkpoint in folder.read_checkpoints(plan.cases, COUNTS):
            if plan.manifest.is_served_by(checkpoint.extra_scorers, checkpoint.case):
                self._score_checkpoint(checkpoint)
        self.ledger = Ledger(folder, plan.manifest)  # now that anything damaged has been set aside
        ended = [Status.OK, Status.DIVERGED]
        if not retry_failed:
            ended.append(Status.FAILED)
        self.over = {case: np.isin(status[:count], ended) for case, status in self.ledger.status.items()}

    def observe(self, job: BankJob, outcome: object) -> None:
        """Take note of a job that has reached its rung or the end, or has failed."""
        if isinstance(outcome, Paused):
            self._score_checkpoint(Checkpoint.read(io.BytesIO(outcome.checkpoint), COUNTS))
            return
        if isinstance(outcome, Finished):
            self._score_part(Part.read(io.BytesIO(outcome.part)))
        self.over[job.case.key][[self.columns[key] for key in job.keys]] = True

    def next_jobs(self, plan_jobs: Callable[[PerCell], list[BankJob]], say: Callable[[str], None]) -> list[BankJob]:
        """Store the cells that have lost, and return the jobs that take the others to the next rung or the end."""
        alive = self.plan.everything()
        for rung in range(self.rung_count):
            unscored = {case: cells & np.isnan(self.scores[case][rung]) for case, cells in alive.items()}
            behind = self._not_over(unscored)
            if total(behind):
                periods = sorted({rungs[rung] for rungs in self.rungs.values()})
                say(f"Halving: {total(alive):,} cells go on to period {' or '.join(map(str, periods))}.")
                return [replace(job, stop_at=self._row(job.case.key, rung)) for job in plan_jobs(behind)]
            alive = self._survivors(alive, rung)
            if rung >= self.done_rungs:
                self.done_rungs = rung + 1
                for case, cells in alive.items():
                    self._repack(case, cells, self._row(case, rung))
        behind = self._not_over(alive)
        if not total(behind):
            return []
        say(f"Halving: {total(alive):,} cells go on to the end.")
        return plan_jobs(behind)

    def _not_over(self, cells: PerCell) -> PerCell:
        """Those of these cells that have neither finished nor failed."""
        return {case: wanted & ~self.over[case] for case, wanted in cells.items()}

    def _row(self, case: str, rung: int) -> int:
        return int(self.plan.cases[case].schedule.period_starts[self.rungs[case][rung]])

    def _survivors(self, alive: PerCell, rung: int) -> PerCell:
        by_stream = defaultdict(list)
        survivors = {case: np.zeros_like(cells) for case, cells in alive.items()}
        for seeded in self.plan.manifest.cases:
            by_stream[seeded.stream].append(seeded.key)
        for cases in by_stream.values():
            for race in self._races:
                going = self._going_on(race[alive[cases[0]][race]], cases, rung)
                for case in cases:
                    survivors[case][going] = True
        return survivors

    @cached_property
    def _races(self) -> list[np.ndarray]:
        """The positions of the settings that are halved together: those of each name, and all that have none."""
        manifest = self.plan.manifest
        races = defaultdict(list)
        for i, (text, setting) in enumerate(zip(manifest.settings, self.plan.settings, strict=True)):
            for name in entrants_in(manifest.names.get(text, ""), setting["learner"]):
                races["" if name == setting["learner"] else name].append(i)
        return [np.array(positions) for positions in races.values()]

    def _going_on(self, runners: np.ndarray, cases: list[str], rung: int) -> np.ndarray:
        """Those of these settings that survive a rung of the stream that has these cases."""
        scores = np.nan_to_num(np.mean([self.scores[case][rung, runners] for case in cases], axis=0), nan=-np.inf)
        if all(self.blind[case][rung] for case in cases):
            return runners[scores > -np.inf]
        keys = [self.plan.manifest.keys[i] for i in runners]
        return runners[self.halving.survivors(scores, keys, self.learners[runners])]

    def _score_part(self, part: Part) -> None:
        if part.arrays:
            self._score(part.case, part.keys, int(part.arrays.get("row", 2**62)), part.arrays)

    def _score_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._score(checkpoint.case, checkpoint.keys, checkpoint.row, counts_in(checkpoint.states))

    def _score(self, case: str, keys: list[str], row: int, counts: State) -> None:
        """Note the settings' scores at each rung up to `row`. An undefined one is lowest but for failures."""
        columns = np.array([self.columns.get(key, -1) for key in keys])
        positive = self.plan.manifest.positive_of(self.plan.cases[case].stream)
        for rung in range(self.rung_count):
            if self._row(case, rung) <= row:
                bins = Bins(self.plan.cases[case].schedule, counts["support"], self.rungs[case][rung], positive)
                self.blind[case][rung] = is_blind(bins)
                scores = np.nan_to_num(self.halving.merit(counts, bins), nan=_UNDEFINED, neginf=_UNDEFINED)
                self.scores[case][rung, columns[columns >= 0]] = scores[columns >= 0]

    def _repack(self, case: str, alive: np.ndarray, row: int) -> None:
        """Store the dropped settings as parts, and merge the checkpoints of survivors that can share a bank."""
        saved = {column: file for column, file in self.ledger.saved[case].items() if column < len(alive)}
        groups: dict[Any, dict[Path, list[int]]] = defaultdict(dict)
        for column, file in saved.items():
            if file.row == row or not alive[column]:
                setting = self.plan.settings[column]
                learner = learner_of(setting)
                bank_key = learner.bank_key(setting, learner.sharing(setting))
                groups[bank_key].setdefault(file.path, []).append(column)
        for files in groups.values():
            survivors = (self._prune(Checkpoint.read(path), columns, alive) for path, columns in files.items())
            for merged in _merged(survivors):
                self.ledger.add_checkpoint(case, merged.keys, merged.row, merged.to_bytes())

    def _prune(self, checkpoint: Checkpoint, columns: list[int], alive: np.ndarray) -> Checkpoint:
        """Store the losers among these settings of a checkpoint, and return the others."""
        places = {key: i for i, key in enumerate(checkpoint.keys)}
        keys = self.plan.manifest.keys
        lost = [places[keys[column]] for column in columns if not alive[column]]
        kept = [places[keys[column]] for column in columns if alive[column]]
        if lost:
            losers = _subset(checkpoint, lost)
            starts = self.plan.cases[losers.case].schedule.bin_starts
            arrays = counts_in(losers.states) | {
                "seconds": losers.seconds,
                "bin_starts": starts,
                "row": np.array(losers.row),
            }
            status = np.full(len(lost), Status.PRUNED, np.int8)
            part = Part(losers.case, losers.keys, status, losers.device, "", arrays, losers.extra_scorers)
            self.ledger.add_part(part.case, part.keys, part.to_bytes())
        return _subset(checkpoint, kept)


def _subset(checkpoint: Checkpoint, places: list[int]) -> Checkpoint:
    keys = [checkpoint.keys[i] for i in places]
    states = [checkpoint.states[i] for i in places]
    return replace(checkpoint, keys=keys, seconds=checkpoint.seconds[places], states=states)


def _merged(checkpoints: Iterator[Checkpoint]) -> Iterator[Checkpoint]:
    """Join neighbours from one device and with the same scorers, up to about REPACKED_BYTES."""
    merged = None
    size = 0
    for checkpoint in checkpoints:
        if not checkpoint.keys:
            continue
        if merged and (size > REPACKED_BYTES or not _can_join(merged, checkpoint)):
            yield merged
            merged = None
            size = 0
        distinct_arrays = {id(array): array for state in checkpoint.states for array in state.values()}
        size += sum(array.nbytes for array in distinct_arrays.values())
        merged = _joined(merged, checkpoint) if merged else checkpoint
    if merged:
        yield merged


def _can_join(first: Checkpoint, second: Checkpoint) -> bool:
    return (first.device, first.extra_scorers) == (second.device, second.extra_scorers)


def _joined(first: Checkpoint, second: Checkpoint) -> Checkpoint:
    seconds = np.concatenate([first.seconds, second.seconds])
    return replace(second, keys=first.keys + second.keys, seconds=seconds, states=first.states + second.states)
