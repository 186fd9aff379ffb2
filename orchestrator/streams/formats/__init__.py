"""File formats. Each is a module that can recognise its files and open them as a Table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from learners.errors import InputError, suggest
from orchestrator.streams.formats import arff, excel, libsvm, matlab, npz, parquet, textual
from orchestrator.streams.formats.labels import read_labels, with_labels
from orchestrator.streams.formats.several import open_several
from orchestrator.streams.formats.text import has_whole_line
from orchestrator.streams.options import Reading
from orchestrator.streams.paths import DataFile, files_at
from orchestrator.streams.tables.places import arranged
from orchestrator.streams.tables.table import Table

_LAYOUT = ("encoding", "separator", "quote", "header", "skip", "footer", "sheet")


class FileFormat(NamedTuple):
    recognises: Callable[[Path, Reading], bool]
    open: Callable[[Path, Reading], AbstractContextManager[Table]]
    unused: tuple[str, ...] = ()  # options that mean nothing for it


# Tried in this order. Content decides, never the file's name; delimited text takes what is left.
FORMATS = {
    "parquet": FileFormat(parquet.recognises, parquet.open_parquet, _LAYOUT),
    "npz": FileFormat(npz.recognises, npz.open_npz, _LAYOUT),
    "mat": FileFormat(matlab.recognises, matlab.open_mat, _LAYOUT),
    "xlsx": FileFormat(excel.recognises, excel.open_xlsx, _LAYOUT[:3]),
    "arff": FileFormat(arff.recognises, arff.open_arff, (*_LAYOUT[1:], "decimal")),
    "libsvm": FileFormat(libsvm.recognises, libsvm.open_libsvm, (*_LAYOUT[1:], "decimal")),
    "csv": FileFormat(lambda path, reading: True, textual.open_delimited, ("sheet",)),
}


@contextmanager
def open_table(files: Sequence[DataFile], reading: Reading) -> Iterator[Table]:
    table_reading = replace(reading, one_column=True) if reading.labels else reading
    with _open_files(files, table_reading) as table:
        if reading.labels:
            label_files = files_at(reading.labels)
            labels = read_labels(partial(_open_files, label_files), table, reading)
            with_labels(table, labels, reading)
        yield table


def _open_files(files: Sequence[DataFile], reading: Reading) -> AbstractContextManager[Table]:
    while reading.growing and len(files) > 1 and not has_whole_line(files[-1].path):
        files = files[:-1]
    if len(files) == 1:
        return _open_file(files[0], reading)
    finished = replace(reading, growing=False)  # only the last file can be in the writing
    return open_several(files, lambda file: _open_file(file, reading if file is files[-1] else finished))


@contextmanager
def _open_file(file: DataFile, reading: Reading) -> Iterator[Table]:
    path = file.path
    name = reading.format or next(name for name, format in FORMATS.items() if format.recognises(path, reading))
    if name not in FORMATS:
        raise InputError(f"{path}: there is no format {name!r}. {suggest(name, FORMATS)}")
    for option in FORMATS[name].unused:
        if getattr(reading, option) is not None:
            raise InputError(f"{path} is read as {name}, to which {option} does not apply. Remove it, or set format.")
    with FORMATS[name].open(path, reading) as table:
        table.detected = {"format": name, **table.detected}
        parquet.add_partition(table, file.partition, reading.drop)
        yield arranged(table, reading) if reading.like else table
