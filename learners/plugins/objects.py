"""A hash of a user's learner as it is in memory: its code, and every value that the code can reach."""

import copyreg
import dis
import functools
import hashlib
import io
import sys
import threading
import types
import uuid
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from learners.plugins.source import is_installed, package_version, users_module

_BOOKKEEPING = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl", "__warningregistry__")
_BY_NAME = {"globals", "eval", "exec"}  # with which code reaches values that it does not name
# Things that hold no value by which a learner could decide.
_STATELESS = (
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.WrapperDescriptorType),
    *(io.IOBase, type(threading.Lock()), type(threading.RLock()), weakref.WeakKeyDictionary),
)


class Description:
    """The hash of a value, and the names of the modules that hold or are imported by the code within it.

    A value that cannot be looked into makes the hash random, so that no stored cell is ever taken for it.
    """

    def __init__(self, value: Any) -> None:
        self.modules: set[str] = set()
        self._seen: dict[int, tuple[int, Any]] = {}  # which keeps temporaries alive, so that no id comes twice
        digest = hashlib.sha256()
        try:
            for part in self._describe(value):
                digest.update(part.encode(errors="replace") + b"\0")
        except Exception:  # such as an object that refuses to be pickled
            digest.update(uuid.uuid4().bytes)
        self.digest = digest.hexdigest()[:12]

    def _describe(self, value: Any) -> Iterator[str]:
        if value is None or value is ... or type(value) in (str, bytes, int, float, bool, complex):
            yield repr(value)
        elif type(value) is tuple:
            yield from self._items("tuple", value)
        elif id(value) in self._seen:
            yield f"as number {self._seen[id(value)][0]}"
        else:
            self._seen[id(value)] = len(self._seen), value
            yield from self._contents(value)

    def _items(self, kind: str, items: Any) -> Iterator[str]:
        yield f"{kind} of {len(items)}"
        for item in items:
            yield from self._describe(item)

    def _contents(self, value: Any) -> Iterator[str]:
        if type(value) is list:
            yield from self._items("list", value)
        elif type(value) in (dict, types.MappingProxyType):
            yield from self._items("dict", list(value.items()))
        elif type(value) in (set, frozenset):
            yield from self._members(value)
        elif type(value) is np.ndarray and value.dtype != object:
            yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
        elif isinstance(value, types.CodeType):
            signature = value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            yield from self._describe(
                (value.co_code, value.co_exceptiontable, value.co_names, value.co_consts, signature)
            )
        elif isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
            yield value.__name__
        elif isinstance(value, type | types.FunctionType):
            yield from self._code(value)
        elif isinstance(value, _STATELESS):
            yield str(type(value))
        else:
            yield from self._describe(_parts_of(value))

    def _members(self, members: set[Any] | frozenset[Any]) -> Iterator[str]:
        """Describe a set's members in sorted order, since their own differs from process to process."""
        described = []
        seen = self._seen
        for member in members:
            self._seen = dict(seen)
            described.append(" ".join(self._describe(member)))
        self._seen = seen
        yield f"set of {sorted(described)}"

    def _code(self, value: type | types.FunctionType) -> Iterator[str]:
        module = sys.modules.get(value.__module__ or "")
        if module and module.__name__ != "__main__" and is_installed(module):
            self.modules.add(module.__name__)
            yield f"{module.__name__}:{value.__qualname__} {package_version(module.__name__)}"
            if isinstance(value, types.FunctionType):  # which a library may have made around a user's
                yield from self._describe(_enclosed(value) if "<locals>" in value.__code__.co_qualname else None)
            return
        self.modules.add(value.__module__ or "")
        if isinstance(value, type):
            yield from self._describe(
                (value.__bases__, {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING})
            )
            return
        names, imported = _names(value.__code__)
        self.modules |= imported
        used = {name: value.__globals__[name] for name in names if name in value.__globals__}
        attributes = _attribute_names(value.__code__)
        extends_path = imported and "path" in attributes and "sys" in value.__code__.co_names
        if extends_path or not _BY_NAME.isdisjoint(set(names) - set(used)):
            raise LookupError("what this code reaches shows only as it runs")
        enclosed = _enclosed(value)
        definition = value.__code__, value.__defaults__, value.__kwdefaults__, vars(value)
        yield from self._describe((definition, enclosed, used))
        imported_later = [users_module(name, module) for name in sorted(imported)]
        for reached in (*used.values(), *enclosed, *imported_later):
            if isinstance(reached, types.ModuleType):
                yield from self._attributes(reached, attributes, set())

    def _attributes(self, module: types.ModuleType, names: list[str], visited: set[str]) -> Iterator[str]:
        """Describe the attributes that code may read from a user's module, which can differ from its file."""
        if is_installed(module) or module.__name__ in visited:
            return
        visited.add(module.__name__)
        for name in (name for name in names if name in vars(module)):
            attribute = vars(module)[name]
            yield from self._describe(attribute)
            if isinstance(attribute, types.ModuleType):
                yield from self._attributes(attribute, names, visited)


def _parts_of(value: Any) -> Any:
    """What any other object is made of: the functions that it wraps, or else what a pickle of it would hold."""
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, staticmethod | classmethod | types.MethodType):
        return value.__func__, getattr(value, "__self__", None)
    if isinstance(value, functools.cached_property):
        return value.func
    kind: Any = type(value)
    fields = getattr(value, "__dict__", {})
    if "__wrapped__" in fields and is_installed(sys.modules[kind.__module__]):  # whose own state is a cache
        return kind, fields["__wrapped__"]
    reduced = copyreg.dispatch_table[kind](value) if kind in copyreg.dispatch_table else kind.__reduce_ex__(value, 4)
    if isinstance(reduced, str):  # a library's function or constant
        return kind, reduced
    return kind, *reduced[:3], *(list(items or ()) for items in reduced[3:5])


def _enclosed(function: types.FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # it has none yet
            values.append(None)
    return values


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _names(code: types.CodeType) -> tuple[list[str], set[str]]:
    """The global names that code reads, and what it may import."""
    names: dict[str, None] = {}
    imported = set()
    module = ""
    for step in (step for block in _nested(code) for step in dis.get_instructions(block)):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names[step.argval] = None
        elif step.opname == "IMPORT_NAME":
            module = step.argval
            imported.add(module)
        elif step.opname == "IMPORT_FROM":
            imported.add(f"{module}.{step.argval}")
    return list(names), {name for name in imported if name and not name.startswith(".")}


def _attribute_names(code: types.CodeType) -> list[str]:
    """The names that code may read as attributes, with its constant texts, which `getattr` may take."""
    names = (name for block in _nested(code) for name in (*block.co_names, *block.co_consts) if isinstance(name, str))
    return list(dict.fromkeys(names))
