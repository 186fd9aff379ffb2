"""`streamsweep.merge`."""

import json
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from grids.identity import learners_in, to_json
from grids.names import joined_names
from learners.errors import InputError
from learners.registry import LEARNERS
from orchestrator.evaluation.scoring import optional_scorers
from orchestrator.results.cells import CASE, CELL
from orchestrator.results.conditions import with_conditions
from orchestrator.results.coordinates import config_coordinates, entrants_of
from orchestrator.results.dataset import evaluation_of, positive_in, task_of
from orchestrator.results.drift_recovery import with_recovery
from orchestrator.results.netcdf import Results, opened
from orchestrator.store.archive import extra_scorers_in
from orchestrator.store.migrations import RESULTS, is_current
from orchestrator.store.sameness import StreamIdentity, setting_text
from orchestrator.streams.options import clock_in, labels_in

_WORTH = {"pending": 0, "failed": 1, "pruned": 2, "diverged": 3, "ok": 3}


@dataclass
class _Run:
    name: str
    results: xr.Dataset
    places: dict[str, np.ndarray] = field(default_factory=dict)  # along each dimension of a cell, in the merged results

    def __getitem__(self, name: str) -> Any:
        return self.results.variables[name].values


def merge(results: Iterable[Results]) -> xr.Dataset:
    """Join runs that were made at different times or sites. Combinations that none of them ran are `pending`.

    A cell that several hold is taken once: from the one in which it came furthest, or else the first.

    Args:
        results: Datasets, run folders or results.nc files.

    Raises:
        InputError: If two different streams have one name, or the runs were scored differently.

    >>> merge([results.isel(config=[1]), "runs/first"]).k.values.tolist()
    [9, 1]
    """
    given = [] if isinstance(results, xr.Dataset | str | os.PathLike) else list(results)
    if not given:
        raise InputError("merge takes a list of results, as in merge([first, second]).")
    runs = [_open(source, i) for i, source in enumerate(given)]
    for run in runs[1:]:
        if task_of(run.results) is not task_of(runs[0].results):
            raise InputError(f"{runs[0].name} and {run.name} have different tasks, so they cannot be joined.")
        periods = _periods(run)
        first = _periods(runs[0])
        if periods != first:
            raise InputError(
                f"{runs[0].name} has {first[0]} and {run.name} has {periods[0]}, or another part "
                "of them, so they cannot be joined. Run one again with the other's periods."
            )
    scorers = _join_scorers(runs)
    streams = _join_streams(runs)
    settings = _join_settings(runs)
    seeds = list(dict.fromkeys(seed for run in runs for seed in run["seed"].tolist()))
    coordinates: dict[str, Any] = {"stream": np.array(streams, str), "config": np.arange(len(settings)), "seed": seeds}
    for run in runs:
        run.places["seed"] = np.array([seeds.index(seed) for seed in run["seed"].tolist()])
        for dim in run.results.indexes.keys() - {*CELL, "cause"}:
            coordinates[str(dim)] = max(coordinates.get(str(dim), []), run[str(dim)], key=len)
    variables = _join_variables(runs, {name: len(values) for name, values in coordinates.items()})
    if "reading_notices" in variables:
        variables["reading_notices"] = "stream", _join_notices(runs, len(streams))
    causes = {
        c: t for run in runs if "cause" in run.results for c, t in zip(run["cause"], run["traceback"], strict=True)
    }
    if causes:
        coordinates["cause"] = np.array(list(causes), object)
        variables["traceback"] = ("cause", np.array(list(causes.values()), object))
    coordinates["learner_version"] = ("config", np.array(list(settings.values()), str))
    coordinates |= config_coordinates(list(settings), _join_names(runs, list(settings)), {*variables, *coordinates})
    options = dict(zip(streams, map(json.loads, variables["options"][1]), strict=True))
    merged = with_conditions(xr.Dataset(variables, coordinates, _attributes(runs, seeds, options, scorers)))
    merged = with_recovery(merged)
    merged.encoding["merged"] = [run.results.encoding.get("source") for run in runs]
    merged.encoding["folders"] = [folder for run in runs for folder in run.results.encoding.get("folders", ())]
    return merged


def _open(given: Results, i: int) -> _Run:
    name = f"run {i + 1}" if isinstance(given, xr.Dataset) else str(given)
    results = opened(given, detail=True)
    whole = {"status", "setting", "options", "content_hash"} <= results.variables.keys()
    if not whole or not {*CELL, "period", "label"} <= set(results.indexes) or results["options"].dims != ("stream",):
        raise InputError(f"Cannot merge {name}, which has lost its layout. Select with lists, as in .sel(seed=[0]).")
    return _Run(name, results.transpose(*CELL, "period", "label", ...))


def _periods(run: _Run) -> tuple[str, list[int]]:
    stated = evaluation_of(run.results)
    periods = run["period"].tolist()
    length = stated.get("period_rows")
    if length:  # and then as many as the longest stream needs
        return f"period_rows = {length}", [] if periods == list(range(len(periods))) else periods
    return f"periods = {stated.get('periods') or len(periods)}", periods


def _join_scorers(runs: list[_Run]) -> dict[str, Any]:
    """The optional scorers that any run had. Runs that had one with different values are refused."""
    found: dict[str, tuple[Any, str]] = {}
    for run in runs:
        for name, value in extra_scorers_in(evaluation_of(run.results)).items():
            first_value, first_run = found.setdefault(name, (value, run.name))
            if value != first_value:
                raise InputError(
                    f"{first_run} has {name} = {first_value} and {run.name} has {value}, so they cannot be joined. "
                    "Run one again with the other's."
                )
    return {name: value for name, (value, _) in found.items()}


def _identity(run: _Run, i: int) -> StreamIdentity:
    """Of a run's stream at this position."""
    options = json.loads(run["options"][i])
    drifts = run["drift_row"][i] if "drift_row" in run.results else []
    protocol = labels_in(options) | {"drifts": [int(row) for row in drifts if not np.isnan(row)]}
    protocol["clock"] = clock_in(options) or None
    protocol["costs"] = options.get("costs")
    if "positive_class" in run.results or "auc" in run.results:
        positive = positive_in(run.results, i)
        protocol["positive"] = None if positive is None else run["class_names"][i][positive]
    hashes = zip(run["seed"].tolist(), run["content_hash"][i], strict=True)
    return StreamIdentity(options, protocol, {seed: digest for seed, digest in hashes if digest})


def _check_same(name: str, both: str, first: StreamIdentity, second: StreamIdentity) -> None:
    """Refuse two streams of one name that differ. `both` names their runs."""
    if not first.has_rows_of(second):
        raise InputError(f"{both} hold different data under the name {name!r}. Rename one of the streams.")
    for option, value in first.protocol.items():
        if second.protocol.get(option, value) != value:
            raise InputError(
                f"{both} scored {name!r} with {option} = {value} and {second.protocol[option]}. "
                "Rename one of the streams, and they will be two conditions."
            )


def _join_streams(runs: list[_Run]) -> list[str]:
    """The names. A stream that an earlier run has under another name takes that."""
    known: dict[str, list[tuple[_Run, StreamIdentity]]] = {}
    for run in runs:
        names = run["stream"].tolist()
        earlier = dict(known)
        for i, name in enumerate(names):
            identity = _identity(run, i)
            for other, its_identity in earlier.get(name, []):
                _check_same(name, f"{other.name} and {run.name}", its_identity, identity)
            twins = (twin for twin, held in earlier.items() if twin not in names and held[0][1].is_same(identity))
            twin = None if name in earlier else next(twins, None)
            if twin is not None:
                warnings.warn(f"{name!r} of {run.name} is the same stream as {twin!r}, and joins it.", stacklevel=3)
                names[i] = twin
            known[names[i]] = [*known.get(names[i], []), (run, identity)]
        run.places["stream"] = np.array([list(known).index(name) for name in names])
    return list(known)


def _join_settings(runs: list[_Run]) -> dict[str, str]:
    """The version of each setting. Cells of a learner that has since been corrected give way to the new ones."""
    texts = [[setting_text(text) for text in run["setting"]] for run in runs]
    versions: dict[str, str] = {}
    for run, run_texts in zip(runs, texts, strict=True):
        for text, version in zip(run_texts, run["learner_version"].tolist(), strict=True):
            if versions.setdefault(text, version) != version:
                versions[text] = _later(json.loads(text), versions[text], version, run.name)
    places = {text: i for i, text in enumerate(versions)}
    for run, run_texts in zip(runs, texts, strict=True):
        stored = zip(run_texts, run["learner_version"].tolist(), strict=True)
        current = [is_current(version, versions[text]) for text, version in stored]
        stale = len(run_texts) - sum(current)
        if stale:
            warnings.warn(
                f"{stale:,} settings of {run.name} ran before their learner was corrected. They are left out in "
                "favour of the corrected ones.",
                stacklevel=3,
            )
            run.results = run.results.isel(config=current)
        run.places["config"] = np.array([places[text] for text in run_texts], int)[current]
    return versions


def _join_names(runs: list[_Run], texts: list[str]) -> list[str]:
    """Each setting's names: it counts for every entrant that it belongs to in any run."""
    entrants: list[list[str]] = [[] for _ in texts]
    for run in runs:
        for place, of_setting in zip(run.places["config"], entrants_of(run.results), strict=True):
            entrants[place] += of_setting
    return [joined_names(names, json.loads(text)["learner"]) for names, text in zip(entrants, texts, strict=True)]


def _later(setting: dict[str, Any], first: str, second: str, source: str) -> str:
    """The later of two versions of a setting, learner by learner."""
    parts = []
    for name, *pair in zip(learners_in(setting), first.split(" "), second.split(" "), strict=True):
        if name not in LEARNERS and len(set(filter(None, pair))) > 1:
            raise InputError(f"{name} had other code in {source} than in an earlier run. Leave one out with .sel.")
        parts.append(max(pair, key=lambda version: (len(version), version)))
    return " ".join(parts)


def _join_variables(runs: list[_Run], sizes: dict[str, int]) -> dict[str, Any]:
    """Each cell comes whole from one run, and what belongs to a stream from the run that knows it best."""
    worths = []
    best = np.full([sizes[dim] for dim in CELL], -1.0)
    for i, run in enumerate(runs):
        worth = np.vectorize(_WORTH.get, otypes=[float])(run["status"]) * 2**42 + run["rows"] * 16.0
        for scorer in optional_scorers():
            if scorer.witness in run.results:
                worth += ~np.isnan(run[scorer.witness])
        worths.append(worth + 0.5 - i / 2 / len(runs))
        at = np.ix_(*(run.places[dim] for dim in CELL))
        best[at] = np.maximum(best[at], worths[-1])
    variables = {}
    for name in dict.fromkeys(str(name) for run in runs for name in run.results.data_vars if name != "traceback"):
        holders = [(run, worth) for run, worth in zip(runs, worths, strict=True) if name in run.results]
        first = holders[0][0].results.variables[name]
        if first.dtype.kind == "i" and len(holders) < len(runs):  # counts that one run was too large to keep
            continue
        dims = tuple(map(str, first.dims))
        kind = first.dtype.kind
        shape = [sizes.get(dim) or max(run.results.sizes[dim] for run, _ in holders) for dim in dims]
        blank = "pending" if name == "status" else {"f": np.nan, "i": 0, "b": False}.get(kind, "")
        joined = np.full(shape, blank, first.dtype if kind in "fib" else object)
        for run, worth in reversed(holders):
            values = run[name]
            cell_dims = [dim for dim in dims if dim in CELL]
            at = np.ix_(*(run.places.get(dim, np.arange(n)) for dim, n in zip(dims, values.shape, strict=True)))
            taken: Any = True
            if cell_dims == list(CELL):
                taken = worth == best[np.ix_(*(run.places[dim] for dim in CELL))]
            elif cell_dims == list(CASE):
                taken = run["content_hash"] != "" if name == "content_hash" else run["period_rows"].any(-1)
            taken = np.reshape(taken, np.shape(taken) + (1,) * (values.ndim - np.ndim(taken)))
            joined[at] = np.where(taken & (values == values), values, joined[at])
        variables[name] = dims, joined, first.attrs
    return variables


def _join_notices(runs: list[_Run], streams: int) -> np.ndarray:
    """For each stream, what any run said on reading it."""
    said: list[list[str]] = [[] for _ in range(streams)]
    for run in (run for run in runs if "reading_notices" in run.results):
        for place, notices in zip(run.places["stream"], run["reading_notices"], strict=True):
            said[place] += filter(None, notices.split("\n"))
    return np.array(["\n".join(dict.fromkeys(lines)) for lines in said], object)


def _attributes(runs: list[_Run], seeds: list[int], streams: dict[str, Any], scorers: dict[str, Any]) -> dict[str, Any]:
    sweeps, versions = ([json.loads(run.results.attrs.get(key, "{}")) for run in runs] for key in ("sweep", "versions"))
    grid = list({to_json(table): table for sweep in sweeps for table in sweep.get("grid", [])}.values())
    packages = {
        name: " and ".join(dict.fromkeys(of_run[name] for of_run in versions if name in of_run)) for name in versions[0]
    }
    sweep = sweeps[0] | {"seeds": seeds, "streams": streams, "grid": grid}
    sweep["evaluation"] = sweep.get("evaluation", {}) | scorers
    attributes = {"format_version": RESULTS.version, "sweep": json.dumps(sweep), "versions": json.dumps(packages)}
    for run in reversed(runs):  # the first that has one
        attributes |= {key: value for key, value in run.results.attrs.items() if key == "metric"}
    looks = [json.loads(run.results.attrs["look"]) for run in runs if "look" in run.results.attrs]
    if looks:
        attributes["look"] = json.dumps(_join_looks(looks))
    return attributes


def _join_looks(looks: list[dict[str, Any]]) -> dict[str, Any]:
    """All their names, orders and colours. Where they disagree, the first counts."""
    joined: dict[str, Any] = {}
    for order in "learners", "data_sets":
        joined[order] = list(dict.fromkeys(name for look in looks for name in look[order]))
    for table in "names", "colours":
        joined[table] = {key: value for look in reversed(looks) for key, value in look[table].items()}
    return joined
