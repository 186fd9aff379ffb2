"""Reading a sweep's streams, each of which is a case under each seed."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from grids.identity import learners_in
from learners.errors import InputError
from learners.params import Setting
from learners.registry import find_learner
from learners.schema import CLASSIFICATION
from learners.tasks import Task, find_task
from orchestrator.evaluation.schedule import Schedule
from orchestrator.runs.planning.sweep import PERIODS, Sweep
from orchestrator.store.archive import flagged_scorers
from orchestrator.store.manifest import Case, case_key
from orchestrator.streams import Recipe, StreamData
from orchestrator.streams.inspection import suspicions

Say = Callable[[str], None]


class Streams(NamedTuple):
    task: Task
    shapes: dict[str, dict[str, Any]]  # by stream, what a manifest keeps of it
    cases: list[Case]  # stream by stream, and within each seed by seed
    data: list[StreamData]  # of each case


def read_streams(sweep: Sweep, say: Say) -> Streams:
    shapes = {}
    cases = []
    loaded = []
    for name, stream in sweep.streams.items():
        for seed in sweep.seeds:
            if stream.follows_seed or seed == sweep.seeds[0]:
                data = _load(name, stream, seed)
            periods = _periods(name, data.rows, sweep.evaluation)
            drifts = stream.drifts(data)
            schedule = Schedule(data.rows, seed, **stream.labels, **periods, drifts=drifts, growing=stream.growing)
            cases.append(Case(name, case_key(data.content_hash, schedule), data.content_hash, schedule))
            loaded.append(data)
        shapes[name] = _shape(name, data, schedule, say)
    tasks = list(dict.fromkeys(data.schema.task for data in loaded))
    if len(tasks) > 1:
        raise InputError(f"A sweep has one task, but its streams have {' and '.join(tasks)}. Make a sweep of each.")
    return Streams(find_task(tasks[0]), shapes, cases, loaded)


def check_task(task: Task, settings: Iterable[Setting], sweep: Sweep) -> None:
    """Refuse the learners and the scorers that the task has no use for."""
    for name in dict.fromkeys(name for setting in settings for name in learners_in(setting)):
        if task.name not in find_learner(name).tasks:
            raise InputError(f"{name} cannot do {task.name}. Remove it from the grid.")
    for scorer in flagged_scorers(sweep.evaluation):
        if scorer not in task.optional_scorers:
            raise InputError(f"There are no {scorer} to score in {task.name}. Remove that from [evaluation].")


def _load(name: str, stream: Recipe, seed: int) -> StreamData:
    try:
        return stream.load(seed)
    except InputError as error:
        raise InputError(f"Stream {name!r}: {error}") from None


def _shape(name: str, data: StreamData, schedule: Schedule, say: Say) -> dict[str, Any]:
    """What a manifest keeps of a stream. Its notices are said too."""
    shape = {"rows": data.rows, "features": len(data.schema.columns), "classes": data.schema.classes}
    if data.schema.task != CLASSIFICATION:
        shape["task"] = data.schema.task
    if schedule.growing:
        shape["columns"] = data.schema.to_dict()["columns"]
    shape |= _times(name, data, schedule, say)
    notices = [*data.notices, *suspicions(data)]
    for notice in notices:
        say(f"{name}: {notice}")
    return shape | {"notices": notices}


def _periods(name: str, rows: int, evaluation: dict[str, Any]) -> dict[str, Any]:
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
    late = (np.maximum.accumulate(values[known]) - values[known]).max(initial=0)
    if times[-1] == times[0] or late > (times[-1] - times[0]) / 20:
        say(f"{name}: Column {data.details['time']!r} does not rise. The rows keep their order, and plots count them.")
        return {}
    return {"times": times.tolist(), "time_is_date": data.details["time_is_date"]}
