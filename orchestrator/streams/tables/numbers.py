"""Numbers as people write them."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Spellings of a missing value. The second set holds words that are good names for categories.
MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "NaT", "\\N"})
MISSING_NUMBER = MISSING | {"na", "Na", "NAN", "Null", "None", "none", "NONE", "missing", "Missing", "-", "--", "."}
MISSING_NUMBER |= {"#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}

_PLAIN = r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?|(?i:inf|infinity|nan))"
_SPACES = " \u00a0\u202f'"
_WRITTEN = rf"[+\-\u2212]?\d+(?:[.,{_SPACES}]\d{{3}})*(?:[.,]\d+)?"
_NUMBER_LIKE = re.compile(rf"{_PLAIN}|{_WRITTEN}([eE][+-]?[0-9]+|-)?|\({_WRITTEN}\)")
_WITH_UNIT = re.compile(rf"([$€£¥] ?)?{_WRITTEN}(\s?[%$€£¥°℃]\w?|\s[^\W\d][^\s\d]{{0,7}})?")
_EITHER_MARK = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_ONLY_WITH = {
    ".": re.compile(r"[+-]?([0-9, ]*\.[0-9]+([eE][+-]?[0-9]+)?|[0-9]{1,3}(,[0-9]{3}){2,})"),
    ",": re.compile(rf"[+-]?[0-9.{_SPACES}]*,[0-9]+([eE][+-]?[0-9]+)?"),
}

Unit = tuple[str, str]  # what stands before and after each number


def looks_like_number(text: str) -> bool:
    """Whether this could be a number under some convention, an accountant's (1.5) and 1.5- included."""
    return _NUMBER_LIKE.fullmatch(text) is not None


def plain_number(text: str) -> float | None:
    return float(text) if re.fullmatch(_PLAIN, text) else None


def joined_codes(cells: Iterable[str]) -> tuple[str, ...]:
    """The spellings of one number among these cells, if one of them is padded with zeros as codes are."""
    distinct = set(cells)
    for padded in sorted(cell for cell in distinct if cell[:1] == "0" and cell[1:].isdecimal()):
        spellings = sorted(cell for cell in distinct if plain_number(cell) == float(padded))
        if len(spellings) > 1:
            return tuple(spellings)
    return ()


def guess_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark, or None if no cell shows it: 1,234 and 1.234 could each be a thousand."""
    telling = [cell for cell in cells if not _EITHER_MARK.fullmatch(cell)]
    votes = {mark: sum(map(bool, map(pattern.fullmatch, telling))) for mark, pattern in _ONLY_WITH.items()}
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None


def guess_unit(cells: Iterable[str]) -> Unit | None:
    """The unit that most of the cells carry, as in '12 kg', '45%' or '$3', if no other unit occurs."""
    matches = [_WITH_UNIT.fullmatch(cell) for cell in cells]
    units = [(match[1] or "", match[2] or "") for match in matches if match and (match[1] or match[2])]
    return units[0] if len(set(units)) == 1 and 2 * len(units) > len(matches) else None


def unit_of(cell: str) -> str:
    """What stands around the number in a cell, or nothing."""
    return "".join(guess_unit([cell]) or ()).strip()


def parse_numbers(text: pa.Array, decimal: str | None, unit: Unit | None = None) -> pa.Array:
    """Trimmed text as float64, with null for what is not a number. Marks between thousands are understood.

    With no `decimal`, a point is the decimal mark and nothing with a comma is a number.
    """
    if decimal != ",":
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            pass
    if unit:
        text = pc.replace_substring_regex(text, rf"^\Q{unit[0]}\E(.*)\Q{unit[1]}\E$", r"\1")
    text = pc.replace_substring(text, "\u2212", "-")
    thousands = {".": ",", ",": ".", None: ""}[decimal]
    mark = f"[{_SPACES}{thousands}]"
    grouped = pc.match_substring_regex(text, rf"^[+-]?[1-9][0-9]{{0,2}}({mark}[0-9]{{3}})+([{decimal or '.'}][0-9]*)?$")
    text = pc.if_else(grouped, pc.replace_substring_regex(text, mark, ""), text)
    if decimal == ",":
        text = pc.if_else(pc.match_substring(text, "."), None, text)
        text = pc.replace_substring(text, ",", ".")
    is_number = pc.match_substring_regex(text, f"^({_PLAIN})$")
    return pc.if_else(is_number, text, None).cast(pa.float64())


def mostly_numbers(values: Iterable[str], counts: np.ndarray) -> bool:
    """Whether distinct values with these counts make a numeric column, in which any word is a mistake.

    It is not one where words prevail, nor where a few codes mix with words that recur, as in 2, 3, 4, '5more'.
    """
    is_number = np.array([looks_like_number(value) for value in values], bool)
    numbers = counts[is_number]
    words = counts[~is_number]
    words_prevail = words.sum() > numbers.sum() and len(words) >= len(numbers)
    codes = len(numbers) <= 30 and words.sum() >= max(5, counts.sum() / 10)
    return len(numbers) > 0 and not words_prevail and not codes
