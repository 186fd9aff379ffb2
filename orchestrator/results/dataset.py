"""Building the results Dataset from a manifest and its parts."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from orchestrator.evaluation.metrics import METRICS, Counts, ratio
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.traces import COUNT, FIRST, TOTAL, series_in
from orchestrator.results.coordinates import config_coordinates
from orchestrator.results.drift import accuracy_around_drifts, alarms_around_drifts
from orchestrator.store.manifest import Manifest
from orchestrator.store.migrations import RESULTS
from orchestrator.store.parts import Part, Status

DETAIL_BYTES = 512 * 2**20  # in memory, for class counts by period, and again for confusion matrices
CELL, CASE = ("stream", "config", "seed"), ("stream", "seed")

_OPTIONAL = (
    "drift",
    "drift_row",
    "cause",
    "traceback",
    "confusion",
    "predicted_label",
    "period_hits",
    "period_predicted",
)


def build_dataset(manifest: Manifest, parts: Iterable[Part]) -> xr.Dataset:
    table = _CellArrays(manifest)
    for part in parts:
        table.add(part)
    variables = table.cell_variables() | table.case_variables() | _stream_variables(manifest, table.sizes["label"])
    coordinates: dict[str, Any] = {name: np.arange(size) for name, size in table.sizes.items()}
    coordinates |= {"stream": np.array(list(manifest.streams), str), "seed": manifest.sweep["seeds"]}
    coordinates["learner_version"] = ("config", np.array(manifest.learner_versions, str))
    taken = {*variables, *coordinates, *_OPTIONAL, *METRICS}
    for name in variables.keys() & METRICS:
        variables[name] += ({"description": METRICS[name].description},)
    coordinates |= config_coordinates(manifest.settings, taken)
    if causes := sorted(set(variables["error"][1].ravel()) - {""}):
        coordinates["cause"] = np.array(causes, object)
        variables["traceback"] = ("cause", np.array([table.tracebacks[cause] for cause in causes], object))
    attributes = {
        "format_version": RESULTS.version,
        "sweep": json.dumps(manifest.sweep),
        "versions": json.dumps(manifest.versions),
    }
    return xr.Dataset(variables, coordinates, attributes)


class _CellArrays:
    """Arrays over all cells, filled part by part. The baselines come after the sweep's own settings."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest, self.configs = manifest, len(manifest.keys)
        seeds, periods = len(manifest.sweep["seeds"]), manifest.sweep["evaluation"]["periods"]
        labels = max(len(stream["classes"]) for stream in manifest.streams.values())
        self.sizes = {"config": self.configs, "period": periods, "label": labels}
        self.columns = {key: i for i, key in enumerate(manifest.keys)}
        for key in manifest.baselines.values():
            self.columns.setdefault(key, len(self.columns))
        self.places = defaultdict(list)
        for i, case in enumerate(manifest.cases):
            self.places[case.key].append((*divmod(i, seeds), case.schedule))

        shape = (len(manifest.streams), len(self.columns), seeds)
        self.status = np.zeros(shape, np.int8)
        self.reached = np.zeros(shape, np.int32)  # the periods that a cell has run; fewer than all if it was pruned
        self.texts = {"device": np.full(shape, "", object), "error": np.full(shape, "", object)}
        self.tracebacks: dict[str, str] = {}  # one for each cause
        self.extras: dict[str, np.ndarray] = {}  # traces and drift figures, made when a cell has them
        self.seconds = np.full(shape, np.nan)
        self.support = np.zeros((shape[0], seeds, periods, labels), np.int64)
        self.held_rows = np.zeros((shape[0], seeds), np.int64)
        counts: dict[str, tuple[int, ...]] = {
            "hits": (labels,),
            "predicted": (labels,),
            "right": (periods,),
            "held": (),
        }
        if 8 * self.status.size * periods * labels <= DETAIL_BYTES:
            counts |= {"period_hits": (periods, labels), "period_predicted": (periods, labels)}
        if 4 * self.status.size * labels**2 <= DETAIL_BYTES:
            counts["confusion"] = (labels, labels)
        self.counts = {name: np.zeros(shape + more, np.int32) for name, more in counts.items()}

    def add(self, part: Part) -> None:
        columns = np.array([self.columns.get(key, -1) for key in part.keys])
        for stream, seed, schedule in self.places[part.case]:
            ends = np.append(schedule.period_starts[1:], schedule.rows)
            reached = int(np.sum(ends <= part.arrays.get("row", schedule.rows))) if part.arrays else 0
            before = self.status[stream, columns, seed]
            further = (part.status == before) & (reached > self.reached[stream, columns, seed])
            wanted = (columns >= 0) & ((part.status > before) | further)
            cells = (stream, columns[wanted], seed)
            self.status[cells], self.reached[cells] = part.status[wanted], reached
            self.texts["device"][cells], self.texts["error"][cells] = part.device, part.cause
            if part.error:
                self.tracebacks.setdefault(part.cause, part.error)
            if part.arrays and wanted.any():
                self._add_counts(part.arrays, wanted, cells, schedule, reached)

    def _add_counts(
        self, arrays: dict[str, np.ndarray], wanted: np.ndarray, cells: Any, schedule: Schedule, reached: int
    ) -> None:
        stream, _, seed = cells
        starts, classes = arrays["bin_starts"], arrays["support"].shape[1]
        edges = np.searchsorted(starts, np.append(schedule.period_starts, schedule.rows))
        edges, whole = np.minimum(edges, edges[reached]), reached == schedule.periods

        def by_period(counts: np.ndarray) -> np.ndarray:
            if len(starts) == schedule.periods <= schedule.rows:  # the bins are the periods
                return counts if whole else counts * (np.arange(len(starts)) < reached)[:, None]
            running = np.insert(counts.cumsum(-2), 0, 0, axis=-2)
            return np.diff(running[..., edges, :], axis=-2)

        held = starts >= schedule.first_held
        hits, predicted = by_period(arrays["hits"][wanted]), by_period(arrays["predicted"][wanted])
        self.seconds[cells] = arrays["seconds"][wanted]
        if whole:
            self.support[stream, seed, :, :classes] = by_period(arrays["support"])
            self.held_rows[stream, seed] = arrays["support"][held].sum()
        if not arrays["confusion"].size:
            self.counts.pop("confusion", None)
        values = {
            "hits": hits.sum(1),
            "predicted": predicted.sum(1),
            "right": hits.sum(2),
            "held": arrays["hits"][wanted][:, held].sum((1, 2)),
            "period_hits": hits,
            "period_predicted": predicted,
            "confusion": arrays["confusion"][wanted],
        }
        for name, counts in self.counts.items():
            counts[(*cells, *map(slice, values[name].shape[1:]))] = values[name]

        traces = {name: table[wanted] for name, table in series_in(arrays).items()}
        for name, table in traces.items():
            sums, recorded = by_period(table[..., :FIRST]), table[..., COUNT].any(1, keepdims=True)
            trace = sums[..., TOTAL] if name == "alarms" else ratio(sums[..., TOTAL], sums[..., COUNT])
            self._add_extra(f"trace_{name}", cells, np.where(recorded, trace, np.nan))
        if schedule.drifts and whole:
            figures = accuracy_around_drifts(schedule, starts, arrays["hits"][wanted].sum(2), arrays["support"].sum(1))
            figures |= alarms_around_drifts(schedule, starts, traces["alarms"]) if "alarms" in traces else {}
            for name, figure in figures.items():
                self._add_extra(name, cells, figure)

    def _add_extra(self, name: str, cells: Any, values: np.ndarray) -> None:
        if not np.isnan(values).all():
            if name not in self.extras:
                self.extras[name] = np.full(self.status.shape + values.shape[1:], np.nan)
            self.extras[name][cells] = values

    def cell_variables(self) -> dict[str, Any]:
        own = np.s_[:, : self.configs]
        counts = {name: array[own] for name, array in self.counts.items()}
        reached, whole = self.reached[own], self.status[own] > Status.PRUNED
        streams, seeds = np.arange(reached.shape[0])[:, None, None], np.arange(reached.shape[2])

        def so_far(by_period: np.ndarray) -> np.ndarray:
            return np.insert(by_period.cumsum(2), 0, 0, axis=2)[streams, seeds, reached]

        support = so_far(self.support)
        columns = (self.columns[self.manifest.baselines[n]] for n in ("no-change", "majority"))
        baselines = (
            ratio(so_far(self.counts["right"][:, c]), support.sum(-1) * (self.status[:, c, None] == Status.OK))
            for c in columns
        )
        totals = Counts(counts["hits"], counts["predicted"], support, *baselines)
        names = np.array([status.name.lower() for status in Status], object)
        period_rows = self.support.sum(3)[:, None] * (np.arange(self.sizes["period"]) < reached[..., None])
        variables: dict[str, Any] = {name: (CELL, one.compute(totals)) for name, one in METRICS.items() if one.compute}
        variables |= {name: (CELL, texts[own]) for name, texts in self.texts.items()}
        variables |= {
            "status": (CELL, names[self.status[own]]),
            "rows": (CELL, support.sum(-1)),
            "seconds": (CELL, self.seconds[own]),
            "holdout_accuracy": (CELL, ratio(counts["held"], self.held_rows[:, None] * whole)),
            "recall": ((*CELL, "label"), ratio(counts["hits"], support)),
            "period_accuracy": ((*CELL, "period"), ratio(counts["right"], period_rows)),
        }
        for name, extra in sorted(self.extras.items()):
            variables[name] = ((*CELL, "period")[: extra.ndim], extra[own])
        axes = {
            "hits": ("label",),
            "predicted": ("label",),
            "period_hits": ("period", "label"),
            "period_predicted": ("period", "label"),
            "confusion": ("label", "predicted_label"),
        }
        return variables | {name: ((*CELL, *more), counts[name]) for name, more in axes.items() if name in counts}

    def case_variables(self) -> dict[str, Any]:
        hashes = np.array([case.content_hash for case in self.manifest.cases], object)
        variables: dict[str, Any] = {
            "content_hash": (CASE, hashes.reshape(self.held_rows.shape)),
            "support": ((*CASE, "label"), self.support.sum(2)),
            "period_support": ((*CASE, "period", "label"), self.support),
            "period_rows": ((*CASE, "period"), self.support.sum(3)),
        }
        for learner in self.manifest.baselines:
            name, (whole, by_period) = f"{learner.replace('-', '_')}_accuracy", self._baseline(learner)
            variables |= {name: (CASE, whole), f"period_{name}": ((*CASE, "period"), by_period)}
        return variables

    def _baseline(self, learner: str) -> tuple[np.ndarray, np.ndarray]:
        """Its accuracy over the whole stream, and by period."""
        column = self.columns[self.manifest.baselines[learner]]
        right = self.counts["right"][:, column]
        rows = self.support.sum(3) * (self.status[:, column, :, None] == Status.OK)
        return ratio(right.sum(-1), rows.sum(-1)), ratio(right, rows)


def _stream_variables(manifest: Manifest, labels: int) -> dict[str, Any]:
    shapes, options = manifest.streams.values(), manifest.sweep["streams"].values()
    names = [[*shape["classes"], *[""] * (labels - len(shape["classes"]))] for shape in shapes]
    drifts = list({case.stream: case.schedule.drifts for case in manifest.cases}.values())
    padded = np.array([[*rows, *[np.nan] * (max(map(len, drifts)) - len(rows))] for rows in drifts], float)
    return ({"drift_row": (("stream", "drift"), padded)} if padded.size else {}) | {
        "stream_rows": ("stream", [shape["rows"] for shape in shapes]),
        "features": ("stream", [shape["features"] for shape in shapes]),
        "classes": ("stream", [len(shape["classes"]) for shape in shapes]),
        "class_names": (("stream", "label"), np.array(names, object)),
        "options": ("stream", np.array([json.dumps(option) for option in options], object)),
        "normalized": ("stream", [bool(option.get("normalize")) for option in options]),
    }
