"""Settings as typed coordinates, and one learner's settings as a cube."""

import json
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import xarray as xr

from grids.identity import digest, to_json
from grids.names import NAMED, entrants_in
from learners.declaration import LEARNERS, TASK
from learners.errors import InputError, suggest
from learners.params import Setting
from orchestrator.results.conditions import array_of, conditions_in, typed, values_of, varying, with_conditions


def flatten(setting: Setting, prefix: str = "") -> dict[str, Any]:
    """A setting's parameters as one dict, with those of a nested learner under `parameter__name`."""
    flat = {}
    implied = ("learner", TASK.name) if setting["learner"] in LEARNERS else ("learner",)
    for name, value in setting.items():
        if isinstance(value, dict):
            flat[prefix + name] = value["learner"]
            flat |= flatten(value, f"{prefix}{name}__")
        elif isinstance(value, list) and value and isinstance(value[0], dict):  # a whole grid, which gets a short name
            kinds = list(dict.fromkeys(member["learner"] for member in value))
            flat[prefix + name] = f"{'+'.join(kinds[:3])}{'+...' * (len(kinds) > 3)}#{digest(to_json(value))[:6]}"
        elif name not in implied:
            flat[prefix + name] = _hashable(value)
    return flat


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def entrants_of(results: xr.Dataset) -> list[list[str]]:
    """For each setting, the entrants that it belongs to: the names of its grids, or else its learner."""
    learners = array_of(results, "learner", "config").tolist()
    if NAMED not in results.variables or "parameter" in results[NAMED].attrs:
        return [[learner] for learner in learners]
    names = array_of(results, NAMED, "config").tolist()
    return list(map(entrants_in, map(str, names), learners))


def config_coordinates(texts: Sequence[str], names: Sequence[str], taken: Collection[str]) -> dict[str, Any]:
    """`learner`, `setting`, any `named`, and a coordinate for each parameter, whose `parameter` is its own name."""
    learners: list[str] = []
    columns: dict[str, list[Any]] = {}
    for i, text in enumerate(texts):
        setting = json.loads(text)
        learners.append(setting["learner"])
        for name, value in flatten(setting).items():
            if name not in columns:
                columns[name] = [None] * len(texts)
            columns[name][i] = value
    coordinates: dict[str, Any] = {
        "learner": ("config", np.array(learners, str)),
        "setting": ("config", np.array(texts, object)),
    }
    if any(names):
        coordinates[NAMED] = ("config", np.array(names, object))
    taken = {*taken, *coordinates}
    for name, values in sorted(columns.items()):
        label = f"param_{name}" if name in taken else name
        coordinates[label] = ("config", typed(values), {"parameter": name})
    return coordinates


def cube(results: xr.Dataset, learner: str | None = None, *, conditions: bool = False) -> xr.Dataset:
    """One learner's results, with a dimension for each parameter that varies instead of `config`.

    A setting stands at every value of a parameter that has no effect on it. Combinations outside the grid are NaN.

    Args:
        results: What `run` or `load` returned.
        learner: Its name or that of a named grid, which may be left out if the results hold only one.
        conditions: Also replace `stream` by `data_set` and each condition that varies within one, such as `labelled`.

    >>> cube(results, "knn").accuracy.dims
    ('stream', 'k', 'seed')
    """
    results = _by_condition(with_conditions(results)) if conditions else with_conditions(results)
    of_learner = _settings_of(results, learner)
    learner = of_learner["learner"].values[0]
    settings = [flatten(json.loads(text)) for text in of_learner["setting"].values]
    labels = {
        of_learner[name].attrs["parameter"]: str(name)
        for name in of_learner.coords
        if "parameter" in of_learner[name].attrs
    }
    axes = {}
    for name in labels:
        values = {setting[name] for setting in settings if name in setting}
        if values:
            axes[name] = sorted(values, key=lambda v: (0, v) if isinstance(v, int | float) else (1, str(v)))
    varied = {name: {value: i for i, value in enumerate(values)} for name, values in axes.items() if len(values) > 1}

    index = np.full([len(values) for values in varied.values()], -1)
    for i, setting in enumerate(settings):
        index[tuple(places[setting[name]] if name in setting else slice(None) for name, places in varied.items())] = i
    of_settings = ["config", "learner", "learner_version", "setting", NAMED, *labels.values()]
    of_learner = of_learner.drop_vars(of_settings, errors="ignore")
    shaped = _spread(of_learner, "config", xr.DataArray(index, dims=[labels[name] for name in varied]))
    coordinates = {labels[name]: typed(values) if name in varied else typed(values)[0] for name, values in axes.items()}
    return shaped.assign_coords(coordinates | {"learner": learner})


def _settings_of(results: xr.Dataset, name: str | None) -> xr.Dataset:
    """The part of the results that belongs to a named grid or a learner."""
    learners = results["learner"].values.tolist()
    entrants = entrants_of(results)
    if name is None and len(set(learners)) == 1:
        return results
    known = dict.fromkeys(entrant for of_setting in entrants for entrant in of_setting)
    if name in known:
        part = results.isel(config=[name in of_setting for of_setting in entrants])
    elif name in learners:
        part = results.isel(config=results["learner"].values == name)
    else:
        raise InputError(f"cube needs one of the results' learners, not {name!r}. {suggest(name, known)}")
    if len(set(part["learner"].values)) > 1:
        raise InputError(f"{name!r} holds several learners, and a cube has one. Take its settings with .sel first.")
    return part


def _by_condition(results: xr.Dataset) -> xr.Dataset:
    if "stream" not in results.dims:
        return results
    values = values_of(results)
    labels = conditions_in(results)
    axes = {name: sorted(set(values[name]), key=lambda value: (value is None, value)) for name in varying(values)}
    axes = {"data_set": list(dict.fromkeys(values["data_set"])), **axes}
    index = np.full([len(axis) for axis in axes.values()], -1)
    streams = results["stream"].values.tolist()
    for i, stream in enumerate(streams):
        at = tuple(axis.index(values[name][i]) for name, axis in axes.items())
        if index[at] >= 0:
            raise InputError(f"{streams[index[at]]!r} and {stream!r} differ in no condition. Drop one with .drop_sel.")
        index[at] = i
    at_each = xr.DataArray(index, dims=[labels[name] for name in axes])
    shaped = _spread(results.drop_vars(["stream", *labels.values()]), "stream", at_each)
    return shaped.assign_coords({labels[name]: typed(axis) for name, axis in axes.items()})


def _spread(results: xr.Dataset, dim: str, at: xr.DataArray) -> xr.Dataset:
    """Replace a dimension by those of `at`, which holds positions along it, or -1 for none."""
    shaped = results.isel({dim: at})
    if (at < 0).any():
        for name in (name for name in results.data_vars if dim in results[name].dims):
            shaped[name] = shaped[name].where(at >= 0, "" if results[name].dtype.kind in "OUT" else np.nan)
    return shaped
