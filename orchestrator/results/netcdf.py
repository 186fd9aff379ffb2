"""Reading and writing results.nc."""

import os
from pathlib import Path

import dask
import xarray as xr

from learners.errors import InputError
from orchestrator.files import write_atomically
from orchestrator.results.dataset import FORMAT_VERSION, build_dataset
from orchestrator.store.archive import DAMAGE, check_version
from orchestrator.store.folder import RunFolder
from orchestrator.store.manifest import Manifest

_PACKED = {"zlib": True, "complevel": 1, "shuffle": True}
_DETAIL = ("period_hits", "period_predicted", "confusion")


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """The results in a run folder, finished or not, or in a results.nc file."""
    return read(path, detail=True)


def read(path: str | os.PathLike[str], detail: bool) -> xr.Dataset:
    """Without `detail`, the largest variables may be absent."""
    folder = RunFolder(path)
    if folder.path.is_file():
        return _read(folder.path, detail)
    if folder.results.is_file() and not folder.manifest.exists():
        return _read(folder.results, detail)
    manifest = folder.read_manifest()
    results = _stored(folder, manifest, detail)
    return _build(folder, manifest) if results is None else results


def refresh(folder: RunFolder, manifest: Manifest) -> xr.Dataset:
    """The results of a run, written to its results.nc unless that is up to date."""
    results = _stored(folder, manifest, detail=True)
    if results is None:
        results = _build(folder, manifest)
        encoding = {name: _PACKED for name, variable in results.data_vars.items() if variable.dtype.kind in "if"}
        # Made in memory, since HDF5's file locks fail on some shared filesystems; and with no client in sight, or
        # xarray would ask the caller's cluster for a lock.
        with folder.writing(), dask.config.set(scheduler="synchronous"):
            write_atomically(folder.results, results.to_netcdf(engine="h5netcdf", encoding=encoding))
    return results


def _build(folder: RunFolder, manifest: Manifest) -> xr.Dataset:
    fingerprint = folder.fingerprint(manifest)  # taken first, so that a part added meanwhile makes the results stale
    results = build_dataset(manifest, folder.read_parts({case.key for case in manifest.cases}))
    return results.assign_attrs(fingerprint=fingerprint)


def _stored(folder: RunFolder, manifest: Manifest, detail: bool) -> xr.Dataset | None:
    try:
        results = _read(folder.results, detail)
    except InputError:
        return None
    stamp = results.attrs.get("fingerprint"), results.attrs["format_version"]
    return results if stamp == (folder.fingerprint(manifest), FORMAT_VERSION) else None


def _read(path: Path, detail: bool) -> xr.Dataset:
    try:
        with path.open("rb") as file:
            results = xr.load_dataset(file, engine="h5netcdf", drop_variables=() if detail else _DETAIL)
        version = results.attrs["format_version"]
    except (OSError, *DAMAGE):
        raise InputError(f"{path} is not a streamsweep results file. Give a run folder or its results.nc.") from None
    check_version(version, FORMAT_VERSION, path)
    return results
