"""From a table to the arrays and schema of a stream: which column is the target, and which are features."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from learners.errors import InputError
from learners.features import ONE_HOT_LIMIT
from learners.schema import DATE, KEY, TEXT, Column, Schema
from learners.targets import as_targets, is_labelled, target_type
from orchestrator.streams.data import DataWriter, Rows, block_rows
from orchestrator.streams.inspection import IS_REGRESSION
from orchestrator.streams.limits import MAX_CATEGORIES, MAX_TARGET, check_shape
from orchestrator.streams.options import Reading
from orchestrator.streams.origin import Origin
from orchestrator.streams.tables.beside import columns_beside, writing_beside
from orchestrator.streams.tables.columns import ColumnReader, read_columns, texts_of
from orchestrator.streams.tables.dates import CLOCK
from orchestrator.streams.tables.kinds import (
    IDENTIFIERS,
    column_of,
    feature_readers,
    identifies_rows,
    reread_open_columns,
)
from orchestrator.streams.tables.numbers import looks_like_number, mostly_numbers
from orchestrator.streams.tables.table import Reread, Table, fold
from orchestrator.streams.tables.target import (
    TargetError,
    check_class_count,
    class_target,
    has_one_class,
    has_too_many_classes,
    is_quantity,
    may_be_quantity,
    numeric_target,
    target_reader,
)

_MANY_REMARKS = 20
_DETECTED = ("format", "separator", "quote", "header")  # what an Origin keeps of that
_CLASS_NAMES = ("class", "label", "target")


def write_table(table: Table, reading: Reading, writer: DataWriter) -> None:
    """Read the table once. What depends on all of its rows is then put right in the written arrays."""
    conversion = _Conversion(table, reading)
    with writing_beside(table, conversion.beside, reading, writer.folder) as about:
        conversion.read(writer)
    conversion.details |= about
    if reading.growing:
        conversion.details["growing"] = True
    schema = conversion.settle(writer)
    if reading.normalize:
        writer.normalize(schema)
    if reading.rows and writer.rows < reading.rows:
        table.notices.append(f"There are only {writer.rows:,} rows, fewer than the {reading.rows:,} asked for.")
    writer.finish(schema, conversion.target_name, table.notices, reading.rows, details=conversion.details)


class _Conversion:
    """Reads a table as a new stream, and then judges each column as a whole."""

    def __init__(self, table: Table, reading: Reading) -> None:
        self._table = table
        self._reading = reading
        check_shape(table.name, len(table.fields) - 1)
        if not table.fields:
            raise InputError(f"{table.name} has no columns. Check that it was written in full.")
        if table.doubt and reading.class_column is None:
            raise InputError(f"{table.name}: {table.doubt}")
        target = table.target if reading.class_column is None else reading.class_column
        self._target = table.find(target, "target")
        self.target_name = table.fields[self._target].name
        self.details: dict[str, Any] = {"detected": table.detected}
        self._nominal = {table.find(column, "nominal") for column in reading.nominal}
        dropped = {table.find(column, "drop") for column in reading.drop}
        self.beside = columns_beside(table, reading)
        roles = [("dropped", i) for i in dropped]
        roles += [(f"the {option}", i) for option, i in self.beside.items()]
        for role, i in roles:
            if i == self._target:
                raise InputError(
                    f"{table.name}: {self.target_name!r} is both the target and {role}. Set target to another column."
                )
        dropped |= set(self.beside.values())
        self._check_one_target(dropped)
        for name, values in reading.categories.items():
            table.fields[table.find(name, "categories")].expected = tuple(map(str, values))
        table.fields[self._target].expected += tuple(reading.classes)
        self._numeric = reading.numeric
        self._check_task()
        self._features = [i for i in range(len(table.fields)) if i != self._target and i not in dropped]
        self._require_features(self._features, [])
        taken = {i: f"the {option}" for option, i in self.beside.items()} | {self._target: "the target"}
        self._readers = feature_readers(table, reading, self._features, taken)
        with self._naming_the_target():
            self._readers[self._target] = target_reader(table.fields[self._target], reading, self._target)
        self._labelled_rows = 0
        self._first_words: dict[int, tuple[str, str]] = {}  # by column: a place in the source, and the word there

    @contextmanager
    def _naming_the_target(self) -> Iterator[None]:
        """Turn a complaint about the target into one that names it, with the remedy."""
        try:
            yield
        except TargetError as error:
            name = self.target_name
            wanted = "numbers" if self._numeric else "classes"
            message = f"{self._table.name}: the target, column {name!r}, {error}. Set target to the column of {wanted}."
            if error.may_be_classes:
                message += ' If these really are classes, set task = "classification".'
            raise InputError(message) from None

    @property
    def _task_is_open(self) -> bool:
        """Whether the user has not said what the target is."""
        return self._reading.task is None and self._target not in self._nominal

    def _check_task(self) -> None:
        if self._numeric and (self._target in self._nominal or self._table.fields[self._target].expected):
            raise InputError(
                f"{self._table.name}: the task is {self._reading.task}, but nominal, classes or categories makes "
                f"classes of the target, column {self.target_name!r}. Remove one of the two."
            )

    def _reread_if_quantity(self) -> None:
        if self._task_is_open and not self._numeric and is_quantity(self._readers[self._target]):
            raise Reread(quantity=True)

    def _check_class_count(self) -> None:
        reader = self._readers[self._target]
        if has_too_many_classes(reader) and not self._numeric:
            self._reread_if_quantity()
            with self._naming_the_target():
                check_class_count(reader)

    def _check_sizes(self, targets: np.ndarray, positions: Sequence[int]) -> None:
        too_large = np.flatnonzero(np.abs(targets) > MAX_TARGET)
        if len(too_large):
            place = self._table.place(self._target, positions[too_large[0]])
            value = float(targets[too_large[0]])
            raise InputError(
                f"{place} holds {value!r}, and the limit on a target's size is {MAX_TARGET:g}. "
                f"Scale the column, or if that means no value, set missing = [{value!r}]."
            )

    def read(self, writer: DataWriter) -> None:
        self._check_class_count()
        target = Column(self.target_name, None if self._numeric else ())
        writer.target_type = target_type(target)
        rows = self._table.rows
        if rows:
            writer.expect(min(rows, self._reading.limit or rows), len(self._features))
        # For columns that may prove numeric: how many categories each had before this block.
        known = {i: 0 for i, reader in self._readers.items() if reader.guessed}
        if not (self._numeric or self._target in self._nominal):
            known[self._target] = 0
        known = {i: 0 for i in known if not (self._table.fields[i].text or self._table.fields[i].expected)}
        rank = {i: n for n, i in enumerate(self._readers)}
        features = {i: self._readers[i] for i in self._features}
        for values, positions in read_columns(self._table, self._readers, self._reading):
            reread_open_columns(features, self._reading, complete=False)
            for i, count in known.items():
                reader = self._readers[i]
                if len(reader.categories.names) > count:
                    self._note_first_word(i, count, values[rank[i]], positions)
                    known[i] = len(reader.categories.names)
            self._check_class_count()
            self._check_sizes(values[-1], positions)
            y = as_targets(values[-1], target)
            self._labelled_rows += int(is_labelled(y).sum())
            writer.append(values[:-1].T, y, texts_of(features.values()))
        reread_open_columns(features, self._reading, complete=True)

    def settle(self, writer: DataWriter) -> Schema:
        """Judge each column as a whole, and rewrite the arrays with the final columns and category positions."""
        self._reread_if_quantity()
        for i, (place, word) in self._first_words.items():
            reader = self._readers[i]
            if not reader.categories.declared and mostly_numbers(reader.categories.names, reader.categories.counts):
                raise InputError(self._reading.text_columns.get(i) or f"{place} {reader.complaint(word)}")
        labels = self._readers[self._target]
        with self._naming_the_target():
            target = numeric_target(labels) if self._numeric else class_target(labels, named=not self._task_is_open)
        reasons = {i: self._reason_to_leave_out(i) for i in self._features}
        kept = [i for i in self._features if not reasons[i]]
        left_out = [f"Column {self._table.fields[i].name!r} is left out: {why}." for i, why in reasons.items() if why]
        self._require_features(kept, left_out)
        self.details["left_out"] = [self._missing_cells(i, writer.rows) for i, why in reasons.items() if why]
        forms = [self._readers[i].form for i in kept]
        self.details["dates"] = [n for n, form in enumerate(forms) if form.get("date", CLOCK) != CLOCK]
        self.details["origin"] = asdict(self._origin(kept, forms))
        self.details["date_formats"] = sorted({self._table.fields[i].date_format or "" for i in kept} - {""})
        self._table.notices += left_out + self._remarks(kept, writer.rows)
        task_notice = self._task_notice()
        if task_notice:
            self.details["task_notice"] = task_notice
            self._table.notices.append(task_notice)

        nominal = [i for i in (*kept, self._target) if self._table.fields[i].kind == "nominal"]
        names = {}
        positions = {}
        for i in nominal:
            names[i], positions[i] = self._readers[i].categories.ordered()
        moved = {}  # by column: the final position of each code, and last that of a missing value
        for i, final in positions.items():
            if any(np.diff(final) < 0):
                moved[i] = np.append(final, -1 if i == self._target else np.nan)
        selection = np.searchsorted(self._features, kept)

        def put_right(x: np.ndarray, y: np.ndarray) -> Rows:
            x = x[:, selection] if left_out else x
            for column, i in enumerate(kept):
                if i in moved:
                    codes = np.nan_to_num(x[:, column], nan=-1).astype(int)
                    x[:, column] = moved[i][codes]
            return x, y

        if self._target in moved:
            writer.relabel(moved.pop(self._target))
        if moved or left_out:
            writer.rewrite(put_right)
        with_texts = [i for i in self._features if self._readers[i].keys]
        writer.texts.keep([n for n, i in enumerate(with_texts) if not reasons[i]], block_rows(10 * len(with_texts)))
        # A nominal column without a single value has nothing to encode, and is as good as an empty numeric one.
        columns = tuple(column_of(self._readers[i], self._reading, names.get(i) or None) for i in kept)
        return Schema(columns, target.categories or (), task=self._reading.task_name)

    def _origin(self, kept: list[int], forms: list[dict[str, Any]]) -> Origin:
        table = self._table
        apart = bool(self._reading.labels)  # whose column has been added at the end
        fields = table.fields[:-1] if apart else table.fields
        return Origin(
            columns=[field.name for field in fields],
            features=kept,
            target=None if apart else self._target,
            id=self.beside.get("id"),
            forms=forms,
            target_form=self._readers[self._target].form if self._numeric else None,
            encoding=self._reading.encoding,
            decimal=self._reading.decimal or table.decimal,
            **{name: table.detected[name] for name in _DETECTED if name in table.detected},
            **table.dialect,
        )

    def _note_first_word(self, i: int, known: int, codes: np.ndarray, positions: Sequence[int]) -> None:
        """Remember where a column of guessed categories first holds a word, in case it proves to be numeric."""
        reader = self._readers[i]
        if i not in self._first_words:
            for code, name in enumerate(reader.categories.names[known:], known):
                if not looks_like_number(name):
                    row = int(np.argmax(codes == code))
                    self._first_words[i] = self._table.place(i, positions[row]), name
                    return

    def _check_one_target(self, dropped: set[int]) -> None:
        """Refuse a multi-label file unless its other labels are dropped, since they would give the class away."""
        declared = self._table.targets
        if declared and (self._reading.class_column is None or set(declared) - dropped - {self._target}):
            chosen = self._target if self._target in declared and self._reading.target is not None else declared[0]
            others = [self._table.fields[i].name for i in declared if i != chosen]
            listed = json.dumps(others, ensure_ascii=False) if len(others) <= 30 else f"the other {len(others):,}"
            raise InputError(
                f"{self._table.name} has several targets, {len(declared):,} in all, and a stream has one. Choose one "
                f'and drop the others, as with target = "{self._table.fields[chosen].name}" and drop = {listed}.'
            )

    def _missing_cells(self, i: int, rows: int) -> tuple[str, int]:
        reader = self._readers[i]
        if reader.keys:
            return reader.field.name, rows - reader.keys.filled
        counted = reader.field.kind == "nominal" and reader.categories.counting
        if not counted:
            return reader.field.name, 0
        return reader.field.name, int(rows - reader.categories.counts.sum() - reader.uncounted)

    def _reason_to_leave_out(self, i: int) -> str | None:
        reader = self._readers[i]
        named = i in self._nominal or (reader.keys and not reader.guessed)
        if i in self._table.unused:
            return "the file does not list it among its inputs"
        if reader.overflowed:
            return f"it has over {MAX_CATEGORIES:,} distinct values"
        if identifies_rows(reader, self._reading):
            return IDENTIFIERS
        if i == 0 and reader.field.name in ("", "Unnamed: 0") and not named:
            return "a first column without a name is taken for a row index"
        return None

    def _remarks(self, kept: list[int], rows: int) -> list[str]:
        """What the user should know about the columns that stay."""
        remarks = []
        readers = [self._readers[i] for i in (*kept, self._target)]
        for reader in readers:
            remark = _column_remark(reader, self._reading, is_target=reader is readers[-1])
            if remark:
                remarks.append(f"Column {reader.field.name!r} {remark}")
        if len(remarks) > _MANY_REMARKS:  # the last is kept, since it may be about the classes
            remarks[_MANY_REMARKS - 2 : -1] = [f"{len(remarks) - _MANY_REMARKS + 1:,} more columns have such notices."]
        words = set().union(*(reader.missing_words for reader in readers))
        if self._reading.missing is None and words:
            remarks.append(f"Taken as missing: {', '.join(map(repr, sorted(words)))} (set missing to change this).")
        for i in sorted(self._reading.code_columns & {*kept, self._target}):
            column = f"Column {self._table.fields[i].name!r}"
            remarks.append(
                f'{column} holds two-letter codes, so NA counts as one. If it is none, set missing = ["NA"].'
            )
        twice = [name for name, count in Counter(reader.field.name for reader in readers).items() if count > 1]
        if twice:
            remarks.append(f"Several columns are named {twice[0]!r}.")
        named = [i for i in kept if fold(self._table.fields[i].name) in _CLASS_NAMES]
        taken = self._reading.class_column is None and self._table.target == -1
        if named and taken and fold(self.target_name) not in _CLASS_NAMES:
            name = self._table.fields[named[0]].name
            which = "The first" if named[0] == kept[0] else "A"
            remarks.append(
                f"{which} column is called {name!r}, but the last, {self.target_name!r}, is taken as the target. "
                f'If that is wrong, set target = "{name}".'
            )
        unlabelled = rows - self._labelled_rows
        if unlabelled:
            remarks.append(f"Rows without a label, which are not scored: {unlabelled:,} of {rows:,}.")
        if has_one_class(readers[-1]):
            remarks.append(f"Only one class occurs in column {self.target_name!r}.")
        return remarks

    def _task_notice(self) -> str | None:
        """What to say of a task that was taken from the target, unless that is plainly classes."""
        reader = self._readers[self._target]
        if self._reading.quantity:
            return f'Column {self.target_name!r} {IS_REGRESSION}. If it holds classes, set task = "classification".'
        if self._task_is_open and may_be_quantity(reader):
            return (
                f"Column {self.target_name!r} is taken for {len(reader.categories.names):,} classes. "
                'If it holds a quantity, set task = "regression".'
            )
        return None

    def _require_features(self, features: list[int], notices: list[str]) -> None:
        if not features:
            raise InputError(
                " ".join([f"{self._table.name} has no usable feature beside the target.", *notices])
                + " A stream needs at least one column of numbers, dates or categories."
            )


def _column_remark(reader: ColumnReader, reading: Reading, is_target: bool) -> str | None:
    """The first thing that the user should know about a column, as the words that follow its name."""
    field = reader.field
    names = reader.categories.names
    if reader.empty:
        return "has no values."
    kind = column_of(reader, reading, None).kind
    if reader.keys and not reader.guessed:
        return None
    if kind == TEXT:
        return "holds free text, which is read as words."
    if kind == KEY and reading.growing:
        return "is read as a key, so that new values can follow. If there will be none, name it in nominal."
    if reader.keys:
        return f"has {reader.keys.distinct:,} values, and is read as a key."
    if kind == DATE:
        return "holds dates, of which built-in learners see the hour, weekday and season."
    if field.expected and len(names) > reader.categories.expected:
        pair = reader.categories.near_duplicates()
        undeclared = f"holds {names[reader.categories.expected]!r}, which is not among the values declared for it."
        return f"{undeclared} {pair[0]!r} and {pair[1]!r} count as different values." if pair else undeclared
    if field.kind == "date" and field.date_format == CLOCK:
        return "holds times, which are read as hours and minutes, and become days."
    if field.kind == "number" and field.joined:
        spellings = " and ".join(map(repr, field.joined))
        return f"holds {spellings}, which are joined as one number. Name codes in nominal."
    if field.kind == "date":
        return "holds dates, which become days since 1970."
    if reader.counts_rows and not is_target:
        return "counts the rows. If it is an identifier, name it in drop."
    if len(names) > ONE_HOT_LIMIT and not is_target:
        return (
            f"has {len(names):,} categories. Learners that encode it one-hot fold "
            f"them onto {ONE_HOT_LIMIT} inputs, so several categories share each input."
        )
    if reader.unit:
        return f"is read as numbers, without the unit {''.join(reader.unit).strip()!r}."
    pair = reader.categories.near_duplicates()
    if pair:
        return f"holds both {pair[0]!r} and {pair[1]!r}, which count as different values."
    if reader.guessed and not field.text and any(map(looks_like_number, names)):
        return "is read as categories, though some of its values look like numbers."
    return None
