"""Reading a sweep's streams, and what a plan keeps of each."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from learners.errors import InputError
from learners.schema import CLASSIFICATION
from orchestrator.evaluation.schedule import Schedule
from orchestrator.runs.planning.stored import without_conditions
from orchestrator.runs.planning.sweep import PERIODS, Sweep, load_named
from orchestrator.streams import Recipe, StreamData
from orchestrator.streams.inspection import suspicions
from orchestrator.streams.times import rises

Say = Callable[[str], None]


class Loaded(NamedTuple):
    """A stream under one seed."""

    name: str
    stream: Recipe
    seed: int
    data: StreamData


def load_streams(sweep: Sweep) -> list[Loaded]:
    """Stream by stream, and within each seed by seed."""
    loaded = []
    for name, stream in sweep.streams.items():
        for seed in sweep.seeds:
            if stream.follows_seed or seed == sweep.seeds[0]:
                data = load_named(name, stream, seed)
            loaded.append(Loaded(name, stream, seed, data))
    return loaded


def shape_of(loaded: Loaded, schedule: Schedule, say: Say) -> dict[str, Any]:
    """What a manifest keeps of a stream. Its notices are said too, in the same words under each condition."""
    data = loaded.data
    name = without_conditions(loaded.name, loaded.stream.options)
    shape = {"rows": data.rows, "features": len(data.schema.columns), "classes": data.schema.classes}
    if data.schema.task != CLASSIFICATION:
        shape["task"] = data.schema.task
    if schedule.growing:
        shape["columns"] = data.schema.to_dict()["columns"]
    shape |= _times(name, data, schedule, say)
    notices = [*data.notices, *suspicions(data)]
    for notice in notices:
        say(f"{name}: {notice}")
    if schedule.clock and schedule.delay == data.rows:
        notices.append("No label comes before the last row, so nothing is learned. Check when the labels are due.")
        say(f"{loaded.name}: {notices[-1]}")
    return shape | {"notices": notices}


def periods_of(name: str, rows: int, evaluation: dict[str, Any]) -> dict[str, Any]:
    """How a stream is cut into periods, as arguments for its Schedule."""
    length = evaluation.get("period_rows")
    if not length:
        return {"periods": evaluation["periods"]}
    periods = -(-rows // length)
    most = int(PERIODS.high or 0)
    if periods > most:
        raise InputError(
            f"Stream {name!r} would have {periods:,} periods, and the limit is {most:,}. "
            f"Raise period_rows to {-(-rows // most):,} or more."
        )
    return {"periods": periods, "period_rows": length}


def _times(name: str, data: StreamData, schedule: Schedule, say: Say) -> dict[str, Any]:
    """The time at the start of each period and of the last row, if the stream has times and they rise."""
    column = data.beside("time")
    if column is None:
        return {}
    values = column.to_numpy()
    known = np.flatnonzero(~np.isnan(values))
    rows = np.append(schedule.period_starts, data.rows - 1)
    times = np.maximum.accumulate(np.interp(rows, known, values[known])) if len(known) else np.zeros(2)
    if times[-1] == times[0] or not rises(values[known]):
        say(f"{name}: Column {data.details['time']!r} does not rise. The rows keep their order, and plots count them.")
        return {}
    return {"times": times.tolist(), "time_is_date": data.details["time_is_date"]}
