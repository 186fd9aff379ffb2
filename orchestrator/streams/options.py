"""The options of a stream, and their validation."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from learners.errors import InputError
from learners.params import Param, listed, matching
from learners.schema import CLASSIFICATION, REGRESSION, Schema
from learners.tasks import TASKS, find_task
from orchestrator.streams.origin import Origin
from orchestrator.streams.times import DURATION


@dataclass(frozen=True)
class Reading:
    """The options that decide what the arrays hold. None leaves the choice to the reader."""

    rows: int | None = None
    normalize: bool = False
    target: str | int | None = None
    task: str | None = None
    drop: Sequence[str | int] = ()
    nominal: Sequence[str | int] = ()
    keys: Sequence[str | int] = ()
    text: Sequence[str | int] = ()
    open_ended: bool = True
    dates: str = "calendar"
    classes: Sequence[str] = ()
    categories: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    time: str | int | None = None
    label_time: str | int | None = None
    id: str | int | None = None
    missing: Sequence[str] | None = None
    date_format: str | None = None
    decimal: str | None = None
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    header: bool | None = None
    skip: int | None = None
    footer: int | None = None
    sheet: str | int | None = None
    labels: Sequence[str] = ()  # the files that hold the classes, if the table does not
    growing: bool = False  # whether the last line may be half written
    one_column: bool = False  # whether that is enough for a table
    like: Schema | None = None  # the schema of a trained model, which the table must be made to fit
    like_target: str | None = None  # the name of that model's class column
    like_id: str | None = None  # and of its id column, which the table may lack
    like_dates: Sequence[str] = ()  # the date patterns that the model was trained with, which settle a doubt
    with_times: bool = False  # whether to read the columns by which that model's labels come, where the table has them
    origin: Origin = field(default_factory=Origin)  # of that model's training data
    lenient: bool = False  # whether text in one of that model's numeric columns counts as missing
    # What an earlier attempt found out too late:
    text_columns: Mapping[int, str] = field(default_factory=dict)  # where words follow numbers, with the complaint
    decimal_comma: bool = False  # that commas mark decimals
    code_columns: frozenset[int] = frozenset()  # where NA is a code like the others
    open_columns: frozenset[int] = frozenset()  # where words are keys or text, and no categories
    quantity: bool = False  # that the target, for which no task is given, is no set of classes

    @property
    def task_name(self) -> str:
        """The task that was given, or else that which the target has shown so far."""
        return self.task or (REGRESSION if self.quantity else CLASSIFICATION)

    @property
    def numeric(self) -> bool:
        """Whether the target is read as numbers."""
        return find_task(self.task_name).numeric

    @property
    def text_encoding(self) -> str | None:
        """The encoding to insist on. The forms of Unicode that a model's training data may have had show themselves."""
        learned = self.origin.encoding
        if self.encoding:
            return self.encoding
        if learned and re.match("(?i)utf[-_]?(16|32)", learned):
            return None
        return learned

    @property
    def limit(self) -> int | None:
        """How many rows have to be read: `normalize` takes its ranges from the whole table."""
        return None if self.normalize else self.rows

    @property
    def class_column(self) -> str | int | None:
        """The table's class column, if the user has named it. With `labels`, `target` is about their file."""
        return -1 if self.labels else self.target


def _is_task(value: Any) -> bool:
    return isinstance(value, str) and value in TASKS


def _is_column(value: Any) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool)


def _is_value(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _is_amount(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < float("inf")


def _is_duration(value: Any) -> bool:
    if isinstance(value, str):
        return bool(DURATION.fullmatch(value))
    return _is_amount(value)


def _are_costs(table: Any, by_true_class: bool = True) -> bool:
    if not isinstance(table, dict):
        return False
    return all(_is_amount(cost) or (by_true_class and _are_costs(cost, False)) for cost in table.values())


def _are_categories(table: Any) -> bool:
    if not isinstance(table, dict) or not all(isinstance(name, str) for name in table):
        return False
    return all(isinstance(values, list | tuple) and values and all(map(_is_value, values)) for values in table.values())


def _is_encoding(value: Any) -> bool:
    try:
        return bool(value and io.TextIOWrapper(io.BytesIO(), value))
    except (LookupError, ValueError, TypeError):
        return False


def _is_separator(value: Any) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n\0'


class OneOrMore(Param):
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


class ByClass(Param):
    """A table by class, perhaps of such tables. The classes become text."""

    def check(self, value: Any, owner: str) -> Any:
        return Param.check(self, _by_name(value), owner)


def _by_name(table: Any) -> Any:
    return {str(name): _by_name(value) for name, value in table.items()} if isinstance(table, dict) else table


class Files(Param):
    """A path or several, made absolute."""

    def check(self, value: Any, owner: str) -> Any:
        paths = value if isinstance(value, list | tuple) else [value]
        return [str(absolute_path(path, None)) for path in paths]


def absolute_path(path: Any, base: Path | None) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"A stream's path must be text or a Path, not {type(path).__name__}. "
            "For data in memory use Stream.from_arrays or Stream.from_frame."
        )
    if "\0" in str(path) or re.match("(https?|s3|gs|ftp):/", str(path)):
        raise InputError(f"{str(path)!r} is not the path of a file. Download the file, and give its path.")
    return Path(base or "", os.path.expanduser(path)).absolute()


LABELS = (
    OneOrMore("labelled", float, 1.0, "the share of labels that learners get", low=0, high=1),
    OneOrMore("delay", int, 0, "rows until a label arrives", low=0),
    Param("holdout", float, 0.0, "a final share that is predicted and never learned from", low=0, below=1),
    Param("warm_up", int, 0, "how many rows at the start are learned and not scored", low=0),
)
LABEL_AFTER = OneOrMore(
    "label_after", object, None, "a duration such as '7d', in ms, s, min, h, d or w", accepts=_is_duration
)
CONDITIONS = ("labelled", "delay", "label_after")  # each of whose values makes a stream
# These leave the arrays as they are.
SCHEDULE = (
    *LABELS,
    RowNumbers("drifts", int, None, "the rows at which the stream is known to change", low=1),
    Param("positive", object, None, "the class that is to be found", accepts=_is_value),
    ByClass("costs", dict, None, "what mistakes cost, such as { fraud = 20, fine = 1 }", accepts=_are_costs),
    Param("data_set", str, None, "a name for streams that count as one in tests", accepts=matching(".+")),
)
COMMON = (
    *SCHEDULE,
    Param("rows", int, None, "how many rows to take from the start", low=1),
    Param("normalize", bool, False, "scale each numeric column to [0, 1] by its range over the whole table"),
)
# A new Model takes these too.
KINDS = (
    Param("keys", object, (), "a list of column names or positions", accepts=_is_column, many=True),
    Param("text", object, (), "a list of column names or positions", accepts=_is_column, many=True),
    Param("dates", str, "calendar", "what learners see of a date", choices=("calendar", "days")),
)
# With these, a table holds only numbers and categories, unless it names keys or text.
PLAIN = {"open_ended": False, "dates": "days"}
TABLE = (
    *COMMON,
    Param("target", object, None, "one column's name or position", accepts=_is_column),
    Param("task", str, None, "'classification' or 'regression'", accepts=_is_task),
    Param("drop", object, (), "a list of column names or positions", accepts=_is_column, many=True),
    Param("nominal", object, (), "a list of column names or positions", accepts=_is_column, many=True),
    *KINDS,
    Param("open_ended", bool, True, "whether columns of words may be taken for keys and text"),
    Param("classes", str, (), "a list of the classes", accepts=_is_value, many=True),
    Param("categories", dict, None, "a table of lists, such as { soil = ['clay', 'sand'] }", accepts=_are_categories),
    Param("time", object, None, "one column's name or position", accepts=_is_column),
    Param("label_time", object, None, "one column's name or position", accepts=_is_column),
    LABEL_AFTER,
    Param("id", object, None, "one column's name or position", accepts=_is_column),
    Param("missing", str, None, "a list of the spellings of a missing value", accepts=_is_value, many=True),
    Param("date_format", str, None, "a strptime pattern such as '%d/%m/%Y'", accepts=matching("(?s).*%.*")),
    Param("decimal", str, None, "the decimal mark", choices=(".", ",")),
)
FILE = (
    *TABLE,
    Param("format", str, None, "the name of a file format", accepts=matching(".+")),
    Param("encoding", str, None, "the name of a text encoding such as 'utf-8' or 'cp1251'", accepts=_is_encoding),
    Param(
        "separator", str, None, "one character such as ';' or '\\t', or ' ' for runs of spaces", accepts=_is_separator
    ),
    Param("quote", str, None, "the mark around cells", choices=('"', "'")),
    Param("header", bool, None, "whether the first row names the columns"),
    Param("skip", int, None, "how many lines lie above the table", low=0),
    Param("footer", int, None, "how many lines that are not empty lie below the table", low=0, high=100),
    Param("sheet", object, None, "a sheet's name or position", accepts=_is_column),
    Files("labels", str, None, "the file that holds the classes"),
    Param("growing", bool, False, "whether rows keep being added, so that a run does only the new ones"),
)
SEED = Param("seed", int, None, "a seed of the stream's own, in place of the cell's", low=0)


def labels_in(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that say which labels learners get, when, and which are scored, with their defaults filled in."""
    return {param.name: options.get(param.name, param.default) for param in LABELS}


def clock_in(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options by which labels come by the clock, or nothing if they do not."""
    given = {name: options.get(name) for name in ("label_time", "label_after")}
    return given | {"time": options.get("time")} if any(value is not None for value in given.values()) else {}
