"""What every reader hands over: named columns, in blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

Kind = Literal["number", "date", "nominal"]


@dataclass
class Field:
    """A column. Where the source declares no `kind`, conversion fills it in, and later blocks may rely on it."""

    name: str
    kind: Kind | None = None
    categories: tuple[str, ...] | None = None  # declared ones, in their order
    date_format: str | None = None


@dataclass
class Block:
    """Consecutive rows. A column holds float64 or text, which may be dictionary-encoded; null is missing."""

    columns: Sequence[pa.Array]
    positions: Sequence[int]  # of each row in the source


@dataclass
class Table:
    name: str  # for messages
    fields: list[Field]
    blocks: Iterator[Block]
    notices: list[str] = field(default_factory=list)
    unit: str = "line"  # what the positions count
    decimal: str | None = None  # the decimal mark of numbers in text, if it is known


class CellError(Exception):
    """A cell cannot be read. Conversion adds the file, the line and the column."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row
