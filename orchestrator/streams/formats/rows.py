"""The rows of a text table, a chunk at a time.

pyarrow parses any chunk in which each line is one plain row. Other chunks go through the format's own parser, which
knows the whole syntax and can name the line at fault.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from orchestrator.streams.formats.text import TextFile
from orchestrator.streams.tables.table import Block, Field, table_rows

CHUNK = 1 << 22  # characters

ParsedRow = tuple[int, Sequence[str | None]]  # a line number and the cells of the row that starts there


class Syntax(ABC):
    """How a format writes its rows."""

    null: str  # the cell that always means missing
    decimal = "."
    numeric: frozenset[int] = frozenset()  # the columns that hold only numbers in the first rows

    def __init__(self, file: TextFile) -> None:
        self.file = file
        self.width = 0

    def chunk(self) -> str:
        """The next lines, up to the end of a row."""
        return self.file.read(min(8, 1 + self.width // 2_000) * CHUNK)  # each chunk costs some work for each column

    @abstractmethod
    def cleaned(self, text: str) -> list[str] | None:
        """The lines without comments, and empty where they hold no row; None if that would change nothing."""

    def quick(self, text: str, positions: Sequence[int], fields: list[Field]) -> Iterable[Block] | None:
        """The blocks of lines that each hold one row, unless they need `records`."""
        columns = _parse_plain(self, text, len(positions), fields)
        return [Block(columns, positions)] if columns else None

    @abstractmethod
    def plain(self, text: str) -> pyarrow.csv.ParseOptions | None:
        """The options with which pyarrow would read these lines rightly, if there are any."""

    @abstractmethod
    def records(self, text: str, line: int) -> Iterator[ParsedRow]:
        """The rows in `text`, which starts at `line`."""

    def cells(self, line: str) -> Sequence[str | None]:
        """The cells of one row, or none for a comment."""
        _, cells = next(self.records(line, 0), (0, []))
        return cells

    def advice(self, line: int) -> str:
        """A further remedy for a row of the wrong width."""
        return ""


def read_blocks(syntax: Syntax, fields: list[Field], limit: int | None) -> Iterator[Block]:
    """The blocks of the rest of the file. Faults beyond the first `limit` rows go unnoticed."""
    rows = 0
    syntax.width = len(fields)
    while True:
        line = syntax.file.line
        text = syntax.chunk()
        if not text:
            return
        positions: Sequence[int] = range(line, syntax.file.line)
        bare = text
        lines = syntax.cleaned(text)
        if lines is not None:
            positions = list(compress(positions, lines))
            bare = "\n".join([*filter(None, lines), ""])
        blocks = syntax.quick(bare, positions, fields) if bare else None
        if blocks is not None:
            rows += len(positions)
            yield from blocks
            continue
        records = islice(syntax.records(text, line), None if limit is None else limit - rows)
        while batch := list(islice(records, table_rows(len(fields)))):
            rows += len(batch)
            cells = [_fit(record, len(fields), syntax) for record in batch]
            yield Block(_to_columns(cells, fields, syntax.decimal), [line for line, _ in batch])


def _parse_plain(syntax: Syntax, text: str, lines: int, fields: list[Field]) -> list[pa.Array] | None:
    options = syntax.plain(text)
    if options is None:
        return None
    first_line_separators = text.count(options.delimiter, 0, text.find("\n"))
    if first_line_separators > 2 * len(fields) + 100 or _stray_quotes(text, options):
        return None
    content = text.encode()
    piece = max(1 << 19, min(len(content), 1_000 * len(content) // lines))  # for each of pyarrow's threads
    typed = {f"f{i}": _parsed_type(field, i in syntax.numeric) for i, field in enumerate(fields)}
    for types in typed, dict.fromkeys(typed, pa.string()):
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=piece),
                options,
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    null_values=[syntax.null, ""],
                    strings_can_be_null=True,
                    decimal_point=syntax.decimal,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            continue
        spare = table.columns[len(fields) :]  # separators at the ends of lines
        if table.num_rows != lines or table.num_columns < len(fields) or any(c.null_count < lines for c in spare):
            return None
        return [column.combine_chunks() for column in table.columns[: len(fields)]]
    return None


def _parsed_type(field: Field, numeric: bool) -> pa.DataType:
    if field.kind == "nominal" and not (field.categories and all(len(name) == 1 for name in field.categories)):
        return pa.dictionary(pa.int32(), pa.string())  # single letters are quicker to look up than to hash
    return pa.float64() if field.kind == "number" or (numeric and not field.kind) else pa.string()


def _stray_quotes(text: str, options: pyarrow.csv.ParseOptions) -> bool:
    """Whether a quote is left open or has text after it, which pyarrow would let pass."""
    if not options.quote_char or options.quote_char not in text:
        return False
    quote = options.quote_char
    ends = f"\\x{ord(options.delimiter):02x}\\n"
    cell = f"(?:{quote}[^{quote}]*{quote})+|[^{quote}{ends}][^{ends}]*|"
    return not pc.match_substring_regex(pa.scalar(text), f"^(?:(?:{cell})[{ends}])*$").as_py()


def _to_columns(rows: list[Sequence[str | None]], fields: list[Field], decimal: str) -> list[pa.Array]:
    """Turn rows into columns. Numeric ones are converted in one go where they can be, which makes wide tables quick."""
    cells = list(zip(*rows, strict=True))
    numeric = [i for i, field in enumerate(fields) if field.kind == "number" and decimal == "."]
    joined = pa.array(list(chain.from_iterable(cells[i] for i in numeric)), pa.string())
    with suppress(pa.ArrowInvalid):
        joined = joined.cast(pa.float64())
    done = {i: joined.slice(n * len(rows), len(rows)) for n, i in enumerate(numeric)}
    return [done[i] if i in done else pa.array(column, pa.string()) for i, column in enumerate(cells)]


def _fit(record: ParsedRow, width: int, syntax: Syntax) -> Sequence[str | None]:
    line, cells = record
    if len(cells) == width:
        return cells
    if len(cells) < width or any(cell is None or cell.strip() for cell in cells[width:]):
        shown = ", ".join("?" if cell is None else cell for cell in cells)
        raise syntax.file.error(
            line,
            f"expected {width} values but found {len(cells)}: {shown[:80]!r}. "
            "Correct or remove the line; a value that holds the separator needs quotes." + syntax.advice(line),
        )
    return cells[:width]
