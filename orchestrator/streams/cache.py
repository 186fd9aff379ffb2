"""The folder of streams that have been read. Entries are built aside and renamed, so it needs no locks."""

import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import platformdirs

from learners.errors import InputError
from orchestrator.streams.data import FORMAT_VERSION, DataWriter, StreamData

READER_VERSION = 2  # raise it when a reader or generator would give other arrays for the same input
_ABANDONED_SECONDS = 24 * 3600


def cache_folder() -> Path:
    root = os.environ.get("STREAMSWEEP_CACHE") or platformdirs.user_cache_dir("streamsweep")
    return Path(root).expanduser().absolute() / "streams"


def cached(key: object, build: Callable[[DataWriter], None]) -> StreamData:
    """The entry for a JSON-able `key`, which `build` writes if it is absent or damaged."""
    name = hashlib.sha256(json.dumps([FORMAT_VERSION, READER_VERSION, key], sort_keys=True).encode()).hexdigest()
    folder = cache_folder() / name[:32]
    try:
        if folder.exists():
            with suppress(InputError):
                return StreamData(folder)
            shutil.rmtree(folder, ignore_errors=True)
        _build(folder, build)
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {folder.parent}: {error.strerror or error}. "
            "Set STREAMSWEEP_CACHE to a writable folder with room."
        ) from error
    return StreamData(folder)


def _build(folder: Path, build: Callable[[DataWriter], None]) -> None:
    aside = folder.with_name(f".{uuid.uuid4().hex}.tmp")
    aside.mkdir(parents=True)
    try:
        _remove_abandoned(folder.parent)
        with closing(DataWriter(aside)) as writer:
            build(writer)
        try:
            aside.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another run finished the same entry first
                raise
    finally:
        shutil.rmtree(aside, ignore_errors=True)


def _remove_abandoned(root: Path) -> None:
    """Remove what killed processes left half built."""
    for aside in root.glob(".*.tmp"):
        with suppress(OSError):
            touched = max(path.stat().st_mtime for path in [aside, *aside.iterdir()])
            if time.time() - touched > _ABANDONED_SECONDS:
                shutil.rmtree(aside)
