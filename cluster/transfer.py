"""Getting input files to a worker: by their path if the worker sees them, else through Dask."""

import uuid
from pathlib import Path
from typing import Any

PIECE = 16 * 2**20


def provide(client: Any, address: str, source: Path) -> Path:
    """Where the worker at `address` finds a folder or a file. A folder is copied once, and a file for each use."""

    def call(function: Any, *args: Any) -> Any:
        return client.run(function, *args, workers=[address])[address]

    whole = source.is_dir()
    folder = source if whole else source.parent
    paths = folder.iterdir() if whole else [source]
    sizes = {path.name: path.stat().st_size for path in paths}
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
