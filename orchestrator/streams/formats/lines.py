"""Lines of text as rows of a model's columns. Files and pipes both come through here.

Nothing is guessed that the model's origin can tell. A header may come at any line, and holds for the rows below it.
"""

import io
import re
from collections.abc import Iterable

from learners.errors import InputError
from orchestrator.streams.formats import arff
from orchestrator.streams.formats.delimited import LINES_IN_A_CELL, Delimited, announced_separator, word_for_totals
from orchestrator.streams.formats.layout import are_units, is_value
from orchestrator.streams.formats.model_rows import Row
from orchestrator.streams.formats.placing import Layout, LinePlacer, holds_values
from orchestrator.streams.formats.syntaxes import Cells, Syntax, cells_of, split_line, syntaxes_for
from orchestrator.streams.formats.text import TextFile
from orchestrator.streams.options import Reading
from orchestrator.streams.tables.categories import tidy
from orchestrator.streams.tables.places import model_fields
from orchestrator.streams.tables.table import fold
from orchestrator.streams.texts import OPEN_KINDS

_ARFF_STATEMENT = re.compile(r"(?i)\s*@(relation|attribute)\s")
_MOST_TITLES = 200  # lines


class LineReader(LinePlacer):
    """Makes rows of whole lines, however those are batched. Titles, headers, units and totals give none."""

    def __init__(self, file: TextFile, reading: Reading, complete: bool = False) -> None:
        """If the input is `complete`, an open quote may wait for the lines that close it."""
        super().__init__(file, reading)
        self.takes_feedback = False  # whether a line of just an id and a label is that of an earlier row
        self._commas = Delimited(file, ",")
        self._width = len(model_fields(reading, None))  # of an arranged row
        self._multiline = complete or self.origin.multiline
        self._doubtful: list[tuple[Row, str]] = []  # lines before the first row, which a header would make titles
        self._open: list[tuple[int, str]] = []  # the lines of a row whose quote is not closed yet
        self._declaration: list[str] | None = None  # the lines so far of an ARFF header
        self._asides = {line.strip() for line in (*self.origin.above, *self.origin.below)}
        self._categories = {value for column in self._schema.columns for value in column.categories or ()}
        self._categories |= set(self._schema.classes)
        other_names = {fold(str(name)) for name in (reading.like_target, reading.like_id) if name}
        names = (self._features | other_names) - set(map(fold, self._categories))
        self._words = {name for name in names if not is_value(name)}  # the names that only a header can hold

    def continue_from(self, earlier: "LineReader") -> None:
        """Take over in mid-stream from the reader of another model."""
        self.begun = earlier.begun
        self.id = earlier.id
        self._open = earlier._open
        if earlier.layout and earlier.layout.header:
            self._follow(earlier.layout.header, earlier.layout.syntax)
        self._first_row = earlier._first_row

    def read(self, lines: Iterable[tuple[int, str]]) -> list[Row]:
        """The rows of these numbered lines, and any that earlier lines have waited for."""
        return [row for number, text in lines for row in self._take(number, text)]

    def flush(self, ending: bool = False) -> list[Row]:
        """The rows that are held back in case they are titles; and at the end, one whose quote is still open."""
        rows = []
        while ending and self._open:
            rows += self._give_up_quote()
        return self._release() + rows

    def is_regular(self, text: str) -> bool:
        """Whether these lines can hold nothing but rows of the present layout, as far as their text shows."""
        waiting = self._first_row or self._open or self._declaration is not None
        return not (waiting or any(aside in text for aside in self._asides))

    def _take(self, number: int, text: str) -> list[Row]:
        if self._declaration is not None or _ARFF_STATEMENT.match(text):
            return self._declare(text)
        if not self._open and (not text.strip() or text.strip() in self._asides):
            return []
        separator = None if self.begun else announced_separator(text)
        if separator:
            self.syntaxes = syntaxes_for(self.file, self.reading, separator)
            return []
        self._open.append((number, text))
        number = self._open[0][0]
        text = "\n".join(line for _, line in self._open)
        syntax = self._syntax
        if self._multiline and isinstance(syntax, Delimited) and syntax.is_open(text):
            return self._give_up_quote() if len(self._open) > LINES_IN_A_CELL else []
        self._open = []
        return self._rows(number, text)

    def _give_up_quote(self) -> list[Row]:
        (number, text), *later = self._open
        self._open = []
        return self._rows(number, text) + self.read(later)

    def _declare(self, text: str) -> list[Row]:
        self._declaration = [*(self._declaration or ()), text]
        if text.partition("%")[0].strip().lower() == "@data":
            header = TextFile(self.file.name, io.StringIO("\n".join(self._declaration)), {})
            fields, _ = arff.read_header(header)
            self._declaration = None
            self._follow([field.name for field in fields], arff.syntax_of(self.file, fields))
        return []

    def _rows(self, number: int, text: str) -> list[Row]:
        """The row that a line holds, if any, after those that waited for it."""
        if self._first_row and not self.reading.quote and not any(name.startswith("'") for name in self._categories):
            for syntax in self.syntaxes:
                if isinstance(syntax, Delimited):
                    syntax.single_quotes |= syntax.has_single_quotes(text)
        cells, problem = split_line(self._syntax, text)
        if cells == []:  # a comment
            return []
        if cells and self._follow_if_header(cells, self._syntax):
            return []
        if cells and not any(cell is None or cell.strip() for cell in cells):
            return self._empty_row(number, len(cells))
        feedback = self._as_feedback(number, cells) if cells and self.takes_feedback else None
        if feedback and cells and fold(str(cells[-1])) in self._words - self._features:
            return []  # the header of some feedback
        if cells and len(cells) == 1 and self.takes_feedback:
            feedback = self._as_feedback_with_a_comma(number, text)
        if feedback:
            return [*self._release(), feedback]
        row = self._placed(number, cells) if cells else None
        if row is None:
            for syntax in self.syntaxes:
                other_cells = cells_of(syntax, text)
                if other_cells and self._follow_if_header(other_cells, syntax):
                    return []
            row = self._find_layout(number, text) or Row(number, None, problem or self._misfit(text))
        if cells and self._is_aside(cells, row):
            return []
        if not self.begun and len(self._doubtful) < _MOST_TITLES and self._may_be_a_title(row, text):
            self._doubtful.append((row, text))
            return []
        if not self.begun and self._follow_strange_header():
            return self._rows(number, text)
        self._first_row = False
        return [*self._release(), row]

    def _as_feedback(self, number: int, cells: Cells) -> Row | None:
        """The row for a line of an id and a label, unless an ordinary row could be as short."""
        features = len(self._schema.columns)
        has_ids = self.id or self.reading.like_id or self.reading.id is not None
        shortest_row = features + bool(self.id)
        if not (has_ids and len(cells) == 2 < shortest_row and all(cell and cell.strip() for cell in cells)):
            return None
        return Row(number, [cells[0], *[None] * (self._width - 2), cells[-1]], decimal=self.decimal, is_feedback=True)

    def _as_feedback_with_a_comma(self, number: int, text: str) -> Row | None:
        """The same among rows that have another separator. A title may hold a comma too, so it must end in a label."""
        cells = cells_of(self._commas, text)
        label = tidy(cells[-1] or "") if cells else ""
        is_label = label in self._schema.classes if self._schema.classes else is_value(label)
        row = self._as_feedback(number, cells) if is_label else None
        return row._replace(decimal=".") if row else None

    def _follow_if_header(self, cells: Cells, syntax: Syntax) -> bool:
        """Follow these cells if they are a header, and return whether they are.

        A header names half of the features or more, and not only by words that could be values.
        """
        if self.reading.header is False:
            return False
        names = {fold(cell) for cell in cells if cell}
        known = len(names & self._features)
        is_header = 2 * known >= len(self._features) and not names.isdisjoint(self._words)
        if is_header and known < len(self._features):
            is_header = not any(map(is_value, names - self._features))
        if not (is_header or self.begun):
            given = [tidy(cell or "") for cell in cells]
            is_header = self.origin.header and given == self.origin.columns
            is_header |= bool(self.reading.header) and len(cells) >= len(self._features)
        if is_header:
            self._follow([cell or "" for cell in cells], syntax)
        return is_header

    def _follow(self, header: list[str], syntax: Syntax) -> None:
        """Read the rows to come by this header. One that lacks a feature ends the reading, if it is the first."""
        names = [tidy(name) for name in (header[0].removeprefix("# "), *header[1:])]
        while len(names) > 1 and not names[-1]:
            names.pop()
        if self._doubtful:
            self.file.note("What stands above the header is left out.")
        first = not self.begun
        self._doubtful = []
        self.begun = True
        self._first_row = True
        try:
            places = self._ways(names)[0]
        except InputError:
            if first:
                raise
            self.layout = Layout(syntax, {}, names)
        else:
            self._settle(Layout(syntax, self._with_and_without_class(places, len(names)), names))
            if places.id is not None and not self.id:
                self.id = names[places.id]

    def _follow_strange_header(self) -> bool:
        """Whether the last line that waits is a header with other names: as wide as a row, and only unknown words."""
        if not self._doubtful or self.reading.header is not None:
            return False
        _, text = self._doubtful[-1]
        for syntax in self.syntaxes:
            names = [(cell or "").strip() for cell in cells_of(syntax, text)]
            words = [name for name in names if name and not is_value(name) and name not in self._categories]
            if len(words) >= max(len(self._features), len(names) - 1) and (len(words) > 1 or not self.layout):
                self._doubtful.pop()
                self._follow(names, syntax)
                return True
        return False

    def _empty_row(self, number: int, width: int) -> list[Row]:
        """The row for a line of empty cells. A run leaves it out, but where rows have no class it is all missing."""
        if not self.layout:
            return []
        places = self.layout.places.get(width)
        answered = places and places.target is None and not self.reading.labels
        cells = [None] * self._width if answered else None
        return [Row(number, cells, decimal=self.decimal)]

    def _is_aside(self, cells: Cells, row: Row) -> bool:
        """Whether a line gives totals, or units below a header."""
        word = word_for_totals([(cell or "").strip() for cell in cells])
        if word and word not in self._categories and self.reading.footer != 0 and self._is_total(word, row):
            self.file.note(f"Line {row.line} looks like totals, and is left out.")
            return True
        if not (self._first_row and self.layout and self.layout.header and row.cells):
            return False
        texts = [(cell or "").strip() for cell in row.cells]
        numeric = [False, *map(holds_values, self._schema.columns)]
        numeric += [False] * (self._width - len(numeric))
        recurring = [bool(texts[0]), *(text in self._categories for text in texts[1:])]
        if are_units(texts, numeric, recurring):
            self.file.note(f"Line {row.line} is taken for units, and left out.")
            return True
        return False

    def _is_total(self, word: str, row: Row) -> bool:
        """Whether a word for totals marks this row as such. It may also be an id, or lie in a column that is unread.

        As a key or a text it is an ordinary value, unless the row has no class, and no other word or date.
        """
        if row.cells is None:
            return True
        has_class = row.cells[-1] in self._categories
        cells = [(cell or "").strip() for cell in row.cells[1 : 1 + len(self._schema.columns)]]
        if word not in (cells[j] for j in self._schema.of_kind(*OPEN_KINDS)):
            return not has_class or word in row.cells[1:]
        others = [
            cell for cell, column in zip(cells, self._schema.columns, strict=True) if column.kind or column.categories
        ]
        return not has_class and len(others) > 1 and sum(map(bool, others)) == 1

    def _release(self) -> list[Row]:
        """Give out the lines that waited as rows, but for comments and as many titles as the training data had."""
        rows = [row for row, text in self._doubtful[len(self.origin.above) :] if not text.startswith(("#", "%"))]
        if len(rows) < len(self._doubtful):
            self.file.note("What stands above the first row is left out.")
        if not self._first_row:
            self.begun = True
        self._doubtful = []
        return rows
