"""Classes that lie in a file of their own, a line for each row of the features."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from learners.errors import InputError
from orchestrator.streams.formats.layout import TARGET_NAMES
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.numbers import looks_like_number
from orchestrator.streams.tables.table import Block, Field, Table, fold


class Labels(NamedTuple):
    source: str
    field: Field
    cells: pa.ChunkedArray
    notices: list[str]


def read_labels(open_file: Callable[[Reading], AbstractContextManager[Table]], rows: Table, reading: Reading) -> Labels:
    """The file's only column, or its `target`. It is read whole, at a few bytes a row."""
    label_reading = Reading(encoding=reading.encoding, growing=reading.growing, one_column=True)
    with open_file(label_reading) as table:
        named = [i for i, field in enumerate(table.fields) if field.name]  # the others are row names
        spaced = table.detected.get("separator") == " " and len(named) > 1 and reading.target is None
        lines = table.detected["format"] == "csv" and (len(table.fields) == 1 or spaced)
    # A line is then one label, even of several words, and only all lines can tell whether the first is a header.
    if lines:
        label_reading = replace(label_reading, separator="\t", header=False, skip=0, footer=0)
    with open_file(label_reading) as table:
        if len(named) > 1 and not lines and reading.target is None:
            raise InputError(f"{table.name} has {len(named):,} columns. Set target to the one that holds the classes.")
        if lines:
            column = 0
        elif reading.target is None:
            column = named[0]
        else:
            column = table.find(reading.target, "target")
        field = replace(table.fields[column])
        table.fields[column].kind = table.fields[column].kind or "nominal"
        cells = pa.chunked_array([block.column(column).cast(pa.string()) for block in table.blocks], pa.string())
    if lines and _has_header(cells, rows):
        field.name = cells[0].as_py().strip()
        cells = cells[1:]
    elif lines or field.name.removeprefix("x").isdecimal():
        field.name = "class"
    return Labels(table.name, field, cells, [notice for notice in table.notices if "last line" in notice])


def with_labels(table: Table, labels: Labels, reading: Reading) -> None:
    """Add the labels to the table, as its last column."""
    if table.sparse:
        raise InputError(f"{table.name} is a LIBSVM file, which holds its own classes. Remove labels.")

    def unequal(rows: int) -> None:
        counts = f"{table.name} has {rows:,} rows, and {labels.source} has {len(labels.cells):,} labels"
        if not reading.growing:
            raise InputError(f"{counts}. Give one label for each row, in the same order.")
        table.notices.append(f"{counts}. What is left over waits for the next run.")

    def blocks(plain: Iterator[Block]) -> Iterator[Block]:
        rows = 0
        for block in plain:
            start = rows
            rows += len(block.positions)
            cells = labels.cells[start:rows].combine_chunks()
            if rows > len(labels.cells) and not (reading.limit and reading.limit <= len(labels.cells)):
                unequal(rows + sum(len(rest.positions) for rest in plain))
            count = len(cells)
            if count:
                columns = [None if column is None else column[:count] for column in block.columns]
                matrix = None if block.matrix is None else block.matrix[[*range(len(columns)), 0], :count]
                yield Block([*columns, cells], block.positions[:count], matrix)
        if rows < len(labels.cells):
            unequal(rows)

    table.fields = [*table.fields, labels.field]
    table.blocks = blocks(table.blocks)
    table.notices += labels.notices


def _has_header(cells: pa.ChunkedArray, rows: Table) -> bool:
    if len(cells) < 2:
        return False
    first = (cells[0].as_py() or "").strip()
    if not first or pc.index(cells[1:], first).as_py() >= 0:
        return False
    if looks_like_number(first):
        return first == "0" and bool(rows.detected.get("header"))  # as pandas names a bare Series
    above_numbers = all(looks_like_number((cell or "0").strip()) for cell in cells[1:200].to_pylist())
    return above_numbers or fold(first) in (*TARGET_NAMES, "labels", "x") or bool(rows.detected.get("header"))
