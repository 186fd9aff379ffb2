"""The settings of a run as a table: which parameters vary, and what to call each setting."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learners.params import Setting
from orchestrator.results.conditions import shown
from orchestrator.results.coordinates import flatten

_ABSENT = object()


class Axis(NamedTuple):
    values: list[Any]  # numbers rising, then words
    codes: np.ndarray  # each setting's position among them, or -1 where the parameter does not apply


class Settings:
    """The settings of a run, with the values of each parameter. Methods take and give positions along `config`."""

    def __init__(self, texts: Sequence[str], entrants: Sequence[str] = ()) -> None:
        """`entrants` has each setting's name in comparisons, which by default is its learner's."""
        self.dicts: list[Setting] = json.loads(f"[{','.join(texts)}]")
        self.flat = [flatten(setting) for setting in self.dicts]
        self._entrants = np.array(entrants or [setting["learner"] for setting in self.dicts], object)
        self.of = {name: np.flatnonzero(self._entrants == name) for name in dict.fromkeys(self._entrants)}
        for name, configs in self.of.items():
            if len(self.learners_of(name)) > 1:  # then the learner is one of its parameters
                for config in configs:
                    self.flat[config] = {"learner": self.dicts[config]["learner"], **self.flat[config]}
        self.axes = {}
        for name in dict.fromkeys(name for params in self.flat for name in params):
            column = [params.get(name, _ABSENT) for params in self.flat]
            values = sorted(set(column) - {_ABSENT}, key=lambda v: (0, v) if is_number(v) else (1, shown(v)))
            places = {value: i for i, value in enumerate(values)}
            self.axes[name] = Axis(values, np.array([places.get(value, -1) for value in column]))
        self.varied = {learner: self.varying(configs) for learner, configs in self.of.items()}

    def __len__(self) -> int:
        return len(self.dicts)

    def learner(self, config: int) -> str:
        """The name under which a setting is compared: its grid's, or else its learner's."""
        return self._entrants[config]

    def learners_of(self, entrant: str) -> set[str]:
        """The learners behind such a name."""
        return {self.dicts[config]["learner"] for config in self.of[entrant]}

    def varying(self, configs: np.ndarray) -> list[str]:
        """The parameters that take several values among these settings."""
        return [name for name, axis in self.axes.items() if (np.unique(axis.codes[configs]) >= 0).sum() > 1]

    def label(self, config: int) -> str:
        """The learner, and the parameters that tell this setting from its others."""
        learner = self.learner(config)
        params = self.flat[config]
        return " ".join([learner, *(f"{n}={shown(params[n])}" for n in self.varied[learner] if n in params)])

    def lines(self, learner: str, name: str, dependents: bool = True, among: np.ndarray | None = None) -> np.ndarray:
        """Number a learner's settings, or those `among` them, equally where only this parameter differs.

        Without `dependents`, parameters that apply to only some of this one's values may differ too.
        """
        configs = self.of[learner] if among is None else among
        line = np.zeros(len(configs), np.int64)
        levels = self.axes[name].codes[configs]
        for other in set(self.varied[learner]) - {name}:
            values, codes = self.axes[other]
            if not dependents and set(levels[codes[configs] >= 0]) < set(levels[levels >= 0]):
                continue
            line = pd.factorize(line * (len(values) + 1) + codes[configs] + 1)[0]
        return line

    def line(self, config: int, name: str) -> np.ndarray:
        """The settings that differ from this one in that parameter at most, by its numeric values, rising."""
        learner = self.learner(config)
        values, codes = self.axes[name]
        configs = self.of[learner]
        lines = self.lines(learner, name)
        on_line = configs[lines == lines[configs == config]]
        line = [other for other in on_line if codes[other] >= 0 and is_number(values[codes[other]])]
        return np.array(sorted(line, key=codes.__getitem__), int)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
