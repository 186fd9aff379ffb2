"""Keeping the commands quick to start."""

import atexit
import gc
import sys
from typing import Any


def collect_garbage_rarely() -> None:
    """Imports and grids make many objects that stay, and looking through them again and again frees nothing."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def import_xarray() -> None:
    """Import xarray, and let it conclude that there are no Dask or CuPy arrays, of which the commands make none.

    It would otherwise import both, which takes longer than a small sweep does.
    """
    import xarray as xr

    hidden: dict[str, Any] = {name: None for name in ("dask.array", "cupy") if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        xr.Dataset(coords={"any": [0]})["any"].to_numpy()
    finally:
        for name in hidden:
            del sys.modules[name]
