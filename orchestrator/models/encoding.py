"""Handing the arrays, frames and dicts that a model is given to the reader of streams, which makes numbers of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from learners.errors import InputError, suggest
from learners.schema import KEY, Schema
from learners.targets import as_targets
from orchestrator.streams import StreamData
from orchestrator.streams.data import scale
from orchestrator.streams.options import Reading, clock_in
from orchestrator.streams.origin import Origin
from orchestrator.streams.tables.categories import Categories, tidy
from orchestrator.streams.tables.columns import ColumnReader, read_block
from orchestrator.streams.tables.frames import array_table, has_long_integers
from orchestrator.streams.tables.matching import MatchedTable
from orchestrator.streams.tables.numbers import MISSING, MISSING_NUMBER
from orchestrator.streams.tables.table import Table, fold

Met = dict[int, set[str]]  # by column, some values that single rows held and the model lacks


class Features(NamedTuple):
    """Rows that have been read."""

    x: np.ndarray
    texts: np.ndarray | None = None

    def row(self, t: int) -> "Features":
        """A copy of one row."""
        texts = None if self.texts is None else self.texts[t : t + 1].copy()
        return Features(self.x[t : t + 1].copy(), texts)


class Cells(NamedTuple):
    """Rows as a user gave them to a model, before they are read."""

    values: np.ndarray  # rows by columns
    names: list[str] | None = None
    declared: Mapping[str, Sequence[Any]] = {}  # the categories of a frame's categorical columns
    sparse: bool = False  # from a dict, which may leave out its missing values

    @classmethod
    def of(cls, X: Any) -> "Cells":
        if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
            frame = pd.DataFrame(X, dtype=object)
            return cls(frame.to_numpy(), list(map(str, frame.columns)), sparse=True)
        if isinstance(X, pd.DataFrame):
            declared = {str(n): list(t.categories) for n, t in X.dtypes.items() if isinstance(t, pd.CategoricalDtype)}
            numeric = all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in X.dtypes)
            integers = (column.to_numpy() for _, column in X.select_dtypes("integer").items())
            exact = numeric and not any(map(has_long_integers, integers))
            values = X.to_numpy(float, copy=True) if exact else X.astype(object).to_numpy(copy=True)
            return cls(values, list(map(str, X.columns)), declared)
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

    @classmethod
    def join(cls, batches: Sequence["Cells"]) -> "Cells":
        """All their rows, with the columns in the order met."""
        if len(batches) == 1:
            return batches[0]
        names = list(dict.fromkeys(name for cells in batches for name in cells.column_names))
        declared: dict[str, list[Any]] = {}
        for name, categories in (item for cells in batches for item in cells.declared.items()):
            declared.setdefault(name, []).extend(categories)
        return cls(np.concatenate([cells.under(names) for cells in batches]), names, declared, batches[-1].sparse)

    @property
    def column_names(self) -> list[str]:
        return self.names or [f"x{i}" for i in range(self.values.shape[1])]

    def under(self, names: list[str]) -> np.ndarray:
        """The values of the columns with these names, and None for those that it lacks."""
        places = {name: i for i, name in enumerate(self.column_names)}
        padded = np.column_stack([self.values.astype(object), np.full(len(self.values), None)])
        return padded[:, [places.get(name, -1) for name in names]]

    def respelled(self, names: list[str]) -> "Cells":
        """With the names that differ from absent ones only in case or spacing put right."""
        own = self.column_names
        absent = {fold(name): name for name in set(names) - set(own)}
        return self._replace(names=[name if name in names else absent.get(fold(name), name) for name in own])

    def table(self) -> Table:
        return array_table(self.values, self.column_names, self.declared)


@dataclass(frozen=True)
class Encoder:
    """What a model knows of its columns and classes."""

    schema: Schema
    labels: list[Any]  # the classes as predictions give them
    target: str | None = None
    ranges: np.ndarray | None = None  # of a stream that was normalized
    options: dict[str, Any] = field(default_factory=dict)  # with which the training data was read
    date_formats: Sequence[str] = ()  # that it held
    origin: Origin = field(default_factory=Origin)

    @classmethod
    def like(cls, data: StreamData, options: dict[str, Any]) -> "Encoder":
        """The encoder for a stream."""
        options = options | {role: data.details[role] for role in ("id",) if role in data.details}  # by its name
        origin = Origin(**data.details.get("origin", {}))
        if clock_in(options):
            origin = replace(origin, times=_times_in(data))
        return cls(
            data.schema,
            data.schema.labels,
            data.target,
            data.ranges,
            options,
            data.details.get("date_formats", ()),
            origin,
        )

    @property
    def learned(self) -> dict[str, Any]:
        """What a Reading of new rows takes from the training data, beside the schema and the target's name."""
        meaning = {name: self.options.get(name) for name in ("missing", "date_format")}
        return meaning | {"like_id": self.options.get("id"), "like_dates": self.date_formats, "origin": self.origin}

    def with_open_categories(self) -> "Encoder":
        """The encoder for a learner that takes categories as text, and so can take new ones: they become keys."""
        columns = list(self.schema.columns)
        forms = list(self.origin.forms or ())
        missing = set(self.options.get("missing", MISSING)) - ({"NA"} if forms else set())
        for j, column in enumerate(columns):
            names = column.categories
            if names and missing.isdisjoint(names) and all(tidy(name) == name for name in names):
                columns[j] = replace(column, categories=None, kind=KEY)
                if "NA" in names and forms:
                    forms[j] = {"codes": True}
        schema = replace(self.schema, columns=tuple(columns))
        return replace(self, schema=schema, origin=replace(self.origin, forms=forms or None))

    def reading(self, **options: Any) -> Reading:
        return Reading(like=self.schema, like_target=self.target, **self.learned | options)

    def scaled(self, x: np.ndarray) -> np.ndarray:
        return np.array(x, float, order="C") if self.ranges is None else np.ascontiguousarray(scale(x, self.ranges))

    def unscaled(self, x: np.ndarray) -> np.ndarray:
        if self.ranges is None:
            return x
        low, high = self.ranges
        return np.where(np.isnan(low), x, low * (1 - x) + high * x)

    def features(self, cells: Cells, lenient: bool = False, met: Met | None = None) -> tuple[Features, list[str]]:
        """The unscaled rows, and a notice on each kind of thing in them that is new. A new category is missing.

        If `lenient`, so is text in a numeric column, and any further column is new.
        """
        wanted = [column.name for column in self.schema.columns]
        count = cells.values.shape[1]
        numbered = cells.names is None or (count and cells.names == list(map(str, range(count))) != wanted)
        if numbered and count != len(wanted) and set(wanted).isdisjoint(cells.names or ()):
            raise InputError(f"The model has {len(wanted):,} features, but the rows have {count:,}. Match them.")
        others = set() if numbered or not (cells.sparse or lenient) else set(cells.column_names) - set(wanted)
        others -= set() if lenient else {self.target, *(self.origin.columns or ())}
        if cells.sparse and others:
            cells = cells.respelled(wanted)
        if cells.sparse and not (numbered and set(wanted).isdisjoint(cells.column_names)):
            if count and set(wanted).isdisjoint(cells.column_names) and not lenient:
                raise InputError(f"The row has none of the model's columns. {suggest(None, wanted)}")
            cells = Cells(cells.under(wanted), wanted)
        elif cells.names is None:
            cells = cells._replace(names=wanted)
        reading = replace(self.reading(lenient=lenient), like_target=None, like_id=None)  # labels come apart
        matched = MatchedTable(replace(cells.table(), decimal=self.origin.decimal), reading)
        features = Features(np.zeros((0, len(wanted))))
        if len(cells.values):
            x, _, texts, _ = next(matched.blocks())
            features = Features(x, texts)
        notices = matched.notices(met)
        for reader in (reader for reader in matched.readers.values() if reader.misfits):
            notices.append(f"Column {reader.field.name!r} holds text among its numbers, which counts as missing.")
        new = sorted(others - {name for name in others if fold(name) in set(map(fold, wanted))})
        if new:
            notices.append(f"The model has no column {new[0]!r}, so it is left out.")
        return features, notices

    def targets(self, y: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        """The labels as an array of targets, and those that are no target of this model, which count as missing."""
        missing = self.options.get("missing", MISSING)
        if self.schema.target.categories is None:
            values = self._numbers(y)
            missing = self.options.get("missing", MISSING_NUMBER)
        else:
            names = pa.array(list(map(str, y)), pa.string())
            values = Categories(self.schema.classes, missing, lenient=True).encode(names)
            values = np.where(pd.isna(y), np.nan, values)
        unknown = [label for label in y[np.isnan(values)] if not (pd.isna(label) or tidy(label) in missing)]
        return as_targets(values, self.schema.target), unknown

    def _numbers(self, y: np.ndarray) -> np.ndarray:
        """Labels as the target's column of a file would be read, with NaN for those that are no numbers."""
        table = array_table(y[:, None], ["y"], {})
        reading = self.reading(lenient=True, decimal=self.origin.decimal)
        reader = ColumnReader(table.fields[0], reading)
        reader.expect(self.schema.target, self.origin.target_form or {})
        return read_block(table, next(table.blocks), len(y), {0: reader}, reading)[0]

    def decoded(self, predictions: np.ndarray) -> np.ndarray:
        """Predictions as the user knows them: numbers, or classes as they were spelled."""
        return predictions if self.schema.target.categories is None else label_array(self.labels)[predictions]

    def decoded_one(self, prediction: np.generic) -> Any:
        return self.labels[prediction.item()] if self.labels else prediction.item()


def _times_in(data: StreamData) -> list[dict[str, Any]]:
    """A stream's columns of times, as an Origin keeps them."""
    details = data.details
    return [
        {"name": details[role], "form": details.get(f"{role}_form"), "is_date": details[f"{role}_is_date"]}
        for role in ("time", "label_time")
        if role in details
    ]


def label_array(labels: Sequence[Any]) -> np.ndarray:
    """An array of their one type, or else of objects."""
    return np.array(labels, None if len(set(map(type, labels))) == 1 else object)
