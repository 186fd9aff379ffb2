"""Getting input files to a worker: by their path if the worker sees them, else through Dask."""

import uuid
from pathlib import Path
from typing import Any, NamedTuple

PIECE = 16 * 2**20


class Files(NamedTuple):
    """Some files of one folder, as the coordinator sees them."""

    folder: Path
    sizes: dict[str, int]

    @classmethod
    def of(cls, source: Path) -> "Files":
        """All in a folder, or one file."""
        paths = source.iterdir() if source.is_dir() else [source]
        return cls(source if source.is_dir() else source.parent, {path.name: path.stat().st_size for path in paths})

    def are_here(self) -> bool:
        return _holds(self.folder, self.sizes)


def provide(client: Any, address: str, source: Path) -> Path:
    """Where the worker at `address` finds a folder or a file. A folder is copied once, and a file for each use."""

    def call(function: Any, *args: Any) -> Any:
        return client.run(function, *args, workers=[address])[address]

    whole = source.is_dir()
    folder, sizes = Files.of(source)
    copy_name = folder.name if whole else uuid.uuid4().hex
    there, complete = call(_locate, folder, sizes, copy_name)
    if not complete:
        for name, size in sizes.items():
            with (folder / name).open("rb") as file:
                for offset in range(0, size or 1, PIECE):
                    call(_write, there / name, offset, file.read(PIECE))
    return there if whole else there / source.name


def _holds(folder: Path, sizes: dict[str, int]) -> bool:
    try:
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except OSError:
        return False


def _locate(folder: Path, sizes: dict[str, int], copy_name: str, dask_worker: Any) -> tuple[Path, bool]:
    if _holds(folder, sizes):
        return folder, True
    copy = Path(dask_worker.local_directory, "streamsweep", copy_name)
    return copy, _holds(copy, sizes)


def _write(path: Path, offset: int, piece: bytes) -> None:
    """Write one piece. They come in order, so a file of the full size is whole, even if two runs send it at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(piece)
