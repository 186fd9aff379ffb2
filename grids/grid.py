"""Grids of settings."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from grids.axes import axis, lists_axis
from grids.identity import to_json
from grids.names import NAMED, check_name, joined_names, name_in
from grids.sampling import samples
from grids.tasks import TaskError, candidates, task_option
from learners.committee.voters import default_voters
from learners.declaration import TASK, Learner, built_in, completed
from learners.errors import InputError, suggest
from learners.params import (
    MAX_DEPTH,
    Param,
    Setting,
    check_depth,
    check_names,
    defaults_of,
    inner_settings,
    listed,
    map_inner,
    too_deep,
)
from learners.plugins import Plugin, load_plugin, plugins_in, remember
from learners.registry import LEARNERS, learner_of, load_learner

MAX_SETTINGS = 5_000_000
MAX_MEMBERS = 100_000  # in one setting, where ensembles stand inside each other


class Grid:
    """Every combination of the values given for one learner's parameters. `a + b` is the union of two grids.

    A parameter that has no effect in a setting is dropped from it, and equal settings merge.

    Args:
        learner: A built-in learner's name, a class of your own, "package.module:Class", or a configured estimator
            or pipeline of River or scikit-learn.
        **params: For each parameter a value, a list, or a range such as `{"from": 0.1, "to": 1, "step": 0.1}` or
            `{"from": 0.001, "to": 1, "log": 4}`. A nested learner is a name, a Grid or a dict, and its parameters can
            also be given as `base__grace_period=50`. With `sample=64` or `sample={"count": 64, "method": "sobol"}`,
            settings are drawn from the lists and ranges instead. A run gives a built-in learner the parameters and
            defaults that it has for the streams' task. `task="regression"` does so at once. `named="ours"` is
            `.named("ours")`.

    >>> len(Grid("rpl", activation=["relu", "rbf"], gamma=[0.1, 1]) + Grid("majority"))
    4
    """

    __module__ = "streamsweep"

    def __init__(self, learner: Any, **params: Any) -> None:
        named = load_learner(learner)
        check_depth(params, named.name)
        if any(name.count("__") >= MAX_DEPTH for name in params):
            raise too_deep(named.name)
        params = {name: listed(value) if isinstance(value, Iterator) else value for name, value in params.items()}
        if NAMED in params and not _has_param(named, NAMED):
            name = params.pop(NAMED)
            vars(self).update(vars(Grid(named, **params).named(name)))
            return
        errors = []
        for declared in candidates(named, params):
            try:
                self._fill(declared, dict(params))
                return
            except InputError as error:
                errors.append(error)
        raise min(errors, key=lambda error: isinstance(error, TaskError))

    def _fill(self, declared: Learner, params: dict[str, Any]) -> None:
        """Make this the grid of one of a learner's declarations."""
        self._plugins = {declared.name: declared} if isinstance(declared, Plugin) else {}
        if "sample" in params and not _has_param(declared, "sample"):
            self._draw_samples(declared, params)
            return
        absent = [name for name in declared.required if name not in params]
        if absent:
            raise InputError(f"{declared.name} has no default for {absent[0]}. Give it a value.")
        self._given: list[dict[str, Any]] = [{"learner": declared.name, **params}]
        inner = _take_inner_params(declared, params)
        if not isinstance(declared, Plugin):
            params.pop(TASK.name, None)
            params |= {TASK.name: TASK.default} if TASK in declared.params else {}
        check_names(params, defaults_of(declared.params), declared.title)
        axes = _axes(declared, params, inner)
        if declared.nested:
            _check_size({"learner": declared.name, **axes})
            self._plugins = {plugin.name: plugin for plugin in plugins_in([{"learner": declared.name, **axes}])}
        self._learners: list[Any] = [declared if isinstance(declared, Plugin) else declared.name]  # of each of those
        self._tables: list[dict[str, Any]] = [{"learner": declared.name, **axes}]

    def _draw_samples(self, declared: Learner, params: dict[str, Any]) -> None:
        """Make this the union of a grid for each sample that `params` asks for."""
        task = task_option(declared.name, declared.tasks[0])
        others = {name: value for name, value in params.items() if name not in ("sample", *task)}
        self._given = [{"learner": declared.name, **params}]
        self._learners = [declared if isinstance(declared, Plugin) else declared.name]
        self._tables = []
        for sample in samples(others, params["sample"], declared.name):
            grid = Grid(declared, **sample, **task)
            self._tables += grid._tables
            self._plugins |= grid._plugins

    def named(self, name: str) -> "Grid":
        """The same settings as an entrant of their own, wherever learners are compared. No cell runs again for it.

        Grids of one name are one entrant. A setting that grids of several names hold runs once, and counts for each.
        """
        name = check_name(name)
        clashing = [table["learner"] for table in self._tables if _has_param(_learner_of(table), NAMED)]
        if clashing:
            raise InputError(f"{clashing[0]} has a parameter called {NAMED}, so its grid takes no name. Rename that.")
        grid = copy.copy(self)
        grid._given = [table | {NAMED: name} for table in self._given]
        grid._tables = [table | {NAMED: name} for table in self._tables]
        return grid

    def __add__(self, other: "Grid") -> "Grid":
        if not isinstance(other, Grid):
            return NotImplemented
        for name in self._plugins.keys() & other._plugins.keys():
            ours = self._plugins[name]
            theirs = other._plugins[name]
            if ours.cls is not theirs.cls and ours.version != theirs.version:
                raise InputError(f"The grids hold two different classes named {name}. Rename one of them.")
        union = Grid.__new__(Grid)
        union._tables = self._tables + other._tables
        union._given = self._given + other._given
        union._learners = self._learners + other._learners
        union._plugins = self._plugins | other._plugins
        return union

    def __radd__(self, other: int) -> "Grid":
        return self if other == 0 else NotImplemented  # lets sum() join grids

    def __len__(self) -> int:
        return len(self._settings)

    def __repr__(self) -> str:
        return " + ".join(f"Grid({', '.join(f'{k}={v!r}' for k, v in table.items())})" for table in self._given)

    def _repr_html_(self) -> str:
        import pandas as pd

        rows = [{name: str(value) for name, value in table.items()} for table in self._given]
        return (
            f"<p>A grid of {len(self):,} settings</p>{pd.DataFrame(rows).to_html(index=False, na_rep='', max_rows=60)}"
        )

    def settings(self) -> list[Setting]:
        """Each distinct setting as a dict, with its defaults filled in."""
        return copy.deepcopy(list(settings_by_json(self).values()))

    @cached_property
    def _settings(self) -> dict[str, Setting]:
        settings: dict[str, Setting] = {}
        remember(*self._plugins.values())
        for table in self._tables:
            product = _product(table, MAX_SETTINGS - len(settings))
            settings.update(zip(_texts(table, product), product, strict=True))
        return settings


def settings_by_json(grid: Grid) -> Mapping[str, Setting]:
    """The grid's own settings, not copied, each under its canonical text. Their names now stand for its classes."""
    remember(*grid._plugins.values())
    return grid._settings


def names_by_json(grid: Grid) -> dict[str, str]:
    """The names of each setting that a named grid holds, under the setting's canonical text."""
    if not any(map(name_in, grid._tables)):
        return {}
    settings = settings_by_json(grid)
    entrants: dict[str, list[str]] = {text: [] for text in settings}
    for table in grid._tables:
        for text in _texts(table, _product(table, MAX_SETTINGS)):
            entrants[text].append(name_in(table) or table["learner"])
    names = {text: joined_names(entrants[text], setting["learner"]) for text, setting in settings.items()}
    return {text: name for text, name in names.items() if name}


def _has_param(learner: Learner, name: str) -> bool:
    return any(param.name == name for param in learner.params)


def for_task(grid: Grid, task: str) -> Grid:
    """The grid with the parameters and defaults that its built-in learners have for a task."""
    if all(task in _learner_of(table).tasks for table in grid._tables if table["learner"] in LEARNERS):
        return grid
    remember(*grid._plugins.values())
    return as_grid([task_option(table["learner"], task) | _checked_task(table, task) for table in _tables_in(grid)])


def _checked_task(table: Mapping[str, Any], task: str) -> dict[str, Any]:
    """A table, unless it names a built-in learner for another task."""
    name = table["learner"]
    if isinstance(name, str) and name in LEARNERS and listed(table.get(TASK.name, task)) != [task]:
        raise TaskError(f"{name} is given with task = {table[TASK.name]!r}, but the task is {task}. Leave that out.")
    return dict(table)


def _learner_of(table: Mapping[str, Any]) -> Learner:
    """The declaration that a table of axes belongs to."""
    return learner_of({"learner": table["learner"], TASK.name: listed(table.get(TASK.name))[0]})


def tables_of(grid: Grid) -> list[dict[str, Any]]:
    """The grid as the [[grid]] tables of a sweep file, with ranges written out."""
    return grid._tables


def grid_of_tables(tables: list[dict[str, Any]]) -> Grid:
    """The grid that `tables_of` gave these tables for. The names of users' learners must already stand for them."""
    grid = Grid.__new__(Grid)
    grid._tables = [{name: map_inner(with_defaults, axis) for name, axis in table.items()} for table in tables]
    grid._given = grid._tables
    grid._plugins = {plugin.name: plugin for plugin in plugins_in(tables)}
    grid._learners = [grid._plugins.get(table["learner"], table["learner"]) for table in tables]
    return grid


def as_grid(given: Grid | Mapping[str, Any] | Iterable[Any] | str) -> Grid:
    """The union of grids, tables as in a sweep file, and names of learners."""
    check_depth(given, "The grid")
    grids = [_one_grid(item) for item in listed(given)]
    if not grids:
        raise InputError('The grid is empty. Add a [[grid]] table that names a learner, such as learner = "rpl".')
    return sum(grids[1:], grids[0])


def _one_grid(item: Any) -> Grid:
    """The grid for a Grid, a table or a learner."""
    if isinstance(item, Grid):
        return item
    if not isinstance(item, Mapping):
        return Grid(item)
    if not listed(item.get("learner", [])):
        raise InputError('A grid names no learner, so it is empty. Add a line such as learner = "rpl".')
    params = {name: value for name, value in item.items() if name != "learner"}
    return as_grid([Grid(learner, **params) for learner in listed(item["learner"])])


def with_defaults(stored: Setting) -> Setting:
    """A setting that an earlier release stored, with the parameters added since then at their defaults."""
    learner = built_in(stored)
    if learner is None:
        return stored
    setting = {name: map_inner(with_defaults, value) for name, value in stored.items()}
    for param in learner.params:
        if param.name not in setting and param.default is not None and param.applies(setting):
            nested = isinstance(param.default, dict)
            setting[param.name] = completed(param.default, learner.tasks[0]) if nested else param.default
    return setting


def _take_inner_params(declared: Learner, params: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Remove paths such as `base__k` from `params`, and return them by the nested learner that they belong to."""
    inner: dict[str, dict[str, Any]] = {name: {} for name in declared.nested}
    for path in list(params):
        name, _, rest = path.partition("__")
        if rest and name in inner:
            inner[name][rest] = params.pop(path)
    return inner


def _axes(declared: Learner, params: dict[str, Any], inner: dict[str, dict[str, Any]]) -> dict[str, list[Any]]:
    """The checked values of each parameter that is given, configured in an estimator, or holds a learner."""
    configured = declared.configured if isinstance(declared, Plugin) else {}  # another estimator may share its name
    axes = {name: [value] for name, value in configured.items() if value is not None}
    for param in declared.params:
        if param.kind is dict and param.many:
            if params.get(param.name) is not None or inner[param.name]:
                axes[param.name] = _grids_axis(param, params.get(param.name), inner[param.name], declared)
        elif param.kind is dict:
            given = params.get(param.name, param.default)
            axes[param.name] = _nested_axis(param, given, inner[param.name], declared)
        elif param.many and params.get(param.name) is not None:
            axes[param.name] = lists_axis(param, params[param.name], declared.name)
        elif param.name in params:
            if param.when and param.when[1] == (None,) and param.when[0] in params:
                raise InputError(f"{declared.name}: give {param.when[0]} or {param.name}, not both.")
            axes[param.name] = axis(param, params[param.name], declared.name)
    return axes


def _check_size(table: dict[str, Any]) -> None:
    """Refuse a table of axes whose largest setting is nested too deeply, or has too many members."""
    check_depth(table, table["learner"])
    members = _members(table)
    if members > MAX_MEMBERS:
        raise InputError(
            f"{table['learner']}: its ensembles hold {members:,} members in all, and the limit is {MAX_MEMBERS:,}. "
            "Take fewer members, or nest fewer ensembles."
        )


def _members(table: dict[str, Any]) -> int:
    """The most innermost models in a setting, or in any setting of a table of axes."""
    if table["learner"] not in LEARNERS or not _learner_of(table).nested:
        return 1
    learner = _learner_of(table)
    values = {param.name: listed(table.get(param.name, param.default)) for param in learner.params}
    inner = 0
    for name in learner.nested:
        counts = [sum(map(_members, inner_settings(value))) for value in values[name]]
        inner += max(1, *counts)
    largest = {name: max(choices) for name, choices in values.items() if all(isinstance(c, int) for c in choices)}
    return inner * learner.copies(largest)


def _grids_axis(param: Param, given: Any, inner: dict[str, Any], outer: Learner) -> list[list[Setting]]:
    """The values of a parameter that holds a whole grid. A list is a union, and a list of lists an axis."""
    items = [] if given is None else listed(given)
    is_axis = bool(items) and all(isinstance(item, list | tuple) for item in items)
    unions = items if is_axis else [items]
    values = []
    for union in unions:
        parts: list[Any] = []
        for part in union:
            if isinstance(part, str) and part == "default":
                parts += default_voters(task=outer.tasks[0])
            else:
                parts.append(part)
        values.append(_nested_axis(param, parts, inner, outer))
    return values


def _nested_axis(param: Param, given: Any, inner: dict[str, Any], outer: Learner) -> list[Any]:
    """The values of a parameter that holds a learner. Its default's parameters apply unless another is named."""
    owner = outer.name
    task = outer.tasks[0]
    default = param.default if isinstance(param.default, dict) else {}
    values: list[Any] = []
    for item in listed(given):
        if isinstance(item, str) and item in param.choices:
            values.append(item)
            continue
        if isinstance(item, Grid):
            remember(*item._plugins.values())
        for table in _tables_in(item):
            try:
                if not default and "learner" not in table:
                    raise InputError('name a learner, as in { learner = "knn", k = 5 }.')
                for name in listed(table.get("learner", default.get("learner"))):
                    if param.choices and isinstance(name, str) and name not in LEARNERS and not load_plugin(name):
                        raise InputError(
                            f"{name!r} is not {param.allowed}. {suggest(name, [*param.choices, *LEARNERS])}"
                        )
                    base = default if isinstance(name, str) and name == default.get("learner") else {}
                    nested = _checked_task({**base, **table, **inner, "learner": name}, task)
                    values += _one_grid(task_option(name, task) | nested)._settings.values()
            except InputError as error:
                kind = TaskError if isinstance(error, TaskError) else InputError
                raise kind(f"{owner}: {param.name}: {error}") from None
    if not values:
        raise InputError(f"{owner}: {param.name} has no values, so the grid is empty. Give one, or leave it out.")
    if inner and not any(isinstance(value, dict) for value in values):
        raise InputError(f"{owner}: {param.name}__{next(iter(inner))} needs a learner as {param.name}. Name one.")
    return list({to_json(value): value for value in values}.values())


def _tables_in(item: Any) -> list[Mapping[str, Any]]:
    """A nested learner as it was given, with the very estimator of each of a grid's parts."""
    if isinstance(item, Grid):
        return [table | {"learner": learner} for table, learner in zip(item._given, item._learners, strict=True)]
    return [item if isinstance(item, Mapping) else {"learner": item}]


def _params_of(table: dict[str, Any]) -> list[Param]:
    """The parameters that a table's settings may hold. An estimator's table has all of its values but None."""
    learner = _learner_of(table)
    unset = learner.configured.keys() - table.keys() if isinstance(learner, Plugin) else ()
    return [param for param in learner.params if param.name not in unset]


def _texts(table: dict[str, Any], settings: list[Setting]) -> list[str]:
    """What `to_json` gives for each setting of a table, but encoding each value only once."""
    axes = {p.name: table.get(p.name, [p.default]) for p in _params_of(table)}
    axes["learner"] = [table["learner"]]
    encoded = []  # for each name in order, the text of each of its values, by the value's id
    for name in sorted(axes):
        encoded.append((name, {id(value): to_json({name: value})[1:-1] for value in axes[name]}))
    found = []
    for setting in settings:
        entries = [texts[id(setting[name])] for name, texts in encoded if name in setting]
        found.append(f"{{{', '.join(entries)}}}")
    return found


def _product(table: dict[str, Any], room: int) -> list[Setting]:
    """Every setting of a table of axes. It refuses to make more than `room`."""
    params = _params_of(table)
    size = 1
    for param in params:
        if param.name in table and not param.conditional:
            size *= len(table[param.name])
    settings = [{"learner": table["learner"]}]
    for param in params:
        values = table.get(param.name, [param.default])
        affected = [setting for setting in settings if param.applies(setting)] if param.conditional else settings
        if max(size, len(settings) + len(affected) * (len(values) - 1)) > room:
            raise InputError(f"The grid has more than {MAX_SETTINGS:,} settings. Shorten its axes, or split the sweep.")
        if param.name not in table and param.default is None:
            continue
        if len(values) == 1:
            for setting in affected:
                setting[param.name] = values[0]
        else:
            settings = _varied(settings, param, values)
    return settings


def _varied(settings: list[Setting], param: Param, values: list[Any]) -> list[Setting]:
    """The settings, with each one that the parameter applies to replaced by a variant for each value."""
    variants = []
    for setting in settings:
        if param.applies(setting):
            variants += [setting | {param.name: value} for value in values]
        else:
            variants.append(setting)
    return variants
