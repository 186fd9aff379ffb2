"""Gathering the parts of a run into arrays over all of its cells."""

from collections import defaultdict
from typing import Any

import numpy as np

from orchestrator.evaluation.metrics import METRICS, Counts, ratio
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.traces import COUNT, FIRST, TOTAL, series_in
from orchestrator.results.drift import accuracy_around_drifts, alarms_around_drifts
from orchestrator.store.manifest import Manifest
from orchestrator.store.parts import Part, Status

DETAIL_BYTES = 512 * 2**20  # in memory, for class counts by period, and again for confusion matrices
CELL = ("stream", "config", "seed")
CASE = ("stream", "seed")
_COUNT_DIMS = {
    "hits": ("label",),
    "predicted": ("label",),
    "period_hits": ("period", "label"),
    "period_predicted": ("period", "label"),
    "confusion": ("label", "predicted_label"),
}
# Figures that a part holds, with the dimensions that follow those of the cell.
_COSTS: dict[str, tuple[str, ...]] = {"seconds": (), "model_bytes": ()}
PROBABILITY_DIMS: dict[str, tuple[str, ...]] = {
    **{name: () for name, metric in METRICS.items() if metric.of_probabilities},
    **{f"period_{name}": ("period",) for name, metric in METRICS.items() if metric.of_probabilities},
    **{f"{side}_{name}": ("split",) for side in ("prefix", "rest") for name in ("auc", "average_precision")},
    "class_auc": ("label",),
    "class_average_precision": ("label",),
    "roc_curve": ("false_positive_rate",),
    "precision_recall_curve": ("recall_level",),
    **{f"calibration_{name}": ("probability_bin",) for name in ("rows", "predicted", "observed")},
}


class CellArrays:
    """The cells of some settings, on every stream and seed of a manifest. `sizes` gives each dimension's length."""

    def __init__(self, manifest: Manifest, keys: list[str], sizes: dict[str, int]) -> None:
        self.columns = {key: i for i, key in enumerate(keys)}
        self.sizes = sizes
        self.probabilities = manifest.probabilities
        seeds = len(manifest.sweep["seeds"])
        periods = sizes["period"]
        labels = sizes["label"]
        self.places = defaultdict(list)
        for i, case in enumerate(manifest.cases):
            self.places[case.key].append((*divmod(i, seeds), case.schedule))
        shape = (len(manifest.streams), len(keys), seeds)
        self.status = np.zeros(shape, np.int8)
        self.reached = np.zeros(shape, np.int32)  # the periods that a cell has run; fewer than all if it was pruned
        self.worth = np.zeros(shape, np.int64)  # of the part that each cell has come from
        self.texts = {"device": np.full(shape, "", object), "error": np.full(shape, "", object)}
        self.tracebacks: dict[str, str] = {}  # one for each cause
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
        self.figures: dict[str, tuple[tuple[str, ...], np.ndarray]] = {}  # with their further dimensions
        for name, dims in (_COSTS | PROBABILITY_DIMS if self.probabilities else _COSTS).items():
            self._figure(name, dims)

    def add(self, part: Part) -> None:
        """Take the part's cells, unless another has had a higher status, come further, or had probabilities too."""
        columns = np.array([self.columns.get(key, -1) for key in part.keys])
        for stream, seed, schedule in self.places[part.case]:
            ends = np.append(schedule.period_starts[1:], schedule.rows)
            reached = int(np.sum(ends <= part.arrays.get("row", schedule.rows))) if part.arrays else 0
            worth = (part.status.astype(np.int64) << 32) + 2 * reached + part.probabilities
            wanted = (columns >= 0) & (worth > self.worth[stream, columns, seed])
            if not wanted.any():
                continue
            cells = (stream, columns[wanted], seed)
            self.status[cells] = part.status[wanted]
            self.reached[cells] = reached
            self.worth[cells] = worth[wanted]
            self.texts["device"][cells] = part.device
            self.texts["error"][cells] = part.cause
            if part.error:
                self.tracebacks.setdefault(part.cause, part.error)
            if part.arrays:
                shared = ("bin_starts", "support", "row")
                arrays = {name: array if name in shared else array[wanted] for name, array in part.arrays.items()}
                self._add_arrays(arrays, cells, schedule, reached)

    def variables(self, no_change: "CellArrays", majority: "CellArrays") -> dict[str, Any]:
        """Each variable's dimensions and values. The baselines' own arrays give the kappas against them."""
        streams = np.arange(self.status.shape[0])[:, None, None]
        seeds = np.arange(self.status.shape[2])

        def so_far(by_period: np.ndarray) -> np.ndarray:
            return np.insert(by_period.cumsum(2), 0, 0, axis=2)[streams, seeds, self.reached]

        counts = self.counts
        support = so_far(self.support)
        rows = support.sum(-1)
        baselines = (
            ratio(so_far(one.counts["right"][:, 0]), rows * (one.status == Status.OK)) for one in (no_change, majority)
        )
        totals = Counts(counts["hits"], counts["predicted"], support, *baselines)
        period_rows = self.support.sum(3)[:, None] * (np.arange(self.sizes["period"]) < self.reached[..., None])
        variables: dict[str, Any] = {name: (CELL, one.compute(totals)) for name, one in METRICS.items() if one.compute}
        variables |= {name: (CELL, texts) for name, texts in self.texts.items()}
        variables |= {
            "status": (CELL, np.array([status.name.lower() for status in Status], object)[self.status]),
            "rows": (CELL, rows),
            "holdout_accuracy": (CELL, ratio(counts["held"], self.held_rows[:, None] * (self.status > Status.PRUNED))),
            "recall": ((*CELL, "label"), ratio(counts["hits"], support)),
            "precision": ((*CELL, "label"), ratio(counts["hits"], counts["predicted"])),
            "period_accuracy": ((*CELL, "period"), ratio(counts["right"], period_rows)),
        }
        variables |= {name: ((*CELL, *dims), values) for name, (dims, values) in sorted(self.figures.items())}
        return variables | {
            name: ((*CELL, *dims), counts[name]) for name, dims in _COUNT_DIMS.items() if name in counts
        }

    def _add_arrays(self, arrays: dict[str, np.ndarray], cells: Any, schedule: Schedule, reached: int) -> None:
        stream, _, seed = cells
        starts = arrays["bin_starts"]
        classes = arrays["support"].shape[1]
        edges = np.searchsorted(starts, np.append(schedule.period_starts, schedule.rows))
        edges = np.minimum(edges, edges[reached])
        whole = reached == schedule.periods

        def by_period(counts: np.ndarray) -> np.ndarray:
            if len(starts) == schedule.periods <= schedule.rows:  # the bins are the periods
                return counts if whole else counts * (np.arange(len(starts)) < reached)[:, None]
            running = np.insert(counts.cumsum(-2), 0, 0, axis=-2)
            return np.diff(running[..., edges, :], axis=-2)

        held = starts >= schedule.first_held
        hits, predicted, support = (by_period(arrays[name]) for name in ("hits", "predicted", "support"))
        if whole:
            self.support[stream, seed, : len(support), :classes] = support
            self.held_rows[stream, seed] = arrays["support"][held].sum()
        if not arrays["confusion"].size:
            self.counts.pop("confusion", None)
        values = {"hits": hits.sum(1), "predicted": predicted.sum(1), "right": hits.sum(2)}
        values |= {"period_hits": hits, "period_predicted": predicted, "confusion": arrays["confusion"]}
        values["held"] = arrays["hits"][:, held].sum((1, 2))
        for name, counts in self.counts.items():
            counts[(*cells, *map(slice, values[name].shape[1:]))] = values[name]
        for _, figure in self.figures.values():  # which an earlier part may have filled
            figure[cells] = np.nan
        figures: dict[str, np.ndarray] = {name: arrays[name] for name in _COSTS if name in arrays}
        if self.probabilities and "auc" in arrays:
            figures |= _probability_figures(arrays, support.sum(1))
        traces = series_in(arrays)
        for name, table in traces.items():
            sums = by_period(table[..., :FIRST])
            recorded = table[..., COUNT].any(1, keepdims=True)
            trace = sums[..., TOTAL] if name == "alarms" else ratio(sums[..., TOTAL], sums[..., COUNT])
            figures[f"trace_{name}"] = np.where(recorded, trace, np.nan)
        if schedule.drifts and whole:
            figures |= accuracy_around_drifts(schedule, starts, arrays["hits"].sum(2), arrays["support"].sum(1))
            figures |= alarms_around_drifts(schedule, starts, traces["alarms"]) if "alarms" in traces else {}
        for name, figure in figures.items():
            if not np.isnan(figure).all():  # so traces and drift figures are absent if they apply nowhere
                self._figure(name, ("period",) * (figure.ndim - 1))[(*cells, *map(slice, figure.shape[1:]))] = figure

    def _figure(self, name: str, dims: tuple[str, ...]) -> np.ndarray:
        if name not in self.figures:
            shape = self.status.shape + tuple(self.sizes[dim] for dim in dims)
            self.figures[name] = dims, np.full(shape, np.nan, np.float32 if "curve" in name else float)
        return self.figures[name][1]


def _probability_figures(arrays: dict[str, np.ndarray], period_rows: np.ndarray) -> dict[str, np.ndarray]:
    """A part holds the losses as sums by period, and zeros for the periods that a pruned cell never reached."""
    figures = {name: arrays[name] for name in PROBABILITY_DIMS if name in arrays}
    for name in ("auc", "average_precision"):
        figures[f"period_{name}"] = np.where(period_rows > 0, arrays[f"period_{name}"], np.nan)
    for name in ("log_loss", "brier"):
        sums = np.where(period_rows > 0, arrays[f"period_{name}"], 0)
        figures |= {name: ratio(sums.sum(1), period_rows.sum()), f"period_{name}": ratio(sums, period_rows)}
    return figures
