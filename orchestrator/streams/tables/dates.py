"""Dates, which become days since 1970. Those without a time zone are taken as UTC."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from orchestrator.streams.tables.table import CellError

ISO = "ISO8601"
_DATE_LIKE = re.compile(r"(\d{1,4}([-/.])\d{1,2}\2\d{2,4}|\d{4}([-/.])\d{1,2}\3\d)([ T]\d.*)?")
_NAMED_MONTH = re.compile(r"(\d{1,2}[ -][A-Za-z]{3,9}[ -]|[A-Za-z]{3,9} \d{1,2},? )\d{2,4}( \d.*)?")
_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%Y/%m/%d"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def looks_like_date(text: str) -> bool:
    return bool(_DATE_LIKE.fullmatch(text) or _NAMED_MONTH.fullmatch(text))


def as_days(moments: pd.Series) -> np.ndarray:
    return ((pd.to_datetime(moments, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)).to_numpy()


def parse_dates(cells: Sequence[str | None], pattern: str) -> np.ndarray:
    """Days since 1970, with NaN for what does not fit the pattern."""
    try:
        return as_days(pd.to_datetime(pd.Series(cells, dtype=object), format=pattern, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise CellError(0, f"cannot be read with the date pattern {pattern!r} ({error}). Correct it.") from error


def guess_date_format(cells: Sequence[str], given: str | None, usual: Sequence[str] = ()) -> str | None:
    """The pattern that fits most of these distinct cells, or None if they are not dates.

    Where several fit equally, one of the `usual` patterns wins. Failing that, the doubt is an error.
    """
    if given and 2 * np.isfinite(parse_dates(cells, given)).sum() > len(cells):
        return given
    dates = [cell for cell in cells if looks_like_date(cell)]
    if 2 * len(dates) <= len(cells):
        return None
    patterns = [ISO] if dates[0][:4].isdigit() else [day + time for day in _DAYS for time in _TIMES]
    readings = {p: parse_dates(dates, p) for p in patterns if np.isfinite(parse_dates(dates[:3], p)).any()}
    if not readings:
        return None
    fits = {pattern: np.isfinite(days).sum() for pattern, days in readings.items()}
    fitting = [pattern for pattern in fits if fits[pattern] == max(fits.values())]
    best, *rivals = [pattern for pattern in fitting if pattern in usual] or fitting
    for rival in rivals:
        if not np.array_equal(readings[best], readings[rival], equal_nan=True):
            raise CellError(
                0,
                f"holds dates such as {dates[0]!r}, where the day or the month could come first. "
                f'Set date_format = "{best}" or "{rival}".',
            )
    return best
