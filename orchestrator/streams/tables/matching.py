"""A model's columns: fitting them to a table, and reading any later table as those columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from learners.errors import InputError, suggest
from learners.schema import Column, Schema
from orchestrator.streams.data import DataWriter, Rows, are_numbered
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.beside import columns_beside, writing_beside
from orchestrator.streams.tables.columns import ColumnReader, read_columns
from orchestrator.streams.tables.table import Table, fold


def fit_columns(table: Table, reading: Reading) -> tuple[Column, ...]:
    """The kind and categories of each column, as a stream would have them. None is left out."""
    nominal = {table.find(column, "nominal") for column in reading.nominal}
    readers = {i: ColumnReader(f, reading, i in nominal, i in reading.text_columns) for i, f in enumerate(table.fields)}
    for _ in read_columns(table, readers, reading):
        pass
    return tuple(
        Column(reader.field.name, reader.categories.ordered()[0] if reader.field.kind == "nominal" else None)
        for reader in readers.values()
    )


class MatchedTable:
    """A table that is read as the columns and classes of `reading.like`."""

    def __init__(self, table: Table, reading: Reading) -> None:
        assert reading.like
        self.table, self.reading = table, reading
        self.features, self.target = _match(table, reading, reading.like, reading.like_target)
        expected = dict(zip(self.features, (column.categories for column in reading.like.columns), strict=True))
        if self.target is not None:
            expected[self.target] = reading.like.classes
        self.readers = {i: ColumnReader(table.fields[i], reading) for i in expected}
        for i, reader in self.readers.items():
            reader.expect(expected[i])

    def blocks(self) -> Iterator[Rows]:
        for values, _ in read_columns(self.table, self.readers, self.reading):
            y = np.full(values.shape[1], -1) if self.target is None else np.nan_to_num(values[-1], nan=-1)
            yield values[: len(self.features)].T, y

    def notices(self) -> list[str]:
        """One for each column in which the blocks so far held a category or class that the model lacks."""
        return [
            f"Column {reader.field.name!r} holds {'classes' if i == self.target else 'values'} that the model never "
            f"saw, which count as missing: {', '.join(map(repr, sorted(unknown)))}{', ...' * (len(unknown) > 4)}."
            for i, reader in self.readers.items()
            if (unknown := reader.categories.unknown)
        ]


def write_like(table: Table, reading: Reading, writer: DataWriter) -> None:
    assert reading.like
    matched = MatchedTable(table, reading)
    present = reading.id is not None and fold(str(reading.id)) in {fold(field.name) for field in table.fields}
    beside = columns_beside(table, replace(reading, time=None)) if present else {}
    with writing_beside(table, beside, reading, writer.folder) as details:
        for x, y in matched.blocks():
            writer.append(x, y)
    writer.finish(reading.like, reading.like_target or "class", table.notices + matched.notices(), details=details)


def _match(table: Table, reading: Reading, schema: Schema, target: str | None) -> tuple[list[int], int | None]:
    """The position in the table of each feature, and of the class column if there is one."""
    dropped = {table.find(column, "drop") for column in reading.drop}
    labels = None if reading.class_column is None else table.find(reading.class_column, "target")
    if labels is None and table.sparse:
        labels = table.target
    free = [i for i in range(len(table.fields)) if i not in dropped and i != labels]
    names, wanted = [field.name for field in table.fields], [column.name for column in schema.columns]
    folded = set(map(fold, names))
    if _unnamed(names):
        # A file laid out like a headerless training file keeps its gaps: columns that were left out, or the class.
        same_layout = are_numbered([*wanted, target or ""]) and (target in names or target == f"x{len(names)}")
        by_name = same_layout and set(wanted) <= set(names) and len(free) > len(wanted)
    else:
        by_name = not (are_numbered(wanted) or table.sparse) or any(fold(name) in folded for name in wanted)
    if by_name:
        return _by_name(table, free, wanted, target, labels)
    if labels is None and len(free) == len(wanted) + 1:
        labels = next((i for i in free if names[i] == target), free[-1])
        free.remove(labels)
    if len(free) != len(wanted):
        raise InputError(
            f"{table.name} has {len(free):,} columns to match by position, but the model has {len(wanted):,} features. "
            "Give it those, in their order, and the class if there is one; or give the columns the model's names."
        )
    return free, labels


def _by_name(
    table: Table, free: list[int], wanted: list[str], target: str | None, labels: int | None
) -> tuple[list[int], int | None]:
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for i in free:
        exact.setdefault(table.fields[i].name, []).append(i)
        loose.setdefault(fold(table.fields[i].name), []).append(i)
    taken: set[int] = set()

    def take(name: str) -> int | None:
        """Columns that share a name are taken in their order."""
        candidates = exact.get(name, []) or loose.get(fold(name), [])
        found = next((i for i in candidates if i not in taken), None)
        taken.update(() if found is None else [found])
        return found

    features = []
    for name in wanted:
        if (found := take(name)) is None:
            hint = suggest(name, set(exact) - set(wanted))
            hint = hint if hint.endswith("?") else "Add it; its cells may be empty."
            raise InputError(f"{table.name} has no column {name!r}, which the model needs. {hint}")
        features.append(found)
    return features, take(target) if labels is None and target is not None else labels


def _unnamed(names: list[str]) -> bool:
    """Whether these are the names given to a file without a header, to arrays, or by pandas to a bare frame."""
    stems = [name.removeprefix("x") for name in (names[:-1] if names[1:][-1:] == ["y"] else names)]
    return stems == [str(i) for i in range(len(stems))]
