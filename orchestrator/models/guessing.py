"""Finding a new model's columns, categories and classes in the first rows that it is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from learners.errors import InputError
from learners.schema import Schema
from orchestrator.models.encoding import Cells, Encoder
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.categories import tidy
from orchestrator.streams.tables.columns import read_columns, with_rereading
from orchestrator.streams.tables.frames import array_table
from orchestrator.streams.tables.matching import fit_columns
from orchestrator.streams.tables.target import TargetError, target_column, target_reader

OPEN_ROWS = 1000  # kept by a new model, which learns them again if it meets a new class, category or column
Batch = tuple[Cells, np.ndarray]  # rows and their labels, as they were given


@dataclass
class SchemaGuess:
    """What the user has declared, and the rows so far while the schema is still open."""

    classes: list[Any] = field(default_factory=list)
    nominal: list[str | int] = field(default_factory=list)
    batches: list[Batch] | None = field(default_factory=list)  # None once the schema is fixed

    @property
    def is_open(self) -> bool:
        return self.batches is not None

    @property
    def rows(self) -> int:
        return sum(len(y) for _, y in self.batches or ())

    def keep(self, batch: Batch) -> None:
        if self.batches is not None:
            self.batches = [*self.batches, batch]

    def close(self) -> None:
        self.batches = None

    def with_batch(self, batch: Batch) -> Batch:
        """The kept rows and these, as one batch."""
        batches = [*(self.batches or ()), batch]
        return Cells.join([cells for cells, _ in batches]), np.concatenate([y for _, y in batches])

    def encoder_for(self, batch: Batch) -> Encoder:
        """An encoder that fits all these rows and labels."""
        cells, y = batch
        names = cells.column_names
        if not names:
            raise InputError("The rows have no features. Give at least one column.")
        labels = self.classes or classes_in(y)
        nominal = [
            column for column in self.nominal if not cells.sparse or column in names or column in range(len(names))
        ]

        def read(reading: Reading) -> Encoder:
            table = cells.table()
            columns, origin = fit_columns(table, reading)
            date_formats = [read_field.date_format for read_field in table.fields if read_field.date_format]
            schema = Schema(columns, tuple(map(tidy, labels)))
            return Encoder(schema, list(labels), date_formats=date_formats, origin=origin)

        return with_rereading(read, Reading(nominal=nominal))


def classes_in(y: np.ndarray) -> list[Any]:
    """The distinct labels, in the order and under the checks that a stream's classes have."""
    codes, distinct = pd.factorize(y)
    labels = [as_python(label) for label in distinct]
    names = [tidy(label) for label in labels]
    cells = np.array([*names, ""], object)[codes]

    def read(reading: Reading) -> Sequence[str]:
        table = array_table(cells[:, None], ["y"], {})
        reader = target_reader(table.fields[0], reading, 0)
        for _ in read_columns(table, {0: reader}, reading):
            pass
        if reader.empty:
            return ()
        return target_column(reader, complete=len(y) >= OPEN_ROWS).categories or ()

    try:
        classes = with_rereading(read, Reading())
    except TargetError as error:
        remedy = "If these really are classes, name them with Model(..., classes=[...])."
        raise InputError(f"y {error}. {remedy if error.may_be_classes else 'Give each row its class.'}") from None
    by_name = dict(zip(names, labels, strict=True))
    return [by_name[name] for name in classes]


def as_python(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label
