"""`streamsweep cache`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, NamedTuple

import typer

from learners.errors import InputError, suggest

_ACTIONS = ("list", "clear", "fetch")
_STILL_SECONDS = 600  # a half-built entry that has not grown for so long has no process behind it


class _Item(NamedTuple):
    name: str
    bytes: int
    used: float
    about: str
    remove: Callable[[], None]


def cache(
    action: Annotated[str, typer.Argument(metavar="[list|clear|fetch]", show_default=False)] = "list",
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Entries as listed, or named data sets.")
    ] = None,
    unused: Annotated[
        float | None, typer.Option(metavar="DAYS", min=0, help="Only what has not been used for so many days.")
    ] = None,
) -> None:
    """List or clear the streams that have been read, or download named data sets.

    Without names, clear removes the arrays of every stream and keeps the downloads.
    """
    from rich.filesize import decimal

    from orchestrator.streams import datasets
    from orchestrator.streams.cache import cache_folder, remove_abandoned, unwritable

    if action not in _ACTIONS:
        raise InputError(f"The cache has no action {action!r}. {suggest(action, _ACTIONS)}")
    if action == "fetch":
        if not names:
            raise InputError(f"Name the data sets to fetch. {suggest('', datasets.DATASETS)}")
        for name, dataset in [(name, datasets.find_dataset(name)) for name in names]:
            print(f"{datasets.fetch(name)}\n  {dataset.credit}")
        return
    items = _items()
    for name in set(names or ()) - {item.name for item in items}:
        raise InputError(f"The cache has no entry {name!r}. See `streamsweep cache list`.")
    items = [item for item in items if not names or item.name in names]
    items = [item for item in items if unused is None or time.time() - item.used >= unused * 86_400]
    if action == "clear":
        items = [item for item in items if names or item.name not in datasets.DATASETS]
        try:
            for item in items:
                item.remove()
        except OSError as error:
            raise unwritable(error) from error
        remove_abandoned(_STILL_SECONDS)
    elif items:
        print(f"{'Name':12}  {'Size':>10}  {'Last used':16}  Source")
        for item in items:
            used = time.strftime("%Y-%m-%d %H:%M", time.localtime(item.used))
            print(f"{item.name:12}  {decimal(item.bytes):>10}  {used}  {item.about}")
    total = f"{len(items):,} {'entry' if len(items) == 1 else 'entries'}, {decimal(sum(item.bytes for item in items))},"
    print(f"Removed {total} from {cache_folder('')}" if action == "clear" else f"{total} in {cache_folder('')}")


def _items() -> list[_Item]:
    from orchestrator.streams import datasets
    from orchestrator.streams.cache import entries, remove

    items = []
    for folder, data, size, used in entries():
        about = f"{data.source} ({data.rows:,} x {data.x.shape[1]:,})" if data else "damaged, or from another version"
        items.append(_Item(folder.name[:12], size, used, about, partial(remove, folder)))
    for name in datasets.DATASETS:
        if (path := datasets.dataset_path(name)).exists():
            status = path.stat()
            used = max(status.st_atime, status.st_mtime)
            items.append(_Item(name, status.st_size, used, f"{path.name} (download)", partial(datasets.forget, name)))
    return sorted(items, key=lambda item: -item.used)
