import os
import weakref

import numpy as np

GUARD = 64  # bytes on both sides of an allocation, which no kernel may touch


class OutOfMemoryError(MemoryError):
    pass


class Gpu:
    """The pretend device, whose behaviour tests can set."""

    def __init__(self):
        self.used, self.memory, self.reported = 0, 2**32, None
        self.reverse, self.dead, self.launches = False, False, []
        self.has_context = False
        fault, _, device = os.environ.get("FAKE_GPU_FAULT", "").partition(":")
        self.fault = fault if device in ("", os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[0]) else ""

    def check(self):
        self.has_context = True
        if self.dead or self.fault == "dead":
            raise RuntimeError("cudaErrorIllegalAddress: an illegal memory access was encountered")

    def free(self, size):
        self.used -= size


GPU = Gpu()


def allocate(values):
    GPU.check()
    if GPU.used + values.nbytes > GPU.memory:
        raise OutOfMemoryError(f"Out of memory allocating {values.nbytes:,} bytes")
    memory = np.full(values.nbytes + 2 * GUARD, 0xFF, np.uint8)
    host = memory[GUARD:-GUARD].view(values.dtype).reshape(values.shape)
    host[...] = values
    GPU.used += values.nbytes
    weakref.finalize(memory, GPU.free, values.nbytes)
    return ndarray(host, memory)


class ndarray:
    __array_ufunc__ = None

    def __init__(self, host, memory):
        self.host, self.memory = host, memory
        self.shape, self.dtype, self.size, self.ndim = host.shape, host.dtype, host.size, host.ndim

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __len__(self):
        return len(self.host)

    def __getitem__(self, rows):
        assert isinstance(rows, slice)
        return ndarray(self.host[rows], self.memory)

    def astype(self, dtype):
        return allocate(self.host.astype(dtype))

    def intact(self):
        return (self.memory[:GUARD] == 0xFF).all() and (self.memory[-GUARD:] == 0xFF).all()
