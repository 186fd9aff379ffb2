"""Getting input files to a worker: by their path if the worker sees them, else through Dask."""

import shutil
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
    sizes = {path.name: path.stat().st_size for path in (folder.iterdir() if whole else [source])}
    there, complete = call(_locate, folder, sizes, folder.name if whole else uuid.uuid4().hex)
    if not complete:
        aside = there.with_name(f"{there.name}.{uuid.uuid4().hex}")
        for name, size in sizes.items():
            with (folder / name).open("rb") as file:
                for _ in range(0, size or 1, PIECE):
                    call(_append, aside / name, file.read(PIECE))
        call(_install, aside, there)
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


def _append(path: Path, piece: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(piece)


def _install(aside: Path, folder: Path) -> None:
    if folder.exists():  # another run was quicker
        shutil.rmtree(aside)
    else:
        aside.rename(folder)
