"""New rows for a trained model: a table made to fit a schema that is already fixed."""

import numpy as np

from learners.errors import InputError, suggest
from learners.schema import Schema
from orchestrator.streams.data import DataWriter, made_up
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.columns import ColumnReader, read_columns
from orchestrator.streams.tables.table import Table, fold


def write_like(table: Table, reading: Reading, writer: DataWriter) -> None:
    schema, target = reading.like, reading.like_target
    assert schema is not None
    features, labels = _match(table, reading, schema, target)
    expected = dict(zip(features, (column.categories for column in schema.columns), strict=True))
    if labels is not None:
        expected[labels] = schema.classes
    readers = {i: ColumnReader(table.fields[i], reading) for i in expected}
    for i, reader in readers.items():
        reader.expect(expected[i])
    for values, _ in read_columns(table, readers, reading):
        y = np.full(values.shape[1], -1) if labels is None else np.nan_to_num(values[-1], nan=-1)
        writer.append(values[: len(features)].T, y)
    for i, reader in readers.items():
        if unknown := reader.categories.unknown:
            table.notices.append(
                f"Column {reader.field.name!r} holds {'classes' if i == labels else 'values'} that the model never "
                f"saw, which count as missing: {', '.join(map(repr, sorted(unknown)))}{', ...' * (len(unknown) > 4)}."
            )
    writer.finish(schema, target or "class", table.notices)


def _match(table: Table, reading: Reading, schema: Schema, target: str | None) -> tuple[list[int], int | None]:
    """The position in the table of each feature, and of the class column if there is one."""
    dropped = {table.find(column, "drop") for column in reading.drop}
    labels = None if reading.target is None else table.find(reading.target, "target")
    if labels is None and table.sparse:
        labels = table.target
    free = [i for i in range(len(table.fields)) if i not in dropped and i != labels]
    names, wanted = [field.name for field in table.fields], [column.name for column in schema.columns]
    folded = set(map(fold, names))
    if _unnamed(names):
        # A file laid out like a headerless training file keeps its gaps: columns that were left out, or the class.
        same_layout = made_up([*wanted, target or ""]) and (target in names or target == f"x{len(names)}")
        by_name = same_layout and set(wanted) <= set(names) and len(free) > len(wanted)
    else:
        by_name = not (made_up(wanted) or table.sparse) or any(fold(name) in folded for name in wanted)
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
