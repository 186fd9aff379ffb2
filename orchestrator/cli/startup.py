"""Keeping the commands quick to start. This changes the whole process, so only the commands may use it."""

import sys
from typing import Any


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
