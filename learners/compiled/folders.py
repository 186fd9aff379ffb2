"""Where compiled kernels are kept: a folder for each version of streamsweep, and in it one for each processor."""

import functools
import hashlib
import os
from importlib.metadata import version
from pathlib import Path

import platformdirs


def kernels_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("streamsweep") / "kernels").absolute()


@functools.cache
def own_kernels() -> Path:
    """The folder of this version and processor, within the root."""
    import llvmlite.binding as llvm

    features = hashlib.sha256(llvm.get_host_cpu_features().flatten().encode()).hexdigest()[:8]
    return Path(f"streamsweep-{version('streamsweep')}", f"{llvm.get_host_cpu_name()}-{features}")


def kernels_by_version() -> dict[str, Path]:
    """Other programs may share the root."""
    return {path.name.removeprefix("streamsweep-"): path for path in kernels_root().glob("streamsweep-*")}
