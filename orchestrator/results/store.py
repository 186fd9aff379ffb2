"""Reading and writing results.nc."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import h5netcdf
import xarray as xr

from learners.errors import InputError
from orchestrator.files import write_atomically
from orchestrator.results.dataset import FORMAT_VERSION, build_dataset
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.manifest import Manifest
from orchestrator.runs.parts import check_version

_PACKED = {"zlib": True, "complevel": 1, "shuffle": True}
_DETAIL = ("period_hits", "period_predicted", "confusion")
_Opener = Callable[[BinaryIO], xr.Dataset]


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """The results in a run folder, finished or not, or in a results.nc file."""
    return _find(path, _decode)


def read(path: str | os.PathLike[str], detail: bool) -> xr.Dataset:
    """The same, sooner: coordinates may be plain variables, and without `detail` the largest may be absent."""
    return _find(path, partial(_arrays, skipped=() if detail else _DETAIL))


def _find(path: str | os.PathLike[str], opener: _Opener) -> xr.Dataset:
    folder = RunFolder(path)
    if folder.path.is_file():
        return _read(folder.path, _decode)
    if folder.results.is_file() and not folder.manifest.exists():
        return _read(folder.results, _decode)
    manifest = folder.read_manifest()
    results = _stored(folder, folder.fingerprint(manifest), opener)
    return _build(folder, manifest) if results is None else results


def refresh(folder: RunFolder, manifest: Manifest) -> xr.Dataset:
    """The results of a run, written to its results.nc unless that is up to date."""
    results = _stored(folder, folder.fingerprint(manifest), _decode)
    if results is None:
        results = _build(folder, manifest)
        encoding = {name: _PACKED for name, variable in results.data_vars.items() if variable.dtype.kind in "if"}
        # Made in memory, since HDF5's file locks fail on some shared filesystems.
        write_atomically(folder.results, results.to_netcdf(engine="h5netcdf", encoding=encoding))
    return results


def _build(folder: RunFolder, manifest: Manifest) -> xr.Dataset:
    fingerprint = folder.fingerprint(manifest)  # taken first, so that a part added meanwhile makes the results stale
    results = build_dataset(manifest, folder.read_parts({case.key for case in manifest.cases}))
    return results.assign_attrs(fingerprint=fingerprint)


def _stored(folder: RunFolder, fingerprint: str, opener: _Opener) -> xr.Dataset | None:
    try:
        results = _read(folder.results, opener)
    except InputError:
        return None
    current = results.attrs.get("fingerprint") == fingerprint and results.attrs["format_version"] == FORMAT_VERSION
    return results if current else None


def _read(path: Path, opener: _Opener) -> xr.Dataset:
    try:
        with path.open("rb") as file:
            results = opener(file)
        version = results.attrs["format_version"]
    except (OSError, ValueError, KeyError, RuntimeError):
        raise InputError(f"{path} is not a streamsweep results file. Give a run folder or its results.nc.") from None
    check_version(version, FORMAT_VERSION, path)
    return results


def _decode(file: BinaryIO) -> xr.Dataset:
    return xr.load_dataset(file, engine="h5netcdf")


def _arrays(file: BinaryIO, skipped: tuple[str, ...]) -> xr.Dataset:
    """For a file that `refresh` wrote. xarray's own reader imports dask.array, which takes longer than the reading."""
    with h5netcdf.File(file, "r", decode_vlen_strings=True) as stored:
        kept = {name: variable for name, variable in stored.variables.items() if name not in skipped}
        variables = {name: xr.Variable(one.dimensions, one[...], fastpath=True) for name, one in kept.items()}
        return xr.Dataset(variables, attrs=dict(stored.attrs))
