"""What every reader hands over: named columns, in blocks."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from learners.errors import InputError, suggest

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

    def find(self, column: str | int, option: str) -> int:
        """The position of the column that an option names."""
        names = [field.name for field in self.fields]
        owner = f"{self.name}: {option}"
        if isinstance(column, str):
            for spelling in (str, fold):
                found = [i for i, name in enumerate(names) if spelling(name) == spelling(column)]
                if len(found) > 1:
                    raise InputError(f"{owner} names {column!r}, which fits the columns at {found}. Give a position.")
                if found:
                    return found[0]
            if not column.removeprefix("-").isdecimal():  # a position from the command line arrives as text
                raise InputError(f"{owner} names {column!r}, but there is no such column. {suggest(column, names)}")
        if not -len(names) <= int(column) < len(names):
            raise InputError(f"{owner} must be a position from {-len(names)} to {len(names) - 1}, not {column}.")
        return int(column) % len(names)

    def error(self, column: int, position: int, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.unit} {position}: column {self.fields[column].name!r} {problem}")


def fold(name: str) -> str:
    """A column's name, less the differences that nobody means."""
    return unicodedata.normalize("NFC", name).strip().casefold()


class CellError(Exception):
    """A cell cannot be read. Conversion adds the file, the line and the column."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row
