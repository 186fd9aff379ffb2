"""A strict stand-in for CuPy. Arrays live on the host but refuse to mix with NumPy's, and kernels run on the CPU.

It offers only what the product uses. FAKE_GPU_FAULT=wrong:DEVICE or dead:DEVICE spoils one of the pretend GPUs.
"""

from types import SimpleNamespace

import numpy as np

from ._arrays import GPU, OutOfMemoryError, allocate, ndarray, on_host
from ._kernels import RawModule as RawModule


def zeros(shape, dtype=float):
    return allocate(np.zeros(shape, dtype))


def empty(shape, dtype=float):
    """Filled with rubbish, so that reading what was never written shows."""
    return allocate(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else np.array(-12345).astype(dtype), dtype))


def asarray(a, dtype=None):
    return a.astype(dtype or a.dtype) if isinstance(a, ndarray) else allocate(np.array(a, dtype))


def asnumpy(a):
    GPU.check()
    GPU.spins += getattr(GPU.local, "queued", False)  # a copy waits for the kernels before it
    return np.array(a.host if isinstance(a, ndarray) else a, order="C")


def eye(size):
    return allocate(np.eye(size))


def tanh(a):
    return allocate(np.tanh(on_host(a)))


def stack(arrays):
    return allocate(np.stack(on_host(arrays)))


def concatenate(arrays, axis=0):
    return allocate(np.concatenate(on_host(arrays), axis))


def _cholesky(a):
    """Unless asked to raise, CuPy returns rubbish for a matrix that is not positive definite."""
    roots = np.tril(on_host(a))
    for root, matrix in zip(roots, a.host, strict=True):
        try:
            root[:] = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            if GPU.linalg == "raise":
                raise
    return allocate(roots)


linalg = SimpleNamespace(cholesky=_cholesky)


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


class _Event:
    def __init__(self, block=False, disable_timing=False):
        self.block = block

    def synchronize(self):
        GPU.spins += not self.block
        GPU.local.queued = False
        if self in GPU.events:
            GPU.events.remove(self)


class _Stream:
    def __init__(self, non_blocking=False):
        pass

    def __enter__(self):
        GPU.local.stream = self

    def __exit__(self, *_):
        GPU.local.stream = None

    @property
    def done(self):
        return not getattr(GPU.local, "queued", False)

    def record(self, event=None):
        GPU.events.append(event := event or _Event())
        return event


cuda = SimpleNamespace(
    Event=_Event,
    Stream=_Stream,
    get_current_stream=lambda: getattr(GPU.local, "stream", None) or _Stream(),
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(
        memGetInfo=lambda: GPU.check() or (GPU.reported or GPU.memory - GPU.used, GPU.memory),
        getDeviceProperties=lambda device: GPU.check() or [{"name": b"Pretend GPU"}][device],
    ),
)
