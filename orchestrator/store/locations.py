"""Where a run's data and code are, wherever its folder has moved."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from orchestrator.store.folder import RunFolder
from orchestrator.store.manifest import Manifest

SIDES = ("before", "after")  # the options that hold whole streams


def code_of(folder: RunFolder, manifest: Manifest) -> Path:
    """The folder that holds the sweep's own learners, if it has any."""
    return folder.code / Path(manifest.code).name


def places_of(path: str, folder: RunFolder, manifest: Manifest) -> list[str]:
    """Where a file may be now: where it was as seen from the folder, or at its old path, or in the folder."""
    relative = (manifest.relative_paths or {}).get(path, path)
    return [os.path.abspath(folder.path / place) for place in (relative, path, Path(path).name)]


def moved(options: Mapping[str, Any], find: Callable[[str], str]) -> dict[str, Any]:
    """A stream's options, with each path replaced by what `find` gives for it."""
    changed = dict(options)
    for name, value in options.items():
        if name in SIDES:
            changed[name] = moved(value, find)
        elif name in ("path", "labels"):
            changed[name] = list(map(find, value)) if isinstance(value, list) else find(value)
    return changed


def paths_in(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if name in SIDES:
            yield from paths_in(value)
        elif name in ("path", "labels"):
            yield from value if isinstance(value, list) else [value]
