"""Users' own learners: a class in River's or scikit-learn's convention, or a Bank."""

import inspect
import os
import pickle
import pkgutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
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


@dataclass(frozen=True, kw_only=True)
class Plugin(Learner):
    """The declaration of a user's class. A pickle of it holds the class, so that a worker need not import that."""

    cls: type
    adapter: type[RiverBank] | type[ScikitBank] | None  # None for a Bank. An adapter's state is a pickle.

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        already = cloudpickle.list_registry_pickle_by_value()
        with ExitStack() as stack:
            for module in self._own_modules():
                if module.__name__ not in already:
                    cloudpickle.register_pickle_by_value(module)
                    stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return _unpickle, (self.name, cloudpickle.dumps(self.cls))

    @property
    def folders(self) -> set[str]:
        """Where the user's own files are imported from."""
        files = [(module.__name__, Path(module.__file__)) for module in self._own_modules() if module.__file__]
        return {str(file.parents[name.count(".") + (file.stem == "__init__")]) for name, file in files}

    def _own_modules(self) -> set[ModuleType]:
        modules = {inspect.getmodule(base) for base in self.cls.__mro__}
        return {one for one in modules if one and one.__name__ != "__main__" and not is_installed(one)}

    def build(self, settings: Sequence[Setting], schema: Schema, seed: int, gpu: bool = False) -> Bank:
        checks = {param.name: param.check for param in self.params}  # a setting read from JSON has lists for tuples
        settings = [{k: checks[k](v, self.name) if k in checks else v for k, v in s.items()} for s in settings]
        if self.adapter is None:
            return self.cls(settings, schema, seed)
        nominal = [column.name for column in schema.columns if column.categories]
        known = dict.fromkeys(SEEDS, seed) | ({"nominal_attributes": nominal} if nominal else {})  # River's name
        given = {name: value for name, value in known.items() if name in checks}
        models = [self.cls(**given | {k: v for k, v in s.items() if k != "learner"}) for s in settings]
        return self.adapter(settings, schema, seed, models)


KNOWN: dict[str, Plugin] = {}  # settings hold only names, so this says which class each name stands for


def remember(*plugins: Plugin) -> None:
    KNOWN.update({plugin.name: plugin for plugin in plugins})


def plugins_in(settings: Iterable[Setting]) -> tuple[Plugin, ...]:
    return tuple(KNOWN[name] for name in {setting["learner"] for setting in settings} if name in KNOWN)


def load_plugin(given: object) -> Plugin | None:
    """The learner for a class, for "package.module:Class", or for the name of an entry point."""
    if isinstance(given, type):
        return declare(f"{given.__module__}:{given.__qualname__}", given)
    name = str(given)
    if not (target := name if ":" in name else registered().get(name)):
        return None
    try:
        cls = _import(target)
    except InputError:
        if name not in KNOWN:  # a class that was defined in a function cannot be imported
            raise
        return KNOWN[name]
    return KNOWN[name] if name in KNOWN and KNOWN[name].cls is cls else declare(name, cls)


def declare(name: str, cls: type) -> Plugin:
    """Make a learner of a class, and let the name stand for it."""
    adapter = _adapter(name, cls)
    defaults = dict(getattr(cls, "params", {})) if adapter is None else _signature(cls)
    row_cost = _ROW_COST[adapter] if adapter else 1000
    KNOWN[name] = Plugin(
        name,
        (inspect.getdoc(cls) or "").partition("\n")[0],
        bank=name,
        cost=lambda setting, schema: Cost(row_cost, 0, 1e6),
        params=tuple(_param(key, default) for key, default in defaults.items()),
        version=fingerprint(cls),
        required=tuple(key for key, default in defaults.items() if default is inspect.Parameter.empty),
        cls=cls,
        adapter=adapter,
    )
    return KNOWN[name]


def _unpickle(name: str, pickled_class: bytes) -> Plugin:
    return declare(name, pickle.loads(pickled_class))


class PluginName:
    """Named by the pickles that release 0.1.0 made of a Model."""

    @staticmethod
    def of(name: str, cls: type) -> str:
        return declare(name, cls).name


@cache
def registered() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}


@contextmanager
def importing_from(folders: Iterable[str | os.PathLike[str]]) -> Iterator[None]:
    """Let the files in these folders be imported for a while. They come last, so that they hide no package."""
    added = [path for path in dict.fromkeys(str(Path(folder).absolute()) for folder in folders) if path not in sys.path]
    sys.path += added
    try:
        yield
    finally:
        sys.path[:] = [path for path in sys.path if path not in added]


def _import(target: str) -> type:
    try:
        with importing_from(["."]):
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
    """The declaration of a constructor's parameter. A default that JSON cannot hold is left to the class."""
    plain = type(default) in (bool, int, str) or (type(default) is float and np.isfinite(default))
    return FreeParam(name, type(default) if plain else object, default if plain else None, "")
