"""Placing the cells of one line in a model's columns, by the present layout or by finding one."""

import copy
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from learners.errors import InputError
from learners.schema import Column
from orchestrator.streams.formats.model_rows import Row, block_of
from orchestrator.streams.formats.syntaxes import Cells, Syntax, cells_of, syntaxes_for
from orchestrator.streams.formats.text import TextFile
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.matching import MatchedTable
from orchestrator.streams.tables.numbers import guess_decimal
from orchestrator.streams.tables.places import ID, Places, model_fields, places_in
from orchestrator.streams.tables.table import Block, Field, Table, fold
from orchestrator.streams.texts import OPEN_KINDS


class Layout(NamedTuple):
    """How the rows that now come are written."""

    syntax: Syntax
    places: dict[int, Places]  # by the width of a row
    header: list[str] | None = None


class LinePlacer:
    """Keeps the layout that rows have had so far. Where no header gives one, it tries those that a row could have."""

    def __init__(self, file: TextFile, reading: Reading) -> None:
        """`file` takes the notices."""
        assert reading.like
        self.file = file
        self.reading = reading
        self.origin = reading.origin
        self.layout: Layout | None = None
        self.id: str | None = None  # the name of the id column, once a layout has one
        self.decimal = reading.decimal or self.origin.decimal
        self.begun = False  # whether a header or a row has come
        self.syntaxes = syntaxes_for(file, reading, reading.separator or self.origin.separator)
        self._schema = reading.like
        self._decimal_known = self.decimal is not None
        self._first_row = True  # whether the next row is the first since the start or a header
        self._features = {fold(column.name) for column in self._schema.columns}

    def tables(self, rows: Iterable[Row]) -> Iterator[Table]:
        """Make arranged tables of rows that have cells, one for each run with one decimal mark."""
        for decimal, run in groupby(rows, lambda row: row.decimal):
            block = block_of(list(run), self._schema, self.origin)
            yield self.table([block], decimal)

    def table(self, blocks: Iterable[Block], decimal: str | None) -> Table:
        fields = model_fields(self.reading, self.id)
        return Table(self.file.name, fields, iter(blocks), self.file.notices, decimal=decimal, arranged=True)

    def settle_decimal(self, cells: Iterable[str | None]) -> None:
        """Take the decimal mark from the first cells that show one, where the training data does not tell it."""
        if self._decimal_known:
            return
        mark = guess_decimal(cell.strip() for cell in cells if cell)
        if mark:
            self.decimal = mark
            self._decimal_known = True

    def is_readable(self, row: Row) -> bool:
        return self._doubts(row) < math.inf

    @property
    def _syntax(self) -> Syntax:
        """The syntax of the present layout, or else the likeliest."""
        return self.layout.syntax if self.layout else self.syntaxes[0]

    @property
    def _possible_syntaxes(self) -> list[Syntax]:
        return [self.layout.syntax] if self.layout else self.syntaxes

    def _ways(self, names: list[str]) -> list[Places]:
        """The ways to take columns of these names as the model's, the likeliest first."""
        table = Table(self.file.name, [Field(name) for name in names], iter(()))
        return places_in(table, self.reading)

    def _with_and_without_class(self, places: Places, width: int) -> dict[int, Places]:
        """The places by the width of a row, which may end before its class if that comes last."""
        by_width = {width: places}
        if places.target == width - 1:
            by_width[width - 1] = places._replace(target=None)
        return by_width

    def _settle(self, layout: Layout) -> None:
        """Adopt a layout. The decimal mark goes with the separator: a table that has another may have another."""
        separator = getattr(layout.syntax, "separator", ",")
        learned = self.origin.separator or separator
        before = getattr(self.layout.syntax, "separator", ",") if self.layout else learned
        if separator != before and not self.reading.decimal:
            self.decimal = "." if separator == "," and separator != learned else self.origin.decimal
            self._decimal_known = self.decimal is not None and separator in (",", learned)
        self.layout = layout

    def _placed(self, number: int, cells: Cells) -> Row | None:
        """The row by the present layout, if its width suits that. Empty cells may follow its last."""
        places = self.layout.places if self.layout else {}
        width = len(cells)
        while width > 1 and width not in places and cells[width - 1] is not None and not str(cells[width - 1]).strip():
            width -= 1
        return self._row(number, cells, places[width]) if width in places else None

    def _row(self, number: int, cells: Cells, places: Places) -> Row:
        ordered = [None if i is None else cells[i] for i in places.order]
        if not self._decimal_known:
            columns = zip(ordered[1:], self._schema.columns, strict=False)
            self.settle_decimal(cell for cell, column in columns if holds_values(column))
        return Row(number, ordered, decimal=self.decimal)

    def _find_layout(self, number: int, text: str) -> Row | None:
        """Try the layouts that a row could have, and keep the one under which the fewest of its values are new."""
        tried: list[tuple[float, int, LinePlacer, Row]] = []
        for layout, cells in self._candidates(text):
            trial = self._trial(layout)
            row = trial._placed(number, cells)
            if row:
                doubts = trial._doubts(row)
                tried.append((doubts, len(tried), trial, row))
                if not doubts:
                    break
        if not tried:
            return None
        doubts, _, trial, row = min(tried)
        if doubts < math.inf and (self.begun or not self._may_be_a_title(row, text)):
            assert trial.layout
            if not doubts and self._has_another_reading(number, text, row):
                self.file.note(
                    "Rows without a header are taken as the training data's columns, less the class. If their last "
                    "cell is the class, give a header."
                )
            self.layout = trial.layout
            self.decimal = trial.decimal
            self._decimal_known = trial._decimal_known
            if any(places.id is not None for places in trial.layout.places.values()):
                self.id = self.id or self.reading.like_id or str(self.reading.id)
        return row

    def _has_another_reading(self, number: int, text: str, row: Row) -> bool:
        """Whether a row that was taken to have no class could as well be other features and a class."""
        if not row.cells or row.cells[-1] is not None:
            return False
        for layout, cells in self._candidates(text):
            trial = self._trial(layout)
            other = trial._placed(number, cells)
            if other and other.cells and other.cells[-1] and not trial._doubts(other):
                return True
        return False

    def _candidates(self, text: str) -> Iterator[tuple[Layout, Cells]]:
        """The layouts that a line could have, each with its cells.

        Below a header there is only that of R's rows, which start with their names. Else each way by position is one.
        """
        if self.layout and self.layout.header:
            cells = cells_of(self.layout.syntax, text)
            names = ["", *self.layout.header]
            if self._first_row and self.layout.places and len(cells) >= len(names) and names[1]:
                places = self._with_and_without_class(self._ways(names)[0], len(names))
                named_rows = (self.origin.columns or [""])[0] == ""
                candidate = self.layout._replace(places=places, header=names)
                row = self._trial(candidate)._placed(0, cells)
                if row and (named_rows or not self._doubts(row)):
                    yield candidate, cells
            return
        for syntax in self._possible_syntaxes:
            cells = cells_of(syntax, text)
            filled = max((n for n, cell in enumerate(cells, 1) if cell is None or cell.strip()), default=0)
            whole = len(self.origin.columns or ())
            padded = min(max(whole, filled), len(cells))
            widths = {len(cells), filled, padded} - {0}
            for width in sorted(widths, reverse=True):
                if self.layout and width != whole:  # a row that has lost a cell must not pass for another layout
                    continue
                with suppress(InputError):
                    for way in self._ways([f"x{i}" for i in range(width)]):
                        places = self._with_and_without_class(way, width)
                        if way.target is None and self.origin.target in (None, whole - 1):
                            places[width + 1] = way._replace(target=width)
                        yield Layout(syntax, places), cells

    def _trial(self, layout: Layout) -> "LinePlacer":
        """A reader like this one, but with that layout."""
        trial = copy.copy(self)
        trial._settle(layout)
        return trial

    def _doubts(self, row: Row) -> float:
        """How many of a row's values the model has never seen; or infinity, if it cannot be read."""
        if row.cells is None:
            return math.inf
        matched = MatchedTable(next(self.tables([row])), replace(self.reading, rows=None))
        try:
            next(matched.blocks())
        except InputError:
            return math.inf
        return len(matched.unknown)

    def _misfit(self, text: str) -> str:
        """Say why a line fits no layout."""
        width = max(len(cells_of(syntax, text)) for syntax in self._possible_syntaxes)
        if self.layout and self.layout.header and not self.layout.places:
            return "the header above it lacks a column that the model needs."
        if self.layout:
            return f"expected {max(self.layout.places):,} values but found {width:,}."
        try:
            self._ways([f"x{i}" for i in range(max(width, 1))])
        except InputError as error:
            return "it" + str(error).removeprefix(self.file.name)
        return "it cannot be read."

    def _may_be_a_title(self, row: Row, text: str) -> bool:
        doubts = self._doubts(row)
        filled = sum(bool(cell and cell.strip()) for cell in row.cells or ())
        only_new_words = doubts >= filled and len(self._features) > 1
        only_an_id = filled == 1 and bool(row.cells and row.cells[ID]) and len(self._features) > 1
        return doubts == math.inf or only_an_id or (doubts > 0 and (only_new_words or text.startswith(("#", "%"))))


def holds_values(column: Column) -> bool:
    """Whether a column's cells are numbers or dates, and not words."""
    return column.categories is None and column.kind not in OPEN_KINDS
