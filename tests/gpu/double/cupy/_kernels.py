import ctypes
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from ._arrays import GPU, ndarray

SHIM = Path(__file__).parent.parent / "cuda_on_cpu.h"
TYPES = {"double": np.float64, "float": np.float32, "int": np.int32, "i64": np.int64, "bool": np.bool_}


class RawModule:
    def __init__(self, *, code, options=()):
        assert type(options) is tuple
        self.kernels = dict(re.findall(r"^KERNEL (\w+)\((.*?)\) \{", code, re.MULTILINE | re.DOTALL))
        for name, params in self.kernels.items():
            names = ", ".join(param.split()[-1] for param in params.split(","))
            code += f'extern "C" int run_{name}(int grid_, int block_, int reverse_, {params}) {{'
            code += f" return emu::launch(grid_, block_, reverse_, [=] {{ {name}({names}); }}); }}\n"
        folder = Path(tempfile.gettempdir(), f"streamsweep-test-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        path = folder / hashlib.sha256(f"{code}{options}{SHIM.read_text()}".encode()).hexdigest()
        if not path.exists():
            aside = path.with_suffix(f".{os.getpid()}")
            flags = ["-O1", "-U_FORTIFY_SOURCE", "-shared", "-Wl,-Bsymbolic", "-fPIC", "-include", SHIM]
            flags += ["-fno-strict-aliasing", *(one.replace("--fmad=false", "-ffp-contract=off") for one in options)]
            subprocess.run(["g++", *flags, "-x", "c++", "-", "-o", aside], input=code.encode(), check=True)
            aside.replace(path)
        self.library = ctypes.PyDLL(path)  # which keeps the GIL, since launches cannot overlap here
        self.most_threads = int(re.search(r"#define THREADS (\d+)", code)[1])

    def get_function(self, name):
        def launch(grid, block, args):
            GPU.check()
            assert type(grid) is type(block) is type(args) is tuple
            (blocks,), (threads,) = grid, block
            assert type(blocks) is int
            assert 0 < blocks < 2**31
            assert threads in range(32, self.most_threads + 1, 32), "beyond the kernel's launch bounds"
            values = [_pass(arg, param) for arg, param in zip(args, self.kernels[name].split(","), strict=True)]
            assert not self.library[f"run_{name}"](blocks, threads, GPU.reverse, *values), f"{name} deadlocks"
            assert all(arg.intact() for arg in args if isinstance(arg, ndarray)), f"{name} writes out of bounds"
            GPU.launches.append(name)
            GPU.kernels.add((self, name))
            GPU.local.queued = True
            GPU.streams.add(getattr(GPU.local, "stream", None))
            if GPU.fault == "wrong" and name == "project":
                args[-1].host[...] *= 1.01

        return launch


def _pass(arg, param):
    """CuPy checks none of this, and would hand a kernel the wrong bytes."""
    kind = TYPES[param.replace("const", "").replace("*", " ").split()[0]]
    if "*" not in param:
        assert type(arg) is kind, f"{param} got a {type(arg)}"
        return np.ctypeslib.as_ctypes_type(kind)(arg)
    assert isinstance(arg, ndarray), f"{param} got a {type(arg)}, not a device array"
    assert arg.dtype == kind, f"{param} got {arg.dtype}"
    assert arg.host.flags.c_contiguous, f"{param} got an array that is not contiguous"
    return ctypes.c_void_p(arg.host.ctypes.data if arg.size else None)
