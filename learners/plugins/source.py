"""A fingerprint of a user's learner, so that its cells run again when its code changes."""

import contextlib
import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_OURS = ("learners", "grids", "cluster", "orchestrator", "streamsweep")
_BOOKKEEPING = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl")


def is_installed(module: ModuleType) -> bool:
    """Whether it is part of Python, of streamsweep or of an installed package, rather than a file of the user's."""
    top, parts = module.__name__.partition(".")[0], Path(getattr(module, "__file__", None) or "").parts
    return top in (*_OURS, *sys.stdlib_module_names) or "site-packages" in parts or "dist-packages" in parts


def fingerprint(cls: type) -> str:
    """A hash of the class's file, the user's code that it refers to, and the versions of the packages it uses.

    For a class in a script or notebook, where the grid is edited too, it covers the class and not the whole file.
    """
    home = sys.modules.get(cls.__module__)
    parts = [_text(home) if home and cls.__module__ != "__main__" else "", *_describe(cls, set())]
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def digest(value: Any) -> str:
    """A hash of plain values, and of the classes and functions among them."""
    return hashlib.sha256("\0".join(_describe(value, set())).encode(errors="replace")).hexdigest()[:16]


def _text(module: ModuleType) -> str:
    with contextlib.suppress(OSError):
        return Path(getattr(module, "__file__", None) or "").read_text(errors="replace")
    return ""


def _describe(value: Any, seen: set[int]) -> Iterator[str]:
    if value is None or isinstance(value, str | bytes | int | float | np.generic):
        yield repr(value)
    elif isinstance(value, tuple | list | dict):
        if id(value) not in seen:
            seen.add(id(value))
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                yield from _describe(item, seen)
            seen.remove(id(value))  # it may be a temporary, whose id will be used again
    elif isinstance(value, set | frozenset):
        yield from sorted(" ".join(_describe(item, set(seen))) for item in value)
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, CodeType):
        yield from _describe((value.co_code, value.co_names, value.co_consts), seen)
    elif isinstance(value, property):
        yield from _describe((value.fget, value.fset), seen)
    elif isinstance(value, ModuleType | FunctionType | type):
        yield from _describe_code(value, seen)
    else:  # a static method, a decorated function, or some other object
        yield from _describe(getattr(value, "__wrapped__", None) or type(value), seen)


def _describe_code(value: ModuleType | FunctionType | type, seen: set[int]) -> Iterator[str]:
    if id(value) in seen:
        return
    seen.add(id(value))
    module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
    if module and module.__name__ != "__main__" and is_installed(module):
        top = module.__name__.partition(".")[0]
        yield f"{value.__name__} {'' if top in _OURS else getattr(sys.modules.get(top), '__version__', '')}"
    elif isinstance(value, ModuleType):
        yield _text(value)
    elif isinstance(value, type):
        with contextlib.suppress(OSError, TypeError, SyntaxError):
            yield inspect.getsource(value)
        yield from _describe((value.__bases__, {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING}), seen)
    else:
        used = [value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__]
        enclosed = inspect.getclosurevars(value).nonlocals
        yield from _describe((value.__code__, value.__defaults__, value.__kwdefaults__, enclosed, used), seen)


def _names(code: CodeType) -> list[str]:
    """The global names that code reads."""
    own = [op.argval for op in dis.get_instructions(code) if op.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    inner = [name for const in code.co_consts if isinstance(const, CodeType) for name in _names(const)]
    return list(dict.fromkeys(own + inner))
