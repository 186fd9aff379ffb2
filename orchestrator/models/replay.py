"""Choosing one cell of a run and computing it again, for its model or for its predictions."""

import json
import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from grids.grid import with_defaults
from learners.errors import InputError, suggest
from learners.params import Setting
from learners.registry import learner_of
from orchestrator.evaluation.clock import with_clock
from orchestrator.evaluation.decisions import cost_table
from orchestrator.evaluation.loop import Evaluation
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring import scorer_of
from orchestrator.evaluation.scoring.bins import Bins
from orchestrator.models.homes import load_learners, located
from orchestrator.ranking.layout import with_sign
from orchestrator.ranking.selection import Selection
from orchestrator.ranking.standings import BY, Standings
from orchestrator.ranking.study import StreamScores, Study
from orchestrator.store.migrations import corrections_since, explain, with_first_committees
from orchestrator.streams import Recipe, Stream, StreamData, recipe_of
from orchestrator.streams.options import labels_in


class Choice(NamedTuple):
    """The options by which `export` and `predictions` name a cell."""

    stream: str | None
    learner: str | None
    config: int | None
    seed: int | None
    metric: str
    select: str | None
    prefix: float
    by: str


@dataclass(frozen=True)
class Replay:
    """One cell of a run, to be computed again."""

    stream: StreamScores
    position: int  # of the setting
    at: int  # the position of the seed

    @classmethod
    def of(cls, study: Study, choice: Choice, trust: bool = False) -> "Replay":
        """The cell that is named, or else chosen as `rank` would. With `trust`, its folder's learners are loaded."""
        scores = study.stream(choice.stream)
        if choice.seed is not None and choice.seed not in study.seeds:
            seeds = ", ".join(map(str, study.seeds))
            raise InputError(f"The run has no seed {choice.seed!r}. Choose from: {seeds}.")
        if choice.config is None:
            selection = Selection(scores, choice.metric, choice.select, choice.prefix)
            position = _choose(selection, choice.learner, BY.check(choice.by, "rank"))
        elif choice.learner is not None:
            raise InputError("Give either a learner to choose within, or a config, not both.")
        elif choice.config in study.configs:
            position = study.configs.index(choice.config)
        else:
            raise InputError(f"The results have no config {choice.config!r}. `rank --format csv` lists each setting's.")
        load_learners(study.results, study.settings.dicts[position], trust)
        return cls(scores, position, 0 if choice.seed is None else study.seeds.index(choice.seed))

    @property
    def setting(self) -> Setting:
        stored = self.stream.study.settings.dicts[self.position]
        version = self.stream.study.array("learner_version", "config")[self.position]
        return with_first_committees(with_defaults(stored), version)[0]

    @property
    def seed(self) -> int:
        return self.stream.study.seeds[self.at]

    def start(self, data: Any) -> Evaluation:
        """The cell before its first row. `data` is its stream, if that has moved or came from memory."""
        learner = learner_of(self.setting)
        source = _source(self.stream, data)
        try:
            rows = self._as_scored(source)
            if rows.content_hash != self.stream.hashes[self.at] and rows.schema.is_raw:
                rows = self._as_scored(source.plain())
        except InputError as error:
            raise InputError(f"{error} If the data has moved, say where to with --data (data= in Python).") from None
        if rows.content_hash != self.stream.hashes[self.at]:
            raise InputError(
                f"The data of {self.stream.name!r} is not what the run scored: its content hash differs. "
                "Give the original with --data (data= in Python), or run the sweep again."
            )
        schedule = Schedule(rows.rows, self.seed, **labels_in(self.stream.options) | self.stream.spacing)
        costs = cost_table(self.stream.options, rows.schema.classes)
        schedule = replace(with_clock(schedule, rows, self.stream.options), costs=costs)
        return Evaluation(learner.build([self.setting], rows.schema, self.seed), rows, schedule)

    def finish(self, evaluation: Evaluation) -> None:
        """Run to the end, and warn unless the score is the stored one. A pruned cell's is on the rows that it saw."""
        while not evaluation.done:
            evaluation.step()
        metric = self.stream.study.task.metric
        stored = self._stored(metric)
        found = self._score_on_stored_rows(evaluation, metric)
        if found != stored and abs(found - stored) > 1e-12 * min(abs(found), abs(stored)):
            version = self.stream.study.array("learner_version", "config")[self.position]
            corrections = corrections_since(self.setting, version)
            cause = "The run may have used another device, processor or version."
            warnings.warn(
                f"Trained again, the model scores {with_sign(found, metric)} where the run has "
                f"{with_sign(stored, metric)}. " + (f"In the run, {explain(corrections)}." if corrections else cause),
                stacklevel=3,
            )
        if evaluation.bank.diverged().any():
            warnings.warn("This model has diverged, so its predictions are of no use.", stacklevel=3)

    def _as_scored(self, source: Recipe) -> StreamData:
        """The rows that the run had, and for its task, however the stream has grown and its target looks by now."""
        rows = source.load(self.seed)
        scored = int(self.stream.array("stream_rows"))
        if source.growing and rows.rows > scored:
            source = source.with_options(rows=scored)
            rows = source.load(self.seed)
        task = self.stream.study.task.name
        return rows if rows.schema.task == task else source.with_default_task(task).load(self.seed)

    def _stored(self, name: str) -> float:
        return self.stream.array(name, "config", "seed")[self.position, self.at]

    def _score_on_stored_rows(self, evaluation: Evaluation, metric: str) -> float:
        """The metric over as many periods as the run has scored of this cell."""
        schedule = evaluation.schedule
        rows_so_far = Bins(schedule, evaluation.support, schedule.periods).period_rows.cumsum()
        reached = int((rows_so_far <= self._stored("rows")).sum())
        scorer = scorer_of(metric)
        assert scorer
        return scorer.score(metric, evaluation.counts(), Bins(schedule, evaluation.support, reached))[0]


def _choose(selection: Selection, learner: str | None, by: str) -> int:
    """The position of the first setting in the ranking that has not diverged."""
    settings = selection.settings
    name = selection.stream.name
    if learner is not None and learner not in settings.of:
        raise InputError(f"The results have no learner {learner!r}. {suggest(learner, settings.of)}")
    if learner is None:
        standings = Standings([selection], by)
        order = standings.candidates(standings.selections[0])
    else:
        order = selection.by_learner.among(settings.of[learner])
    sound = order[~selection.stream.diverged[order]]
    if not len(sound):
        raise InputError(
            f"On {name!r}, every setting is pending, failed or diverged. Finish the run, or widen the grid."
        )
    if sound[0] != order[0]:
        warnings.warn(f"{settings.label(order[0])} comes first but diverged, so it is passed over.", stacklevel=4)
    return sound[0]


def _source(scores: StreamScores, data: Any) -> Recipe:
    """The stream with the options that the run gave it."""
    (present,) = located(scores.study.results, scores.options)
    options = {name: value for name, value in present.items() if name not in ("path", "source", "dataset")}
    if data is None:
        if '"source": ' in json.dumps(scores.options):
            raise InputError(f"The rows of {scores.name!r} came from memory. Pass them again, as in data=(X, y).")
        return recipe_of(present)
    return recipe_of(data) if isinstance(data, Stream) else recipe_of(data).with_options(**options)
