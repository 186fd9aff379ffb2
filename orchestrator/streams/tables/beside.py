"""The columns that travel beside a stream and are no features: each row's time, its label's, and its identifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from learners.errors import InputError
from orchestrator.streams.data import BESIDE, PRIVATE_FILE
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.columns import ColumnReader, read_block
from orchestrator.streams.tables.dates import CLOCK
from orchestrator.streams.tables.table import Block, Table

_TYPES = {"time": pa.float64(), "label_time": pa.float64(), "id": pa.string()}


def columns_beside(table: Table, reading: Reading) -> dict[str, int]:
    """The positions of the columns that the options `time`, `label_time` and `id` name, by option."""
    columns = {}
    for role in _TYPES:
        column = getattr(reading, role)
        if column is not None:
            columns[role] = table.find(column, role)
    return columns


@contextmanager
def writing_beside(table: Table, columns: dict[str, int], reading: Reading, folder: Path) -> Iterator[dict[str, Any]]:
    """Store these columns as the table's blocks pass. Yield their names for the details, complete at the end."""
    details: dict[str, Any] = {role: table.fields[i].name for role, i in columns.items()}
    if not columns:
        yield details
        return
    clocks = {i: ColumnReader(table.fields[i], reading) for role, i in columns.items() if role != "id"}
    if "id" in columns and columns["id"] not in clocks:
        field = table.fields[columns["id"]]
        field.kind = "nominal"
        field.categories = None
        field.text = True

    def cells(role: str, block: Block, count: int) -> pa.Array:
        if role == "id":
            return _as_text(block.column(columns[role])[:count])
        clock = clocks[columns[role]]
        values = read_block(table, block, count, {columns[role]: clock}, reading)[0]
        if clock.field.kind == "nominal":
            raise InputError(
                f"{table.name}: {role} names column {clock.field.name!r}, which holds neither dates nor numbers. "
                "Set date_format, or name it in drop instead."
            )
        details[f"{role}_is_date"] = clock.field.kind == "date" and clock.field.date_format != CLOCK
        details[f"{role}_form"] = clock.form
        return pa.array(values)

    def passing(blocks: Iterator[Block]) -> Iterator[Block]:
        left = reading.limit
        for block in blocks:
            count = len(block.positions) if left is None else min(left, len(block.positions))
            file.write(pa.record_batch([cells(role, block, count) for role in columns], schema))
            if left is not None:
                left -= count
            yield block

    schema = pa.schema({role: _TYPES[role] for role in columns})
    (folder / BESIDE).touch(PRIVATE_FILE)
    with pa.OSFile(str(folder / BESIDE), "wb") as sink, pa.ipc.new_stream(sink, schema) as file:
        table.blocks = passing(table.blocks)
        yield details


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):  # from a source that holds only numbers
        return pa.array([None if cell is None else f"{cell:.17g}" for cell in cells.to_pylist()], pa.string())
    return pc.utf8_trim_whitespace(cells.cast(pa.string()))
