"""Getting a folder of input files to a worker: by its path if the worker sees it, else through Dask, once."""

import shutil
import uuid
from pathlib import Path
from typing import Any

PIECE = 16 * 2**20


def provide(client: Any, address: str, folder: Path) -> Path:
    """Where the worker at `address` finds the folder's files."""

    def call(function: Any, *args: Any) -> Any:
        return client.run(function, *args, workers=[address])[address]

    sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
    there, complete = call(_locate, folder, sizes)
    if not complete:
        aside = there.with_name(f"{there.name}.{uuid.uuid4().hex}")
        for name, size in sizes.items():
            with (folder / name).open("rb") as file:
                for _ in range(0, size or 1, PIECE):
                    call(_append, aside / name, file.read(PIECE))
        call(_install, aside, there)
    return there


def _holds(folder: Path, sizes: dict[str, int]) -> bool:
    try:
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except OSError:
        return False


def _locate(folder: Path, sizes: dict[str, int], dask_worker: Any) -> tuple[Path, bool]:
    if _holds(folder, sizes):
        return folder, True
    copy = Path(dask_worker.local_directory, "streamsweep", folder.name)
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
