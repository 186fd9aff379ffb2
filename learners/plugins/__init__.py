"""Users' own learners: a class or configured estimator in River's or scikit-learn's convention, or a Bank."""

import importlib
import inspect
import pickle
import pkgutil
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from learners.bank import Bank
from learners.declaration import LEARNERS, Cost, Learner, built_in
from learners.errors import InputError
from learners.params import Param, Setting, defaults_of, inner_settings, plain_value
from learners.plugins import estimators
from learners.plugins.adapters import OPTIONS, SEEDS, RiverBank, ScikitBank
from learners.plugins.banks import UserBank
from learners.plugins.objects import Description
from learners.plugins.source import PEERS, files_digest, importing_from, is_installed, root_of, users_files
from learners.plugins.tasks import tasks_of
from learners.raw import plain_schema
from learners.raw.bank import with_plain_rows
from learners.schema import DATE, Column, Schema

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
        raise InputError(
            f"{owner}: {self.name} must be {self.allowed}, not {value!r}. "
            "Set other things in a subclass, or in an estimator that you give to the grid."
        )


@dataclass(frozen=True, kw_only=True)
class Plugin(Learner):
    """The declaration of a user's class. A pickle of it holds the class, so that a worker need not import that."""

    cls: Any  # or a configured estimator
    adapter: type[RiverBank] | type[ScikitBank] | None  # None for a Bank. An adapter's state is a pickle.
    stored_in: str = ""  # the folder of code whose pickle it came from, if any. Its version then stays as it is.

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        already = cloudpickle.list_registry_pickle_by_value()
        with ExitStack() as stack:
            for module in self._users_modules():
                if module.__name__ not in already:
                    cloudpickle.register_pickle_by_value(module)
                    stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return _unpickle, (self.name, cloudpickle.dumps(self.cls))

    @property
    def folders(self) -> set[str]:
        """Where the user's own files are imported from."""
        roots = map(root_of, self._users_modules())
        return {str(root) for root in (*roots, self.stored_in) if root}

    @property
    def files(self) -> dict[str, Path]:
        """The user's own files that it could run, by the relative paths that import them."""
        with importing_from(self.folders):
            described, homes = _described(self.cls)
            return users_files(described.modules, homes)

    @property
    def configured(self) -> dict[str, Any]:
        """The plain parameters of an estimator. Estimators that differ only in those have one name."""
        flat = {} if isinstance(self.cls, type) else dict(estimators.flat_params(self.cls))
        return {param.name: param.default for param in self.params if param.name in flat}

    def _users_modules(self) -> set[ModuleType]:
        classes = estimators.classes_in(estimators.structure(self.cls))
        modules = {inspect.getmodule(base) for cls in classes for base in cls.__mro__}
        return {module for module in modules if module and module.__name__ != "__main__" and not is_installed(module)}

    def build(self, settings: Sequence[Setting], schema: Schema, seed: int, gpu: bool = False) -> Bank:
        """A bank of these settings. Dates stay day counts, and keys and text reach only those that take them."""
        settings = [self.checked(setting) for setting in settings]
        if self.adapter is None and getattr(self.cls, "reads_raw", False):
            return self._build(settings, schema, seed, [])
        dates = [schema.columns[j].name for j in schema.of_kind(DATE)]
        if dates:
            columns = (Column(column.name) if column.kind == DATE else column for column in schema.columns)
            schema = replace(schema, columns=tuple(columns))
        if not schema.is_raw or self.takes_words(settings[0]):
            return self._build(settings, schema, seed, dates)
        return with_plain_rows(self._build(settings, plain_schema(schema), seed, dates), schema)

    def takes_words(self, setting: Setting) -> bool:
        """Whether a setting gets categories, keys and text as they are written."""
        return self.adapter is RiverBank and self._options(setting)["nominal_as"] in (None, "text")

    def _build(self, settings: Sequence[Setting], schema: Schema, seed: int, dates: list[str]) -> Bank:
        if self.adapter is None:
            return UserBank(settings, schema, seed, self.cls(settings, schema, seed))
        options = self._options(settings[0])
        nominal = [column.name for column in schema.columns if column.categories or column.kind]
        given = {}
        if nominal and "nominal_attributes" in defaults_of(self.params) and options["nominal_as"] != "one-hot":
            given["nominal_attributes"] = nominal  # River's name
        models = [estimators.row_by_row(self.estimator(given | setting, seed)) for setting in settings]
        return self.adapter(settings, schema, seed, models, spelled=self._is_library_model(), dates=dates, **options)

    def _options(self, setting: Setting) -> dict[str, Any]:
        """The adapter's options, from the setting or else from the class."""
        options = {p.name: getattr(self.cls, p.name, None) for p in OPTIONS}
        return options | {p.name: setting[p.name] for p in self.params if p in OPTIONS and p.name in setting}

    def estimator(self, setting: Setting, seed: int) -> Any:
        """A new model with a setting's parameters."""
        class_params = {param.name for param in self.params if param not in OPTIONS}
        params = dict.fromkeys(self.configured)  # a setting leaves out those that are None
        params |= {name: seed for name in class_params if name.rpartition("__")[2] in SEEDS}
        params |= {name: value for name, value in setting.items() if name in class_params}
        return self.cls(**params) if isinstance(self.cls, type) else estimators.configure(self.cls, params)

    @property
    def fits_batches(self) -> bool:
        return hasattr(self.cls, "fit") and hasattr(self.cls, "predict")

    def check_streaming(self) -> None:
        """Refuse an estimator that can only be fitted to a batch."""
        if self.adapter is not ScikitBank:
            return
        remedy = 'To train it again from time to time, use Grid("refit", estimator=...).'
        model = self.cls if isinstance(self.cls, type) else estimators.configure(self.cls, {})
        try:
            last = estimators.Stepwise(model).last if hasattr(model, "steps") else model
        except InputError as error:
            raise InputError(f"{error} {remedy}") from None
        if not hasattr(last, "partial_fit"):
            raise InputError(f"{self.name} has no partial_fit, so it cannot learn row by row. {remedy}")

    def checked(self, setting: Setting) -> Setting:
        """A setting with its values in their canonical form. One that was read from JSON has lists for tuples."""
        checked = dict(setting)
        for param in self.params:
            if param.name in setting:
                checked[param.name] = param.check(setting[param.name], self.name)
        return checked

    def _is_library_model(self) -> bool:
        """Whether all that predicts in it is River's or scikit-learn's own."""
        classes = estimators.classes_in(estimators.structure(self.cls))
        predicting = [cls for cls in classes if hasattr(cls, "predict_one") or hasattr(cls, "predict")]
        return all(cls.__module__.partition(".")[0] in PEERS for cls in predicting)


KNOWN: dict[str, Plugin] = {}  # settings hold only names, so this says which class each name stands for


def remember(*plugins: Plugin) -> None:
    KNOWN.update({plugin.name: plugin for plugin in plugins})


def renew(plugins: Iterable[Plugin]) -> None:
    """Let their names stand for these learners as they are now. What they refer to may have changed since."""
    remember(*(replace(plugin, version=_version(plugin.cls)) for plugin in plugins if not plugin.stored_in))


def same_files(version: str, other: str) -> bool:
    """Whether two versions of a setting differ at most in what users' learners hold in memory."""
    return re.sub(r"\.\w+", "", version) == re.sub(r"\.\w+", "", other)


def check_imported(setting: Setting, source: str) -> None:
    """Refuse a stored setting that names code which is not loaded yet. No file may choose what is imported."""
    name = str(setting["learner"])
    target = name if ":" in name or name in LEARNERS else registered().get(name, name)
    module, colon, attributes = target.partition(":")
    if colon and name not in KNOWN and not _is_loaded(module, attributes):
        raise InputError(
            f"{source} names the learner {name}, whose code is not loaded. If you trust it, "
            f"add --import {module} to the command, or import {module} first in Python."
        )
    for inner in inner_settings(list(setting.values())):
        check_imported(inner, source)


def _is_loaded(module: str, attributes: str) -> bool:
    """Whether a name is already imported. No module is asked for an attribute, since a lazy one would import it."""
    found = sys.modules.get(module)
    for name in attributes.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found is not None


def import_trusted(modules: Iterable[str]) -> None:
    """Import the modules that the user has named, also from the present folder."""
    for module in modules:
        try:
            with importing_from(["."]):
                importlib.import_module(module)
        except Exception as error:
            raise InputError(
                f"Cannot import {module!r} ({type(error).__name__}: {error}). Install it, or run this in its folder."
            ) from None


def plugins_in(settings: Iterable[Setting]) -> tuple[Plugin, ...]:
    """The users' learners in these settings, at any depth."""
    names = set()
    level = list(settings) if KNOWN else []
    while level:
        names |= {setting["learner"] for setting in level}
        nested = []
        for setting in level:
            learner = built_in(setting)
            if learner:
                nested += [setting.get(name) for name in learner.nested]
        level = inner_settings(nested)
    return tuple(KNOWN[name] for name in names if name in KNOWN)


def load_plugin(given: object) -> Plugin | None:
    """The learner for a class or estimator, for "package.module:Name", or for the name of an entry point."""
    if estimators.is_configured(given):
        return declare(f"{estimators.title(given)}#{Description(estimators.structure(given)).digest[:6]}", given)
    if not isinstance(given, type) and (hasattr(given, "learn_one") or hasattr(given, "partial_fit")):
        raise InputError(f"A {type(given).__name__} does not tell its parameters. Give its class, and those as axes.")
    if isinstance(given, type):
        return declare(f"{given.__module__}:{given.__qualname__}", given)
    name = str(given)
    target = name if ":" in name else registered().get(name)
    if not target:
        return KNOWN.get(name)
    try:
        cls = _import(target)
    except InputError:
        if name not in KNOWN:  # a class that was defined in a function cannot be imported
            raise
        return KNOWN[name]
    return KNOWN[name] if name in KNOWN and KNOWN[name].cls is cls else declare(name, cls)


def declare(name: str, cls: Any) -> Plugin:
    """Make a learner of a class or estimator, and let the name stand for it."""
    if isinstance(cls, type):
        adapter = _adapter(name, cls)
        defaults = dict(getattr(cls, "params", {})) if adapter is None else _signature(cls)
    else:
        adapter = _adapter(name, type(estimators.configure(cls, {})))
        defaults = dict(estimators.flat_params(cls))
    options = tuple(option for option in OPTIONS if adapter and option.name not in defaults)
    row_cost = _ROW_COST[adapter] if adapter else 1000
    KNOWN[name] = Plugin(
        name,
        (inspect.getdoc(cls) or "").partition("\n")[0],
        bank=name,
        cost=lambda setting, schema: Cost(row_cost, 0, 1e6),
        params=(*(_param(key, default) for key, default in defaults.items()), *options),
        sharing=lambda setting: (tuple(setting.get(option.name) for option in options),),
        version=_version(cls),
        required=tuple(key for key, default in defaults.items() if default is inspect.Parameter.empty),
        tasks=tasks_of(cls),
        cls=cls,
        adapter=adapter,
    )
    return KNOWN[name]


def _version(cls: Any) -> str:
    """A hash of the files that a learner could run, a point, and a hash of the learner as it is in memory."""
    described, homes = _described(cls)
    return f"{files_digest(described.modules, homes)}.{described.digest}"


def _described(cls: Any) -> tuple[Description, list[ModuleType]]:
    """A learner as it is in memory, and the modules of the classes that it is made of."""
    structure = estimators.structure(cls)
    described = Description(structure)
    homes = (sys.modules.get(part.__module__) for part in estimators.classes_in(structure))
    return described, [home for home in homes if home]


def _unpickle(name: str, pickled_class: bytes) -> Plugin:
    return declare(name, pickle.loads(pickled_class))


class PluginName:
    """Named by the pickles that release 0.1.0 made of a Model."""

    @staticmethod
    def of(name: str, cls: type) -> str:
        return declare(name, cls).name


@cache
def registered() -> dict[str, str]:
    """The target of each learner that an installed package offers, by its name."""
    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}


def _import(target: str) -> Any:
    try:
        with importing_from(["."]):
            found = pkgutil.resolve_name(target)
    except Exception as error:
        raise InputError(
            f"Cannot import the learner {target!r} ({type(error).__name__}: {error}). "
            "Install its package, or put its file beside the sweep file."
        ) from None
    if not isinstance(found, type) and not estimators.is_configured(found):
        raise InputError(f"The learner {target!r} must be a class or an estimator, not {type(found).__name__}.")
    return found


def _adapter(name: str, cls: type) -> type[RiverBank] | type[ScikitBank] | None:
    """The adapter for a class's convention, or None for a Bank."""
    if issubclass(cls, Bank):
        lacking = set(cls.__abstractmethods__)
        if cls.advance is Bank.advance and cls.forecasts is Bank.forecasts:
            lacking.add("advance")
        if lacking:
            raise InputError(f"The bank {name} lacks {', '.join(sorted(lacking))}. Define them.")
        return None
    if hasattr(cls, "predict_one") and hasattr(cls, "learn_one"):
        return RiverBank
    if hasattr(cls, "predict") and (hasattr(cls, "partial_fit") or hasattr(cls, "fit")):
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
        passed_on = inherited and "__init__" in vars(cls)
        found = {param.name: None if param.name in SEEDS or passed_on else param.default for param in named}
        defaults = found | defaults
        if not any(p.kind is p.VAR_KEYWORD for p in params):
            break
    return defaults


def _param(name: str, default: Any) -> FreeParam:
    """The declaration of a constructor's parameter. A default that JSON cannot hold is left to the class."""
    default = default.item() if isinstance(default, np.generic) else default
    plain = type(default) in (bool, int, str) or (type(default) is float and np.isfinite(default))
    return FreeParam(name, type(default) if plain else object, default if plain else None, "")
