"""Parquet, whose columns have types."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from orchestrator.streams.formats.layout import TARGET_NAMES
from orchestrator.streams.formats.text import reporting_damage, starts_with
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.dates import looks_like_date
from orchestrator.streams.tables.table import Block, Field, Kind, Table, fold, table_rows

# The names of partitions that order the rows, and so are no classes.
_PERIOD = re.compile(r"(?i)(^|_)(year|quarter|month|week|day|date|hour|minute|time|timestamp|dt|ds|batch|part|chunk)$")
_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def recognises(path: Path, reading: Reading) -> bool:
    return starts_with(path, b"PAR1\x15", b"PAR1\x19")


@contextmanager
def open_parquet(path: Path, reading: Reading) -> Iterator[Table]:
    import pyarrow.parquet

    with reporting_damage(str(path)):
        file = pyarrow.parquet.ParquetFile(
            path,
            buffer_size=1 << 16,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # nanoseconds reach only the years 1678 to 2262
        )
        schema = file.schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        columns = [(field.name, _plain(field.type)) for field in schema]
    notices = []
    kept = []
    for i, (name, kind) in enumerate(columns):
        if name in index:  # pandas stores it last, where it would be taken for the class
            notices.append(f"Column {name!r} is left out: it is the index of a pandas frame.")
        elif types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
            notices.append(f"Column {name!r} is left out: it holds {kind}, not one plain value in each row.")
        else:
            kept.append(i)
    with file:
        fields = [Field(columns[i][0], _kind(columns[i][1])) for i in kept]
        blocks = _blocks(file, dict(zip(kept, fields, strict=True)), str(path))
        table = Table(str(path), fields, blocks, notices, unit="row", rows=file.metadata.num_rows)
        of_frame = [column.get("name") for column in (schema.pandas_metadata or {}).get("columns", [])]
        table.written_last = next((name for name in reversed(of_frame) if name and name not in index), None)
        yield table


def add_partition(table: Table, partition: Sequence[tuple[str, str | None]], dropped: Sequence[str | int]) -> None:
    """Put the columns that the names of a part's folders hold first in its table. One may well be the class."""
    added = {name: value for name, value in partition if all(field.name != name for field in table.fields)}

    def widened(block: Block) -> Block:
        cells = [pa.repeat(pa.scalar(value, pa.string()), len(block.positions)) for value in added.values()]
        return Block([*cells, *block.columns], block.positions)

    if not added:
        return
    table.fields = [*map(Field, added), *table.fields]
    table.blocks = map(widened, table.blocks)
    table.notices.append(f"The rows are in the order of their folders, by {', then '.join(map(repr, added))}.")
    _find_target(table, {name: value for name, value in added.items() if name not in dropped})


def _find_target(table: Table, partition: dict[str, str | None]) -> None:
    """Take a partition for the target if it may be that of the classes. Otherwise the last column stays the target."""
    last = table.fields[-1].name
    names = [field.name for field in table.fields]
    if fold(last) in TARGET_NAMES:
        return
    classes = [name for name in partition if fold(name) in TARGET_NAMES]
    if classes:
        table.target = names.index(classes[0])
        table.notices.append(f"With {classes[0]!r} as the target, the classes come one after another, unlike in life.")
        return
    others = [name for name, value in partition.items() if not (_PERIOD.search(name) or looks_like_date(value or ""))]
    suspects = others if len(others) == 1 else [name for name in others if name == table.written_last]
    if suspects:
        table.doubt = (
            f"the class could be {suspects[0]!r}, by which the folder is partitioned, or the last column, {last!r}. "
            "Set target to the right one."
        )
    elif others:
        table.notices.append(f"Unless target is set, it is the last column, {last!r}, and none of the folders'.")


def _plain(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if types.is_dictionary(kind) else kind


def _kind(kind: pa.DataType) -> Kind | None:
    if types.is_timestamp(kind) or types.is_date(kind):
        return "date"
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_temporal(kind):
        return "number"
    return "nominal" if types.is_boolean(kind) else None


def _blocks(file: Any, kept: dict[int, Field], name: str) -> Iterator[Block]:
    row = 0
    with reporting_damage(name):
        for batch in file.iter_batches(table_rows(len(file.schema_arrow))):
            yield Block([_cells(batch.column(i), field) for i, field in kept.items()], range(row, row + len(batch)))
            row += len(batch)


def _cells(array: pa.Array, field: Field) -> pa.Array:
    array.validate(full=True)
    if field.text and _kind(array.type):
        return array.cast(pa.string())
    if types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    if types.is_temporal(array.type):
        ticks = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
        return pc.divide(ticks.cast(pa.float64(), safe=False), float(_PER_DAY[array.type.unit]))
    if types.is_decimal(array.type):
        array = array.cast(pa.string())  # through text, so that 0.1 becomes the float that 0.1 names
    elif _kind(array.type) != "number":
        try:
            return array.cast(pa.string())
        except pa.ArrowInvalid:
            return pa.array([cell and cell.hex() for cell in array.to_pylist()], pa.string())
    return array.cast(pa.float64(), safe=False)
