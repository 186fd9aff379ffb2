"""Training a run's chosen setting again, to keep it."""

import os
from pathlib import Path
from typing import Any

from orchestrator.evaluation.conformal import Conformal
from orchestrator.files import check_destination
from orchestrator.models import storage
from orchestrator.models.encoding import Encoder
from orchestrator.models.extent import extent_of
from orchestrator.models.homes import protected
from orchestrator.models.model import Model, model_of
from orchestrator.models.replay import Choice, Replay
from orchestrator.models.trained import Trained
from orchestrator.models.unfinished import from_kept_state, hold_labels, labels_on_their_way, waiting_rows
from orchestrator.ranking.default_metric import AS_RUN
from orchestrator.ranking.selection import PREFIX
from orchestrator.ranking.standings import BY
from orchestrator.ranking.study import Study
from orchestrator.results.netcdf import Results


def export(
    results: Results,
    out: str | os.PathLike[str] | None = None,
    *,
    stream: str | None = None,
    learner: str | None = None,
    config: int | None = None,
    seed: int | None = None,
    metric: str = AS_RUN,
    select: str | None = None,
    prefix: float = PREFIX.default,
    data: Any = None,
    by: str = BY.default,
    learn_pending: bool = False,
    trust: bool = False,
) -> Model:
    """Train the setting that `rank` chooses on a stream, and return it as the run left it.

    Args:
        results: As for `rank`, and so are `metric`, `select`, `prefix` and `by`.
        out: A file to save the model in.
        stream: Needed if the results hold several.
        learner: Choose among this learner's settings only.
        config: Take the setting with this `config` label instead of choosing.
        seed: One of the run's seeds; by default the first.
        data: The stream's rows as `run` takes them, if they came from memory or moved without the run folder.
        learn_pending: Also learn the late labels that were due after the stream's last row.
        trust: Run the code of the user's own learners that the run folder holds. Give it only if you trust its author.

    >>> export(results, "model.npz").predict([[1.0, 2.0, 3.0]]).tolist()
    [0]
    """
    study = Study(results, metric)
    path = None if out is None else check_destination(Path(out), protected(results, study.results, data))
    replay = Replay.of(study, Choice(stream, learner, config, seed, metric, select, prefix, by), trust)
    if path:
        storage.check_plain(replay.setting)
    evaluation = replay.start(data)
    conformal = None if evaluation.data.schema.classes else Conformal(1)
    evaluation = from_kept_state(evaluation, conformal, study.results.encoding.get("source"))
    if conformal:
        evaluation.listen = lambda events, rows, forecast: conformal.advance(events, forecast.predictions)
    first_row = evaluation.row
    replay.finish(evaluation)
    late, on_their_way = labels_on_their_way(evaluation)
    if learn_pending and len(late):
        for forecast in evaluation.bank.forecasts(late, False):
            if conformal:
                conformal.advance(late[forecast.events], forecast.predictions)
        on_their_way = on_their_way[:0]
    encoder = Encoder.like(evaluation.data, replay.stream.options)
    waiting = waiting_rows(evaluation, encoder, first_row, on_their_way).get_state()
    (state,) = evaluation.bank.get_state()
    rows = evaluation.schedule.first_held
    extent = encoder.unscaled(extent_of(evaluation.data.x[:rows]))
    known_errors = conformal.get_state()[0] if conformal else None
    saved = storage.StoredModel(replay.setting, replay.seed, rows, encoder, state, extent, known_errors, waiting)
    trained = Trained.restored(saved)
    hold_labels(trained, evaluation, on_their_way)
    model = model_of(trained)
    if path:
        model.save(path)
    return model
