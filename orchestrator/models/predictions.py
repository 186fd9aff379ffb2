"""`streamsweep.predictions`: what a cell of a run said of each row."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from learners.bank import Chunk, Forecast
from learners.schema import Schema
from learners.targets import is_labelled
from orchestrator.evaluation.conformal import Conformal, bounds
from orchestrator.models.replay import Choice, Replay
from orchestrator.ranking.default_metric import AS_RUN
from orchestrator.ranking.selection import PREFIX
from orchestrator.ranking.standings import BY
from orchestrator.ranking.study import Study
from orchestrator.ranking.tables import csv_text
from orchestrator.results.dataset import evaluation_of
from orchestrator.results.netcdf import Results


def predictions(
    results: Results,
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
    trust: bool = False,
) -> pd.DataFrame:
    """Compute one cell again, and return a line for each row of its stream. Warns unless it scores as in the run.

    The columns are `true`, `predicted`, `revealed` (whether the learner ever got the label), and `p_<class>` for each
    class, after the stream's `id` column if it has one. A run with `intervals` also gives `lower` and `upper`. The
    index is the row's number, from 0.

    Args:
        results: As for `export`, and so are `stream`, `learner`, `config`, `seed`, `metric`, `select`, `prefix`,
            `data`, `by` and `trust`. By default, the setting is the one that `rank` chooses.

    >>> predictions(results).columns.tolist()
    ['true', 'predicted', 'revealed', 'p_0', 'p_1']
    """
    choice = Choice(stream, learner, config, seed, metric, select, prefix, by)
    replay = Replay.of(Study(results, metric), choice, trust)
    evaluation = replay.start(data)
    truth = np.array(evaluation.data.y)
    classes = evaluation.data.schema.classes
    predicted = np.zeros_like(truth)
    revealed = np.zeros(len(truth), bool)
    probabilities = np.empty((len(truth), len(classes)))
    level = evaluation_of(replay.stream.study.results).get("intervals")
    conformal = Conformal(1)
    half_widths = np.empty(len(truth))

    def keep(events: Chunk, rows: np.ndarray, forecast: Forecast) -> None:
        predicted[rows[events.asked]] = forecast.predictions[events.asked, 0]
        revealed[rows[events.labelled]] = True
        if forecast.probabilities is not None:
            probabilities[rows[events.asked]] = forecast.probabilities[events.asked, :, 0]
        if level:
            half_widths[rows[events.asked]] = conformal.advance(events, forecast.predictions, level)[events.asked, 0]

    evaluation.probabilities = bool(classes)
    evaluation.listen = keep
    replay.finish(evaluation)
    if np.isnan(probabilities).any():
        probabilities[:] = np.nan
        warnings.warn(f"{replay.setting['learner']} gives no probabilities, so they are NaN.", stacklevel=2)
    frame = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes], copy=False)
    complete = bool(is_labelled(truth).all())
    frame.insert(0, "true", _spelled(truth, evaluation.data.schema, complete))
    frame.insert(1, "predicted", _spelled(predicted, evaluation.data.schema, complete))
    frame.insert(2, "revealed", revealed)
    if level:
        frame[["lower", "upper"]] = bounds(predicted, half_widths)
    ids = evaluation.data.beside("id")
    if ids is not None:
        name = evaluation.data.details["id"]
        frame.insert(0, "id" if name in ("", "row", *frame.columns) else name, ids.to_numpy())
    config = replay.stream.study.configs[replay.position]
    label = replay.stream.study.settings.label(replay.position)
    frame.attrs = {"stream": replay.stream.name, "config": config, "setting": label, "seed": replay.seed}
    return frame.rename_axis("row")


def as_file(frame: pd.DataFrame, path: Path) -> bytes:
    """The predictions as Parquet if the path says so, and else as CSV in which no text passes for a formula."""
    content = io.BytesIO()
    if path.suffix.lower() == ".parquet":
        frame.to_parquet(content)
        return content.getvalue()
    frame = frame.copy(deep=False)
    for name in frame.columns[: frame.columns.get_loc("revealed")]:
        if frame[name].dtype.kind != "f":
            frame[name] = frame[name].map({label: csv_text(str(label)) for label in frame[name].dropna().unique()})
    frame.to_csv(content, header=list(map(csv_text, frame.columns)), lineterminator="\n")
    return content.getvalue()


def _spelled(targets: np.ndarray, schema: Schema, complete: bool) -> Any:
    """Targets as the data spells them. Unless every row has a label, whole numbers take a type that allows gaps."""
    if not schema.classes:
        return targets
    labels = pd.Series(schema.labels)
    return (labels if complete else labels.convert_dtypes()).reindex(targets).array
