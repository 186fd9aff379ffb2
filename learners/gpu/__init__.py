"""Launching CUDA kernels through CuPy, which is imported on first use and so only ever on a worker."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

DeviceArray = Any
THREADS = 256  # in a block; common.cu has the same number
OPTIONS = ("--std=c++17",)


def cupy() -> Any:
    import cupy

    return cupy


def to_device(array: np.ndarray, dtype: Any = None) -> DeviceArray:
    return cupy().asarray(np.ascontiguousarray(array, dtype))


def to_host(array: np.ndarray | DeviceArray) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else cupy().asnumpy(array)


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


def read_source(path: Path) -> str:
    return Path(__file__).with_name("common.cu").read_text("ascii") + path.read_text("ascii")


def launch(source: Path, kernel: str, threads: int, *args: Any, **macros: int) -> None:
    """Run a kernel on at least this many threads. Integers arrive as `long long`, and floats as `double`."""
    if threads:
        function = _module(cupy(), source, tuple(macros.items())).get_function(kernel)
        function((-(-int(threads) // THREADS),), (THREADS,), tuple(map(_argument, args)))


@functools.cache
def _module(library: Any, source: Path, macros: tuple[tuple[str, int], ...]) -> Any:
    options = (*OPTIONS, *(f"-D{name}={value}" for name, value in macros))
    return library.RawModule(code=read_source(source), options=options)


def _argument(value: Any) -> Any:
    if isinstance(value, int | np.integer):
        return np.int64(value)
    return np.float64(value) if isinstance(value, float | np.floating) else value
