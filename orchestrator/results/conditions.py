"""Which streams are one data set, and the conditions that tell them apart, as coordinates along `stream`."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from grids.identity import to_json
from learners.errors import InputError, suggest
from orchestrator.streams.options import labels_in

Options = dict[str, Any]
_SOURCE = {"path", "dataset", "source", "generator", "before", "after", "data_set"}
_NOT_THE_CONCEPT = {"labelled", "delay", "holdout", "drifts", "rows", "normalize", "imbalance", "seed"}


def array_of(results: xr.Dataset, name: str, *dims: str) -> np.ndarray:
    """A variable with these dimensions, even if `sel` has dropped one or `where` has added one."""
    if name not in results.variables:
        raise InputError(f"The results have no {name!r}. Give them whole, or a subset taken with .sel or .isel.")
    variable = results.variables[name]
    variable = variable.isel({dim: 0 for dim in variable.dims if dim not in dims})
    return variable.set_dims({dim: results.sizes.get(dim, 1) for dim in dims}).values


def typed(values: Sequence[Any]) -> np.ndarray:
    """Numbers with NaN for None, or else text with "" for it."""
    kinds = set(map(type, values))
    if kinds in ({int}, {bool}):
        return np.array(values)
    if kinds <= {int, float, type(None)} or kinds == {bool, type(None)}:
        return np.array(values, float)
    return np.array(["" if v is None else v if isinstance(v, str) else json.dumps(v) for v in values], str)


def with_conditions(results: xr.Dataset) -> xr.Dataset:
    """With `data_set`, `labelled`, `delay` and each other option that varies. Its `option` attribute names each."""
    if conditions_in(results) or not {"options", "content_hash", "stream"} <= results.variables.keys():
        return results
    names, texts = (array_of(results, name, "stream").tolist() for name in ("stream", "options"))
    if not all(isinstance(text, str) for text in texts):  # masked
        return results
    options = [{"normalize": False} | labels_in(given) | given for given in map(json.loads, texts)]
    data_sets = _data_sets(names, options, array_of(results, "content_hash", "stream", "seed"))
    columns: dict[str, list[Any]] = {"data_set": data_sets}
    kinds = [one.get("generator", (data_set,)) for one, data_set in zip(options, data_sets, strict=True)]
    for name in dict.fromkeys(["labelled", "delay", *sorted({name for one in options for name in one} - _SOURCE)]):
        values = [one.get(name) for one in options]
        pairs = set(zip(kinds, map(to_json, values), strict=True))
        anywhere = name in ("holdout", "normalize") and len(set(values)) > 1
        if name in ("labelled", "delay") or anywhere or len(pairs) > len(set(kinds)):
            columns[name] = values
    if "data_set" in results.coords and results["data_set"].dims == results["stream"].dims:  # the user's own
        columns["data_set"] = array_of(results, "data_set", "stream").tolist()
        results = results.drop_vars("data_set")
    stream = results.variables["stream"]
    taken = {*results.variables, *results.dims}
    return results.assign_coords(
        {
            "option_" * (name in taken) + name: (stream.dims, typed(values).reshape(stream.shape), {"option": name})
            for name, values in columns.items()
        }
    )


def conditions_in(results: xr.Dataset) -> dict[str, str]:
    """The coordinate of each condition, `data_set` first."""
    found = {one.attrs["option"]: str(name) for name, one in results.variables.items() if "option" in one.attrs}
    found |= {"data_set": "data_set"} if found and "data_set" in results.coords else {}  # a user may replace it
    return {name: found[name] for name in ("data_set", "labelled", "delay", *sorted(found)) if name in found}


def values_of(results: xr.Dataset) -> dict[str, list[Any]]:
    """Each stream's value of each condition, or None."""
    columns = {name: array_of(results, label, "stream").tolist() for name, label in conditions_in(results).items()}
    return {name: [None if one != one or one == "" else one for one in values] for name, values in columns.items()}


def varying(values: Mapping[str, Sequence[Any]]) -> list[str]:
    """The conditions that differ within a data set."""
    data_sets = values.get("data_set", [])
    return [name for name, own in values.items() if len(set(zip(data_sets, own, strict=True))) > len(set(data_sets))]


def matching(results: xr.Dataset, where: Mapping[str, Any]) -> np.ndarray:
    """For each stream, whether each of these conditions has that value, or one of that list."""
    values = values_of(results)
    kept = np.ones(results.sizes.get("stream", 1), bool)
    values["stream"] = array_of(results, "stream", "stream").tolist() if "stream" in results.variables else []
    for name, given in where.items():
        if name not in values:
            raise InputError(f"The results have no condition {name!r}. {suggest(name, values)}")
        wanted = list(given) if isinstance(given, list | tuple) else [given]
        for one in wanted:
            if not any(_equal(own, one) for own in values[name]):
                known = ", ".join(dict.fromkeys(map(shown, values[name])))
                raise InputError(f"No stream has {name} = {one}. Choose from: {known}.")
        kept &= [any(_equal(own, one) for one in wanted) for own in values[name]]
    if not kept.any():
        raise InputError(f"No stream has all of {described(where)}. Leave one of them out.")
    return kept


def shown(value: Any) -> str:
    """A value as a sweep file would have it, without quotes."""
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def described(conditions: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={shown(value)}" for name, value in conditions.items() if value is not None)


def _equal(own: Any, given: Any) -> bool:
    """The command line gives text."""
    if isinstance(given, str) and isinstance(own, int | float) and re.fullmatch(r"-?(\d+\.?\d*|\.\d+)(e-?\d+)?", given):
        return own == float(given)
    return bool(own == given) or shown(own) == given


def _concept(options: Options) -> Options:
    """What makes a stream the data set that it is."""
    if "generator" not in options:
        return {name: options.get(name) for name in ("path", "dataset", "target", "sheet", "labels")}
    kept = {name: value for name, value in options.items() if name not in _NOT_THE_CONCEPT}
    return {name: _concept(value) if isinstance(value, dict) else value for name, value in kept.items()}


def _data_sets(names: list[str], options: list[Options], hashes: np.ndarray) -> list[str]:
    """Streams are joined by a common source or common content, unless the user has named their data set."""
    first_with: dict[str, int] = {}
    groups = np.arange(len(names))
    for i, (own, content) in enumerate(zip(options, hashes.tolist(), strict=True)):
        source = [] if '"source": ' in to_json(own) else [to_json(_concept(own))]
        for key in [f"named {own['data_set']}"] if "data_set" in own else [*source, *filter(None, content)]:
            groups[groups == groups[i]] = groups[first_with.setdefault(key, i)]
    found: dict[int, str] = {}
    for group in dict.fromkeys(groups.tolist()):
        members = np.flatnonzero(groups == group)
        own = options[members[0]]
        stems = [re.sub(r"( (labelled|delay)=\S+)+$", "", names[i]) for i in members]
        words = zip(*(re.split(r"(?=[\W_])|(?<=\D)(?=\d)", stem) for stem in stems), strict=False)
        start = "".join(one[0] for one in itertools.takewhile(lambda one: len(set(one)) == 1, words))
        origin = own.get("generator") or own.get("dataset") or Path(str(own.get("path", ""))).name.split(".")[0]
        choices = own.get("data_set"), start.rstrip(" -_=") if len(set(stems)) > 1 else stems[0], origin
        taken = {*found.values(), *(name for name, other in zip(names, groups, strict=True) if other != group)}
        free = (one for one in choices if one and (one not in taken or one == own.get("data_set")))
        found[group] = next(free, names[members[0]])
    return [found[group] for group in groups.tolist()]
