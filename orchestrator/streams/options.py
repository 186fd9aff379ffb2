"""The options of a stream, and their validation."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from grids.axes import listed
from learners.errors import InputError, suggest
from learners.params import Param
from learners.schema import Schema


@dataclass(frozen=True)
class Reading:
    """The options that decide what the arrays hold. None leaves the choice to the reader."""

    rows: int | None = None
    normalize: bool = False
    target: str | int | None = None
    drop: Sequence[str | int] = ()
    nominal: Sequence[str | int] = ()
    missing: Sequence[str] | None = None
    date_format: str | None = None
    decimal: str | None = None
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    skip: int | None = None
    footer: int | None = None
    like: Schema | None = None  # the schema of a trained model, which the table must be made to fit
    like_target: str | None = None  # the name of that model's class column
    # What an earlier attempt found out too late: by column, where words follow numbers; that commas mark decimals.
    worded: Mapping[int, str] = field(default_factory=dict)
    decimal_comma: bool = False

    @property
    def limit(self) -> int | None:
        """How many rows have to be read: `normalize` takes its ranges from the whole table."""
        return None if self.normalize else self.rows


class Columns(Param):
    """A column's name or position; if `kind` is list, any number of them."""

    def check(self, value: Any, owner: str) -> Any:
        columns = listed(value) if self.kind is list else [value]
        if any(isinstance(column, bool) or not isinstance(column, str | Integral) for column in columns):
            allowed = "a list of column names or positions" if self.kind is list else "one column's name or position"
            raise InputError(f"{owner}: {self.name} must be {allowed}, not {value!r}.")
        columns = [str(column) if isinstance(column, str) else int(column) for column in columns]
        return columns if self.kind is list else columns[0]


class Text(Param):
    """Free text; if `kind` is list, any number of texts, among which numbers may stand."""

    def check(self, value: Any, owner: str) -> Any:
        if self.kind is list and all(isinstance(item, str | int | float) for item in listed(value)):
            return [str(item) for item in listed(value)]
        if self.kind is str and isinstance(value, str) and self.accepts(value):
            return value
        raise InputError(f"{owner}: {self.name} must be {self.help}, not {value!r}.")

    def accepts(self, value: str) -> bool:
        return bool(value)


class Separator(Text):
    def accepts(self, value: str) -> bool:
        return len(value) == 1 and value.isascii() and value not in '"\r\n\0'


class Encoding(Text):
    def accepts(self, value: str) -> bool:
        try:
            io.TextIOWrapper(io.BytesIO(), value)
        except (LookupError, ValueError):
            return False
        return True


class DateFormat(Text):
    def accepts(self, value: str) -> bool:
        return "%" in value


class Axis(Param):
    """One value, or a list of them that makes one stream of each."""

    def check(self, value: Any, owner: str) -> Any:
        values = list(dict.fromkeys(Param.check(self, item, owner) for item in listed(value)))
        if not values:
            raise InputError(f"{owner}: {self.name} is an empty list. Give it a value, or remove it.")
        return values if len(values) > 1 else values[0]


class RowNumbers(Param):
    """Any number of rows, counted from 0."""

    def check(self, value: Any, owner: str) -> Any:
        return sorted({Param.check(self, item, owner) for item in listed(value)})


LABELS = (
    Axis("labelled", float, 1.0, "the share of labels that learners get", low=0, high=1),
    Axis("delay", int, 0, "rows until a label arrives", low=0),
    Param("holdout", float, 0.0, "a final share that is predicted and never learned from", low=0, below=1),
)
# These leave the arrays as they are.
SCHEDULE = (*LABELS, RowNumbers("drifts", int, None, "the rows at which the stream is known to change", low=1))
COMMON = (
    *SCHEDULE,
    Param("rows", int, None, "how many rows to take from the start", low=1),
    Param("normalize", bool, False, "scale each numeric column to [0, 1] by its range over the whole table"),
)
TABLE = (
    *COMMON,
    Columns("target", str, None, "the column that holds the class"),
    Columns("drop", list, (), "columns to leave out"),
    Columns("nominal", list, (), "columns to treat as categories"),
    Text("missing", list, None, "a list of the spellings of a missing value"),
    DateFormat("date_format", str, None, "a strptime pattern such as '%d/%m/%Y'"),
    Param("decimal", str, None, "the decimal mark", choices=(".", ",")),
)
FILE = (
    *TABLE,
    Text("format", str, None, "the name of a file format"),
    Encoding("encoding", str, None, "the name of a text encoding such as 'utf-8' or 'cp1251'"),
    Separator("separator", str, None, "one character such as ';' or '\\t', or ' ' for runs of spaces"),
    Param("header", bool, None, "whether the first row names the columns"),
    Param("skip", int, None, "how many lines lie above the table", low=0),
    Param("footer", int, None, "how many lines that are not empty lie below the table", low=0, high=100),
)
SEED = Param("seed", int, None, "a seed of the stream's own, in place of the cell's", low=0)


def labels_in(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that say which labels learners get, and when, with their defaults filled in."""
    return {param.name: options.get(param.name, param.default) for param in LABELS}


def check_options(given: Mapping[str, Any], params: Sequence[Param], owner: str) -> dict[str, Any]:
    """The options that were set, in canonical form. None counts as not set."""
    known = {param.name: param for param in params}
    for name in given:
        if name not in known:
            raise InputError(f"{owner} has no option {name!r}. {suggest(name, known)}")
    return {name: known[name].check(value, owner) for name, value in given.items() if value is not None}
