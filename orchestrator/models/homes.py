"""The run folders that results came from, which know where their data is now and hold their users' learners."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xarray as xr

from learners.errors import InputError
from learners.params import Setting
from learners.plugins import check_imported
from learners.registry import LEARNERS
from orchestrator.results.netcdf import Results
from orchestrator.results.sources import sources_of
from orchestrator.store.code import holds_learners, learners_named_in, restore_learners
from orchestrator.store.folder import RunFolder
from orchestrator.store.locations import code_of, moved, places_of
from orchestrator.store.manifest import Manifest
from orchestrator.streams.paths import exists, inputs_of


def located(results: xr.Dataset, *streams: dict[str, Any]) -> list[dict[str, Any]]:
    """The options of these streams, with their files where `verify` would find them."""
    homes = list(_homes(results))

    def find(path: str) -> str:
        owners = [(folder, manifest) for folder, manifest in homes if path in (manifest.relative_paths or {})]
        places = (place for home in owners or homes for place in places_of(path, *home))
        return next((place for place in places if exists(Path(place))), path)

    return [moved(options, find) for options in streams]


def protected(given: Results, results: xr.Dataset, data: Any) -> dict[Path, str]:
    """The files that results come from, at their old places and their present ones."""
    texts = results["options"].values.ravel().tolist()
    present = located(results, *map(json.loads, texts))
    return inputs_of(*present) | sources_of(given, results, data)


def load_learners(results: xr.Dataset, setting: Setting, trust: bool) -> None:
    """Make sure that the user's own learners in a setting are loaded. Only with `trust` is a folder's code run."""
    own = set(learners_named_in([setting])) - set(LEARNERS)
    if not own:
        return
    holders = [
        code_of(folder, manifest)
        for folder, manifest in _homes(results)
        if own & set(learners_named_in(manifest.sweep["grid"])) and holds_learners(code_of(folder, manifest))
    ]
    if trust and holders:
        restore_learners(holders[0])
    try:
        check_imported(setting, "The run")
    except InputError as error:
        if trust or not holders:
            raise
        raise InputError(f"{error} To run the copy in {holders[0]}, add --trust, or trust=True.") from None


def _homes(results: xr.Dataset) -> Iterator[tuple[RunFolder, Manifest]]:
    for path in results.encoding.get("folders", ()):
        folder = RunFolder(path, read_only=True)
        try:
            manifest = folder.read_manifest()
        except InputError:  # it is gone, or only a results.nc lay there
            continue
        yield folder, manifest
