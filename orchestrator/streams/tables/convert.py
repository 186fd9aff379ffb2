"""From a table to the arrays and schema of a stream: which column is the class, and which are features."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from learners.errors import InputError
from learners.schema import Column, Schema
from orchestrator.streams.data import DataWriter, Rows
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.columns import MAX_CATEGORIES, ColumnReader, read_columns
from orchestrator.streams.tables.numbers import looks_like_number, mostly_numbers, plain_number
from orchestrator.streams.tables.table import Table

MAX_CLASSES = 1_000
_FEW_VALUES = 20  # a column with no more than this is never taken for identifiers


def write_table(table: Table, reading: Reading, writer: DataWriter) -> None:
    """Read the table once. What depends on all of its rows is then put right in the written arrays."""
    conversion = _Conversion(table, reading)
    conversion.read(writer)
    schema = conversion.settle(writer)
    if reading.normalize:
        writer.normalize(schema)
    if reading.rows and writer.rows < reading.rows:
        table.notices.append(f"There are only {writer.rows:,} rows, fewer than the {reading.rows:,} asked for.")
    writer.finish(schema, conversion.target_name, table.notices, reading.rows, left_out=conversion.left_out)


class _Conversion:
    def __init__(self, table: Table, reading: Reading) -> None:
        self._table, self._reading = table, reading
        self._target = table.find(reading.target, "target")
        self.target_name = table.fields[self._target].name
        self.left_out: list[str] = []
        self._nominal = {table.find(column, "nominal") for column in reading.nominal}
        dropped = {table.find(column, "drop") for column in reading.drop}
        if self._target in dropped:
            name = table.fields[self._target].name
            raise InputError(f"{table.name}: {name!r} is both the target and dropped. Set target to another column.")
        self._features = [i for i in range(len(table.fields)) if i != self._target and i not in dropped]
        self._require_features(self._features, [])
        if table.fields[self._target].kind == "date":
            raise self._not_classes("holds dates")
        self._readers = {
            i: ColumnReader(table.fields[i], reading, table.decimal, nominal=i in self._nominal or i == self._target)
            for i in (*self._features, self._target)
        }
        self._first_words: dict[int, tuple[int, str]] = {}  # by column: a position in the source, and the word there

    def read(self, writer: DataWriter) -> None:
        known = dict.fromkeys(self._readers, 0)  # how many categories each column had before this block
        for values, positions in read_columns(self._table, self._readers, self._reading.limit):
            for codes, (i, reader) in zip(values, self._readers.items(), strict=True):
                if len(reader.categories.names) > known[i]:
                    self._note_first_word(i, known[i], codes, positions)
                    known[i] = len(reader.categories.names)
            if self._readers[self._target].overflowed:
                raise self._not_classes(f"has over {MAX_CATEGORIES:,} distinct values")
            writer.append(values[:-1].T, np.nan_to_num(values[-1], nan=-1))

    def settle(self, writer: DataWriter) -> Schema:
        """Judge each column as a whole, and rewrite the arrays with the final columns and category positions."""
        for i, (position, word) in self._first_words.items():
            if mostly_numbers(self._readers[i].categories.names, self._readers[i].categories.counts):
                raise self._table.error(i, position, self._readers[i].complaint(word))
        self._check_target()
        reasons = {i: self._reason_to_leave_out(i) for i in self._features}
        kept = [i for i in self._features if not reasons[i]]
        left_out = [f"Column {self._table.fields[i].name!r} is left out: {why}." for i, why in reasons.items() if why]
        self._require_features(kept, left_out)
        self.left_out = [self._table.fields[i].name for i, why in reasons.items() if why]
        self._table.notices += left_out + self._remarks(kept, writer.rows)

        nominal = [i for i in (*kept, self._target) if self._table.fields[i].kind == "nominal"]
        names, positions = {}, {}
        for i in nominal:
            names[i], positions[i] = self._readers[i].categories.ordered()
        moved = {
            i: np.append(p, -1 if i == self._target else np.nan) for i, p in positions.items() if any(np.diff(p) < 0)
        }
        selection = np.searchsorted(self._features, kept)

        def put_right(x: np.ndarray, y: np.ndarray) -> Rows:
            x = x[:, selection] if left_out else x
            for column, i in enumerate(kept):
                if i in moved:
                    x[:, column] = moved[i][np.nan_to_num(x[:, column], nan=-1).astype(int)]
            return x, moved[self._target][y] if self._target in moved else y

        if moved or left_out:
            writer.rewrite(put_right)
        # A nominal column without a single value has nothing to encode, and is as good as an empty numeric one.
        return Schema(
            tuple(Column(self._table.fields[i].name, names.get(i) or None) for i in kept), names[self._target]
        )

    def _note_first_word(self, i: int, known: int, codes: np.ndarray, positions: Sequence[int]) -> None:
        """Remember where a column of guessed categories first holds a word, in case it proves to be numeric."""
        reader = self._readers[i]
        guessed = reader.guessed or (i == self._target and i not in self._nominal)
        if guessed and i not in self._first_words:
            for code, name in enumerate(reader.categories.names[known:], known):
                if not looks_like_number(name):
                    self._first_words[i] = positions[int(np.argmax(codes == code))], name
                    return

    def _check_target(self) -> None:
        reader = self._readers[self._target]
        names = reader.categories.names
        if reader.empty:
            raise self._not_classes("holds no labels")
        if reader.categories.declared or self._target in self._nominal:
            return
        values = [plain_number(name.replace(",", ".")) for name in names]
        fractions = [name for name, value in zip(names, values, strict=True) if value and not value.is_integer()]
        remedy = f' If these really are classes, set nominal = ["{reader.field.name}"].'
        if fractions and None not in values:
            raise self._not_classes(f"looks continuous, with values such as {fractions[0]}", remedy)
        if len(names) > MAX_CLASSES or _mostly_distinct(reader):
            raise self._not_classes(
                f"looks continuous or like identifiers, with {len(names):,} distinct values", remedy
            )

    def _reason_to_leave_out(self, i: int) -> str | None:
        reader = self._readers[i]
        if reader.overflowed:
            return f"it has over {MAX_CATEGORIES:,} distinct values"
        if reader.guessed and _mostly_distinct(reader):
            return "it looks like identifiers or free text (name it in nominal to keep it)"
        if i == 0 and reader.field.name in ("", "Unnamed: 0") and i not in self._nominal:
            return "a first column without a name is taken for a row index"
        return None

    def _remarks(self, kept: list[int], rows: int) -> list[str]:
        """What the user should know about the columns that stay."""
        remarks = []
        readers = [self._readers[i] for i in (*kept, self._target)]
        for reader in readers:
            column = f"Column {reader.field.name!r}"
            if reader.empty:
                remarks.append(f"{column} has no values.")
            elif reader.field.kind == "date":
                remarks.append(f"{column} holds dates, which become days since 1970.")
            elif reader.counts_rows:
                remarks.append(f"{column} counts the rows. If it is an identifier, name it in drop.")
            elif reader.unit:
                remarks.append(f"{column} is read as numbers, without the unit {''.join(reader.unit).strip()!r}.")
            elif twins := reader.categories.near_twins():
                remarks.append(f"{column} holds both {twins[0]!r} and {twins[1]!r}, which count as different values.")
            elif reader.guessed and any(map(looks_like_number, reader.categories.names)):
                remarks.append(f"{column} is read as categories, though some of its values look like numbers.")
        if self._reading.missing is None and (words := set().union(*(reader.missing_words for reader in readers))):
            remarks.append(f"Taken as missing: {', '.join(map(repr, sorted(words)))} (set missing to change this).")
        if twice := [name for name, count in Counter(reader.field.name for reader in readers).items() if count > 1]:
            remarks.append(f"Several columns are named {twice[0]!r}.")
        counts = readers[-1].categories.counts
        if unlabelled := rows - counts.sum():
            remarks.append(f"Rows without a label, which are not scored: {unlabelled:,} of {rows:,}.")
        if np.count_nonzero(counts) == 1:
            remarks.append(f"Only one class occurs in column {readers[-1].field.name!r}.")
        return remarks

    def _require_features(self, features: list[int], notices: list[str]) -> None:
        if not features:
            raise InputError(
                " ".join([f"{self._table.name} has no usable feature beside the target.", *notices])
                + " A stream needs at least one column of numbers, dates or categories."
            )

    def _not_classes(self, problem: str, remedy: str = "") -> InputError:
        name = self._table.fields[self._target].name
        return InputError(
            f"{self._table.name}: the target, column {name!r}, {problem}. Set target to the column of classes.{remedy}"
        )


def _mostly_distinct(reader: ColumnReader) -> bool:
    return len(reader.categories.names) > max(_FEW_VALUES, reader.categories.counts.sum() / 2)
