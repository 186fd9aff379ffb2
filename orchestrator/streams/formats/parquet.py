"""Parquet, whose columns have types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from orchestrator.streams.formats.text import blaming, starts_with
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.table import Block, Field, Kind, Table, table_rows

_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def recognises(path: Path, reading: Reading) -> bool:
    return starts_with(path, b"PAR1\x15", b"PAR1\x19")


@contextmanager
def open_parquet(path: Path, reading: Reading) -> Iterator[Table]:
    import pyarrow.parquet

    with blaming(str(path)):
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
    notices, kept = [], []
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
        yield Table(str(path), fields, blocks, notices, unit="row", rows=file.metadata.num_rows)


def add_partition(table: Table, partition: Sequence[tuple[str, str | None]]) -> None:
    """The columns that the names of a part's folders hold come first, so that its own last one stays the target."""
    added = {name: value for name, value in partition if all(field.name != name for field in table.fields)}

    def widened(block: Block) -> Block:
        cells = [pa.repeat(pa.scalar(value, pa.string()), len(block.positions)) for value in added.values()]
        return Block([*cells, *block.columns], block.positions)

    if added:
        table.fields, table.blocks = [*map(Field, added), *table.fields], map(widened, table.blocks)
        table.notices.append(f"The rows are in the order of their folders, by {', then '.join(map(repr, added))}.")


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
    with blaming(name):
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
