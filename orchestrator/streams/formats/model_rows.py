"""Rows of text in the order of a model's columns, and the blocks that they make."""

from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from learners.schema import Schema
from orchestrator.streams.formats.syntaxes import Cells
from orchestrator.streams.origin import Origin
from orchestrator.streams.tables.table import Block


class Row(NamedTuple):
    """A row of the input. One that gets no answer has no cells, and a problem unless it is merely empty."""

    line: int
    cells: Cells | None  # the id, the model's features, any times and the class
    problem: str = ""
    decimal: str | None = None
    is_feedback: bool = False  # whether it only brings the label of an earlier row with its id


def block_of(rows: list[Row], schema: Schema, origin: Origin) -> Block:
    """Make a block of rows that have cells and share a decimal mark.

    Columns of plain numbers are converted in one go, since reading text column by column is slow to start.
    """
    columns = list(zip(*(row.cells or () for row in rows), strict=True))
    forms = origin.forms or [{}] * len(schema.columns)
    features = zip(schema.columns, forms, strict=True)
    numeric = [
        i for i, (column, form) in enumerate(features, 1) if column.categories is None and not (form or column.kind)
    ]
    converted = {}
    if rows[0].decimal != ",":
        with suppress(pa.ArrowInvalid):
            texts = pa.array([cell or None for i in numeric for cell in columns[i]], pa.string())
            numbers = texts.cast(pa.float64())
            converted = {i: numbers.slice(n * len(rows), len(rows)) for n, i in enumerate(numeric)}
    arrays = [converted[i] if i in converted else pa.array(cells, pa.string()) for i, cells in enumerate(columns)]
    return Block(arrays, [row.line for row in rows])
