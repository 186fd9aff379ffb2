"""Where a model's columns lie in a table: by their names, or else as they lay in its training data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from learners.errors import InputError, suggest
from orchestrator.streams.data import are_numbered
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.table import Block, Field, Table, fold

ID = 0  # in an arranged table, where the features, any times and the class follow


class Places(NamedTuple):
    features: Sequence[int]
    target: int | None = None
    id: int | None = None
    times: Sequence[int | None] = ()

    @property
    def order(self) -> list[int | None]:
        """The source of each column of an arranged table."""
        return [self.id, *self.features, *self.times, self.target]


def arranged(table: Table, reading: Reading) -> Table:
    """The table with just the id, the model's features and the class. An absent id or class has no values."""
    if table.arranged:
        return table
    places = places_in(table, reading)[0]
    fields = model_fields(reading, None if places.id is None else table.fields[places.id].name)
    for n, i in enumerate(places.order):
        if i is not None:  # the source's own field, which tells it how the column is wanted
            table.fields[i].name = fields[n].name
            fields[n] = table.fields[i]
    blocks = (picked(block, places.order) for block in table.blocks)
    return replace(table, fields=fields, blocks=blocks, arranged=True, sparse=False)


def model_fields(reading: Reading, id: str | None) -> list[Field]:
    """The fields of an arranged table. The name of an absent id is empty."""
    assert reading.like
    features = [Field(column.name) for column in reading.like.columns]
    id_name = "" if id is None else id or "id"
    times = [Field(time["name"]) for time in times_of(reading)]
    return [Field(id_name), *features, *times, Field(reading.like_target or "class")]


def times_of(reading: Reading) -> Sequence[Mapping[str, Any]]:
    """The columns of times that an arranged table has."""
    return reading.origin.times if reading.with_times else ()


def places_in(table: Table, reading: Reading) -> list[Places]:
    """The ways to take the table's columns, the likeliest first. There are several only if they have no names."""
    names = [field.name for field in table.fields]
    return [way._replace(times=_time_columns(names, way, reading)) for way in _ways(table, reading)]


def _time_columns(names: list[str], places: Places, reading: Reading) -> list[int | None]:
    """Where the times lie: by name, or as in the training data if the table has no names but that one's layout."""
    origin = reading.origin
    if _unnamed(names):
        trained = list(origin.columns or ())
        if places.target is None and origin.target is not None:
            del trained[origin.target]
        names = trained if len(trained) == len(names) else []
    found = {fold(name): i for i, name in enumerate(names)}
    return [found.get(fold(time["name"])) for time in times_of(reading)]


def _ways(table: Table, reading: Reading) -> list[Places]:
    assert reading.like
    dropped = {table.find(column, "drop") for column in reading.drop}
    target = None if reading.labels or reading.target is None else table.find(reading.target, "target")
    if target is None and table.sparse:
        target = table.target
    id = _id_column(table, reading)
    free = [i for i in range(len(table.fields)) if i not in dropped and i != target]
    names = [field.name for field in table.fields]
    wanted = [column.name for column in reading.like.columns]
    numbered = are_numbered(wanted) or table.sparse
    if not _unnamed(names) and not (numbered and set(map(fold, names)).isdisjoint(map(fold, wanted))):
        return [_by_name(table, free, wanted, reading.like_target, target)._replace(id=id)]
    without_id = [i for i in free if i != id]
    if dropped or target is not None or names[-1] == "y":  # the user or the format has told the features apart
        ways = _features_first(without_id, len(wanted), target, id) + _as_trained(names, reading)
        ways = [way for way in ways if target in (None, way.target) and dropped.isdisjoint(way.features)]
    else:
        ways = _as_trained(names, reading) + _features_first(without_id, len(wanted), None, id)
    if not reading.origin.in_order and target is None and len(free) > len(wanted):
        ways = _as_trained(names, reading)
    if not ways:
        raise _misfit(table, len(free), reading)
    return ways


def _id_column(table: Table, reading: Reading) -> int | None:
    """The position of the id column that the user names, or else of the one named as in the training data."""
    if reading.id is not None and _unnamed([field.name for field in table.fields]) and reading.id == reading.like_id:
        return None  # it lies where it did, if it is there at all
    if reading.id is not None:
        return table.find(reading.id, "id")
    names = [fold(field.name) for field in table.fields]
    if reading.like_id and fold(reading.like_id) in names:
        return names.index(fold(reading.like_id))
    return None


def _as_trained(names: list[str], reading: Reading) -> list[Places]:
    """The training data's own layout, with or without its class; or only its features and class, in their order."""
    origin = reading.origin
    width = len(names)
    if origin.columns is None:
        return _by_numbers(width, reading)
    every = list(range(len(origin.columns)))
    target = len(every) if origin.target is None else origin.target
    ways = []
    with_class = sorted({*every, target})
    without_class = [i for i in every if i != target]
    features_and_class = sorted([*origin.features, target])
    for present in with_class, without_class, features_and_class:
        if len(present) == width and not (reading.labels and target in present and origin.target is None):
            place: dict[int | None, int] = {column: n for n, column in enumerate(present)}
            ways.append(Places([place[i] for i in origin.features], place.get(target), place.get(origin.id)))
    return ways


def _by_numbers(width: int, reading: Reading) -> list[Places]:
    """The places that a model's column names show, if it lacks a layout but learned from a file without a header."""
    assert reading.like
    names = [*(column.name for column in reading.like.columns), reading.like_target or ""]
    if not (are_numbered(names) and all(name.startswith("x") for name in names)):
        return []
    *features, target = (int(name[1:]) for name in names)
    if max(features) >= width or target > width or width == len(features):
        return []
    return [Places(features, target if target < width else None)]


def _features_first(free: list[int], count: int, target: int | None, id: int | None) -> list[Places]:
    if target is None and len(free) == count + 1:
        return [Places(free[:-1], free[-1], id)]
    return [Places(free, target, id)] if len(free) == count else []


def _misfit(table: Table, width: int, reading: Reading) -> InputError:
    assert reading.like
    features = len(reading.like.columns)
    origin = reading.origin
    problem = f"{table.name} has {width:,} columns to match by position"
    if not origin.in_order and width > features:
        return InputError(f"{problem}, and this model did not keep their order. Give a header, or export it again.")
    learned = f", from a table of {len(origin.columns):,} columns" if origin.columns else ""
    return InputError(
        f"{problem}, but the model has {features:,} features{learned}. Give the columns as they were, or give a header."
    )


def _by_name(table: Table, free: list[int], wanted: list[str], target_name: str | None, target: int | None) -> Places:
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for i in free:
        exact.setdefault(table.fields[i].name, []).append(i)
        loose.setdefault(fold(table.fields[i].name), []).append(i)
    taken: set[int] = set()

    def take(name: str) -> int | None:
        """Claim the first free column of this name, so that columns that share one are taken in their order."""
        candidates = exact.get(name, []) or loose.get(fold(name), [])
        found = next((i for i in candidates if i not in taken), None)
        if found is not None:
            taken.add(found)
        return found

    features = []
    for name in wanted:
        found = take(name)
        if found is None:
            hint = suggest(name, set(exact) - set(wanted))
            hint = hint if hint.endswith("?") else "Add it; its cells may be empty."
            raise InputError(f"{table.name} has no column {name!r}, which the model needs. {hint}")
        features.append(found)
    if target is None and target_name is not None:
        target = take(target_name)
    return Places(features, target)


def _unnamed(names: list[str]) -> bool:
    """Whether these are the names given to a file without a header, to arrays, or by pandas to a bare frame."""
    if len(names) > 1 and names[-1] == "y":
        names = names[:-1]
    stems = [name.removeprefix("x") for name in names]
    return stems == [str(i) for i in range(len(stems))]


def picked(block: Block, order: list[int | None]) -> Block:
    """The block's columns in this order. None gives one without values."""
    absent = pa.nulls(len(block.positions), pa.string())
    matrix = None if block.matrix is None else block.matrix[[i or 0 for i in order]]
    return Block([absent if i is None else block.columns[i] for i in order], block.positions, matrix)
