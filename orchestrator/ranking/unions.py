"""Finding again the grids that one learner's settings came from, without importing a user's learner."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from grids.grid import with_defaults
from grids.identity import to_json
from grids.names import name_in
from learners.declaration import Learner, built_in
from learners.params import Setting, map_inner
from orchestrator.ranking.settings import Settings
from orchestrator.ranking.study import Study

Table = dict[str, set[str]]  # the values that a grid states for each parameter, as JSON


def grids_of(study: Study, learner: str) -> list[np.ndarray]:
    """The positions of each grid's settings, which may overlap. Sampled and single settings together come last.

    Grids that only divide a full grid among them count as that one, and a grid inside another does not count.
    """
    configs = study.settings.of[learner]
    stored = json.loads(study.results.attrs.get("sweep", "{}")).get("grid", [])
    tables = [_table(stated) for stated in stored if (name_in(stated) or stated.get("learner")) == learner]
    same_parameters = len({frozenset(table) for table in tables}) == 1
    several_learners = len(study.settings.learners_of(learner)) > 1
    if len(tables) < 2 or several_learners or (same_parameters and _is_full(study.settings, learner)):
        return [configs]
    values = pd.DataFrame([_values(study.settings.dicts[config]) for config in configs], configs)
    crossing = [table for table in tables if any(len(axis) > 1 for axis in table.values())]
    declared = built_in(study.settings.dicts[configs[0]])
    members = dict.fromkeys(frozenset(_members(table, tables, values, declared)) for table in crossing)
    grids = [grid for grid in members if not any(grid < other for other in members)]
    rest = frozenset(configs.tolist()).difference(*grids)
    return [np.array(sorted(grid)) for grid in (*grids, rest) if grid]


def _text(value: Any) -> str:
    return to_json(map_inner(with_defaults, value))


def _table(stored: dict[str, Any]) -> Table:
    return {name: set(map(_text, axis)) for name, axis in stored.items() if isinstance(axis, list)}


def _values(setting: Setting) -> dict[str, str]:
    """A setting's values as JSON. A built-in learner's parameters are those that apply, set or not."""
    setting = with_defaults(setting)
    learner = built_in(setting)
    if learner:
        return {param.name: to_json(setting.get(param.name)) for param in learner.params if param.applies(setting)}
    return {name: to_json(value) for name, value in setting.items() if name != "learner"}


def _members(table: Table, tables: list[Table], values: pd.DataFrame, declared: Learner | None) -> list[int]:
    """The settings that have the table's values, and otherwise the defaults. `values` is settings by parameters."""
    if declared:
        defaults = {param.name: {_text(param.default)} for param in declared.params}
        return values.index[(values.isin(defaults | table) | values.isna()).all(axis=1)].tolist()
    values = values.fillna(to_json(None))
    stated = values.columns.intersection(list(table))
    values = values[values[stated].isin(table).all(axis=1)]
    for name in values.columns.difference(stated):
        # A user's default is not stored. It is the value that no grid states, or else the most common one here.
        counts = Counter(values[name])
        unstated = [value for value in counts if not any(value in other.get(name, ()) for other in tables)]
        values = values[values[name] == max(unstated or counts, key=counts.__getitem__, default=None)]
    return values.index.tolist()


def _is_full(settings: Settings, learner: str) -> bool:
    """Whether each parameter takes all of its values at every combination of the others to which it applies."""
    for name in settings.varied[learner]:
        codes = pd.Series(settings.axes[name].codes[settings.of[learner]])
        used = codes >= 0
        lines = settings.lines(learner, name, dependents=False)
        if codes[used].groupby(lines[used]).nunique().min() < codes[used].nunique():
            return False
    return True
