"""File formats. Each is a module that can recognise its files and open them as a Table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from learners.errors import InputError, suggest
from orchestrator.streams.formats import arff, delimited, libsvm, npz, parquet
from orchestrator.streams.formats.several import open_several
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.table import Table

_LAYOUT = ("encoding", "separator", "header", "skip", "footer")


class FileFormat(NamedTuple):
    recognises: Callable[[Path, Reading], bool]
    open: Callable[[Path, Reading], AbstractContextManager[Table]]
    unused: tuple[str, ...] = ()  # options that mean nothing for it


# Tried in this order. Content decides, never the file's name; delimited text takes what is left.
FORMATS = {
    "parquet": FileFormat(parquet.recognises, parquet.open_parquet, _LAYOUT),
    "npz": FileFormat(npz.recognises, npz.open_npz, _LAYOUT),
    "arff": FileFormat(arff.recognises, arff.open_arff, (*_LAYOUT[1:], "decimal")),
    "libsvm": FileFormat(libsvm.recognises, libsvm.open_libsvm, (*_LAYOUT[1:], "decimal")),
    "csv": FileFormat(lambda path, reading: True, delimited.open_delimited),
}


def open_table(paths: Sequence[Path], reading: Reading) -> AbstractContextManager[Table]:
    if len(paths) == 1:
        return _open_file(paths[0], reading)
    return open_several(paths, lambda path: _open_file(path, reading))


@contextmanager
def _open_file(path: Path, reading: Reading) -> Iterator[Table]:
    name = reading.format or next(name for name, format in FORMATS.items() if format.recognises(path, reading))
    if name not in FORMATS:
        raise InputError(f"{path}: there is no format {name!r}. {suggest(name, FORMATS)}")
    for option in FORMATS[name].unused:
        if getattr(reading, option) is not None:
            raise InputError(f"{path} is read as {name}, to which {option} does not apply. Remove it, or set format.")
    with FORMATS[name].open(path, reading) as table:
        table.detected = {"format": name, **table.detected}
        yield table
