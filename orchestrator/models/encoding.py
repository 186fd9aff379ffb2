"""From the arrays, frames and dicts that a model is given to the numbers that its learner sees."""

import datetime
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learners.errors import InputError, suggest
from learners.schema import Column, Schema
from orchestrator.streams import StreamData
from orchestrator.streams.data import made_up, scale
from orchestrator.streams.tables.categories import tidy
from orchestrator.streams.tables.dates import ISO, as_days, parse_dates
from orchestrator.streams.tables.numbers import MISSING, MISSING_NUMBER


class Cells(NamedTuple):
    """Rows as they were given."""

    values: np.ndarray  # rows by columns
    names: list[str] | None = None
    declared: Mapping[str, Sequence[Any]] = {}  # the categories of a frame's categorical columns
    sparse: bool = False  # from a dict, which may leave out its missing values

    @classmethod
    def of(cls, X: Any) -> "Cells":
        if isinstance(X, pd.DataFrame):
            declared = {str(n): list(t.categories) for n, t in X.dtypes.items() if isinstance(t, pd.CategoricalDtype)}
            numeric = all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in X.dtypes)
            return cls(X.to_numpy(float if numeric else object, copy=True), list(map(str, X.columns)), declared)
        X = X.toarray() if hasattr(X, "toarray") else X
        values = np.array(X, None if isinstance(X, np.ndarray) else object)
        if values.ndim != 2:
            raise InputError(f"X must have the shape (rows, features), not {values.shape}. Pass one row as [row].")
        return cls(pd.DataFrame(values).to_numpy(object) if values.dtype.kind in "mM" else values)

    @classmethod
    def one(cls, x: Any) -> "Cells":
        if not isinstance(x, Mapping | pd.Series):
            return cls.of([x])
        return cls(np.array([[value for _, value in x.items()]], object), [str(k) for k, _ in x.items()], sparse=True)


@dataclass(frozen=True)
class Encoder:
    schema: Schema
    labels: list[Any]  # the classes as predictions give them
    target: str | None = None
    ranges: np.ndarray | None = None  # of a stream that was normalized
    options: dict[str, Any] = field(default_factory=dict)  # with which the training data was read

    @classmethod
    def like(cls, data: StreamData, options: dict[str, Any]) -> "Encoder":
        """Classes come back as whole numbers or booleans if that is what all their names spell."""
        labels: list[Any] = list(data.schema.classes)
        if set(labels) <= {"true", "false"}:
            labels = [name == "true" for name in labels]
        elif all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in labels):
            labels = list(map(int, labels))
        return cls(data.schema, labels, data.target, data.ranges, options)

    @classmethod
    def infer(cls, batches: Sequence[Cells], labels: Sequence[Any], nominal: Collection[str | int]) -> "Encoder":
        """Columns in the order met; nominal if so declared, or if they hold anything but numbers and dates."""
        found: dict[str, list[np.ndarray]] = defaultdict(list)
        declared: dict[str, dict[str, None]] = defaultdict(dict)
        for cells in batches:
            names = cells.names or [f"x{i}" for i in range(cells.values.shape[1])]
            for name, column in zip(names, cells.values.T, strict=True):
                found[name].append(column)
            for name, categories in cells.declared.items():
                declared[name] |= dict.fromkeys(map(tidy, categories))
        if not found:
            raise InputError("The rows have no features. Give at least one column.")
        by_place = dict(enumerate(found))
        nominal = [by_place.get(column, column) if isinstance(column, int) else column for column in nominal]
        if (unknown := [name for name in nominal if name not in found]) and not batches[-1].sparse:
            raise InputError(f"nominal: the rows have no column {unknown[0]!r}. {suggest(unknown[0], found)}")
        columns = []
        for name, parts in found.items():
            values = np.concatenate(parts)
            distinct = [] if values.dtype.kind in "iuf" and name not in nominal else _distinct(values, MISSING)
            if name in declared:
                columns.append(Column(name, tuple(declared[name])))
            elif name in nominal or any(isinstance(v, bool | np.bool_) or _number(v, {}) is None for v in distinct):
                columns.append(Column(name, tuple(map(tidy, in_order(distinct)))))
            else:
                columns.append(Column(name))
        return cls(Schema(tuple(columns), tuple(map(tidy, labels))), list(labels))

    def scaled(self, x: np.ndarray) -> np.ndarray:
        return np.array(x, float, order="C") if self.ranges is None else np.ascontiguousarray(scale(x, self.ranges))

    def features(self, cells: Cells, lenient: bool = False) -> tuple[np.ndarray, bool]:
        """The unscaled rows, and whether they held no category or column that is new. A new category is missing.

        If `lenient`, so is text in a numeric column.
        """
        places = self._places(cells)
        if cells.names and (places < 0).all() and not lenient:
            raise InputError(f"The row has none of the model's columns. {suggest(None, self._names)}")
        x, known = np.full((len(cells.values), len(places)), np.nan), (places >= 0).sum() == cells.values.shape[1]
        numeric = np.flatnonzero((places >= 0) & (np.array(self.schema.sizes) == 0))
        try:
            x[:, numeric] = cells.values[:, places[numeric]].astype(float)
        except (TypeError, ValueError):
            for i in numeric:
                numbers = [_number(value, self.options) for value in cells.values[:, places[i]]]
                if None in numbers and not lenient:
                    name, value = self.schema.columns[i].name, cells.values[numbers.index(None), places[i]]
                    raise InputError(f"Column {name!r} is numeric, but holds {value!r}. Correct it.") from None
                x[:, i], known = np.array(numbers, float), known and None not in numbers
        x[np.isinf(x) | (x[..., None] == self._missing_numbers).any(-1)] = np.nan
        nominal = [at for at in self._categories if places[at] >= 0]
        found = np.array([self._codes(cells.values[:, places[at]], self._categories[at]) for at in nominal], float)
        if found.size:
            x[:, nominal], known = np.where(found < 0, np.nan, found).T, known and found.min() >= -1
        return x, known

    def classes(self, y: np.ndarray) -> np.ndarray:
        """Each label's position, -1 where there is none, and -2 for a class that is not known."""
        return np.array(self._codes(y, self._classes), np.int32)

    def _places(self, cells: Cells) -> np.ndarray:
        """Where each of the schema's columns is among the cells, or -1."""
        wanted, count = self._names, cells.values.shape[1]
        if cells.names == wanted:
            return np.arange(count)
        given = {name: i for i, name in enumerate(cells.names or ())}
        places = np.array([given.get(name, -1) for name in wanted])
        unnamed = cells.names in (None, list(map(str, range(count))))
        if (places < 0).all() and (unnamed or (made_up(wanted) and not cells.sparse)) and (count or not cells.sparse):
            if count != len(wanted):
                raise InputError(f"The model has {len(wanted):,} features, but the rows have {count:,}. Match them.")
            return np.arange(count)
        if (places < 0).any() and not cells.sparse:
            name = wanted[places.argmin()]
            raise InputError(f"The rows have no column {name!r}, which the model needs. {suggest(name, given)}")
        return places

    def _codes(self, values: np.ndarray, codes: dict[str, int]) -> Sequence[int] | np.ndarray:
        if len(values) < 50:
            return [self._code(value, codes) for value in values]
        at, distinct = pd.factorize(values)
        return np.array([*(self._code(value, codes) for value in distinct), -1])[at]

    def _code(self, value: Any, codes: dict[str, int]) -> int:
        if isinstance(value, str) and value in codes:
            return codes[value]
        if pd.isna(value):
            return -1
        return codes.get(name := tidy(value), -1 if name in self.options.get("missing", MISSING) else -2)

    @cached_property
    def _names(self) -> list[str]:
        return [column.name for column in self.schema.columns]

    @cached_property
    def _categories(self) -> dict[int, dict[str, int]]:
        return {i: _positions(c.categories) for i, c in enumerate(self.schema.columns) if c.categories is not None}

    @cached_property
    def _classes(self) -> dict[str, int]:
        return _positions(self.schema.classes)

    @cached_property
    def _missing_numbers(self) -> list[float]:
        return [number for text in self.options.get("missing", ()) if (number := _number(text, {})) is not None]


def in_order(values: Iterable[Any]) -> list[Any]:
    """The distinct values that are not missing, sorted as a stream's categories are."""
    by_name = {tidy(value): value for value in _distinct(np.fromiter(values, object), MISSING)}
    try:
        names = sorted(by_name, key=lambda name: (float(name), name))
    except ValueError:
        names = sorted(by_name)
    return [by_name[name].item() if isinstance(by_name[name], np.generic) else by_name[name] for name in names]


def _distinct(values: np.ndarray, missing: Collection[str]) -> list[Any]:
    return [value for value in pd.unique(values) if not pd.isna(value) and tidy(value) not in missing]


def _positions(names: Sequence[str]) -> dict[str, int]:
    return {tidy(name): i for i, name in enumerate(names)} | {name: i for i, name in enumerate(names)}


def _number(value: Any, options: Mapping[str, Any]) -> float | None:
    """NaN for a missing value, days for a date or a duration, and None for what is none of these."""
    if pd.isna(value) or (isinstance(value, str) and value.strip() in options.get("missing", MISSING_NUMBER)):
        return np.nan
    if isinstance(value, datetime.date | np.datetime64):
        return as_days(pd.Series([value]))[0]
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(value) / pd.Timedelta(days=1)
    try:
        return float(value)
    except (TypeError, ValueError):
        if not (isinstance(value, str) and any(map(str.isdigit, value))):
            return None
        days = parse_dates([value], options.get("date_format", ISO))[0]
        return None if np.isnan(days) else days
