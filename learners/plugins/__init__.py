"""Users' own learners: a class in River's or scikit-learn's convention, or a Bank."""

import inspect
import os
import pkgutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np

from learners.bank import Bank
from learners.declaration import Cost, Learner
from learners.errors import InputError
from learners.params import Param, Setting, plain_value
from learners.plugins.adapters import SEEDS, RiverBank, ScikitBank
from learners.plugins.source import fingerprint, is_installed
from learners.schema import Schema

ENTRY_POINTS = "streamsweep.learners"
FOLDERS: list[str] = []  # where the files of named classes are looked for, beside the installed packages
_ROW_COST = {RiverBank: 50_000, ScikitBank: 500_000}  # guesses, in nanoseconds


class FreeParam(Param):
    """A parameter of a user's class. It takes whatever JSON can hold, and a list of values becomes a tuple."""

    @property
    def allowed(self) -> str:
        return "a number, text, true, false, None or a list of those"

    def check(self, value: Any, owner: str) -> Any:
        value = plain_value(value)
        if isinstance(value, list | tuple):
            return tuple(self.check(item, owner) for item in value)
        if value is None or isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value)):
            return value
        raise InputError(f"{owner}: {self.name} must be {self.allowed}, not {value!r}. Set other things in a subclass.")


class PluginName(str):
    """A learner's name that brings its class along, so that a worker need not be able to import it."""

    cls: type

    @classmethod
    def of(cls, name: str, learner_class: type) -> "PluginName":
        self = cls(name)
        self.cls = learner_class
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        for module in {inspect.getmodule(base) for base in self.cls.__mro__}:
            if module and module.__name__ != "__main__" and not is_installed(module):
                cloudpickle.register_pickle_by_value(module)
        return PluginName.of, (str(self), self.cls)

    def __deepcopy__(self, memo: Any) -> "PluginName":
        return self

    @cached_property
    def learner(self) -> "Plugin":
        adapter = _adapter(self, self.cls)
        defaults = dict(getattr(self.cls, "params", {})) if adapter is None else _signature(self.cls)
        row_cost = _ROW_COST[adapter] if adapter else 1000
        return Plugin(
            self,
            (inspect.getdoc(self.cls) or "").partition("\n")[0],
            bank=f"{self} {id(self.cls)}",
            cost=lambda setting, schema: Cost(row_cost, 0, 1e6),
            params=tuple(_param(name, default) for name, default in defaults.items()),
            version=fingerprint(self.cls),
            required=tuple(name for name, default in defaults.items() if default is inspect.Parameter.empty),
            adapter=adapter,
        )


@dataclass(frozen=True, kw_only=True)
class Plugin(Learner):
    adapter: type[RiverBank] | type[ScikitBank] | None  # None for a Bank. An adapter's state is a pickle.

    def build(self, settings: Sequence[Setting], schema: Schema, seed: int, gpu: bool = False) -> Bank:
        assert isinstance(self.name, PluginName)
        checks = {param.name: param.check for param in self.params}  # a setting read from JSON has lists for tuples
        settings = [{k: checks[k](v, self.name) if k in checks else v for k, v in s.items()} for s in settings]
        if self.adapter is None:
            return self.name.cls(settings, schema, seed)
        nominal = [column.name for column in schema.columns if column.categories]
        known = dict.fromkeys(SEEDS, seed) | ({"nominal_attributes": nominal} if nominal else {})  # River's name
        given = {name: value for name, value in known.items() if name in checks}
        models = [self.name.cls(**given | {k: v for k, v in s.items() if k != "learner"}) for s in settings]
        return self.adapter(settings, schema, seed, models)


def find_plugin(given: object) -> Plugin | None:
    """The learner for a class, for "package.module:Class", or for the name of an entry point."""
    if isinstance(given, PluginName):
        return given.learner
    if isinstance(given, type):
        return PluginName.of(f"{given.__module__}:{given.__qualname__}", given).learner
    target = given if ":" in str(given) else registered().get(str(given))
    return _named(str(given), _import(str(target))).learner if target else None


@cache
def registered() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}


def search_in(folder: str | os.PathLike[str]) -> None:
    if (path := str(Path(folder).absolute())) not in FOLDERS:
        FOLDERS.append(path)


_named = cache(PluginName.of)


def _import(target: str) -> type:
    search_in(".")
    sys.path += [folder for folder in FOLDERS if folder not in sys.path]  # last, so that their files hide no package
    try:
        found = pkgutil.resolve_name(target)
    except Exception as error:
        raise InputError(
            f"Cannot import the learner {target!r} ({type(error).__name__}: {error}). "
            "Install its package, or put its file beside the sweep file."
        ) from None
    if not isinstance(found, type):
        raise InputError(f"The learner {target!r} must be a class, not {type(found).__name__}.")
    return found


def _adapter(name: str, cls: type) -> type[RiverBank] | type[ScikitBank] | None:
    if issubclass(cls, Bank):
        if inspect.isabstract(cls):
            raise InputError(f"The bank {name} lacks {', '.join(sorted(cls.__abstractmethods__))}. Define them.")
        return None
    if hasattr(cls, "predict_one") and hasattr(cls, "learn_one"):
        return RiverBank
    if hasattr(cls, "predict") and hasattr(cls, "partial_fit"):
        return ScikitBank
    raise InputError(
        f"{name} is not a learner. Give it predict_one and learn_one, or predict and partial_fit, "
        "or make it a streamsweep.Bank."
    )


def _signature(cls: type) -> dict[str, Any]:
    """The constructor's parameters and defaults, with those that it passes on to its bases as **kwargs."""
    defaults: dict[str, Any] = {}
    for base in cls.__mro__[:-1]:
        if "__init__" not in vars(base):
            continue
        params = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        named = (p for p in params if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
        inherited = bool(defaults) or base is not cls  # the subclass may well pass these itself
        defaults = {
            p.name: None if p.name in SEEDS or (inherited and "__init__" in vars(cls)) else p.default for p in named
        } | defaults
        if not any(p.kind is p.VAR_KEYWORD for p in params):
            break
    return defaults


def _param(name: str, default: Any) -> FreeParam:
    """A default that JSON cannot hold is left to the class."""
    plain = type(default) in (bool, int, str) or (type(default) is float and np.isfinite(default))
    return FreeParam(name, type(default) if plain else object, default if plain else None, "")
