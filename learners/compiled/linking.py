"""Compiling a function that only kernels call.

Numba would optimise it and make machine code of it, and then do both again in each of its callers. Here it stays LLVM's
intermediate code, until a kernel links it in.
"""

from typing import Any

from numba.core import codegen, compiler


class _NoEngine:
    def set_env(self, name: str, environment: Any) -> None:
        """There is no machine code to give an environment to."""


class _LinkedLibrary(codegen.JITCodeLibrary):
    @property
    def codegen(self) -> _NoEngine:
        return _NoEngine()

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_final_module(self) -> None:
        """The kernel is optimised as a whole."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkedCompiler(compiler.Compiler):
    """Numba's own passes, into a library that is only ever linked."""

    def __init__(self, typing: Any, target: Any, library: Any, *args: Any) -> None:
        super().__init__(typing, target, _LinkedLibrary(target.codegen(), "linked"), *args)
