"""ARFF, the format of Weka and MOA, with dense or sparse rows; and KEEL's dialect of it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from learners.errors import InputError, suggest
from orchestrator.streams.formats.rows import ParsedRow, Syntax, read_blocks
from orchestrator.streams.formats.sparse import Entries
from orchestrator.streams.formats.text import TextFile, open_text
from orchestrator.streams.limits import check_shape
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.dates import MILLISECONDS
from orchestrator.streams.tables.table import Block, Field, Table, fold, table_rows

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_VALUE = rf"""({_QUOTED}|(?!['"])[^,\t]*+)"""
_CELL = re.compile(rf"\s*+{_VALUE} *(\s*,|\t|$)")
_ENTRY = re.compile(rf"\s*+(\d{{1,99}})\s++{_VALUE}\s*(,|$)")
_PLAIN_ENTRY = r"""[0-9]{1,9} (?:[^\s,'"{}\\]+|'[^,'?\\]+')"""
_PLAIN_SPARSE = rf"^\{{ *(?:{_PLAIN_ENTRY}(?:, ?{_PLAIN_ENTRY})*)? *\}},?$"
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_ATTRIBUTE = re.compile(rf"@attribute\s*({_QUOTED}|[^\s{{]++)\s*(\S.*)", re.IGNORECASE)
_ROLE = re.compile(r"@(input|output)s?\s+(.*)", re.IGNORECASE)  # KEEL's
_NULL = re.compile(r"(?im)(?<![^\s,])<null>(?![^\s,])")  # and its missing value
_UNLABELLED = ("unlabeled", "Unlabeled", "UNLABELED")  # and the class of a row without one
_TOKEN = re.compile(rf"""{_QUOTED}|[^\s,'"]+""")
_TOKENS = re.compile(rf"[\s,]*+(?:(?:{_TOKEN.pattern})(?:[\s,]++|$))*+")
_EMPTY_LINE = re.compile("\n\n")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_TYPES = ("numeric", "real", "integer", "string", "date")
# The letters of Java's date patterns: what a run of one, two, three, and four or more of each stands for.
_JAVA_DATES = {
    **{"y": ("%Y", "%y", "%Y"), "M": ("%m", "%m", "%b", "%B"), "E": ("%a", "%a", "%a", "%A")},
    **{"d": ("%d",), "D": ("%j",), "H": ("%H",), "h": ("%I",), "m": ("%M",), "s": ("%S",), "S": (MILLISECONDS,)},
    **{"a": ("%p",), "Z": ("%z",), "X": ("%z",), "z": ("%Z",)},
}


def recognises(path: Path, reading: Reading) -> bool:
    with open_text(path, reading.text_encoding) as file:
        return any(re.match(r"(?i)@(relation|attribute)\s", text) for _, text in islice(_statements(file), 5))


@contextmanager
def open_arff(path: Path, reading: Reading) -> Iterator[Table]:
    with open_text(path, reading.text_encoding, reading.growing) as file:
        fields, roles = read_header(file)
        blocks = read_blocks(_Arff(file, fields), fields, reading.limit)
        table = Table(file.name, fields, blocks, file.notices, file.detected)
        _assign_roles(table, roles)
        yield table


def syntax_of(file: TextFile, fields: list[Field]) -> Syntax:
    """The syntax of ARFF rows with these columns."""
    return _Arff(file, fields)


def _assign_roles(table: Table, roles: dict[str, list[str]]) -> None:
    """Set the table's targets and unused columns from the header.

    MEKA's -C counts the labels from the start, or if negative from the end. KEEL names its columns' roles.
    """
    places = {fold(field.name): i for i, field in enumerate(table.fields)}
    count = int(roles.get("-C", ["0"])[0])
    every = range(len(table.fields))
    targets = list(every[:count] if count >= 0 else every[count:])
    for name in roles.get("output", ()):
        if fold(name) not in places:
            raise InputError(f"{table.name}: @outputs names {name!r}, which is no attribute. {suggest(name, places)}")
        targets.append(places[fold(name)])
    if len(targets) > 1:
        table.targets = tuple(targets)
    elif targets:
        table.target = targets[0]
    if "output" in roles or "input" in roles:
        table.fields[table.target].no_label = _UNLABELLED
    inputs = [places.get(fold(name)) for name in roles.get("input", ())]
    if inputs and None not in inputs:  # some files misspell them
        used = {*inputs, *(targets or every[-1:])}
        table.unused = tuple(sorted(set(every) - used))


def _zero_of(field: Field) -> str | None:
    """The value that a sparse row leaves out: 0, or a nominal's first. The text that zero stands for is unknown."""
    if field.categories:
        return field.categories[0]
    return "0" if field.kind == "number" else None


class _Arff(Syntax):
    null = "?"

    def __init__(self, file: TextFile, fields: list[Field]) -> None:
        super().__init__(file)
        self.width = len(fields)
        self._zeros = [_zero_of(field) for field in fields]
        self._numeric = np.array([field.kind == "number" for field in fields])
        self._has_null = not any(field.text or "<null>" in (field.categories or ()) for field in fields)

    def chunk(self) -> str:
        return self._with_nulls(super().chunk())

    def cells(self, line: str) -> Sequence[str | None]:
        return super().cells(self._with_nulls(line))

    def _with_nulls(self, text: str) -> str:
        return _NULL.sub("?", text) if self._has_null and "<" in text else text

    def cleaned(self, text: str) -> list[str] | None:
        if "%" in text or text.startswith("\n") or _EMPTY_LINE.search(text):
            return list(map(_without_comment, text.split("\n")[:-1]))
        return None

    def quick(self, text: str, positions: Sequence[int], fields: list[Field]) -> Iterable[Block] | None:
        if not text.startswith("{"):
            return super().quick(text, positions, fields)
        lines = pa.array(text.split("\n")[:-1], pa.string())
        if pc.match_substring_regex(lines, _PLAIN_SPARSE).false_count:
            return None
        bodies = pc.ascii_trim(pc.ascii_rtrim(lines, ","), "{ }")
        pairs = pc.split_pattern(bodies, ",")
        entries = Entries.of(pa.ListArray.from_arrays(pairs.offsets, pc.ascii_ltrim(pairs.values, " ")), " ")
        if entries.columns.max(initial=0) >= len(fields) or entries.first_repeat() is not None:
            return None
        values = pc.if_else(pc.equal(entries.values, "?"), None, entries.values)
        values = pc.ascii_trim(values, "'")
        numeric = self._numeric & [field.kind == "number" for field in fields]
        try:
            numbers = pc.if_else(numeric[entries.columns], values, None).cast(pa.float64())
        except pa.ArrowInvalid:
            return None
        return self._filled(entries._replace(values=values), numbers.to_numpy(zero_copy_only=False), numeric, positions)

    def _filled(
        self, entries: Entries, numbers: np.ndarray, numeric: np.ndarray, positions: Sequence[int]
    ) -> Iterator[Block]:
        """Write sparse rows out in full. A column of text is first noted as positions in one list of all the texts."""
        text_columns = np.flatnonzero(~numeric)
        texts = pa.concat_arrays([entries.values, pa.array([self._zeros[i] for i in text_columns], pa.string())])
        cells = np.where(numeric[entries.columns], numbers, np.arange(len(numbers)))
        step = table_rows(len(numeric))
        for start in range(0, len(positions), step):
            part = slice(*np.searchsorted(entries.rows, [start, start + step]))
            matrix = np.zeros((len(numeric), len(positions[start : start + step])))
            matrix[text_columns] = len(numbers) + np.arange(len(text_columns))[:, None]
            matrix[entries.columns[part], entries.rows[part] - start] = cells[part]
            columns = [None] * len(numeric)
            for i in text_columns:
                columns[i] = texts.take(matrix[i].astype(int))
            yield Block(columns, positions[start : start + step], matrix)

    def plain(self, text: str) -> pyarrow.csv.ParseOptions | None:
        quotes = [quote for quote in "'\"" if quote in text]
        if len(quotes) > 1 or any(mark in text for mark in "{\\\t"):
            return None
        if "," not in text and not quotes and self.width > 1:
            ragged = text.startswith(" ") or any(gap in text for gap in ("  ", " \n", "\n "))
            return None if ragged else pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False)
        if any(f" {quote}" in text or f"{quote}?" in text or 2 * quote in text for quote in quotes):
            return None
        return pyarrow.csv.ParseOptions(quote_char=quotes[0] if quotes else False, double_quote=False)

    def records(self, text: str, line: int) -> Iterator[ParsedRow]:
        for number, row in enumerate(map(_without_comment, text.split("\n")), line):
            if row.endswith("}") and "{" in row[1:] and re.search(r",\s*\{[\d.\s]+\}$", row):
                raise self.file.error(number, "the row has a weight, and weights are not supported. Remove them.")
            if row.startswith("{"):
                yield number, self._sparse(row.rstrip(", "), number)
            elif row:
                yield number, list(map(_value, self._cells(row, number)))

    def _cells(self, row: str, line: int) -> list[str]:
        """Split a dense row at commas if they give enough cells, and else at spaces, which Weka also takes."""
        with suppress(InputError):
            cells = _split(row, self.file, line)
            if len(cells) >= self.width:
                return cells
        spaced = _tokens(row)
        if len(spaced) == self.width or (spaced and "," not in row):
            return spaced
        return _split(row, self.file, line)

    def _sparse(self, row: str, line: int) -> list[str | None]:
        cells = self._zeros.copy()
        words = [] if "," in row else _tokens(row[1:-1])
        if len(words) > 2 and all(map(str.isdecimal, words[::2])):  # entries that only spaces separate
            entries = [" ".join(words[i : i + 2]) for i in range(0, len(words), 2)]
            row = "{" + ",".join(entries) + row[-1]
        body = row[1:-1].rstrip()
        position = 0
        seen = set()
        closed = row.endswith("}")
        while position < len(body) or not closed:
            match = _ENTRY.match(body, position) if closed else None
            if not match:
                raise self.file.error(line, "a sparse row must look like {0 1.5, 3 red}. Correct the line.")
            index = int(match[1])
            position = match.end()
            if index >= len(cells) or index in seen:
                problem = "occurs twice" if index in seen else f"is beyond the last attribute, {len(cells) - 1}"
                raise self.file.error(line, f"the index {index} {problem}. Correct the line.")
            seen.add(index)
            cells[index] = _value(match[2].strip())
        return cells


def _statements(file: TextFile) -> Iterator[tuple[int, str]]:
    while text := file.read():
        statement = _without_comment(text)
        if statement:
            yield file.line - 1, statement


def read_header(file: TextFile) -> tuple[list[Field], dict[str, list[str]]]:
    """The columns, and what the header says of their roles."""
    fields: list[Field] = []
    roles: dict[str, list[str]] = {}
    statements = _statements(file)
    for line, statement in statements:
        if statement.lower() == "@data" and fields:
            return fields, roles
        if statement.lower().startswith("@relation"):
            roles["-C"] = re.findall(r"-C (-?[0-9]{1,9})\b", statement.partition(":")[2]) or ["0"]
            continue
        match = _ROLE.fullmatch(statement)
        if match:
            names = [_unquote(cell) for cell in _split(match[2], file, line) if cell]
            roles.setdefault(match[1].lower(), []).extend(names)
            continue
        match = _ATTRIBUTE.fullmatch(statement)
        if not match:
            raise file.error(line, f"expected '@attribute NAME TYPE' or '@data', not {statement[:60]!r}. Correct it.")
        name = _unquote(match[1])
        kind = match[2]
        while kind.startswith("{") and not kind.endswith("}"):  # a list of values may run over several lines
            more = next(statements, (0, "@"))[1]
            if more.startswith("@"):
                raise file.error(line, f"the values of {name!r} have no closing brace. Add it.")
            kind += more
        fields.append(_field(name, kind, file, line))
        check_shape(file.name, len(fields) - 1)
    raise InputError(f"{file.name} has no @data line. Check that it is a whole ARFF file.")


def _field(name: str, kind: str, file: TextFile, line: int) -> Field:
    if kind.startswith("{"):
        spaced = [] if "," in kind else _tokens(kind[1:-1])
        cells = spaced or _split(kind[1:-1], file, line)
        values = tuple(_unquote(cell) for cell in cells if cell)
        if not values or len(set(values)) < len(values):
            raise file.error(line, f"the values of {name!r} must be listed, each once. Correct the list.")
        return Field(name, "nominal", values)
    word, *rest = re.split(r"\s+|(?<=\w)(?=\[)", kind, maxsplit=1)  # KEEL gives a range after the type
    if word.lower() not in _TYPES:
        raise file.error(line, f"{name!r} has the unsupported type {word[:60]!r}. {suggest(word[:60].lower(), _TYPES)}")
    if word.lower() == "date":
        return _date_field(name, _unquote(rest[0]), file) if rest else Field(name, "date")
    return Field(name, text=True) if word.lower() == "string" else Field(name, "number")


def _date_field(name: str, java: str, file: TextFile) -> Field:
    """A column with Java's SimpleDateFormat as a strptime pattern; or a string, if that cannot express it."""

    def translate(match: re.Match[str]) -> str:
        if match[1] is not None:
            return match[1] or "'"
        by_length = _JAVA_DATES[match[2]]
        return by_length[min(len(match[0]), len(by_length)) - 1]

    try:
        return Field(name, "date", date_format=re.sub(r"'([^']*)'|([A-Za-z])\2*", translate, java))
    except KeyError as letter:
        file.note(f"The date format of {name!r} has {letter}, which is not supported. Set date_format to read it.")
        return Field(name, text=True)


def _without_comment(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    if match:
        line = match[0]
    return line.strip()


def _split(text: str, file: TextFile, line: int) -> list[str]:
    """The cells, still in their quotes."""
    if not any(mark in text for mark in "'\"\t"):
        return [cell.strip() for cell in text.split(",")]
    cells = []
    position = 0
    while match := _CELL.match(text, position):
        cells.append(match[1].strip())
        if not match[2]:
            return cells
        position = match.end()
    raise file.error(line, f"a quote is not closed, or text follows it: {text[position:][:60]!r}. Correct the line.")


def _tokens(text: str) -> list[str]:
    """The cells between spaces or commas, still in their quotes; none if a quote is out of place."""
    return _TOKEN.findall(text) if _TOKENS.fullmatch(text) else []


def _value(cell: str) -> str | None:
    return None if cell == "?" else _unquote(cell)


def _unquote(cell: str) -> str:
    if not cell.startswith(("'", '"')):
        return cell
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
