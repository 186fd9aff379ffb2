"""Excel's .xlsx. A sheet is written out as delimited text, so that its titles, totals and dates count as in a CSV."""

import csv
import datetime
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from learners.errors import InputError, suggest
from orchestrator.streams.cache import cache_folder
from orchestrator.streams.formats.text import TextFile, reporting_damage, starts_with
from orchestrator.streams.formats.textual import text_table
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.table import Table, fold

_SAMPLE_ROWS = 1000  # which show the columns that the table takes up


def recognises(path: Path, reading: Reading) -> bool:
    if starts_with(path, b"PK\x03\x04"):
        with suppress(InputError), reporting_damage(str(path)), zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    return False


@contextmanager
def open_xlsx(path: Path, reading: Reading) -> Iterator[Table]:
    import openpyxl

    decimal = reading.decimal or "."
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=cache_folder()) as text:
        with (
            reporting_damage(str(path)),
            path.open("rb") as file,
            warnings.catch_warnings(action="ignore"),  # about styles
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book,
        ):
            sheet = _choose(book.worksheets, reading.sheet, path)
            others = len(book.worksheets) - 1
            sheet.reset_dimensions()  # which some programs state wrongly
            name = f"{path} (sheet {sheet.title!r})"
            _write(sheet.iter_rows(values_only=True), text, decimal, name)
        text.seek(0)
        layout = replace(reading, separator="\t", quote='"', decimal=decimal)
        with text_table(TextFile(name, text, {"encoding": "utf-8"}), layout) as table:
            table.detected = {"sheet": sheet.title, "header": table.detected["header"]}
            table.unit = "row"
            if others and reading.sheet is None:
                table.notices.append(f"Of {others + 1} sheets, {sheet.title!r} is read (set sheet to change this).")
            yield table


def _choose(sheets: list[Any], wanted: str | int | None, path: Path) -> Any:
    if wanted is None:
        return next((sheet for sheet in sheets if sheet.sheet_state == "visible"), sheets[0])
    named = [sheet for sheet in sheets if fold(sheet.title) == fold(str(wanted))]
    if isinstance(wanted, int) and -len(sheets) <= wanted < len(sheets):
        return sheets[wanted]
    if not named:
        raise InputError(f"{path} has no sheet {wanted!r}. {suggest(wanted, [sheet.title for sheet in sheets])}")
    return named[0]


def _write(rows: Iterator[tuple[Any, ...]], text: IO[str], decimal: str, name: str) -> None:
    """Write a line for each row, without the columns to the left of the table."""
    cells = ([_spelled(value, decimal) for value in row] for row in rows)
    sample = list(islice(cells, _SAMPLE_ROWS))
    filled = []  # for each row that has values, the columns that hold them
    for row in sample:
        used = [i for i, cell in enumerate(row) if cell]
        if used:
            filled.append(used)
    if not filled:
        raise InputError(f"{name} is empty. Set sheet to the one that holds the table.")
    table = [used for used in filled if len(used) > 1] or filled  # a title may stand further left
    first = min(used[0] for used in table)
    width = max(used[-1] for used in filled) + 1
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for number, row in enumerate(chain(sample, cells), 1):
        if number > len(sample) and any(row[:first]):
            raise InputError(f"{name}, row {number}: there is a value to the left of the table. Move or remove it.")
        padding = [""] * (width - max(len(row), first))
        writer.writerow(row[first:] + padding)


def _spelled(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if isinstance(value, datetime.timedelta):
        return _spelled(value / datetime.timedelta(days=1), decimal)
    return "" if value is None else " ".join(str(value).splitlines())
