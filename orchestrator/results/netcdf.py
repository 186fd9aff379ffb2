"""Reading and writing results.nc."""

import json
import os
import warnings
from pathlib import Path

import dask
import xarray as xr

from cluster.files import retrying_stale, write_atomically
from learners.errors import InputError
from orchestrator.evaluation.scoring import SCORERS
from orchestrator.results.conditions import with_conditions
from orchestrator.results.dataset import build_dataset
from orchestrator.store.archive import DAMAGE
from orchestrator.store.folder import RunFolder
from orchestrator.store.history import joined_manifest
from orchestrator.store.manifest import Manifest
from orchestrator.store.migrations import RESULTS, corrections_since, explain

Results = xr.Dataset | str | os.PathLike[str]
_PACKED = {"zlib": True, "complevel": 1, "shuffle": True}


def load(path: str | os.PathLike[str], *, all: bool = False) -> xr.Dataset:
    """Read the results in a run folder, finished or not, or in a results.nc file.

    Args:
        path: The folder or the file.
        all: Also take in the folder's earlier sweeps. Combinations that no sweep ran are `pending`.

    Warns if a learner has been corrected since its cells ran.

    >>> load("runs/first").k.values.tolist()
    [1, 9]
    """
    results = read(path, detail=True, all=all)
    notice = outdated(results)
    if notice:
        warnings.warn(notice, stacklevel=2)
    return results


def outdated(results: xr.Dataset) -> str | None:
    """A notice, if some of the results come from a learner that has been corrected since."""
    settings, versions = (results.variables[name].values.ravel().tolist() for name in ("setting", "learner_version"))
    found = [corrections_since(json.loads(text), version) for text, version in zip(settings, versions, strict=True)]
    affected = sum(map(bool, found))
    if not affected:
        return None
    faults = explain(correction for of_setting in found for correction in of_setting)
    return (
        f"The scores of {affected:,} of {len(found):,} settings come from learners that have been corrected since: "
        f"{faults}. Run the sweep again to renew only those."
    )


def read(path: str | os.PathLike[str], detail: bool, all: bool = False) -> xr.Dataset:
    """Without `detail`, the largest variables may be absent."""
    folder = RunFolder(path)
    if all:
        return _build(folder, joined_manifest(folder))
    if folder.path.is_file():
        return _read(folder.path, detail)
    if folder.results.is_file() and not folder.manifest.exists():
        return _read(folder.results, detail)
    return read_folder(folder, detail)


def read_folder(folder: RunFolder, detail: bool) -> xr.Dataset:
    """The results of a folder's latest sweep: from its results.nc, unless that is out of date."""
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
    results.encoding["folders"] = [folder.path.absolute()]
    return results.assign_attrs(fingerprint=fingerprint)


def _stored(folder: RunFolder, manifest: Manifest, detail: bool) -> xr.Dataset | None:
    try:
        results = _read(folder.results, detail)
    except InputError:
        return None
    return results if results.attrs.get("fingerprint") == folder.fingerprint(manifest) else None


def _read(path: Path, detail: bool) -> xr.Dataset:
    large = tuple(name for scorer in SCORERS.values() for name in scorer.detail)
    try:
        results = _load(path, () if detail else large)
        version = results.attrs["format_version"]
    except (OSError, *DAMAGE):
        raise InputError(f"{path} is not a streamsweep results file. Give a run folder or its results.nc.") from None
    results = with_conditions(RESULTS.upgrade(results, version, path)).assign_attrs(format_version=RESULTS.version)
    results.encoding["source"] = str(path.absolute())
    results.encoding["folders"] = [path.absolute().parent]
    return results


@retrying_stale
def _load(path: Path, without: tuple[str, ...]) -> xr.Dataset:
    with path.open("rb") as file:
        return xr.load_dataset(file, engine="h5netcdf", drop_variables=without)


def opened(results: Results, detail: bool) -> xr.Dataset:
    """Results in the present format, from a path or from a Dataset of any release."""
    if isinstance(results, str | os.PathLike):
        return read(results, detail)
    if not isinstance(results, xr.Dataset):
        raise InputError(f"Give the Dataset that `run` returns, or a run folder, not {type(results).__name__}.")
    return with_conditions(RESULTS.upgrade(results, results.attrs.get("format_version", 1), "The Dataset"))
