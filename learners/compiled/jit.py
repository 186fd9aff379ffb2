"""The decorators that compile kernels with Numba and cache them on disk."""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs


@functools.cache
def _digest(module: str) -> str:
    """A hash of a module's source and of all that it imports from the packages that have kernels."""
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    imported = re.findall(rb"(?m)^from ((?:learners(?!\.plugins)|orchestrator\.evaluation)[\w.]*) import", source)
    return hashlib.sha256(source + "".join(_digest(name.decode()) for name in imported).encode()).hexdigest()[:16]


def _compile(function: Callable[..., Any], wrap: Callable[..., Any], **options: Any) -> Any:
    # Numba notices a change only in a function's own file, not in those of the functions that it calls. A cache
    # folder for each digest does notice. Numba reads the setting once, as it wraps the function.
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("streamsweep") / "kernels"
    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, os.path.join(root, _digest(function.__module__))
    try:
        return wrap(error_model="numpy", _nrt=False, **options)(function)
    finally:
        numba.config.CACHE_DIR = before


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep it on disk.

    Kernels release the GIL, so workers keep their heartbeat. They cannot allocate, which spares them reference
    counting. Floating-point operations are never reordered, so a result depends on its own inputs alone.
    """
    return _compile(function, numba.njit, cache=True, nogil=True, no_cfunc_wrapper=True)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function into the kernels that call it."""
    return _compile(function, numba.njit, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def view(function: Callable[..., Any]) -> Any:
    """Like `inline`, for a function that returns part of an array, which Numba allows only within the caller."""
    return _compile(function, numba.njit, inline="always")


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that is too large to copy into each."""
    return _compile(function, numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that kernels call by its `address`, and keep it on disk."""
    return _compile(function, functools.partial(numba.cfunc, signature), cache=True)
