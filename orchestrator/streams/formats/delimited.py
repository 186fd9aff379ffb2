"""Delimited text: CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import pyarrow.csv

from learners.errors import InputError
from orchestrator.streams.formats import layout
from orchestrator.streams.formats.rows import Syntax, read_blocks
from orchestrator.streams.formats.text import MAX_LINE, TextFile, open_text
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.categories import tidy
from orchestrator.streams.tables.numbers import guess_decimal
from orchestrator.streams.tables.table import Field, Table

_SEPARATORS = "\t;|, "  # in order of preference
_SAMPLE_CHARACTERS, _SAMPLE_ROWS, _SAMPLE_CELLS = 1 << 20, 200, 50_000
_LINES_IN_A_CELL = 1_000


@contextmanager
def open_delimited(path: Path, reading: Reading) -> Iterator[Table]:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    with open_text(path, reading.encoding) as file:
        for _ in range(reading.skip or 0):
            if not file.read():
                raise InputError(f"{path} has fewer than {reading.skip} lines. Lower skip.")
        separator = _announced_separator(file)
        first, sample = file.line, file.read(_SAMPLE_CHARACTERS)
        _refuse_other_text(sample, path)
        syntaxes = [_Delimited(file, candidate) for candidate in reading.separator or separator or _SEPARATORS]
        samples = {syntax: syntax.sample(sample, first) for syntax in syntaxes}
        syntax = max(syntaxes, key=lambda syntax: layout.plausibility(samples[syntax], syntax.separator))
        names, start = layout.find_table(samples[syntax], file, reading)
        file.unread(sample.split("\n", start - first)[-1])
        decimal = reading.decimal or guess_decimal(c for line, cells in samples[syntax] if line >= start for c in cells)
        if decimal == "," and not reading.decimal:
            file.notices.append("Commas in numbers are read as decimal marks (set decimal to change this).")
        syntax.decimal = decimal or "."
        fields = [Field(tidy(name)) for name in names]
        blocks = read_blocks(syntax, fields, reading.limit)
        yield Table(file.name, fields, blocks, file.notices, decimal=decimal)


class _Delimited(Syntax):
    null = ""

    def __init__(self, file: TextFile, separator: str) -> None:
        super().__init__(file)
        self.separator = separator
        escaped = re.escape(separator)
        self._empty_row = re.compile(rf'\n[\s"{escaped}]*?\n')
        self._space_after_quote = re.compile(rf'" +(?=[{escaped}\n])')

    def chunk(self) -> str:
        lines = [super().chunk()]
        quotes = lines[0].count('"') if '"' in lines[0] else 0
        while quotes % 2 and len(lines) < _LINES_IN_A_CELL:
            lines.append(self.file.read())
            quotes += lines[-1].count('"')
        return self._single_spaced("".join(lines))

    def plain(self, text: str) -> pyarrow.csv.ParseOptions | None:
        if '"' in text and (text.count('"') % 2 or (self.separator != " " and ' "' in text)):
            return None
        return None if self._empty_row.search("\n" + text) else pyarrow.csv.ParseOptions(delimiter=self.separator)

    def records(self, text: str, line: int) -> Iterator[layout.Row]:
        lines = io.StringIO(self._space_after_quote.sub('"', text))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        start = line
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield start, cells
                start = line + reader.line_num
        except csv.Error:
            raise self.file.error(
                start, 'a quote is not closed, or text follows it. Correct the line; inside quotes write " as "".'
            ) from None

    def sample(self, text: str, line: int) -> list[layout.Row]:
        """The first rows, with their cells trimmed. Quotes are ignored if they fail before the third row."""
        rows: list[layout.Row] = []
        for attempt in text, text.replace('"', ""):
            rows, cells = [], 0
            with suppress(InputError):
                for number, row in islice(self.records(self._single_spaced(attempt), line), _SAMPLE_ROWS):
                    rows.append((number, [cell.strip() for cell in row]))
                    cells += len(row)
                    if cells > _SAMPLE_CELLS and len(rows) >= 10:
                        break
                return rows
            if len(rows) >= 3:
                break
        return rows

    def _single_spaced(self, text: str) -> str:
        return "\n".join(" ".join(line.split()) for line in text.split("\n")) if self.separator == " " else text


def _announced_separator(file: TextFile) -> str | None:
    """Excel's way to name the separator: a first line such as 'sep=;'."""
    line = file.read()
    if match := re.fullmatch(r'"?sep=([\t;|, :])"?\n', line, re.IGNORECASE):
        return match[1]
    file.unread(line + file.read(_SAMPLE_CHARACTERS))
    return None


def _refuse_other_text(sample: str, path: Path) -> None:
    if not sample.strip():
        raise InputError(f"{path} is empty. Check that it was written in full.")
    signs = {
        "LIBSVM data": r"\S+( +\d+:[-+.\deE]+){2,} *\n",
        "JSON": r'\s*(\[\s*)?\{\s*"',
        "a web page or XML": r"(?i)\s*<(!doctype|html|\?xml)",
        "a Git LFS pointer": r"version https://git-lfs",
    }
    for name, sign in signs.items():
        if re.match(sign, sample):
            raise InputError(f"{path} looks like {name}, which cannot be read. Give a table as CSV or ARFF.")
