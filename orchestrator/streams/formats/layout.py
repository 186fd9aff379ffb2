"""Finding the table in the first rows of delimited text: its width, its header and the titles above it."""

import re
from collections import Counter
from collections.abc import Sequence

from learners.errors import InputError
from orchestrator.streams.formats.text import TextFile
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.dates import looks_like_date, looks_like_time
from orchestrator.streams.tables.numbers import MISSING, MISSING_NUMBER, looks_like_number

NumberedRow = tuple[int, list[str]]  # a line number and the cells there
TARGET_NAMES = ("class", "label", "target", "y")
_NO_UNIT = re.compile(r"[(\[]?[-\u2013\u2014]+[)\]]?")
_LONGEST_UNIT = 20  # characters


def plausibility(rows: list[NumberedRow], separator: str) -> float:
    """How much the rows look like a table when split at this separator: equal in width, and rich in numbers."""
    width = _width(rows)
    if width < 2:
        return 0
    fitting = [cells[:width] for _, cells in rows if _fits(cells, width)]
    values = sum(is_value(cell) and not cell.endswith(",") for cells in fitting for cell in cells)
    weight = 0.7 if separator == " " else 1
    return (len(fitting) + values / width) / len(rows) * weight


def find_table(rows: list[NumberedRow], file: TextFile, reading: Reading) -> tuple[list[str], int | None, int]:
    """The names of the columns, the line of the header if there is one, and the line where the data starts."""
    width = _width(rows)
    if width < (1 if reading.one_column else 2):
        option = "sheet" if "(sheet " in file.name else "separator"
        raise InputError(f"{file.name} seems to have one column, but needs features and a class. Set {option}.")
    missing = MISSING_NUMBER | set(reading.missing or ())
    fitting = [(line, cells[:width]) for line, cells in rows if _fits(cells, width)]
    short_header = None if reading.header is False else _header_without_row_names(rows, fitting, missing)
    if short_header:
        line, names = short_header
        if line > rows[0][0]:
            file.notices.append(f"The table starts at line {line}; what is above is left out.")
        return ["", *names], line, fitting[0][0]
    # A spreadsheet pads its title lines to the table's width, so the header is the first row that is mostly filled.
    top = next((i for i, (_, cells) in enumerate(fitting) if _filled(cells) > max(1, width / 2)), 0)
    if reading.skip is not None or not (_is_header(fitting[top:], missing) or _is_header(fitting, missing)):
        top = 0  # the thinly filled rows are data
    line, cells = fitting[top]
    header = _is_header(fitting[top:], missing) if reading.header is None else reading.header
    if header is None:
        raise file.error(line, "this row could be a header or data. Set header = true or header = false.")

    titles = [row for row in rows if row[0] < line]
    for number, title in titles:
        table_like = not header and (_filled(title) > 1 or any(map(is_value, title)))
        if reading.skip is not None or (table_like and not title[0].startswith(("#", "%"))):
            raise file.error(
                number,
                f"found {_filled(title)} values where the rows below have {width}. "
                f"Correct the line, or set skip = {line - 1} if it is not part of the table.",
            )
    if titles:
        file.notices.append(f"The table starts at line {line}; what is above is left out (set skip to change this).")
    if not header:
        if reading.header is None:
            file.notices.append("There is no header, so the columns are named x0, x1, ... (set header to change this).")
        return [f"x{i}" for i in range(width)], None, line
    if reading.header is None and any(map(is_value, cells)):
        file.notices.append(f"Line {line} is taken for a header, though it holds numbers (set header to change this).")
    after_header = line + 1 + "".join(cells).count("\n")
    start = next((number for number, _ in rows if number > line), after_header)
    below = [(number, row) for number, row in fitting if number > line]
    if below and below[0][0] == start and _gives_units(below[0][1], [row for _, row in below[1:]], missing):
        file.notices.append(f"Line {start} holds no number where the others do. It is taken for units, and left out.")
        start += 1
    return [cells[0].removeprefix("# "), *cells[1:]], line, start


def _header_without_row_names(
    rows: list[NumberedRow], fitting: list[NumberedRow], missing: frozenset[str]
) -> NumberedRow | None:
    """Find a header as R writes it: one cell short, above rows that start with distinct words or integers."""
    above = [row for row in rows if row[0] < fitting[0][0]]
    if not above:
        return None
    line, cells = max(above)
    body = [row[1:] for _, row in fitting]
    names = [row[0] for _, row in fitting]
    if not (cells and len(cells) == len(body[0]) == len(set(cells)) and all(cells)) or cells[0].startswith(("#", "%")):
        return None
    if len(set(names)) < len(names) or any(looks_like_number(name) and not name.isdecimal() for name in names):
        return None
    for first, *column in zip(*body, strict=True):
        if first not in missing and not is_value(first) and 2 * sum(map(is_value, column)) > len(column):
            return None  # it is a title, with a whole header below it
    return None if any(map(is_value, cells)) else (line, cells)


def are_units(cells: Sequence[str], numeric: Sequence[bool], recurring: Sequence[bool]) -> bool:
    """Whether the row below a header gives units, by which columns hold numbers and which cells recur in theirs."""
    if any(map(is_value, cells)) or not any(numeric):
        return False
    filled = [(cell, number, recurs) for cell, number, recurs in zip(cells, numeric, recurring, strict=True) if cell]
    if any(recurs and not number and not _NO_UNIT.fullmatch(cell) for cell, number, recurs in filled):
        return False
    if any(number and cell not in MISSING_NUMBER and len(cell) <= _LONGEST_UNIT for cell, number, _ in filled):
        return True
    return any(cell not in MISSING for cell in cells) and all(_NO_UNIT.fullmatch(cell) for cell, _, _ in filled)


def _gives_units(top: list[str], body: list[list[str]], missing: frozenset[str]) -> bool:
    if len(body) < 3 or top in body:
        return False
    columns = [[cell for cell in column if cell not in missing] for column in zip(*body, strict=True)]
    numeric = [2 * sum(map(is_value, column)) > len(column) for column in columns]
    return are_units(top, numeric, [cell in column for cell, column in zip(top, columns, strict=True)])


def _is_header(rows: list[NumberedRow], missing: frozenset[str]) -> bool | None:
    """Whether the first row names the columns; None if the evidence points both ways."""
    top, *body = (cells for _, cells in rows)
    if top in body and not any(map(is_value, top)) and any(is_value(cell) for cells in body for cell in cells):
        body = [cells for cells in body if cells != top]  # files that were joined, each with its header
    words = 0  # words above columns of numbers
    recurring = 0  # words that occur again in their columns
    numbers = []  # numbers above columns of numbers
    for name, *column in zip(top, *body, strict=True):
        column = [cell for cell in column if cell not in missing]
        if name in missing:
            continue
        if is_value(name):
            numbers.append(name)
        elif 2 * sum(map(is_value, column)) > len(column):
            words += 1
        elif name in column:
            recurring += 1
    if not numbers:
        if words > recurring or not recurring:
            return True
        return False if not words and 2 * recurring >= len(top) else None
    if recurring:
        return None if words else False
    if top[-1].lower() in TARGET_NAMES or top[0].lower() in TARGET_NAMES:
        return True
    if len(numbers) > 2 and numbers == [str(i) for i in range(len(numbers))] and top not in body:
        return True
    if not words:
        return False
    return True if words > len(numbers) else None


def _width(rows: list[NumberedRow]) -> int:
    """The usual number of cells, less those at the end that are empty in every row."""
    if not rows:
        return 0
    counts = Counter(len(cells) for _, cells in rows)
    width = max(counts, key=lambda width: (counts[width], width > 1))
    while width and not any(cells[width - 1] for _, cells in rows if len(cells) >= width):
        width -= 1
    return width


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not any(cells[width:])


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell) or looks_like_time(cell)
