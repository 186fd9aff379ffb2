"""The decorators that compile kernels with Numba and cache them on disk."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import locket
import numba
from numba.core import caching, ccallback, sigutils

from learners.compiled.folders import kernels_root, own_kernels
from learners.compiled.linking import LinkedCompiler
from learners.compiled.rehearsal import REHEARSAL

_PATIENCE = 180  # seconds that a process waits for another to compile a kernel


class _SharedCache(caching.FunctionCache):
    """A disk cache in which one process compiles a missing kernel, while the others wait and then load it.

    Where the disk has no locks, or fails, each compiles for itself.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        # Numba notices a change only in a function's own file, not in those of the functions that it calls. A cache
        # folder for each digest does notice. Numba reads the setting once, here.
        folder = kernels_root() / own_kernels() / _digest(function.__module__)
        before = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(folder)
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = before
        self._lock = Path(self.cache_path, f"{self._impl.filename_base}.lock")
        self._held = ExitStack()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self._held.close()  # after a compilation that failed
        found = self._load(sig, target_context)
        if found is None:
            with suppress(OSError, locket.LockError):
                self._held.enter_context(locket.lock_file(str(self._lock), timeout=_PATIENCE))
            found = self._load(sig, target_context)
            if found is not None:
                self._held.close()
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        with self._held, suppress(OSError):
            super().save_overload(sig, data)

    def is_taken(self) -> bool:
        """Whether another process is compiling the kernel."""
        self._held.close()
        try:
            with suppress(OSError), locket.lock_file(str(self._lock), timeout=0):
                pass
        except locket.LockError:
            return True
        return False

    def _load(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)
        return None


@functools.cache
def _digest(module: str) -> str:
    """A hash of a module's source and of all that it imports from the packages that have kernels."""
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    imported = re.findall(rb"(?m)^from ((?:learners(?!\.plugins)|orchestrator\.evaluation)[\w.]*) import", source)
    return hashlib.sha256(source + "".join(_digest(name.decode()) for name in imported).encode()).hexdigest()[:16]


_OPTIONS = {"error_model": "numpy", "_nrt": False}
_LINKED = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": LinkedCompiler}


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(**_OPTIONS, **options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep it on disk.

    Kernels release the GIL, so workers keep their heartbeat. They cannot allocate, which spares them reference
    counting. Floating-point operations are never reordered, so a result depends on its own inputs alone.
    """
    compiled = _compile(function, nogil=True, no_cfunc_wrapper=True)
    compiled._cache = _SharedCache(function)
    if REHEARSAL.on:
        REHEARSAL.disarm(compiled, compiled._cache.is_taken)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function into the kernels that call it."""
    return _compile(function, forceinline=True, **_LINKED)


def view(function: Callable[..., Any]) -> Any:
    """Inline a function that returns part of an array, which Numba allows only within the caller."""
    return _compile(function, inline="always")


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that is too large to copy into each."""
    return _compile(function, **_LINKED)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that kernels call by its `address`, and keep it on disk."""
    compiled = ccallback.CFunc(function, sigutils.normalize_signature(signature), locals={}, options=dict(_OPTIONS))
    compiled._cache = _SharedCache(function)
    if not REHEARSAL.on:
        compiled.compile()
    elif not REHEARSAL.compile(compiled.compile, compiled._cache.is_taken):
        return SimpleNamespace(address=0)
    return compiled
