"""Where compiled kernels are kept: a folder for each version of streamsweep, and in it one for each processor."""

import functools
import hashlib
import os
import re
from collections import defaultdict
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


def kernels_by_version() -> dict[str, list[Path]]:
    """Other programs may share the root. Release 0.1.0 named its folders by a digest alone."""
    found = defaultdict(list)
    for path in kernels_root().glob("*"):
        named = re.fullmatch(r"streamsweep-(.+)|[0-9a-f]{16}", path.name)
        if named:
            found[named[1] or "0.1.0"].append(path)
    return found
