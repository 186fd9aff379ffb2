"""`streamsweep.predictions`: what a cell of a run said of each row."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from learners.bank import Chunk, Forecast
from orchestrator.models.encoding import Encoder
from orchestrator.models.replay import Replay
from orchestrator.ranking.selection import PREFIX
from orchestrator.ranking.standings import BY
from orchestrator.ranking.study import Study
from orchestrator.results.netcdf import Results


def predictions(
    results: Results,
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
) -> pd.DataFrame:
    """Compute one cell again, and return a line for each row of its stream. Warns unless it scores as in the run.

    The columns are `true`, `predicted`, `revealed` (whether the learner ever got the label), and `p_<class>` for each
    class, after the stream's `id` column if it has one. The index is the row's number, from 0.

    Args:
        results: As for `export`, and so are `stream`, `learner`, `config`, `seed`, `metric`, `select`, `prefix`,
            `data` and `by`. By default, the setting is the one that `rank` chooses.

    >>> predictions(results).columns.tolist()
    ['true', 'predicted', 'revealed', 'p_0', 'p_1']
    """
    how = {"metric": metric, "select": select, "prefix": prefix, "by": by}
    replay = Replay.of(Study(results, metric), stream, learner, config, seed, **how)
    evaluation = replay.start(data, probabilities=True)
    truth = np.array(evaluation.data.y)
    classes = evaluation.data.schema.classes
    predicted = np.zeros(len(truth), np.int32)
    revealed = np.zeros(len(truth), bool)
    probabilities = np.empty((len(truth), len(classes)))

    def keep(events: Chunk, rows: np.ndarray, forecast: Forecast) -> None:
        predicted[rows[events.asked]] = forecast.predictions[events.asked, 0]
        probabilities[rows[events.asked]] = forecast.probabilities[events.asked, :, 0]
        revealed[rows[events.y >= 0]] = True

    evaluation.listen = keep
    replay.finish(evaluation)
    if np.isnan(probabilities).any():
        probabilities[:] = np.nan
        warnings.warn(f"{replay.setting['learner']} gives no probabilities, so they are NaN.", stacklevel=2)
    labels = pd.Series(Encoder.like(evaluation.data, {}).labels)
    labels = labels.convert_dtypes() if (truth < 0).any() else labels  # so that whole numbers stay whole
    frame = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes], copy=False)
    frame.insert(0, "true", labels.reindex(truth).array)
    frame.insert(1, "predicted", labels.reindex(predicted).array)
    frame.insert(2, "revealed", revealed)
    ids = evaluation.data.beside("id")
    if ids is not None:
        name = evaluation.data.details["id"]
        frame.insert(0, "id" if name in ("", "row", *frame.columns) else name, ids.to_numpy())
    config = replay.stream.study.configs[replay.position]
    label = replay.stream.study.settings.label(replay.position)
    frame.attrs = {"stream": replay.stream.name, "config": config, "setting": label, "seed": replay.seed}
    return frame.rename_axis("row")
