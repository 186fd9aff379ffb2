"""Building the results Dataset from a manifest and its parts."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from learners.schema import CLASSIFICATION
from learners.tasks import Task, find_task
from orchestrator.evaluation.scoring import METRICS, SCORERS
from orchestrator.evaluation.scoring.drift import window_sizes
from orchestrator.evaluation.scoring.scorer import usual_positive
from orchestrator.results.cells import CASE, CellArrays
from orchestrator.results.conditions import array_of, with_conditions
from orchestrator.results.coordinates import config_coordinates
from orchestrator.results.drift_recovery import with_recovery
from orchestrator.store.manifest import Manifest
from orchestrator.store.migrations import RESULTS
from orchestrator.store.parts import Part

# Names that only some results use. A parameter may not take them in any.
_OPTIONAL = (
    "drift",
    "drift_row",
    "drift_window",
    "reading_notices",
    "stream_task",
    "positive_class",
    "period_start_time",
    "end_time",
    "time_is_date",
    "cause",
    "traceback",
    "confusion",
    "predicted_label",
    "period_hits",
    "period_predicted",
)


def baseline_variable(name: str, baseline: str) -> str:
    """The name under which the results hold a variable for a baseline, such as period_no_change_accuracy."""
    kind = next((kind for kind in ("period_", "rest_") if name.startswith(kind)), "")
    return f"{kind}{baseline.replace('-', '_')}_{name.removeprefix(kind)}"


def task_of(results: xr.Dataset) -> Task:
    """The task of the results' streams."""
    if "stream_task" not in results.variables:
        return find_task(CLASSIFICATION)
    return find_task(next(iter(results.variables["stream_task"].values.flat), CLASSIFICATION))


def positive_in(results: xr.Dataset, stream: int) -> int | None:
    """The position of the positive class of the stream at this position, among the labels that the results hold."""
    if "positive_class" not in results.variables:
        return usual_positive(int(array_of(results, "classes", "stream")[stream]))
    positive = array_of(results, "positive_class", "stream")[stream]
    names = array_of(results, "class_names", "stream", "label")[stream].tolist()
    return names.index(positive) if positive and positive in names else None


def with_costs(results: xr.Dataset) -> list[bool]:
    """For each stream, whether it says what mistakes cost."""
    return [bool(json.loads(options).get("costs")) for options in array_of(results, "options", "stream")]


def evaluation_of(results: xr.Dataset) -> dict[str, Any]:
    """The [evaluation] table of the results' sweep."""
    return json.loads(results.attrs.get("sweep", "{}")).get("evaluation", {})


def build_dataset(manifest: Manifest, parts: Iterable[Part]) -> xr.Dataset:
    coordinates = _axes(manifest)
    sizes = {name: len(values) for name, values in coordinates.items()}
    sizes |= window_sizes([case.schedule for case in manifest.cases])
    cells = CellArrays(manifest, manifest.keys, sizes)
    baselines = {name: CellArrays(manifest, [key], sizes) for name, key in manifest.baselines.items()}
    for part in parts:
        for arrays in (cells, *baselines.values()):
            arrays.add(part)
    for arrays in baselines.values():  # a stream's rows are known from whichever cell has come to its end
        cells.support = np.maximum(cells.support, arrays.support)
    variables = cells.variables(baselines)
    variables |= _case_variables(manifest, cells.support)
    variables |= _shared_variables([cells, *baselines.values()])
    variables |= _stream_variables(manifest, sizes["label"])
    variables |= _baseline_variables(manifest, baselines)
    for name in variables.keys() & METRICS:
        variables[name] += ({"description": METRICS[name].description},)
    coordinates["learner_version"] = ("config", np.array(manifest.learner_versions, str))
    names = [manifest.names.get(text, "") for text in manifest.settings]
    coordinates |= config_coordinates(manifest.settings, names, {*variables, *coordinates, *_OPTIONAL, *METRICS})
    causes = sorted(set(variables["error"][1].ravel()) - {""})
    if causes:
        coordinates["cause"] = np.array(causes, object)
        variables["traceback"] = ("cause", np.array([cells.tracebacks[cause] for cause in causes], object))
    attributes = {
        "format_version": RESULTS.version,
        "sweep": json.dumps(manifest.sweep),
        "versions": json.dumps(manifest.versions),
    }
    if manifest.metric:
        attributes["metric"] = manifest.metric
    return with_recovery(with_conditions(xr.Dataset(variables, coordinates, attributes)))


def _axes(manifest: Manifest) -> dict[str, Any]:
    axes: dict[str, Any] = {
        "stream": np.array(list(manifest.streams), str),
        "config": np.arange(len(manifest.keys)),
        "seed": manifest.sweep["seeds"],
        "period": np.arange(manifest.periods),
        "label": np.arange(max(len(stream["classes"]) or 1 for stream in manifest.streams.values())),
    }
    for scorer in manifest.scorers:
        axes |= SCORERS[scorer].axes(manifest.periods, manifest.period_rows)
    return axes


def _baseline_variables(manifest: Manifest, baselines: dict[str, CellArrays]) -> dict[str, Any]:
    variables = {}
    for baseline, arrays in baselines.items():
        for scorer in manifest.scorers:
            for name, (dims, values) in arrays.scored(scorer, baselines).items():
                if SCORERS[scorer].of_baselines(name):
                    variables[baseline_variable(name, baseline)] = ((*CASE, *dims), values[:, 0])
    return variables


def _shared_variables(sources: list[CellArrays]) -> dict[str, Any]:
    """What the scorers know of each stream and seed, from whichever cell has come to its end."""
    variables: dict[str, Any] = {}
    for source in sources:
        for name, (dims, values) in source.shared.items():
            known = np.fmax(variables[name][1], values) if name in variables else values
            variables[name] = (*CASE, *dims), known
    return variables


def _case_variables(manifest: Manifest, support: np.ndarray) -> dict[str, Any]:
    hashes = np.array([case.content_hash for case in manifest.cases], object)
    return {
        "content_hash": (CASE, hashes.reshape(support.shape[:2])),
        "support": ((*CASE, "label"), support.sum(2)),
        "period_support": ((*CASE, "period", "label"), support),
        "period_rows": ((*CASE, "period"), support.sum(3)),
    }


def _stream_variables(manifest: Manifest, labels: int) -> dict[str, Any]:
    shapes = manifest.streams.values()
    options = manifest.sweep["streams"].values()
    names = [[*shape["classes"], *[""] * (labels - len(shape["classes"]))] for shape in shapes]
    drifts = list({case.stream: case.schedule.drifts for case in manifest.cases}.values())
    padded = np.array([[*rows, *[np.nan] * (max(map(len, drifts)) - len(rows))] for rows in drifts], float)
    optional: dict[str, Any] = {"drift_row": (("stream", "drift"), padded)} if padded.size else {}
    by_clock = {case.stream: case.schedule.delay if case.schedule.clock else np.nan for case in manifest.cases}
    if any(case.schedule.clock for case in manifest.cases):
        optional["first_label_delay"] = ("stream", np.array(list(by_clock.values()), float))
    notices = ["\n".join(shape.get("notices", ())) for shape in shapes]
    if any(notices):
        optional["reading_notices"] = ("stream", np.array(notices, object))
    if manifest.task.name == CLASSIFICATION:
        positives = zip(map(manifest.positive_of, manifest.streams), names, strict=True)
        spelled = ["" if positive is None else classes[positive] for positive, classes in positives]
        optional["positive_class"] = ("stream", np.array(spelled, object))
    else:
        optional["stream_task"] = ("stream", np.array([manifest.task.name] * len(shapes), object))
    return (
        optional
        | _time_variables(manifest)
        | {
            "stream_rows": ("stream", [shape["rows"] for shape in shapes]),
            "features": ("stream", [shape["features"] for shape in shapes]),
            "classes": ("stream", [len(shape["classes"]) for shape in shapes]),
            "class_names": (("stream", "label"), np.array(names, object)),
            "options": ("stream", np.array([json.dumps(option) for option in options], object)),
            "normalized": ("stream", [bool(option.get("normalize")) for option in options]),
        }
    )


def _time_variables(manifest: Manifest) -> dict[str, Any]:
    shapes = manifest.streams.values()
    if not any("times" in shape for shape in shapes):
        return {}
    starts = np.full((len(shapes), manifest.periods), np.nan)
    times = [shape.get("times", [np.nan]) for shape in shapes]
    for row, stream_times in zip(starts, times, strict=True):
        row[: len(stream_times) - 1] = stream_times[:-1]
    return {
        "period_start_time": (("stream", "period"), starts),
        "end_time": ("stream", [stream_times[-1] for stream_times in times]),
        "time_is_date": ("stream", [shape.get("time_is_date", False) for shape in shapes]),
    }
