"""LIBSVM and SVMlight: a label and then index:value pairs, with zeros left out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.streams.data import are_numbered
from orchestrator.streams.formats import rows
from orchestrator.streams.formats.sparse import Entries
from orchestrator.streams.formats.text import TextFile, open_text
from orchestrator.streams.limits import MAX_FEATURES, check_shape
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.table import Block, Field, Table, table_rows

_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_PAIR = rf"[0-9]+:(?:{_NUMBER}|[+-]?(?i:nan|inf|infinity))"
_HUGE_INDEX = r"\s0*([1-9][0-9]{9,}):"  # too large even to be parsed
_ROW = rf"^[^\s:,;]*(?:\s+{_PAIR})*$"
_START = re.compile(rf"(?:(?:\w+|{_NUMBER}(?:[,;]{_NUMBER})*)\s+)?(?:qid:\S+\s+)?{_PAIR}(?!\s[AaPp][Mm])(?:\s|$)")


def recognises(path: Path, reading: Reading) -> bool:
    with open_text(path, reading.text_encoding) as file:
        lines = (line.partition("#")[0].strip() for line in iter(file.read, ""))
        first = list(islice(filter(None, lines), 20))
    paired = sum(bool(_START.match(line[:200])) for line in first)
    bare_labels = sum(len(line.split(maxsplit=1)) == 1 for line in first)
    return paired > 0 and 2 * (paired + bare_labels) > len(first)


@contextmanager
def open_libsvm(path: Path, reading: Reading) -> Iterator[Table]:
    """Open a LIBSVM file. It is read twice, since only its end tells how wide it is."""
    with open_text(path, reading.text_encoding, reading.growing) as file:
        first, last, count = _extent(file, reading.limit)
    if reading.like:  # what a model knows and this file never names is zero
        names = [column.name for column in reading.like.columns]
        if are_numbered(names) and not names[0].startswith("x"):
            first = min(first, int(names[0]))
            last = max(last, int(names[-1]))
        else:
            last = max(last, first + len(names) - 1)
    check_shape(str(path), last - first + 1, count)
    notices = file.notices
    with open_text(path, reading.text_encoding) as file:
        file.notices += notices
        fields = [Field("label"), *(Field(str(index), "number") for index in range(first, last + 1))]
        blocks = _blocks(file, first, len(fields), count)
        yield Table(file.name, fields, blocks, file.notices, file.detected, target=0, sparse=True)


class Libsvm:
    """Single rows, as the columns that a model's training file had. Any other index is left out."""

    def __init__(self, file: TextFile, columns: Sequence[str]) -> None:
        self._file = file
        self._indices = list(map(int, columns[1:]))

    def cells(self, line: str) -> list[str | None]:
        words = [word for word in line.partition("#")[0].split() if not word.startswith("qid:")]
        if not words:
            return []
        label = None if ":" in words[0] else words.pop(0)
        row = " ".join([label or "?", *words])
        if not re.fullmatch(_ROW, row):
            raise self._file.error(0, _fault(row))
        values = {}
        for word in words:
            index, _, value = word.partition(":")
            values[int(index)] = value
        if len(values) < len(words):
            raise self._file.error(0, "an index occurs twice. Correct the line.")
        return [label, *(values.get(index, "0") for index in self._indices)]


def _extent(file: TextFile, limit: int | None) -> tuple[int, int, int]:
    """The first index (0 if it occurs, else 1), the last, and the number of rows."""
    first = 1
    last = 0
    count = 0
    for lines, _, entries in _chunks(file, limit):
        beyond = np.flatnonzero(entries.columns > MAX_FEATURES)
        if len(beyond):
            check_shape(f"{file.name}, by line {lines[entries.rows[beyond[0]]]},", int(entries.columns[beyond[0]]))
        first = min(first, entries.columns.min(initial=1))
        last = max(last, entries.columns.max(initial=0))
        count += len(lines)
    return int(first), int(last), count


def _blocks(file: TextFile, first: int, width: int, limit: int | None) -> Iterator[Block]:
    step = table_rows(width)
    for lines, labels, entries in _chunks(file, limit):
        values = entries.values.cast(pa.float64()).to_numpy()
        for start in range(0, len(lines), step):
            positions = lines[start : start + step]
            part = slice(*np.searchsorted(entries.rows, [start, start + step]))
            matrix = np.zeros((width, len(positions)))
            matrix[entries.columns[part] - first + 1, entries.rows[part] - start] = values[part]
            yield Block([labels[start : start + step], *[None] * (width - 1)], positions, matrix)


def _chunks(file: TextFile, limit: int | None) -> Iterator[tuple[list[int], pa.Array, Entries]]:
    """The line numbers, labels and entries of consecutive rows."""
    while limit != 0:
        line = file.line
        text = file.read(rows.CHUNK)
        if not text:
            return
        if "#" in text:
            text = re.sub("#.*", "", text)
        if "qid:" in text:
            text = re.sub(r"(?<=[ \t])qid:\S+", "", text)
            file.note("The query identifiers (qid) are left out.")
        lines = pc.utf8_trim_whitespace(pa.array(text.split("\n"), pa.string()))
        kept = np.flatnonzero(pc.binary_length(lines).to_numpy())[:limit]
        if not len(kept):
            continue
        numbers = (kept + line).tolist()
        lines = lines.take(kept)
        lines = pc.replace_substring_regex(lines, "^([0-9]+:)", r"? \1")  # a row without a label
        row = pc.index(pc.match_substring_regex(lines, _ROW), False).as_py()
        if row >= 0:
            raise file.error(numbers[row], _fault(lines[row].as_py()))
        row = pc.index(pc.match_substring_regex(lines, _HUGE_INDEX), True).as_py()
        if row >= 0:
            index = re.findall(_HUGE_INDEX, lines[row].as_py())[0]
            check_shape(f"{file.name}, by line {numbers[row]},", int(index[:30]))
        parts = pc.ascii_split_whitespace(lines)
        entries = Entries.of(pc.list_slice(parts, 1), ":")
        repeat = entries.first_repeat()
        if repeat is not None:
            problem = f"the index {entries.columns[repeat]} occurs twice. Correct the line."
            raise file.error(numbers[entries.rows[repeat]], problem)
        yield numbers, pc.list_element(parts, 0), entries
        if limit is not None:
            limit -= len(kept)


def _fault(line: str) -> str:
    label, *pairs = line.split() or [""]
    if re.search("[,;]", label):
        return f"{label[:60]!r} is several labels, and a row can have only one. Keep one of them."
    wrong = next((pair for pair in pairs if not re.fullmatch(_PAIR, pair)), line)
    return f"expected a label and then pairs such as 3:0.5, but found {wrong[:60]!r}. Correct the line."
