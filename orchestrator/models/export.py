"""Training a run's chosen setting again, to keep it."""

import json
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from grids.grid import with_defaults
from learners.errors import InputError, suggest
from learners.registry import find_learner
from orchestrator.evaluation.loop import Evaluation
from orchestrator.evaluation.schedule import Schedule
from orchestrator.files import check_destination
from orchestrator.models import storage
from orchestrator.models.encoding import Encoder
from orchestrator.models.model import Model, restored
from orchestrator.ranking.selection import PREFIX, Selection
from orchestrator.ranking.standings import BY, Standings
from orchestrator.ranking.study import Results, StreamScores, Study
from orchestrator.store.migrations import corrections_since, explain
from orchestrator.streams import Recipe, Stream, recipe_of
from orchestrator.streams.options import labels_in


def export(
    results: Results,
    out: str | os.PathLike[str] | None = None,
    *,
    stream: str | None = None,
    learner: str | None = None,
    config: int | None = None,
    seed: int | None = None,
    metric: str = "accuracy",
    select: str | None = None,
    prefix: float = PREFIX.default,
    data: Any = None,
    by: str = BY.default,
) -> Model:
    """Train the setting that `rank` chooses on a stream, and return it as the run left it.

    Args:
        results: As for `rank`, and so are `metric`, `select`, `prefix` and `by`.
        out: A file to save the model in.
        stream: Needed if the results hold several.
        learner: Choose among this learner's settings only.
        config: Take the setting with this `config` label instead of choosing.
        seed: One of the run's seeds; by default the first.
        data: The stream's rows as `run` takes them, if its file has moved or they came from memory.

    >>> export(results, "model.npz").predict([[1.0, 2.0, 3.0]]).tolist()
    [0]
    """
    study = Study(results, metric)
    path = None if out is None else check_destination(Path(out))
    scores = study.stream(stream)
    if seed is not None and seed not in study.seeds:
        raise InputError(f"The run has no seed {seed!r}. Choose from: {', '.join(map(str, study.seeds))}.")
    at = 0 if seed is None else study.seeds.index(seed)
    if config is None:
        position = _choose(Selection(scores, metric, select, prefix), learner, BY.check(by, "export"))
    elif learner is not None:
        raise InputError("Give either a learner to choose within, or a config, not both.")
    elif config in study.configs:
        position = study.configs.index(config)
    else:
        raise InputError(f"The results have no config {config!r}. `rank --format csv` lists each setting's.")

    setting, seed, source = with_defaults(study.settings.dicts[position]), study.seeds[at], _source(scores, data)
    declared = find_learner(setting["learner"])
    if path:
        storage.check_plain(setting)
    try:
        rows = source.load(seed)
    except InputError as error:
        raise InputError(f"{error} If the data has moved, say where to with --data (data= in Python).") from None
    if rows.content_hash != scores.hashes[at]:
        raise InputError(
            f"The data of {scores.name!r} is not what the run scored: its content hash differs. "
            "Give the original with --data (data= in Python), or run the sweep again."
        )
    bank = declared.build([setting], rows.schema, seed)
    evaluation = Evaluation(bank, rows, Schedule(rows.rows, seed, **labels_in(scores.options)))
    while not evaluation.done:
        evaluation.step()
    counts, stored = evaluation.counts(), scores.array("accuracy", "config", "seed")[position, at]
    if abs((accuracy := counts["hits"].sum() / max(1, counts["support"].sum())) - stored) > 1e-12:
        corrections = corrections_since(setting, study.array("learner_version", "config")[position])
        cause = "The run may have used another device, processor or version."
        warnings.warn(
            f"Trained again, the model scores {accuracy:.2%} where the run has {stored:.2%}. "
            + (f"In the run, {explain(corrections)}." if corrections else cause),
            stacklevel=2,
        )
    if bank.diverged().any():
        warnings.warn("This model has diverged, so its predictions are of no use.", stacklevel=2)
    learned = evaluation.schedule.first_held
    model = restored(
        storage.StoredModel(setting, seed, learned, Encoder.like(rows, scores.options), bank.get_state()[0])
    )
    if path:
        model.save(path)
    return model


def _choose(selection: Selection, learner: str | None, by: str) -> int:
    """The position of the first setting in the ranking that has not diverged."""
    settings, name = selection.settings, selection.stream.name
    if learner is not None and learner not in settings.of:
        raise InputError(f"The results have no learner {learner!r}. {suggest(learner, settings.of)}")
    order = selection.order if learner is None else selection.among(settings.of[learner])
    if learner is None and by == "learner":
        order = np.array([row["position"] for row in Standings([selection], by).rows[0]], int)
    sound = order[~np.any(selection.stream.status[order] == "diverged", axis=1)]
    if not len(sound):
        raise InputError(
            f"On {name!r}, every setting is pending, failed or diverged. Finish the run, or widen the grid."
        )
    if sound[0] != order[0]:
        warnings.warn(f"{settings.label(order[0])} ranks first but diverged, so it is passed over.", stacklevel=3)
    return sound[0]


def _source(scores: StreamScores, data: Any) -> Recipe:
    """The stream with the options that the run gave it."""
    options = {name: value for name, value in scores.options.items() if name not in ("path", "source", "dataset")}
    if data is None:
        if '"source": ' in json.dumps(scores.options):
            raise InputError(
                f"The rows of {scores.name!r} came from memory. Pass them again: export(..., data=(X, y))."
            )
        return recipe_of(scores.options)
    return recipe_of(data) if isinstance(data, Stream) else recipe_of(data).with_options(**options)
