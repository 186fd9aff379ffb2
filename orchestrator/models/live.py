"""Answering lines of text as they come, and learning from the rows that have a label."""

import io
import re
from collections import OrderedDict
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from learners.errors import InputError
from learners.targets import is_labelled
from learners.tasks import find_task
from orchestrator.models.encoding import Met
from orchestrator.models.error_watch import ErrorWatch, NumericErrorWatch
from orchestrator.models.predictor import Predictor
from orchestrator.models.trained import Trained
from orchestrator.models.waiting import MOST_LAG
from orchestrator.streams.formats.lines import LineReader, Row
from orchestrator.streams.formats.text import TextFile
from orchestrator.streams.tables.matching import MatchedTable
from orchestrator.streams.tables.places import ID

_NAME = "The input"


class Answer(NamedTuple):
    id: str
    predicted: int | float  # a class is its position
    probabilities: list[float]
    bounds: list[float]


class Live:
    """However the lines are batched, the answers are the same."""

    def __init__(
        self,
        model: Trained,
        learn: bool,
        probabilities: bool,
        say: Callable[[str], None],
        level: float | None = None,
        **options: Any,
    ) -> None:
        """`options` may name the `target` and `id` columns."""
        self.learn = learn
        self.probabilities = probabilities
        self.level = level
        self.say = say
        self._options = options
        self.text = TextFile(_NAME, io.StringIO(), {})
        self.lines = self.rows = self.skipped = self.labelled = self.late_labels = 0
        self.loss = 0.0  # summed over the labelled rows
        self.squared_loss = 0.0
        self._said: set[str] = set()
        self._reader: LineReader | None = None
        self._answered: OrderedDict[str, int | float] = OrderedDict()  # what was predicted for the rows that wait
        self.take_up(model)

    def take_up(self, model: Trained) -> None:
        """Go on with this model, under the latest header."""
        if self._reader:
            self._carry_over(self.predictor.trained, model)
        self.predictor: Predictor = Predictor(model, self.learn, self.probabilities, self.say, self.level)
        self.predictor.warm_up()
        self.task = find_task(model.encoder.schema.task)
        self._watch = NumericErrorWatch() if self.task.numeric else ErrorWatch()
        self._met = Met()
        self._reading = self.predictor.encoder.reading(with_times=self.predictor.follows_clock, **self._options)
        earlier = self._reader
        self._reader = LineReader(self.text, self._reading)
        self._reader.takes_feedback = True
        if earlier:
            self._reader.continue_from(earlier)

    @property
    def steps(self) -> int:
        """How many rows and late labels have come."""
        return self.rows + self.late_labels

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
        runs = groupby(rows, lambda row: (row.cells is not None, row.decimal, row.is_feedback))
        answers = [answer for _, run in runs for answer in self._answer(list(run))]
        self._say_once(self.text.notices)
        self.text.notices.clear()
        return answers

    def _carry_over(self, old: Trained, new: Trained) -> None:
        """Let the rows that were answered here, after all that the new model has seen, wait in that one."""
        rows = {
            id: row.features
            for id, row in old.waiting.rows.items()
            if id in self._answered and row.number >= new.rows and id not in new.waiting.rows
        }
        if rows and new.encoder.schema != old.encoder.schema:
            self.say(f"The newer model has other columns or classes, so {len(rows):,} rows no longer wait for labels.")
            return
        for id, features in rows.items():
            new.answer_waiting(features, [id])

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
            block = next(matched.blocks())
        except InputError as error:
            if len(rows) == 1:
                problem = re.sub(rf"^{_NAME}, line \d+: |(?<=\.) Correct it\.$", "", str(error))
                yield from self._answer([Row(rows[0].line, None, problem)])
            else:
                yield from self._answer(rows[: len(rows) // 2])
                yield from self._answer(rows[len(rows) // 2 :])
            return
        y = block.y
        ids = [((row.cells or [])[ID] or "").strip() for row in rows]
        if rows[0].is_feedback:
            for t, row in enumerate(rows):
                yield from self._feed_back(row.line, ids[t], y[t : t + 1])
            return
        self._say_once(matched.notices(self._met))
        predictions, probabilities, bounds = self.predictor.answer(block, lambda t: f"Line {rows[t].line}", ids)
        self.rows += len(rows)
        losses = self.task.loss(predictions, y).tolist()
        labelled = is_labelled(y).tolist()
        for t, row in enumerate(rows):
            if labelled[t]:
                self._score(row.line, losses[t])
            elif self.learn and ids[t]:
                self._answered[ids[t]] = predictions[t].item()
            yield Answer(ids[t], predictions[t].item(), probabilities[t].tolist(), bounds[t].tolist())
        while len(self._answered) > MOST_LAG:
            self._answered.popitem(last=False)

    def _feed_back(self, line: int, id: str, target: np.ndarray) -> Iterator[Answer | None]:
        """Learn a late label, and score it if its row was answered here. A line that teaches nothing is a bad row."""
        trained = self.predictor.trained
        cause = None
        if not self.learn:
            cause = "it needs --learn"
        elif id not in trained.waiting.rows:
            cause = f"no row waits under {id!r}"
        elif not is_labelled(target).all():
            cause = f"its label is none of {', '.join(map(repr, trained.encoder.schema.classes[:20])) or 'the numbers'}"
        if cause:
            yield from self._answer([Row(line, None, f"it has too few values for a row, and as feedback, {cause}.")])
            return
        trained.feedback(id, target)
        self.late_labels += 1
        if id in self._answered:
            self._score(line, self.task.loss(np.array([self._answered.pop(id)]), target).item())

    def _score(self, line: int, loss: float) -> None:
        self.labelled += 1
        self.loss += loss
        self.squared_loss += loss * loss
        alarm = self._watch.add(loss)
        if alarm:
            self.say(f"Line {line}: {alarm}")
