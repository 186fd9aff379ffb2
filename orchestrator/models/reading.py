"""Reading a file or a stream for a model, as its training data was read."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.evaluation.clock import timetable_of
from orchestrator.evaluation.schedule import Schedule, Timetable
from orchestrator.models.encoding import Encoder
from orchestrator.streams import Recipe, Stream, StreamData, recipe_of
from orchestrator.streams.data import TIMES
from orchestrator.streams.options import clock_in


def read_for(
    encoder: Encoder, source: Stream | str | os.PathLike[str], seed: int, with_times: bool = False, **options: Any
) -> StreamData:
    """The source in the model's columns, with its notices as warnings. `options` go with a path."""
    if not isinstance(source, Stream):
        source = Stream(source, **_options_of_its_kind(encoder, Path(source)) | options)
    recipe = recipe_of(source)
    if recipe.follows_seed:
        recipe = recipe.with_options(seed=seed)
    if recipe.options.get("normalize") and encoder.ranges is None:
        warnings.warn("This model learned from raw values, so the stream is not normalized for it.", stacklevel=4)
    data = recipe.load_like(encoder.schema, encoder.target, **encoder.learned, with_times=with_times)
    for notice in data.notices:
        warnings.warn(notice, stacklevel=4)
    return data


def times_in(data: StreamData) -> np.ndarray:
    """The times of rows that `read_for` gave, as rows by columns. There are none unless they were asked for."""
    path = data.folder / TIMES
    return np.load(path) if path.exists() else np.empty((data.rows, 0))


def timetable_for(stream: Recipe, seed: int, data: StreamData) -> Timetable | None:
    """When the labels of a stream come, if by the clock. `data` has its rows as `read_for` gave them."""
    clock = clock_in(stream.options)
    if not clock:
        return None
    own = stream.load(seed)
    schedule = Schedule(own.rows, seed, **stream.labels, label_after=clock["label_after"])
    arrivals, _, complete_before = timetable_of(own, schedule)
    return Timetable(arrivals, np.asarray(data.y[arrivals.rows]), complete_before)


def _options_of_its_kind(encoder: Encoder, path: Path) -> dict[str, Any]:
    """The training data's format and sheet, if this file's name ends as that one's did."""
    trained_on = Path(str(encoder.options.get("path", "?.?")))
    if path.suffixes[-1:] != trained_on.suffixes[-1:]:
        return {}
    return {name: encoder.options.get(name) for name in ("format", "sheet")}
