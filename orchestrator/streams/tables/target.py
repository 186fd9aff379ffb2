"""From a column's cells to a target. Streams and models both come to theirs here."""

import numpy as np

from learners.errors import InputError
from learners.schema import Column
from learners.tasks import find_task
from orchestrator.streams.limits import MAX_CLASSES
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.columns import ColumnReader
from orchestrator.streams.tables.numbers import plain_number
from orchestrator.streams.tables.table import Field

FEW_VALUES = 20  # a column with no more than this is never taken for identifiers


class TargetError(InputError):
    """A column is no target of its task. Whoever has read it knows how to name it, and what the user can do."""

    def __init__(self, problem: str, may_be_classes: bool = False) -> None:
        super().__init__(problem)
        self.may_be_classes = may_be_classes  # whether it would do, if the user said that these are classes


def target_reader(field: Field, reading: Reading, position: int) -> ColumnReader:
    """The reader of the column that holds the target of the reading's task."""
    if field.kind == "date":
        raise TargetError("holds dates")
    if find_task(reading.task).numeric:
        reader = ColumnReader(field, reading, position=position)
        field.kind = "number"
        return reader
    reader = ColumnReader(field, reading, nominal=True, position=position)
    reader.categories.counting = True
    return reader


def check_class_count(reader: ColumnReader) -> None:
    if len(reader.categories.names) > MAX_CLASSES:
        kind = "" if reader.categories.declared else "looks continuous or like identifiers: it "
        raise TargetError(f"{kind}has over {MAX_CLASSES:,} values, which is the limit on classes")


def target_column(reader: ColumnReader, named_nominal: bool = False, complete: bool = True) -> Column:
    """The target that a reader has read, with its classes in their final order.

    Unless the rows are `complete`, it is too early to tell many classes from identifiers.
    """
    if reader.empty:
        raise TargetError("holds no labels")
    if reader.field.kind == "number":
        return Column(reader.field.name)
    check_class_count(reader)
    names = reader.categories.names
    if not (reader.categories.declared or reader.field.expected or named_nominal):
        values = [plain_number(name.replace(",", ".")) for name in names]
        fractions = [name for name, value in zip(names, values, strict=True) if value and not value.is_integer()]
        if fractions and None not in values:
            raise TargetError(f"looks continuous, with values such as {fractions[0]}", may_be_classes=True)
        if complete and mostly_distinct(reader):
            problem = f"looks continuous or like identifiers, with {len(names):,} distinct values"
            raise TargetError(problem, may_be_classes=True)
    return Column(reader.field.name, reader.categories.ordered()[0])


def class_remarks(reader: ColumnReader, named_nominal: bool) -> list[str]:
    """What the user should know about a column of classes."""
    counts = reader.categories.counts
    remarks = []
    if not named_nominal and _like_a_quantity(reader):
        remarks.append(
            f"Column {reader.field.name!r} is taken for {len(counts):,} classes, though it looks like a "
            "quantity. If it is one, set target to the column of classes."
        )
    if np.count_nonzero(counts) == 1:
        remarks.append(f"Only one class occurs in column {reader.field.name!r}.")
    return remarks


def mostly_distinct(reader: ColumnReader) -> bool:
    return len(reader.categories.names) > max(FEW_VALUES, reader.categories.counts.sum() / 2)


def _like_a_quantity(reader: ColumnReader) -> bool:
    """Whether the values are many numbers, and not just a numbering from 0 or 1."""
    names = reader.categories.names
    if reader.categories.declared or len(names) <= FEW_VALUES or None in map(plain_number, names):
        return False
    return not set(names) <= set(map(str, range(len(names) + 1)))
