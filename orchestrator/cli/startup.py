"""Keeping the commands quick to start."""

import sys


def import_xarray() -> None:
    """Import xarray, and let it conclude that there are no Dask arrays, of which the commands make none.

    It would otherwise import dask.array, and with that SciPy and CuPy, which takes longer than a small sweep does.
    """
    import xarray as xr

    if "dask.array" not in sys.modules:
        sys.modules["dask.array"] = None  # type: ignore[assignment]
        try:
            xr.Dataset(coords={"any": [0]})
        finally:
            del sys.modules["dask.array"]
