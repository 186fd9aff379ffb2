"""Launching CUDA kernels through CuPy, which is imported on first use and so only ever on a worker."""

import functools
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

DeviceArray = Any
THREADS = 256  # in a block; common.cu has the same number
OPTIONS = ("--std=c++17",)
UNFUSED = ("--fmad=false",)  # a product and a sum are rounded one by one, as on the CPU, unless a kernel calls fma
Macros = Mapping[str, Any]
_PACKAGE = Path(__file__).parent.parent


def cupy() -> Any:
    import cupy

    return cupy


def to_device(array: np.ndarray, dtype: Any = None) -> DeviceArray:
    return cupy().asarray(np.ascontiguousarray(array, dtype))


def to_host(array: np.ndarray | DeviceArray) -> np.ndarray:
    if isinstance(array, np.ndarray):
        return array
    if not cupy().cuda.get_current_stream().done:  # the copy would wait for the kernels by spinning
        queued_work().synchronize()
    return cupy().asnumpy(array)


def queued_work() -> Any:
    """An event that follows all that this thread has launched. Whoever waits for it sleeps."""
    event = cupy().cuda.Event(block=True, disable_timing=True)
    return cupy().cuda.get_current_stream().record(event)


def free_bytes() -> int:
    """Device memory that can be allocated, once CuPy has given back what it holds unused."""
    cupy().get_default_memory_pool().free_all_blocks()
    return cupy().cuda.runtime.memGetInfo()[0]


def context_works() -> bool:
    """Whether the GPU still answers. After some errors, such as a bad address, every later call fails."""
    try:
        return to_host(cupy().zeros(1, np.int32))[0] == 0
    except cupy().cuda.memory.OutOfMemoryError:
        return True
    except Exception:
        return False


def own_stream() -> AbstractContextManager[Any]:
    """A CUDA stream for this thread's work, which then runs beside that of other threads."""
    return cupy().cuda.Stream(non_blocking=True)


class Backlog:
    """Keeps the host at most one chunk ahead of the device, so that its clock and a stop follow the work."""

    def __init__(self) -> None:
        self.latest: Any = None

    def add_chunk(self) -> None:
        self.wait()
        self.latest = queued_work()

    def wait(self) -> None:
        if self.latest is not None:
            self.latest.synchronize()


@functools.cache
def read_source(path: Path) -> str:
    """A kernel's file after common.cu. Its includes are put in once: from this package, or with ./ from beside it."""
    seen: set[Path] = set()

    def expanded(file: Path) -> str:
        if file in seen:
            return ""
        seen.add(file)

        def included(line: re.Match[str]) -> str:
            return expanded((file.parent if line[1].startswith("./") else _PACKAGE) / line[1])

        return re.sub(r'^#include "(.+)"', included, file.read_text("ascii").replace("#pragma once", ""), flags=re.M)

    return expanded(_PACKAGE / "gpu/common.cu") + expanded(path)


def launch(source: Path, kernel: str, threads: int, *args: Any, **macros: Any) -> None:
    """Run a kernel on at least this many threads. Integers arrive as `long long`, and floats as `double`."""
    if threads:
        launch_blocks(source, kernel, -(-int(threads) // THREADS), THREADS, args, **macros)


def launch_blocks(source: Path, kernel: str, blocks: int, threads: int, args: tuple[Any, ...], **macros: Any) -> None:
    function = _module(cupy(), source, tuple(macros.items())).get_function(kernel)
    function((blocks,), (threads,), tuple(map(_argument, args)))


def with_macros(source: Path, macros: Macros) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in macros.items()) + read_source(source)


@functools.cache
def _module(library: Any, source: Path, macros: tuple[tuple[str, Any], ...]) -> Any:
    return library.RawModule(code=with_macros(source, dict(macros)), options=OPTIONS + UNFUSED)


def _argument(value: Any) -> Any:
    if isinstance(value, int | np.integer):
        return np.int64(value)
    return np.float64(value) if isinstance(value, float | np.floating) else value
