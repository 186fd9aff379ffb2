"""MATLAB's .mat files: through SciPy up to version 7, and through h5py for version 7.3. They are read whole."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from learners.errors import InputError
from orchestrator.streams.formats.npz import FEATURES, LABELS, arrays_table, named_pair
from orchestrator.streams.formats.text import reporting_damage, starts_with
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.table import Table

MAX_CELLS = 1_000_000_000  # of one variable, in full
_UNREADABLE = np.empty(0)  # stands for an object, such as a string or categorical array


def recognises(path: Path, reading: Reading) -> bool:
    return starts_with(path, b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file")


@contextmanager
def open_mat(path: Path, reading: Reading) -> Iterator[Table]:
    with reporting_damage(str(path)):
        found = dict(_hdf5_variables(path) if starts_with(path, b"MATLAB 7.3") else _variables(path))
    arrays = {}
    for name, array in found.items():
        if array.size > 1:
            is_vector = max(array.shape) == array.size
            arrays[name] = array.ravel() if is_vector else array
    matrices, labels = named_pair(arrays)
    matrices = [name for name in matrices if arrays[name].ndim > 1]
    if not matrices:
        matrices = [name for name in arrays if arrays[name].ndim > 1]
    if len(matrices) == 1:
        arrays = _fitted_to(matrices[0], arrays, labels)
    unread = [name for name, array in found.items() if array is _UNREADABLE]
    needed = [name for name in unread if name.lower() in (*FEATURES, *LABELS)]
    if (needed or unread) and not (matrices and labels) and (needed or len(arrays) < 2):
        raise InputError(
            f"{path}: {(needed or unread)[0]} may hold the rows or their classes, but its kind cannot be read. "
            "Save full matrices with '-v7', and a string or categorical array as cellstr(y); or leave it out."
        )
    table = arrays_table(str(path), arrays, "save(file, 'X', 'y')")
    unused = [name for name in found if name not in arrays]
    if unused:
        table.notices.append(f"These variables are left out: {', '.join(unused)}.")
    yield table


def _fitted_to(name: str, arrays: dict[str, np.ndarray], labels: list[str]) -> dict[str, np.ndarray]:
    """The matrix with a row for each label, and without the variables that have nothing to do with it."""
    matrix = arrays[name]
    if len(labels) == 1:
        if matrix.ndim == 2 and len(matrix) != len(arrays[labels[0]]) == matrix.shape[1]:
            matrix = matrix.T
        return {name: matrix, labels[0]: arrays[labels[0]]}
    odd = {other for other, array in arrays.items() if array.ndim == 1 and len(array) != len(matrix)} - set(labels)
    return {other: array for other, array in arrays.items() if other not in odd}


def _variables(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    import scipy.io

    with path.open("rb") as file:
        for name, shape, _ in scipy.io.whosmat(file):
            _check_size(path, name, shape)
        variables = scipy.io.loadmat(file)
    for name, value in variables.items():
        if isinstance(value, scipy.io.matlab.MatlabOpaque):  # which SciPy may file under "None"
            yield value[0][0].decode() if name == "None" else name, _UNREADABLE
        elif not name.startswith("__"):
            yield from _plain(path, name, value)


def _plain(path: Path, name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a variable as plain arrays: a struct as its fields, and a cell array as its texts or numbers."""
    if hasattr(value, "toarray"):
        _check_size(path, name, value.shape)
        yield name, value.toarray()
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            inner = value.item()[value.dtype.names.index(field)]
            if isinstance(inner, np.ndarray) or hasattr(inner, "toarray"):
                yield from _plain(path, field, inner)
    elif value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
        texts = [str(np.ravel(cell)[0]) if np.size(cell) else "" for cell in value.flat]
        yield name, np.array(texts).reshape(value.shape)
    elif value.dtype.kind in "biufcU":
        yield name, value


def _hdf5_variables(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    import h5py

    with path.open("rb") as raw, h5py.File(raw, "r") as file:
        for name in file:
            if isinstance(file.get(name, getlink=True), h5py.HardLink) and not name.startswith("#"):
                yield name, _hdf5_array(path, name, file[name])


def _hdf5_array(path: Path, name: str, value: Any, in_cell: bool = False) -> np.ndarray:
    """Read a variable from HDF5, which holds MATLAB's axes in reverse, text as numbers, and cells as references."""
    import h5py

    if not isinstance(value, h5py.Dataset) or value.external or value.is_virtual:
        return _UNREADABLE
    _check_size(path, name, value.shape)
    kind = value.attrs.get("MATLAB_class", b"double")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    if value.attrs.get("MATLAB_empty"):
        return np.array([""])
    array = np.atleast_1d(value[()]).T
    if kind == "char":
        return np.array(["".join(map(chr, row)).rstrip() for row in np.atleast_2d(array).tolist()])
    if kind == "cell":
        if in_cell:
            return _UNREADABLE
        cells = [_hdf5_array(path, name, value.file[reference], in_cell=True) for reference in array.flat]
        if any(cell.size != 1 for cell in cells):
            return _UNREADABLE
        return np.array([str(cell.item()) for cell in cells]).reshape(array.shape)
    numbers = re.fullmatch(r"double|single|logical|u?int\d+", kind) and array.dtype.kind in "biuf"
    return array if numbers else _UNREADABLE


def _check_size(path: Path, name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_CELLS:
        raise InputError(f"{path}: {name} is over the limit of {MAX_CELLS:,} cells. Save it as Parquet, or in parts.")
