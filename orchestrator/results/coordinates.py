"""Settings as typed coordinates, and one learner's settings as a cube."""

import json
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import xarray as xr

from grids.identity import digest, to_json
from learners.errors import InputError, suggest
from learners.params import Setting


def flatten(setting: Setting, prefix: str = "") -> dict[str, Any]:
    """A setting's parameters as one dict, with those of a nested learner under `parameter__name`."""
    flat = {}
    for name, value in setting.items():
        if isinstance(value, dict):
            flat[prefix + name] = value["learner"]
            flat |= flatten(value, f"{prefix}{name}__")
        elif isinstance(value, list) and value and isinstance(value[0], dict):  # a whole grid, which gets a short name
            kinds = list(dict.fromkeys(one["learner"] for one in value))
            flat[prefix + name] = f"{'+'.join(kinds[:3])}{'+...' * (len(kinds) > 3)}#{digest(to_json(value))[:6]}"
        elif name != "learner":
            flat[prefix + name] = _hashable(value)
    return flat


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def config_coordinates(texts: Sequence[str], taken: Collection[str]) -> dict[str, Any]:
    """`learner`, `setting`, and a coordinate for each parameter, whose `parameter` attribute holds its own name."""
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
    for name, values in sorted(columns.items()):
        label = f"param_{name}" if name in taken or name in ("learner", "setting") else name
        coordinates[label] = ("config", _typed(values), {"parameter": name})
    return coordinates


def _typed(values: Sequence[Any]) -> np.ndarray:
    """Numbers with NaN where the parameter does not apply, or else text with "" there."""
    kinds = set(map(type, values))
    if kinds in ({int}, {bool}):
        return np.array(values)
    if kinds <= {int, float, type(None)} or kinds == {bool, type(None)}:
        return np.array(values, float)
    return np.array(["" if v is None else v if isinstance(v, str) else json.dumps(v) for v in values], str)


def cube(results: xr.Dataset, learner: str | None = None) -> xr.Dataset:
    """One learner's results, with a dimension for each parameter that varies instead of `config`.

    A setting stands at every value of a parameter that has no effect on it. Combinations outside the grid are NaN.

    Args:
        results: What `run` or `load` returned.
        learner: Its name, which may be left out if the results hold only one.

    >>> cube(results, "knn").accuracy.dims
    ('stream', 'k', 'seed')
    """
    known = list(dict.fromkeys(results["learner"].values))
    if learner is None and len(known) == 1:
        learner = known[0]
    if learner not in known:
        raise InputError(f"cube needs one of the results' learners, not {learner!r}. {suggest(learner, known)}")
    own = results.isel(config=results["learner"].values == learner)
    settings = [flatten(json.loads(text)) for text in own["setting"].values]
    labels = {own[name].attrs["parameter"]: str(name) for name in own.coords if "parameter" in own[name].attrs}
    axes = {}
    for name in labels:
        if values := {setting[name] for setting in settings if name in setting}:
            axes[name] = sorted(values, key=lambda v: (0, v) if isinstance(v, int | float) else (1, str(v)))
    varied = {name: {value: i for i, value in enumerate(values)} for name, values in axes.items() if len(values) > 1}

    index = np.full([len(values) for values in varied.values()], -1)
    for i, setting in enumerate(settings):
        index[tuple(places[setting[name]] if name in setting else slice(None) for name, places in varied.items())] = i
    at = xr.DataArray(index, dims=[labels[name] for name in varied])
    shaped = own.drop_vars(["config", "learner", "learner_version", "setting", *labels.values()], errors="ignore").isel(
        config=at
    )
    if (index < 0).any():
        for variable in (name for name in own.data_vars if "config" in own[name].dims):
            shaped[variable] = shaped[variable].where(at >= 0, "" if own[variable].dtype.kind in "OUT" else np.nan)
    coordinates = {
        labels[name]: _typed(values) if name in varied else _typed(values)[0] for name, values in axes.items()
    }
    return shaped.assign_coords(coordinates | {"learner": learner})
