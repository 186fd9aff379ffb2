"""Opening delimited text, for a new stream or for a model."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from orchestrator.streams.formats.delimited import delimited_table
from orchestrator.streams.formats.like import table_like
from orchestrator.streams.formats.text import TextFile, open_text
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.table import Table


@contextmanager
def open_delimited(path: Path, reading: Reading) -> Iterator[Table]:
    with open_text(path, reading.text_encoding, reading.growing) as file, text_table(file, reading) as table:
        yield table


def text_table(file: TextFile, reading: Reading) -> AbstractContextManager[Table]:
    if reading.like:
        return table_like(file, reading)
    return delimited_table(file, reading)
