"""MATLAB's .mat files: through SciPy up to version 7, and through h5py for version 7.3. They are read whole."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from learners.errors import InputError
from orchestrator.streams.formats.npz import FEATURES, LABELS, arrays_table
from orchestrator.streams.formats.text import blaming, starts_with
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.table import Table

MAX_CELLS = 1_000_000_000  # of one variable, in full


def recognises(path: Path, reading: Reading) -> bool:
    return starts_with(path, b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file")


@contextmanager
def open_mat(path: Path, reading: Reading) -> Iterator[Table]:
    with blaming(str(path)):
        found = dict(_hdf5_variables(path) if starts_with(path, b"MATLAB 7.3") else _variables(path))
    arrays = {
        name: array.ravel() if max(array.shape) == array.size else array
        for name, array in found.items()
        if array.size > 1
    }
    matrices = [name for name in arrays if arrays[name].ndim > 1]
    if len(matrices := [name for name in matrices if name.lower() in FEATURES] or matrices) == 1:
        arrays = _fitted_to(matrices[0], arrays)
    table = arrays_table(str(path), arrays, "save(file, 'X', 'y')")
    if unused := [name for name in found if name not in arrays]:
        table.notices.append(f"These variables are left out: {', '.join(unused)}.")
    yield table


def _fitted_to(name: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The matrix with a row for each label, and without the vectors that have nothing to do with it."""
    matrix, vectors = arrays[name], {other: array for other, array in arrays.items() if array.ndim == 1}
    labels = [array for other, array in vectors.items() if other.lower() in LABELS]
    if len(labels) == 1 and matrix.ndim == 2 and len(matrix) != len(labels[0]) == matrix.shape[1]:
        matrix = matrix.T
    odd = {other for other, array in vectors.items() if len(array) != len(matrix) and other.lower() not in LABELS}
    return {other: array for other, array in (arrays | {name: matrix}).items() if other not in odd}


def _variables(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    import scipy.io

    with path.open("rb") as file:
        for name, shape, _ in scipy.io.whosmat(file):
            _check_size(path, name, shape)
        variables = scipy.io.loadmat(file)
    for name, value in variables.items():
        if not name.startswith("__"):
            yield from _plain(path, name, value)


def _plain(path: Path, name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """A struct stands for its fields, and a cell array for its texts or numbers."""
    if hasattr(value, "toarray"):
        _check_size(path, name, value.shape)
        yield name, value.toarray()
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            if isinstance(inner := value.item()[value.dtype.names.index(field)], np.ndarray) or hasattr(
                inner, "toarray"
            ):
                yield from _plain(path, field, inner)
    elif value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
        yield (
            name,
            np.array([str(np.ravel(cell)[0]) if np.size(cell) else "" for cell in value.flat]).reshape(value.shape),
        )
    elif value.dtype.kind in "biufcU":
        yield name, value


def _hdf5_variables(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    import h5py

    with path.open("rb") as raw, h5py.File(raw, "r") as file:
        for name in file:
            if not isinstance(file.get(name, getlink=True), h5py.HardLink):
                continue
            if isinstance(value := file[name], h5py.Dataset) and value.dtype.kind in "biuf" and not value.external:
                _check_size(path, name, value.shape)
                text = value.attrs.get("MATLAB_class", b"double") in (b"char", b"string", b"categorical")
                yield name, np.empty(0) if text else np.atleast_1d(value[()]).T
            elif name.lower() in (*FEATURES, *LABELS):
                raise InputError(f"{path}: {name} is no full matrix of numbers. Save the file with '-v7'.")


def _check_size(path: Path, name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_CELLS:
        raise InputError(f"{path}: {name} is over the limit of {MAX_CELLS:,} cells. Save it as Parquet, or in parts.")
