"""The files that a path stands for: itself, those that fit a pattern, or the parts in a folder from Spark or Hive."""

import glob
import itertools
import os
import re
import statistics
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from learners.errors import InputError, suggest
from orchestrator.streams.cache import file_digest

_MARKERS = re.compile(r"_(SUCCESS|metadata|common_metadata|committed_.*|started_.*)")
_RANDOM = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}")  # a UUID
_NO_CHANCE = 6  # so many random names that were written in their own order have been copied
_QUICKEST_WRITE = 500_000  # nanoseconds. Files that follow each other sooner have been copied too.


class DataFile(NamedTuple):
    path: Path
    partition: tuple[tuple[str, str | None], ...] = ()  # the columns that its folders' names hold, with their values
    by_time: bool = False  # whether only the time of its writing tells its place

    def digest(self) -> str:
        path = self.path
        try:
            if path.exists() and not path.is_file():
                raise _no_data_file(path)
            return file_digest(path) + (repr(self.partition) if self.partition else "")
        except FileNotFoundError:
            hint = suggest(path.name, sorted(other.name for other in path.parent.glob("*")))
            raise InputError(f"{path}: no such file. {hint if hint.endswith('?') else 'Check the path.'}") from None
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the path and its rights.") from error


def files_at(patterns: Iterable[str | Path]) -> list[DataFile]:
    files = []
    for pattern in patterns:
        for file in _as_written(_matches(Path(pattern))):
            if os.path.isdir(file.path):
                files += _parts_in(file.path)
            else:
                files.append(file)
    return files


def inputs_of(*streams: Mapping[str, Any]) -> dict[Path, str]:
    """The files and folders that streams with these options read, each with what it is to the user."""
    inputs: dict[Path, str] = {}
    for options in streams:
        inputs |= inputs_of(*(options[side] for side in ("before", "after") if side in options))
        for option, what in ("path", "the data"), ("labels", "the labels"):
            given = options.get(option) or []
            for pattern in map(Path, given if isinstance(given, list) else [given]):
                with suppress(InputError):  # nothing fits it any more
                    inputs |= {path: f"{what} in {path}" for path in _matches(pattern.expanduser())}
    return inputs


def exists(pattern: Path) -> bool:
    """Whether there is such a file or folder, or any that fits it as a pattern."""
    try:
        return os.path.exists(_matches(pattern)[0])
    except InputError:
        return False


def _matches(path: Path) -> list[Path]:
    if os.path.exists(path) or not re.search(r"[*?[]", str(path)):
        return [path]
    root = next(folder for folder in path.parents if os.path.exists(folder))
    names = glob.glob(str(path.relative_to(root)), root_dir=root)
    names = [name for name in names if not _MARKERS.fullmatch(os.path.basename(name))]
    if not names:
        raise InputError(f"{path}: no such file, and none that fits it as a pattern. Check the path.")
    return [root / name for name in sorted(names, key=_by_numbers)]


def _by_numbers(name: str) -> tuple[str, str]:
    """A sort key by which part-2 comes before part-10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(30), name), name


def _parts_in(folder: Path) -> list[DataFile]:
    """The Parquet files in a folder, in order. Names that start with a dot or an underscore are a writer's notes."""
    if (folder / "_delta_log").is_dir():
        raise InputError(f"{folder} is a Delta table, whose files include deleted rows. Write it out as plain Parquet.")
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if "=" in name or not name.startswith((".", "_"))]
        for name in names:
            if name.startswith((".", "_")):
                continue
            path = Path(parent, name)
            if not path.is_file() or (path.stat().st_size and not _is_parquet(path)):
                raise _no_data_file(folder)
            if path.stat().st_size:
                found.append(path.relative_to(folder))
    if not found:
        raise _no_data_file(folder)
    found.sort(key=lambda path: [(_as_number(part.partition("=")[2]), _by_numbers(part)) for part in path.parts])
    files = _as_written([folder / path for path in found])
    return [file._replace(partition=_partition_of(file.path.relative_to(folder))) for file in files]


def _partition_of(path: Path) -> tuple[tuple[str, str | None], ...]:
    return tuple(_column(part) for part in path.parent.parts if "=" in part)


def _as_written(paths: list[Path]) -> list[DataFile]:
    """Sorted paths, with those of one folder put in the order of their writing where their names are random."""
    files = []
    for _, siblings in itertools.groupby(paths, lambda path: path.parent):
        files += _by_writes(list(siblings))
    return files


def _by_writes(paths: list[Path]) -> list[DataFile]:
    """Order files by the time of their write, such as an append, which has one random name for all its files.

    A write is as old as the first of them.
    """
    writes: dict[str, list[Path]] = {}
    for path in paths:
        random = _RANDOM.search(path.name)
        writes.setdefault(random[0] if random else "", []).append(path)
    if len(writes) == 1:
        return [DataFile(path) for path in paths]
    rests = {_RANDOM.sub("", path.name): path for path in paths}
    if len(rests) == len(paths) and "" not in writes:  # the rest of each name tells its place
        return [DataFile(rests[rest]) for rest in sorted(rests, key=_by_numbers)]
    times = {name: min(path.stat().st_mtime_ns for path in written) for name, written in writes.items()}
    order = sorted(writes, key=times.__getitem__)
    gaps = [times[later] - times[earlier] for earlier, later in itertools.pairwise(order)]
    by_name = len(order) >= _NO_CHANCE and order in (list(writes), sorted(writes))
    if by_name or 0 in gaps or statistics.median(gaps) < _QUICKEST_WRITE:
        raise InputError(
            f"The files in {paths[0].parent} have random names, and their times do not show in which order they were "
            "written, as after a copy. Give them as a list in their order, or rename them part-0, part-1 and so on."
        )
    return [DataFile(path, by_time=True) for name in order for path in writes[name]]


def _as_number(text: str) -> float:
    return float(text) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) else float("inf")


def _column(folder: str) -> tuple[str, str | None]:
    name, _, value = map(unquote, folder.partition("="))
    return name, None if value == "__HIVE_DEFAULT_PARTITION__" else value


def _is_parquet(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"
    except OSError:
        return True  # its digest will name the cause


def _no_data_file(path: Path) -> InputError:
    return InputError(
        f"{path} is a folder or a pipe. Give a data file, a folder of nothing but Parquet files, or a pattern such as "
        f"{path / '*.csv'}."
    )
