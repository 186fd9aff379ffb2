"""A model's columns: fitting them to a table, and reading any later table as those columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from learners.schema import Column
from learners.targets import as_targets, target_type
from orchestrator.streams.data import PRIVATE_FILE, TIMES, DataWriter
from orchestrator.streams.options import Reading
from orchestrator.streams.origin import Origin
from orchestrator.streams.tables.beside import writing_beside
from orchestrator.streams.tables.columns import ColumnReader, read_columns, texts_of
from orchestrator.streams.tables.kinds import (
    IDENTIFIERS,
    column_of,
    feature_readers,
    identifies_rows,
    reread_open_columns,
)
from orchestrator.streams.tables.places import ID, arranged, times_of
from orchestrator.streams.tables.table import Table

_NEW_VALUES = "To have a model learn new values, name the column in keys when it is first trained."
_NEW_CLASSES = "To have a model learn them, name all classes in classes when it is first trained."


class MatchedRows(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    texts: Any  # the cells of keys and text, as an array or as a stream stores them; or None
    times: np.ndarray  # rows by the columns of times, if those are read


def fit_columns(table: Table, reading: Reading) -> tuple[tuple[Column, ...], Origin]:
    """The kind and categories of each column, as a stream would have them.

    Row identifiers keep their place, as a column without values, and the table gets a notice on them.
    """
    readers = feature_readers(table, reading, range(len(table.fields)))
    for _ in read_columns(table, readers, reading):
        reread_open_columns(readers, reading, complete=False)
    reread_open_columns(readers, reading, complete=True)
    columns = []
    forms = []
    for reader in readers.values():
        if reader.keys and identifies_rows(reader, reading):
            table.notices.append(f"Column {reader.field.name!r} is left out: {IDENTIFIERS}.")
            columns.append(Column(reader.field.name))
            forms.append({"unused": True})
            continue
        categories = reader.categories.ordered()[0] if reader.field.kind == "nominal" else None
        columns.append(column_of(reader, reading, categories))
        forms.append(reader.form)
    return tuple(columns), Origin([column.name for column in columns], list(readers), forms=forms)


class MatchedTable:
    """A table that is read as the columns and classes of `reading.like`, and in the forms of its origin."""

    def __init__(self, table: Table, reading: Reading) -> None:
        assert reading.like
        self.table = arranged(table, reading)
        self.reading = reading
        fields = self.table.fields
        columns = reading.like.columns
        self.target = len(fields) - 1  # a file of labels comes after the table's own class
        times = times_of(reading)
        first_time = len(columns) + 1
        self.readers = {i: ColumnReader(fields[i], reading) for i in (*range(1, first_time + len(times)), self.target)}
        unknown: Sequence[Mapping[str, Any] | None] = [None] * len(columns)
        forms = reading.origin.forms or unknown
        for i, (column, form) in enumerate(zip(columns, forms, strict=True), 1):
            self.readers[i].expect(column, form)
        for i, time in enumerate(times, first_time):
            self.readers[i].expect(Column(time["name"]), time["form"])
        self.readers[self.target].expect(reading.like.target, reading.origin.target_form)

    def blocks(self) -> Iterator[MatchedRows]:
        assert self.reading.like
        for values, _ in read_columns(self.table, self.readers, self.reading):
            y = as_targets(values[-1], self.reading.like.target)
            features = len(self.reading.like.columns)
            yield MatchedRows(values[:features].T, y, texts_of(self.readers.values()), values[features:-1].T)

    @property
    def unknown(self) -> dict[int, set[str]]:
        """By column, some of the categories or classes in the blocks so far that the model lacks."""
        return {i: reader.categories.unknown for i, reader in self.readers.items() if reader.categories.unknown}

    def notices(self, earlier: dict[int, set[str]] | None = None) -> list[str]:
        """A notice for each column with unknown values. `earlier` gathers them over tables, so the notices settle."""
        notices = []
        for i, unknown in self.unknown.items():
            if earlier is not None:
                gathered = earlier.get(i, set())
                unknown = gathered if len(gathered) > 4 else gathered | unknown
                earlier[i] = unknown
            kind, remedy = ("classes", _NEW_CLASSES) if i == self.target else ("values", _NEW_VALUES)
            examples = ", ".join(map(repr, sorted(unknown)))
            if len(unknown) > 4:
                examples += ", ..."
            notices.append(
                f"Column {self.table.fields[i].name!r} holds {kind} that the model never saw, which count as missing: "
                f"{examples}. {remedy}"
            )
        return notices


def write_like(table: Table, reading: Reading, writer: DataWriter) -> None:
    assert reading.like
    matched = MatchedTable(table, reading)
    table = matched.table
    writer.target_type = target_type(reading.like.target)
    beside = {"id": ID} if table.fields[ID].name else {}
    times = [np.empty((0, len(times_of(reading))))]
    with writing_beside(table, beside, reading, writer.folder) as details:
        for rows in matched.blocks():
            writer.append(rows.x, rows.y, rows.texts)
            times.append(rows.times.copy())
    if times_of(reading):
        (writer.folder / TIMES).touch(PRIVATE_FILE)
        np.save(writer.folder / TIMES, np.concatenate(times))
    notices = table.notices + matched.notices()
    writer.finish(reading.like, reading.like_target or "class", notices, details=details | {"gaps": table.gaps})
