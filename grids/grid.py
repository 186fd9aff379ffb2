"""Grids of settings."""

import copy
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from grids.axes import axis, listed
from grids.identity import to_json
from learners.errors import InputError
from learners.params import Setting, check_names
from learners.registry import find_learner

MAX_SETTINGS = 5_000_000


class Grid:
    """Every combination of the values given for one learner's parameters. `a + b` is the union of two grids.

    A parameter takes a value, a list of values, or a range such as `{"from": 0.1, "to": 1, "step": 0.1}` or
    `{"from": 0.001, "to": 1, "log": 4}`. Where it has no effect it is dropped, and equal settings merge.

    >>> len(Grid("rpl", activation=["relu", "rbf"], gamma=[0.1, 1]) + Grid("majority"))
    4
    """

    def __init__(self, learner: str, **params: Any) -> None:
        declared = find_learner(learner)
        check_names(params, declared.params, declared.name)
        axes = {p.name: axis(p, params[p.name], declared.name) for p in declared.params if p.name in params}
        self._tables: list[dict[str, Any]] = [{"learner": declared.name, **axes}]

    def __add__(self, other: "Grid") -> "Grid":
        if not isinstance(other, Grid):
            return NotImplemented
        union = copy.copy(self)
        union.__dict__ = {"_tables": self._tables + other._tables}
        return union

    def __radd__(self, other: int) -> "Grid":
        return self if other == 0 else NotImplemented  # lets sum() join grids

    def __len__(self) -> int:
        return len(self._settings)

    def __repr__(self) -> str:
        return " + ".join(f"Grid({', '.join(f'{k}={v!r}' for k, v in table.items())})" for table in self._tables)

    def settings(self) -> list[Setting]:
        """Each distinct setting as a dict, with its defaults filled in."""
        return copy.deepcopy(list(self._settings.values()))

    @cached_property
    def _settings(self) -> dict[str, Setting]:
        settings: dict[str, Setting] = {}
        for table in self._tables:
            settings |= {to_json(setting): setting for setting in _product(table, MAX_SETTINGS - len(settings))}
        return settings


def settings_by_json(grid: Grid) -> Mapping[str, Setting]:
    """The grid's own settings, not copied, each under its canonical text."""
    return grid._settings


def tables_of(grid: Grid) -> list[dict[str, Any]]:
    """The grid as the [[grid]] tables of a sweep file, with ranges written out."""
    return grid._tables


def as_grid(given: Grid | Mapping[str, Any] | Iterable[Any] | str) -> Grid:
    """The union of grids, tables as in a sweep file, and names of learners."""
    grids = [_one_grid(item) for item in listed(given)]
    if not grids:
        raise InputError('The grid is empty. Add a [[grid]] table that names a learner, such as learner = "rpl".')
    return sum(grids[1:], grids[0])


def _one_grid(item: Any) -> Grid:
    if isinstance(item, Grid):
        return item
    if not isinstance(item, Mapping):
        return Grid(item)
    if not listed(item.get("learner", [])):
        raise InputError('A grid names no learner, so it is empty. Add a line such as learner = "rpl".')
    params = {name: value for name, value in item.items() if name != "learner"}
    return as_grid([Grid(learner, **params) for learner in listed(item["learner"])])


def _product(table: dict[str, Any], room: int) -> list[Setting]:
    params = find_learner(table["learner"]).params
    size = 1
    for param in params:
        size *= len(table.get(param.name, [0])) if param.when is None else 1
    settings = [{"learner": table["learner"]}]
    for param in params:
        values = table.get(param.name, [param.default])
        affected = [setting for setting in settings if param.applies(setting)] if param.when else settings
        if max(size, len(settings) + len(affected) * (len(values) - 1)) > room:
            raise InputError(f"The grid has more than {MAX_SETTINGS:,} settings. Shorten its axes, or split the sweep.")
        if len(values) == 1:
            for setting in affected:
                setting[param.name] = values[0]
        else:
            settings = [
                variant
                for setting in settings
                for variant in ([setting | {param.name: v} for v in values] if param.applies(setting) else [setting])
            ]
    return settings
