"""File formats. Each is a module that can recognise its files and open them as a Table."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from learners.errors import InputError, suggest
from orchestrator.streams.formats import arff, delimited
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.table import Table


class Format(NamedTuple):
    recognises: Callable[[Path, Reading], bool]
    open: Callable[[Path, Reading], AbstractContextManager[Table]]


# Tried in this order. Content decides, never the file's name; delimited text takes what is left.
FORMATS = {
    "arff": Format(arff.recognises, arff.open_arff),
    "csv": Format(lambda path, reading: True, delimited.open_delimited),
}


@contextmanager
def open_table(path: Path, reading: Reading) -> Iterator[Table]:
    name = reading.format or next(name for name, format in FORMATS.items() if format.recognises(path, reading))
    if name not in FORMATS:
        raise InputError(f"{path}: there is no format {name!r}. {suggest(name, FORMATS)}")
    with FORMATS[name].open(path, reading) as table:
        yield table
