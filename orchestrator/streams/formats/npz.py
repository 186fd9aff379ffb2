"""NumPy's .npz and .npy files. Nothing in them is ever unpickled."""

import math
import shutil
import tempfile
import tokenize
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from learners.errors import InputError
from orchestrator.streams.cache import cache_folder
from orchestrator.streams.formats.text import DAMAGE, damaged, starts_with
from orchestrator.streams.limits import check_shape
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.frames import series_cells, series_field
from orchestrator.streams.tables.table import Block, Field, Table, table_rows

_MAGIC = b"\x93NUMPY"
_FEATURES, _LABELS = ("x", "data", "features"), ("y", "target", "targets", "label", "labels", "class")


def recognises(path: Path, reading: Reading) -> bool:
    if starts_with(path, b"PK\x03\x04"):
        with suppress(*DAMAGE, ValueError), zipfile.ZipFile(path) as archive:
            return all(name.endswith(".npy") for name in archive.namelist())
    return starts_with(path, _MAGIC)


@contextmanager
def open_npz(path: Path, reading: Reading) -> Iterator[Table]:
    with ExitStack() as stack:
        try:
            arrays = _map_arrays(path, stack)
        except InputError:
            raise
        except (*DAMAGE, ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
            raise damaged(str(path), error) from error
        table = Table(str(path), [], iter(()), unit="row")
        parts = _choose(arrays, table)
        check_shape(table.name, sum(math.prod(part.shape[1:]) for part in parts.values()) - 1)
        for name, part in parts.items():
            kind = series_field(pd.Series(_native(np.empty(0, part.dtype)), name=name), table.name).kind
            if (width := math.prod(part.shape[1:])) == 1 and name.lower() not in _FEATURES:
                table.fields.append(Field(name, kind))
            else:
                table.fields += [Field(f"x{i}", kind) for i in range(len(table.fields), len(table.fields) + width)]
        table.rows = len(next(iter(parts.values())))
        table.blocks = _blocks(list(parts.values()), table.fields)
        yield table


def _map_arrays(path: Path, stack: ExitStack) -> dict[str, np.ndarray]:
    """Each array, memory-mapped. The members of an archive are first unpacked onto the cache's disk."""
    if starts_with(path, _MAGIC):
        return {"x": _map(stack.enter_context(path.open("rb")), f"{path}")}
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as packed, tempfile.TemporaryFile(dir=cache_folder()) as file:
                shutil.copyfileobj(packed, file)
                file.seek(0)
                arrays[member.removesuffix(".npy")] = _map(file, f"{path}: {member}")
    return arrays


def _map(file: IO[bytes], name: str) -> np.ndarray:
    old = np.lib.format.read_magic(file) == (1, 0)
    shape, fortran, kind = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
    if kind.hasobject:
        raise InputError(f"{name} holds Python objects, which are unsafe to load. Save it after .astype(float or str).")
    if not math.prod(shape) * kind.itemsize:
        return np.empty(0)
    return np.memmap(file, kind, "r", file.tell(), shape, "F" if fortran else "C")


def _choose(arrays: dict[str, np.ndarray], table: Table) -> dict[str, np.ndarray]:
    """The arrays that make the table, side by side, with the labels last."""
    usable = {name: array for name, array in arrays.items() if array.ndim and len(array)}
    features = [name for name in usable if name.lower() in _FEATURES] or [n for n in usable if usable[n].ndim > 1]
    labels = [name for name in usable if name.lower() in _LABELS]
    if len(usable) == 1 and (only := next(iter(usable.values()))).dtype.names:
        chosen = {name: only[name] for name in only.dtype.names}
    elif len(features) == len(labels) == 1 and usable[features[0]].ndim > 1:
        chosen = {name: usable[name] for name in (*features, *labels)}
    else:
        chosen = {
            name: usable[name] for name in sorted(usable, key=lambda name: (name in labels, name not in features))
        }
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
            "Save a dense array of rows and a class for each row, as in numpy.savez(file, X=X, y=y)."
        )
    if unused := [name for name in usable if name not in chosen and len(usable) > 1]:
        table.notices.append(f"These arrays are left out: {', '.join(unused)}.")
    return chosen


def _blocks(parts: list[np.ndarray], fields: list[Field]) -> Iterator[Block]:
    rows, step = range(len(parts[0])), table_rows(len(fields))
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
