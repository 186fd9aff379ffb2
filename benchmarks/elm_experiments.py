"""Acceptance experiments for the ELM family, run as sweeps. Prints their tables, and fails on a miss.

Figures are percentages, as means over seeds. Accuracy leaves out the first 100 rows. The streams have 20,000 rows.
"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from benchmarks.measure import arguments
from streamsweep import Grid, Stream, run

ROWS = 20_000
SEEDS = range(10)
T = np.arange(ROWS)
QUARTER = T // 5000
Table = tuple[list[str], list[tuple[list[object], bool]]]  # headings, and rows that each meet their threshold or not
Figures = dict[str, float]

# Each stream's share of labels, and what the mode "hybrid" must reach on it.
DRIFT: dict[str, tuple[float, str, Callable[[Figures], bool]]] = {
    "still": (0.1, "97.5, none - 0.5", lambda f: f["hybrid"] >= max(97.5, f["none"] - 0.5)),
    "sea_still": (0.1, "none - 1.5", lambda f: f["hybrid"] >= f["none"] - 1.5),
    "digits_still": (0.02, "none - 3", lambda f: f["hybrid"] >= f["none"] - 3),
    "moons_swap": (0.1, "94, none + 35", lambda f: f["hybrid"] >= max(94, f["none"] + 35)),
    "gradual": (0.1, "90", lambda f: f["hybrid"] >= 90),
    "digits_perm": (0.1, "78", lambda f: f["hybrid"] >= 78),
    "hyperplane": (0.1, "83, none + 10", lambda f: f["hybrid"] >= max(83, f["none"] + 10)),
    "sea": (1, "none + 1.5", lambda f: f["hybrid"] >= f["none"] + 1.5),
    "moons_jump": (0.01, "87.5, supervised + 2", lambda f: f["hybrid"] >= max(87.5, f["supervised"] + 2)),
    "roaming": (0.1, "90", lambda f: f["hybrid"] >= 90),
}
MODES: dict[str, dict[str, Any]] = {
    "none": {"forgetting": "none"},
    "fixed": {"forgetting": "none", "decay": 0.9},
    **{mode: {"forgetting": mode} for mode in ("drop", "supervised", "hybrid")},
}


@cache
def _file(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1].astype(int)


def rows_of(name: str, seed: int, data: Path) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng((seed, 2))
    if name in ("moons_swap", "moons_jump", "hyperplane"):
        return _file(data / f"drift/{name}.csv.gz")
    if name in ("still", "gradual"):
        x, y = rows_of("moons_swap", seed, data)
        return x, y ^ QUARTER % 2 ^ (name == "gradual") * (random.random(ROWS) < (T - 8000) / 4000)
    if name.startswith("sea"):
        x = 10 * random.random((ROWS, 3))
        limits = np.array([8, 9, 7, 9.5])[QUARTER * (name == "sea")]
        return x, 1 * (x[:, 0] + x[:, 1] <= limits) ^ (random.random(ROWS) < 0.1)
    if name.startswith("digits"):
        from sklearn.datasets import load_digits

        x, y = load_digits(return_X_y=True)
        if name == "digits":
            order = random.permutation(len(y))
            return x[order], y[order]
        drawn = random.integers(len(y), size=ROWS)
        return x[drawn] + random.normal(0, 2, (ROWS, 64)), (y[drawn] + 3 * QUARTER * (name == "digits_perm")) % 10
    if name == "roaming":
        x = random.normal(size=(ROWS, 2)) + np.outer(np.array([0, 2, 0, -2])[T // 1000 % 4], [1, 0])
        return x, 1 * (x[:, 1] > np.sin(1.5 * x[:, 0]))
    if name == "rare":
        y = 1 * (random.random(ROWS) < 0.03)
        return random.normal(size=(ROWS, 4)) + y[:, None], y
    y = random.integers(2 + (T >= 10_000))  # "late"
    return random.normal(size=(ROWS, 2)) + np.array([(0, 0), (4, 0), (2, 3.5)])[y], y


def sweep(name: str, data: Path, settings: list[dict[str, Any]], seeds: range = SEEDS, **options: Any) -> xr.Dataset:
    """Results by config and seed, in periods of 100 rows."""
    grid = [Grid("ssoe-fp-elm", scale="shared" if "digits" in name else "standard", **params) for params in settings]
    streams = [Stream.from_arrays(*rows_of(name, seed, data), **options) for seed in seeds]
    runs = (run(s, grid, seeds=n, periods=200, workers=0, progress=False) for n, s in zip(seeds, streams, strict=True))
    kept = ["period_accuracy", "holdout_accuracy", "balanced_accuracy", "recall", "period_hits", "period_support"]
    return xr.concat([results[kept].isel(stream=0) for results in runs], "seed")


def _accuracy(results: xr.Dataset) -> list[float]:
    return (100 * results.period_accuracy[..., 1:].mean(["seed", "period"])).values.tolist()


def unlabelled_rows(data: Path) -> Table:
    common = {"forgetting": "none", "neurons": 200, "partition": 200}
    rows = []
    for name, share, size, held, floor, margin in (
        ("still", 0.01, 3000, 1000, 92, 1),
        ("digits", 0.05, 1797, 397, 84, 1.5),
    ):
        settings = [common | {"manifold": weight} for weight in (0, 0.3)]
        results = sweep(name, data, settings, rows=size, labelled=share, holdout=held / size)
        plain, graph = (100 * results.holdout_accuracy.mean("seed")).values.tolist()
        rows.append(
            ([name, f"{share:.0%}", plain, graph, f"{floor}, plain + {margin}"], graph >= max(floor, plain + margin))
        )
    return ["Held-out accuracy", "Labels", "plain", "manifold = 0.3", "At least"], rows


def drift(data: Path, names: tuple[str, ...] = tuple(DRIFT)) -> Table:
    rows: list[tuple[list[object], bool]] = []
    for name in names:
        share, threshold, meets = DRIFT[name]
        results = sweep(name, data, list(MODES.values()), labelled=share)
        figures = dict(zip(MODES, _accuracy(results), strict=True))
        rows.append(([name, f"{share:.0%}", *figures.values(), threshold], meets(figures)))
        if name == "moons_swap":
            spent = (results.period_accuracy[..., 50:100] < 0.9).cumprod("period").sum("period").mean("seed").values
            rows.append((["... partitions below 90% after a swap", "10%", *spent, "(at most 5)"], spent[-1] <= 5))
    return ["Accuracy", "Labels", *MODES, "hybrid: at least"], rows


def unbalanced_classes(data: Path) -> Table:
    settings = [{"forgetting": "none", "class_weights": weights} for weights in ("none", "partition", "running")]
    results = 100 * sweep("rare", data, settings, labelled=0.1).mean("seed")
    recall = results.recall.sel(label=1).values
    balanced = results.balanced_accuracy.values
    late = sweep("late", data, [{}], labelled=0.1).sel(label=2, period=slice(110, None)).sum("period")
    late_recall = 100 * (late.period_hits / late.period_support).mean().item()
    return ["10% labels; class weights:", "none", "partition", "running", "running: at least"], [
        (["Recall of a 3% class", *recall, "55 (none: at most 15)"], recall[2] >= 55 and recall[0] <= 15),
        (["Balanced accuracy", *balanced, "73"], balanced[2] >= 73),
        (["Recall of a class that comes late", "", "", late_recall, "93"], late_recall >= 93),
    ]


def small_partitions(data: Path, sizes: tuple[int, ...] = (1, 10, 25, 50, 100)) -> Table:
    found = _accuracy(sweep("moons_swap", data, [{"partition": size} for size in sizes], range(2), labelled=0.1))
    return ["Partition size", *map(str, sizes), "At least"], [
        (["moons_swap, 10% labels", *found, "93"], min(found) >= 93)
    ]


def main() -> None:
    data = arguments(__doc__).parse_args().data
    met = True
    for experiment in unlabelled_rows, drift, unbalanced_classes, small_partitions:
        headings, rows = experiment(data)
        print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
        for cells, meets in rows:
            texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
            print(f"| {' | '.join(texts)}{'' if meets else ' MISSED'} |", flush=True)
            met &= meets
    sys.exit(not met)


if __name__ == "__main__":
    main()
