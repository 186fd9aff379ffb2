"""Delimited text: CSV and its relatives."""

import csv
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice, takewhile
from typing import Any

import pyarrow.csv

from learners.errors import InputError
from orchestrator.streams.formats import layout
from orchestrator.streams.formats.rows import Syntax, read_blocks
from orchestrator.streams.formats.text import TextFile
from orchestrator.streams.limits import MAX_FEATURES, MAX_LINE, check_shape
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.categories import tidy
from orchestrator.streams.tables.numbers import guess_decimal, joined_codes
from orchestrator.streams.tables.table import Field, Table

SEPARATORS = "\t;|, "  # in order of preference
_SAMPLE_CHARACTERS = 1 << 20
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 50_000
LINES_IN_A_CELL = 1_000
_AHEAD = 1 << 16  # characters read ahead, so that the last chunk is known as such and holds any footer whole
_DIGITS = re.compile(r"-?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?")
_SURE = "(grand |sub-? ?)?total(s|e|es|t)?|totaal|summe|gesamt(summe)?|somme|suma"
TOTALS = re.compile(rf"(?i)(?:(?P<sure>{_SURE})|sum|average|mean|count):?")


@contextmanager
def long_cells() -> Iterator[None]:
    """Let `csv` read a cell as long as a line. Its limit is the whole process's, so it is put back afterwards."""
    earlier_limit = csv.field_size_limit(MAX_LINE)
    try:
        yield
    finally:
        csv.field_size_limit(earlier_limit)


@contextmanager
def delimited_table(file: TextFile, reading: Reading) -> Iterator[Table]:
    with long_cells():
        above = skip_lines(file, reading.skip)
        line = file.read()
        separator = announced_separator(line)
        if not separator:
            file.unread(line)
        first = file.line
        sample = file.read(_SAMPLE_CHARACTERS)
        refuse_other_text(sample, file.name)
        top = sample.lstrip("\n").partition("\n")[0]
        if len(top) > MAX_FEATURES:  # before the costly search for a separator
            separators = max(map(top.count, "\t;|,")) or len(top.split())
            check_shape(file.name, separators - 1)
        syntax, rows = _likeliest_syntax(file, sample, first, reading.separator or separator or SEPARATORS, reading)
        names, header, start = layout.find_table(rows, file, reading)
        data_rows = [cells for line, cells in rows if line >= start]
        *left_out, rest = sample.split("\n", start - first)
        above += [line for number, line in enumerate(left_out, first) if number != header]
        file.unread(rest)
        decimal = reading.decimal or guess_decimal(cell for cells in data_rows for cell in cells)
        if not decimal and reading.decimal_comma:
            decimal = ","
        if decimal == "," and not reading.decimal:
            file.notices.append("Commas in numbers are read as decimal marks (set decimal to change this).")
        syntax.decimal = decimal or "."
        syntax.footer = reading.footer
        if not reading.date_format and reading.missing is None:
            columns = enumerate(zip(*data_rows[:3], strict=False))
            syntax.numeric = frozenset(i for i, cells in columns if all(map(_DIGITS.fullmatch, cells)))
        if header:
            syntax.header = sample.split("\n", header - first + 1)[header - first]
        file.detected |= {"separator": syntax.separator, "header": bool(header), "decimal": syntax.decimal}
        if syntax.single_quotes:
            file.detected["quote"] = "'"
        syntax.dialect["above"] = [line for line in above if line.strip()][-_SAMPLE_ROWS:]
        body = [cells for cells in data_rows if len(cells) >= len(names)]
        fields = [Field(tidy(name), joined=joined_codes(row[i] for row in body)) for i, name in enumerate(names)]
        blocks = read_blocks(syntax, fields, reading.limit)
        yield Table(file.name, fields, blocks, file.notices, file.detected, decimal=decimal, dialect=syntax.dialect)


def _likeliest_syntax(
    file: TextFile, sample: str, first_line: int, separators: str, reading: Reading
) -> tuple["Delimited", list[layout.NumberedRow]]:
    """The syntax under which the sample looks most like a table, and the rows that it gives."""
    syntaxes = [Delimited(file, separator) for separator in separators]
    for syntax in syntaxes:
        if reading.quote:
            syntax.single_quotes = reading.quote == "'"
        else:
            syntax.single_quotes = syntax.has_single_quotes(sample)
    samples = {syntax: syntax.sample(sample, first_line) for syntax in syntaxes}
    best = max(syntaxes, key=lambda syntax: layout.plausibility(samples[syntax], syntax.separator))
    return best, samples[best]


class Delimited(Syntax):
    null = ""
    footer: int | None = None
    header = ""  # as it is written
    single_quotes = False  # whether those enclose cells too

    def __init__(self, file: TextFile, separator: str) -> None:
        super().__init__(file)
        self.separator = separator
        escaped = re.escape(separator)
        self._filler = f' \t"{separator}'
        self._tail = sys.maxsize  # the first of the file's last few lines, once they are known
        self._empty_row = re.compile(rf'\n[ \t"{escaped}]*+\n')
        self._space_after_quote = re.compile(rf'" +(?=[{escaped}\n])')
        starts = rf"(?<![^{escaped}\n]) *+"
        ends = rf" *(?![^{escaped}\n])"
        self._quoted = re.compile(rf"""{starts}(?:"(?:[^"]|"")*+"|'((?:[^'\\\n]|''|\\.?)*+)'(?={ends}))""")
        cell = rf' *+(?:"(?:[^"]|"")*+" *|(?!")[^{escaped}]*+)'
        unclosed = r' *+"(?:[^"]|"")*+'
        self._open = re.compile(f"(?:{cell}{escaped})*+{unclosed}")
        self.dialect: dict[str, Any] = {"multiline": False, "below": []}

    def chunk(self) -> str:
        lines = [super().chunk()]
        quotes = lines[0].count('"') if '"' in lines[0] else 0
        while quotes % 2 and len(lines) < LINES_IN_A_CELL:
            lines.append(self.file.read())
            quotes += lines[-1].count('"')
        ahead = self.file.read(_AHEAD)
        beyond = self.file.read()
        if beyond:
            self.file.unread(ahead + beyond)
        text = "".join(lines) if beyond else "".join([*lines, ahead])
        repeated = f"\n{self.header}\n"
        if self.header and repeated in "\n" + text and self._names_only():
            self.file.note("The header occurs again among the rows, and is left out there.")
            text = ("\n" + text).replace(repeated, "\n\n").replace(repeated, "\n\n")[1:]
        return self.plainly(text if beyond else self._without_footer(text))

    def plainly(self, text: str) -> str:
        """The text as `records` takes it: with double quotes only, and with one space for each run that separates."""
        if self.separator == " ":
            text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
        return self._quoted.sub(_double_quoted, text) if self.single_quotes and "'" in text else text

    def cells(self, line: str) -> list[str]:
        text = self.plainly(line)
        if '"' not in text:
            return [cell.lstrip(" ") for cell in text.split(self.separator)]
        empty_cells = [""] * (1 + text.count(self.separator))
        _, cells = next(self.records(text + "\n", 0), (0, empty_cells))
        return cells

    def is_open(self, text: str) -> bool:
        """Whether the text ends within a quoted cell."""
        return '"' in text and self._open.fullmatch(self.plainly(text)) is not None

    def has_single_quotes(self, text: str) -> bool:
        """Whether some cell stands wholly in single quotes."""
        return "'" in text and any(match[1] is not None for match in self._quoted.finditer(text))

    def cleaned(self, text: str) -> list[str] | None:
        if not self._empty_row.search("\n" + text):
            return None
        return [line if line.strip(self._filler) else "" for line in text.split("\n")[:-1]]

    def advice(self, line: int) -> str:
        if line < self._tail:
            return ""
        return " For notes below the table, set footer to the number of their lines."

    def _names_only(self) -> bool:
        """Whether the header could not also be a row of data."""
        return bool(re.search(r"[^\W\d]", self.header))

    def _without_footer(self, text: str) -> str:
        """The last lines of the file, with those below the table made empty."""
        lines = text.split("\n")
        from_the_end = (i for i in reversed(range(len(lines))) if lines[i].strip(self._filler))
        filled = list(islice(from_the_end, 100))
        first = self.file.line - len(lines) + 1
        self._tail = first + min(filled[:5], default=0)
        below = filled[: self.footer or 0]
        if self.footer is None:
            below = list(takewhile(lambda i: self._is_total(lines[i], text), filled[:-1]))
        for i in below:
            if self.footer is None:
                self.file.note(f"Line {first + i} looks like totals, and is left out (set footer = 0 to keep it).")
            self.dialect["below"].append(lines[i])
            lines[i] = ""
        return "\n".join(lines)

    def _is_total(self, line: str, text: str) -> bool:
        """Whether a line starts with a word for totals that is no value elsewhere."""
        word = word_for_totals([cell.strip(self._filler) for cell in line.split(self.separator)])
        return word is not None and text.count(word) == 1

    def plain(self, text: str) -> pyarrow.csv.ParseOptions | None:
        if '"' in text and self.separator != " " and ' "' in text:
            return None
        return pyarrow.csv.ParseOptions(delimiter=self.separator)

    def records(self, text: str, line: int) -> Iterator[layout.NumberedRow]:
        lines = io.StringIO(self._space_after_quote.sub('"', text))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        start = line
        try:
            for cells in reader:
                if "".join(cells).strip():
                    if line + reader.line_num > start + 1:
                        self.dialect["multiline"] = True
                    yield start, cells
                start = line + reader.line_num
        except csv.Error:
            raise self.file.error(
                start, 'a quote is not closed, or text follows it. Correct the line; inside quotes write " as "".'
            ) from None

    def sample(self, text: str, line: int) -> list[layout.NumberedRow]:
        """The first rows, with their cells trimmed. Quotes are ignored if they fail before the third row."""
        rows: list[layout.NumberedRow] = []
        for attempt in text, text.replace('"', ""):
            rows = []
            cells = 0
            with suppress(InputError):
                for number, row in islice(self.records(self.plainly(attempt), line), _SAMPLE_ROWS):
                    rows.append((number, [cell.strip() for cell in row]))
                    cells += len(row)
                    if cells > _SAMPLE_CELLS and len(rows) >= 10:
                        break
                return rows
            if len(rows) >= 3:
                break
        return rows


def skip_lines(file: TextFile, count: int | None) -> list[str]:
    lines = [file.read() for _ in range(count or 0)]
    if not all(lines):
        raise InputError(f"{file.name} has fewer than {count} lines. Lower skip.")
    return [line.rstrip("\n") for line in lines]


def announced_separator(line: str) -> str | None:
    """The separator that a line such as 'sep=;' names, as Excel writes it above a table."""
    match = re.fullmatch(r'"?sep=([\t;|, :])"?\n?', line, re.IGNORECASE)
    return match[1] if match else None


def word_for_totals(cells: list[str]) -> str | None:
    """A row's first word, if that marks totals. 'Average' may be a rare category, so it needs an empty last cell."""
    match = TOTALS.fullmatch(next(filter(None, cells), ""))
    return match[0] if match and (match["sure"] or not cells[-1]) else None


def _double_quoted(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[0]
    text = re.sub(r"['\\]'", "'", match[1])
    return '"' + text.replace('"', '""') + '"'


def refuse_other_text(sample: str, path: str) -> None:
    if not sample.strip():
        raise InputError(f"{path} is empty. Check that it was written in full.")
    signs = {
        "JSON": r'\s*(\[\s*)?\{\s*"',
        "a web page or XML": r"(?i)\s*<(!doctype|html|\?xml)",
        "a Git LFS pointer": r"version https://git-lfs",
    }
    for name, sign in signs.items():
        if re.match(sign, sample):
            raise InputError(f"{path} looks like {name}, which cannot be read. Give a table as CSV or ARFF.")
