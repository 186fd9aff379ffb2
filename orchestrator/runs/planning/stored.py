"""The sweep that a run folder holds, with its data found again wherever the folder has moved."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from grids.grid import grid_of_tables
from learners.errors import InputError
from learners.params import check_names
from learners.registry import LEARNERS
from orchestrator.runs.planning.sweep import Sweep
from orchestrator.store.code import learners_named_in, restore_learners
from orchestrator.store.folder import RunFolder
from orchestrator.store.locations import SIDES, code_of, moved, paths_in, places_of
from orchestrator.store.manifest import Case, Manifest
from orchestrator.streams import Recipe, StreamData, recipe_of
from orchestrator.streams.paths import exists

_REMEDY = "Give its file as --stream {name}=FILE, or in Python its rows as data={{{name!r}: ...}}."


def relative_paths(sweep: Sweep, folder: RunFolder) -> dict[str, str]:
    """Each path in a sweep's streams, as seen from its run folder."""
    found = {}
    for stream in sweep.streams.values():
        for path in paths_in(stream.options):
            with suppress(ValueError):  # on another drive
                found[path] = Path(os.path.relpath(path, folder.path)).as_posix()
    return found


def is_run_folder(path: Path) -> bool:
    """Whether a path stands for a run folder, and not for a folder of data."""
    folder = RunFolder(path)
    return folder.manifest.exists() or folder.parts.is_dir()


@dataclass(frozen=True)
class StoredSweep:
    """The latest sweep of a folder. `data` gives some of its streams' rows from elsewhere."""

    folder: RunFolder
    data: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def manifest(self) -> Manifest:
        manifest = self.folder.read_manifest()
        if manifest.relative_paths is None:
            raise InputError(
                f"{self.folder.path} is from a release that kept no sweep in its run folders. Run its sweep file or "
                f"script once more, with --out {self.folder.path}. Its stored cells stay."
            )
        if not isinstance(self.data, Mapping):
            raise InputError(f"data must be a dict by the names of streams, not {type(self.data).__name__}.")
        check_names(self.data, _names(manifest), str(self.folder.path), "stream")
        return manifest

    @property
    def code(self) -> Path:
        return code_of(self.folder, self.manifest)

    def sweep(self, trust: bool) -> Sweep:
        """The sweep, ready to carry on. With `trust`, the code of its own learners is run."""
        tables = self.manifest.sweep
        has_code = self.check_trust(tables["grid"], trust)
        streams = {name: self.stream(name) for name in tables["streams"]}
        for case in self.manifest.cases:
            if not case.schedule.growing:
                self.rows_of(case)
        if has_code:
            restore_learners(self.code)
        grid = grid_of_tables(tables["grid"])
        return Sweep.of(streams, grid, tables["seeds"], tables["halving"], **tables["evaluation"])

    def check_trust(self, settings: list[dict[str, Any]], trust: bool) -> bool:
        """Whether these settings or tables name any learner that is not built in. That takes `trust`."""
        names = sorted(set(learners_named_in(settings)) - set(LEARNERS))
        if names and not trust:
            raise InputError(
                f"{self.folder.path} holds code, that of {', '.join(names)}, which would run with all your rights. "
                f"Its files and pickles are in {self.code}. If you trust them, add --trust, or trust=True in Python."
            )
        return bool(names)

    def stream(self, name: str) -> Recipe:
        """A stream with the options that the sweep gave it, at the place where its data is now."""
        options = self.manifest.sweep["streams"][name]
        given = self.data.get(name, self.data.get(without_conditions(name, options)))
        if given is not None:
            return _with_rows(given, options, lambda path: self._found(path, name))
        if _is_from_memory(options):
            raise InputError(
                f"The rows of {name!r} came from memory, and a run folder holds no data. {_REMEDY.format(name=name)}"
            )
        return recipe_of(moved(options, lambda path: self._found(path, name)))

    def rows_of(self, case: Case) -> StreamData:
        """The very rows that a case had, however its stream has grown since."""
        stream = self.stream(case.stream)
        if stream.growing:
            stream = stream.with_options(rows=case.schedule.rows).with_default_task(self.manifest.task.name)
        for reading in stream, stream.plain():
            data = reading.load(case.schedule.seed)
            if data.content_hash == case.content_hash:
                return data
        raise InputError(
            f"The data of {case.stream!r} is not what the run scored: its content hash differs. "
            f"{_REMEDY.format(name=case.stream)} To score other data, run the sweep's file or script."
        )

    def _found(self, path: str, stream: str) -> str:
        places = places_of(path, self.folder, self.manifest)
        for place in places:
            if exists(Path(place)):
                return place
        tried = " nor ".join(dict.fromkeys(places))
        raise InputError(f"Stream {stream!r} is neither at {tried}. {_REMEDY.format(name=stream)}")


def _names(manifest: Manifest) -> list[str]:
    streams = manifest.sweep["streams"]
    return list(dict.fromkeys([*streams, *(without_conditions(*entry) for entry in streams.items())]))


def without_conditions(name: str, options: Mapping[str, Any]) -> str:
    """The name that the user gave to a stream, before it got words such as `delay=50`."""
    stem, _, last = name.rpartition(" ")
    is_condition = stem and "=" in last and last.partition("=")[0] in options
    return without_conditions(stem, options) if is_condition else name


def _with_rows(given: Any, options: dict[str, Any], find: Callable[[str], str]) -> Recipe:
    """A stream of other rows, with those of these options that are not about the source."""
    source = ("path", "source", "dataset", "generator", *SIDES)
    kept = {name: value for name, value in options.items() if name not in source}
    return recipe_of(given).with_options(**moved(kept, find))


def _is_from_memory(options: Mapping[str, Any]) -> bool:
    return "source" in options or any(_is_from_memory(options[side]) for side in SIDES if side in options)
