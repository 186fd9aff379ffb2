"""`streamsweep cache`."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Annotated, NamedTuple

import typer

from learners.errors import InputError, suggest

_ACTIONS = ("list", "clear", "fetch")
_OWN_KERNELS = "kernels"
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
    """List or clear the streams that have been read and the compiled kernels, or download named data sets.

    Without names, clear removes the arrays of every stream and the kernels of other versions, and keeps the downloads.
    """
    from rich.filesize import decimal

    from orchestrator.streams import datasets
    from orchestrator.streams.cache import cache_folder, remove_abandoned, unwritable

    if action not in _ACTIONS:
        raise InputError(f"The cache has no action {action!r}. {suggest(action, _ACTIONS)}")
    if action == "fetch":
        if not names:
            raise InputError(f"Name the data sets to fetch. {suggest('', datasets.DATASETS)}")
        wanted = [datasets.find_dataset(name) for name in names]  # all are checked before any is downloaded
        for name, dataset in zip(names, wanted, strict=True):
            print(f"{datasets.fetch(name)}\n  {dataset.credit}")
        return
    items = _items()
    kernels = _kernels()
    unknown = set(names or ()) - {item.name for item in items + kernels}
    if unknown:
        raise InputError(f"The cache has no entry {next(iter(unknown))!r}. See `streamsweep cache list`.")
    kept = {*datasets.DATASETS, _OWN_KERNELS} if action == "clear" else set()

    def chosen(item: _Item) -> bool:
        idle = unused is None or time.time() - item.used >= unused * 86_400
        return idle and (item.name in names if names else item.name not in kept)

    items = list(filter(chosen, items))
    kernels = list(filter(chosen, kernels))
    if action == "clear":
        try:
            for item in items + kernels:
                item.remove()
        except OSError as error:
            raise unwritable(error) from error
        remove_abandoned(_STILL_SECONDS)
    elif items:
        print(f"{'Name':12}  {'Size':>10}  {'Last used':16}  Source")
        for item in items:
            used = time.strftime("%Y-%m-%d %H:%M", time.localtime(item.used))
            print(f"{item.name:12}  {decimal(item.bytes):>10}  {used}  {item.about}")
    verb = "Removed " if action == "clear" else ""
    for item in kernels:
        print(f"{verb}{item.name:12}  {decimal(item.bytes):>10}  {item.about}")
    noun = "entry" if len(items) == 1 else "entries"
    size = decimal(sum(item.bytes for item in items))
    total = f"{len(items):,} {noun}, {size},"
    print(f"Removed {total} from {cache_folder('')}" if action == "clear" else f"{total} in {cache_folder('')}")


def _items() -> list[_Item]:
    from orchestrator.streams import datasets
    from orchestrator.streams.cache import entries, remove

    items = []
    for folder, data, size, used in entries():
        about = f"{data.source} ({data.rows:,} x {data.x.shape[1]:,})" if data else "damaged, or from another version"
        items.append(_Item(folder.name[:12], size, used, about, partial(remove, folder)))
    for name in datasets.DATASETS:
        path = datasets.dataset_path(name)
        if path.exists():
            status = path.stat()
            used = max(status.st_atime, status.st_mtime)
            items.append(_Item(name, status.st_size, used, f"{path.name} (download)", partial(datasets.forget, name)))
    return sorted(items, key=lambda item: -item.used)


def _kernels() -> list[_Item]:
    from learners.compiled.folders import kernels_by_version, kernels_root
    from orchestrator.streams.cache import remove

    items = []
    for release, folder in sorted(kernels_by_version().items()):
        size = 0
        used = 0.0
        current = release == version("streamsweep")
        for path in folder.rglob("*.nb?"):
            with suppress(OSError):  # removed meanwhile
                status = path.stat()
                size = size + status.st_size
                used = max(used, status.st_atime, status.st_mtime)
        about = f"compiled by {'this' if current else 'another'} version, in {kernels_root()}"
        items.append(
            _Item(_OWN_KERNELS if current else f"kernels-{release}", size, used, about, partial(remove, folder))
        )
    return items
