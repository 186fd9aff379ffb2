"""NumPy's .npz and .npy files. Nothing in them is ever unpickled."""

import math
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from learners.errors import InputError
from orchestrator.streams.cache import cache_folder
from orchestrator.streams.formats.text import reporting_damage, starts_with
from orchestrator.streams.limits import check_shape
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.frames import series_cells, series_field
from orchestrator.streams.tables.table import Block, Field, Table, table_rows

_MAGIC = b"\x93NUMPY"
FEATURES = ("x", "data", "features", "fea")
LABELS = ("y", "target", "targets", "label", "labels", "class", "gnd")


def recognises(path: Path, reading: Reading) -> bool:
    if starts_with(path, b"PK\x03\x04"):
        with suppress(InputError), reporting_damage(str(path)), zipfile.ZipFile(path) as archive:
            return all(name.endswith(".npy") for name in archive.namelist())
    return starts_with(path, _MAGIC)


@contextmanager
def open_npz(path: Path, reading: Reading) -> Iterator[Table]:
    with ExitStack() as stack:
        with reporting_damage(str(path)):
            arrays = _map_arrays(path, stack)
        yield arrays_table(str(path), arrays, "numpy.savez(file, X=X, y=y)")


def arrays_table(source: str, arrays: dict[str, np.ndarray], example: str) -> Table:
    """The table that these named arrays make. `example` shows how to save one."""
    table = Table(source, [], iter(()), unit="row")
    parts = _choose(arrays, table, example)
    columns = sum(math.prod(part.shape[1:]) for part in parts.values())
    check_shape(table.name, columns - 1)
    for name, part in parts.items():
        empty = pd.Series(_native(np.empty(0, part.dtype)), name=name)
        kind = series_field(empty, table.name).kind
        width = math.prod(part.shape[1:])
        if width == 1 and name.lower() not in FEATURES:
            table.fields.append(Field(name, kind))
        else:
            table.fields += [Field(f"x{i}", kind) for i in range(len(table.fields), len(table.fields) + width)]
    table.rows = len(next(iter(parts.values())))
    table.blocks = _blocks(list(parts.values()), table.fields)
    return table


def named_pair(arrays: dict[str, np.ndarray]) -> tuple[list[str], list[str]]:
    """The arrays whose names suit the features, and the labels. X and y win, and then labels of a matrix's length."""
    features = [name for name in arrays if name.lower() in FEATURES]
    labels = [name for name in arrays if name.lower() in LABELS]
    matrices = [name for name in features if arrays[name].ndim > 1]
    if not matrices:
        return features, labels
    features = [name for name in matrices if name.lower() == "x"] or matrices
    labels = [name for name in labels if len(arrays[name]) in arrays[features[0]].shape] or labels
    return features, [name for name in labels if name.lower() == "y"] or labels


def _map_arrays(path: Path, stack: ExitStack) -> dict[str, np.ndarray]:
    """Each array, memory-mapped. The members of an archive are first unpacked onto the cache's disk."""
    files = {"x": str(path)}
    if not starts_with(path, _MAGIC):
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(".tmp", ".", cache_folder(), ignore_cleanup_errors=True)
        )
        with zipfile.ZipFile(path) as archive:
            files = {name.removesuffix(".npy"): archive.extract(name, folder) for name in archive.namelist()}
    try:
        arrays = {name: np.lib.format.open_memmap(file, "r") for name, file in files.items()}
    except ValueError as error:
        if "Python objects" not in str(error):
            raise
        raise InputError(
            f"{path} holds Python objects, which are unsafe to load. Save it after .astype(float or str)."
        ) from None
    return {name: array if array.size else np.empty(0) for name, array in arrays.items()}


def _choose(arrays: dict[str, np.ndarray], table: Table, example: str) -> dict[str, np.ndarray]:
    """The arrays that make the table, side by side, with the labels last."""
    usable = {name: array for name, array in arrays.items() if array.ndim and len(array)}
    features, labels = named_pair(usable)
    features = features or [name for name in usable if usable[name].ndim > 1]
    first = next(iter(usable.values()), None)
    if len(usable) == 1 and first is not None and first.dtype.names:
        chosen = {name: first[name] for name in first.dtype.names}
    elif len(features) == len(labels) == 1 and usable[features[0]].ndim > 1:
        chosen = {name: usable[name] for name in (*features, *labels)}
    else:
        order = sorted(usable, key=lambda name: (name in labels, name not in features))
        chosen = {name: usable[name] for name in order}
    wide = [name for name, array in chosen.items() if math.prod(array.shape[1:]) > 1]
    if (
        len({len(array) for array in chosen.values()}) != 1
        or len(wide) > 1
        or set(wide) & set(labels)
        or any(array.dtype.kind == "V" for array in chosen.values())
    ):
        found = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(
            f"{table.name} holds {found[:200] or 'nothing'}, which is not one table. "
            f"Save a dense array of rows and a class for each row, as in {example}."
        )
    unused = [name for name in usable if name not in chosen and len(usable) > 1]
    if unused:
        table.notices.append(f"These arrays are left out: {', '.join(unused)}.")
    return chosen


def _blocks(parts: list[np.ndarray], fields: list[Field]) -> Iterator[Block]:
    rows = range(len(parts[0]))
    step = table_rows(len(fields))
    for start in rows[::step]:
        positions = rows[start : start + step]
        matrix = np.empty((len(fields), len(positions)))
        columns: list[pa.Array | None] = []
        for part in parts:
            cells = part[start : start + step].reshape(len(positions), -1).T
            if part.dtype.kind in "fiu":
                matrix[len(columns) : len(columns) + len(cells)] = cells
                columns += [None] * len(cells)
            else:
                columns += [series_cells(pd.Series(_native(column))) for column in cells]
        yield Block(columns, positions, matrix)


def _native(array: np.ndarray) -> np.ndarray:
    return np.array(array, array.dtype.newbyteorder("="))
