"""Answering lines of text as they come, and learning from the rows that have a label."""

import io
import math
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from learners.errors import InputError
from orchestrator.models.encoding import Met
from orchestrator.models.model import Model
from orchestrator.models.predictor import Predictor
from orchestrator.streams.formats.lines import LineReader, Row
from orchestrator.streams.formats.text import TextFile
from orchestrator.streams.tables.matching import MatchedTable

_NAME = "The input"


class Answer(NamedTuple):
    id: str
    predicted: int
    probabilities: list[float]


class ErrorWatch:
    """Tells when the error in the latest labelled rows is clearly above that in the rows before them."""

    WINDOW, MEMORY = 200, 5000  # rows
    SIGMAS, RISE = 4.5, 0.1  # both of which the difference must exceed

    def __init__(self) -> None:
        self.latest: deque[bool] = deque()
        self.wrong, self.earlier_rows, self.earlier_error = 0, 0, 0.0

    def add(self, wrong: bool) -> str | None:
        self.latest.append(wrong)
        self.wrong += wrong
        if len(self.latest) <= self.WINDOW:
            return None
        self.wrong -= (oldest := self.latest.popleft())
        self.earlier_rows = min(self.earlier_rows + 1, self.MEMORY)
        self.earlier_error += (oldest - self.earlier_error) / self.earlier_rows
        now, before = self.wrong / self.WINDOW, self.earlier_error
        both = (self.wrong + before * self.earlier_rows) / (self.WINDOW + self.earlier_rows)
        deviation = math.sqrt(both * (1 - both) * (1 / self.WINDOW + 1 / self.earlier_rows))
        if self.earlier_rows < self.WINDOW / 2 or now - before <= max(self.RISE, self.SIGMAS * deviation):
            return None
        self.latest.clear()
        self.wrong = self.earlier_rows = 0
        return f"the error has risen to {now:.1%} in the last {self.WINDOW} labelled rows, from {before:.1%} before."


class Live:
    """However the lines are batched, the answers are the same."""

    def __init__(
        self, model: Model, learn: bool, probabilities: bool, say: Callable[[str], None], **options: Any
    ) -> None:
        """`options` may name the `target` and `id` columns."""
        self.learn, self.probabilities, self.say, self._options = learn, probabilities, say, options
        self.text = TextFile(_NAME, io.StringIO(), {})
        self.lines = self.rows = self.skipped = self.labelled = self.right = 0
        self._said: set[str] = set()
        self._reader: LineReader | None = None
        self.take_up(model)

    def take_up(self, model: Model) -> None:
        """Go on with this model, under the latest header."""
        self.predictor = Predictor(model, self.learn, self.probabilities, self.say)
        self.predictor.warm_up()
        self._watch, self._met = ErrorWatch(), Met()
        self._reading = self.predictor.encoder.reading(**self._options)
        earlier, self._reader = self._reader, LineReader(self.text, self._reading)
        if earlier:
            self._reader.continue_from(earlier)

    @property
    def id(self) -> str | None:
        """The name of the id column, if the rows have one."""
        assert self._reader
        return self._reader.id

    def answer(self, lines: list[str | None], ending: bool = False) -> list[Answer | None]:
        """An answer for each row, or None where it is skipped. A line that is None was too long to be read.

        With no lines, or at the `ending` of the input, those that were held back as possible titles are rows after all.
        """
        assert self._reader
        rows = []
        for text in lines:
            self.lines += 1
            if text is None:
                rows += [*self._reader.flush(), Row(self.lines, None, "it is too long.")]
            else:
                rows += self._reader.read([(self.lines, text)])
        if ending or not lines:
            rows += self._reader.flush(ending)
        runs = groupby(rows, lambda row: (row.cells is not None, row.decimal))
        answers = [answer for _, run in runs for answer in self._answer(list(run))]
        self._say_once(self.text.notices)
        self.text.notices.clear()
        return answers

    def _skip(self, row: Row) -> None:
        if row.problem:
            self.skipped += 1
            self.say(f"Line {row.line} is skipped: {row.problem}")

    def _say_once(self, notices: list[str]) -> None:
        for notice in notices:
            if notice not in self._said:
                self._said.add(notice)
                self.say(notice)

    def _answer(self, rows: list[Row]) -> Iterator[Answer | None]:
        """A batch that cannot be read is halved, until the row at fault stands alone."""
        assert self._reader
        if rows[0].cells is None:
            for row in rows:
                self._skip(row)
                yield None
            return
        matched = MatchedTable(next(self._reader.tables(rows)), self._reading)
        try:
            x, y = next(matched.blocks())
        except InputError as error:
            if len(rows) == 1:
                problem = re.sub(rf"^{_NAME}, line \d+: |(?<=\.) Correct it\.$", "", str(error))
                yield from self._answer([Row(rows[0].line, None, problem)])
            else:
                yield from self._answer(rows[: len(rows) // 2])
                yield from self._answer(rows[len(rows) // 2 :])
            return
        self._say_once(matched.notices(self._met))
        predicted, shares = self.predictor.answer(x, y, lambda t: f"Line {rows[t].line}")
        self.rows += len(rows)
        for row, true, guess, own in zip(rows, y.tolist(), predicted.tolist(), shares.tolist(), strict=True):
            if true >= 0:
                self._score(row.line, guess == true)
            yield Answer(((row.cells or [None])[0] or "").strip(), guess, own)

    def _score(self, line: int, right: bool) -> None:
        self.labelled += 1
        self.right += right
        if alarm := self._watch.add(not right):
            self.say(f"Line {line}: {alarm}")
