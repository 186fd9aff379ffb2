"""What `predict` does with a file, and with lines as they come."""

import csv
import io
import math
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from learners.errors import InputError
from learners.targets import is_labelled
from orchestrator import files
from orchestrator.cli.stdin import Input
from orchestrator.models.keeping import ModelFile
from orchestrator.models.live import Answer, Live
from orchestrator.models.predictor import Predictor
from orchestrator.models.reading import read_for, times_in
from orchestrator.models.summary import summary
from orchestrator.ranking.layout import number
from orchestrator.ranking.tables import csv_text
from orchestrator.runs.monitoring.progress import count
from orchestrator.streams.tables.matching import MatchedRows


def say(text: str) -> None:
    with suppress(OSError):
        typer.echo(text, err=True)


def label_file(predictor: Predictor, file: Path, out: Path | None, kept: ModelFile | None, **options: Any) -> None:
    """Answer each row of a file, as CSV. `options` are those of the file's stream."""
    data = read_for(predictor.encoder, file, predictor.trained.seed, bool(predictor.encoder.origin.times), **options)
    ids = data.beside("id")
    id_cells = [""] * data.rows if ids is None else ids.to_pylist()
    rows = MatchedRows(data.x, data.y, data.texts, times_in(data))
    predicted, probabilities, bounds = predictor.answer(rows, lambda t: f"Row {t + 1:,}", id_cells)
    answers = map(Answer, id_cells, predicted.tolist(), probabilities.tolist(), bounds.tolist())
    table = _Table(data.details.get("id"), predictor)
    text = table.heading + table.lines(_with_gaps(answers, data.details["gaps"]))
    if kept and not kept.save(predictor.trained):
        say(f"{kept.path} has been replaced meanwhile, so the model is saved in {kept.save_beside(predictor.trained)}")
    if out is None:
        sys.stdout.write(text)
    else:
        files.save(out, text.encode())
    if is_labelled(data.y).any():
        say(summary(rows, predicted, predictor.encoder, predictor.learn, bounds))


def _with_gaps(answers: Iterable[Answer], gaps: list[int]) -> Iterator[Answer | None]:
    before = Counter(gaps)
    rows = 0
    for answer in answers:
        yield from [None] * before[rows]
        yield answer
        rows += 1
    yield from [None] * before[rows]


class _Table:
    """Answers as CSV. A row without one gets an empty line."""

    def __init__(self, id: str | None, predictor: Predictor) -> None:
        classes = predictor.encoder.schema.classes
        self.id = id
        self._names = list(map(csv_text, classes))
        columns = [] if id is None else [csv_text(id)]
        columns.append("prediction")
        if predictor.level:
            columns += ["lower", "upper"]
        if predictor.probabilities:
            columns += [f"p_{name}" for name in classes]
        self.heading = _csv([columns])

    def lines(self, answers: Iterable[Answer | None]) -> str:
        return _csv([] if answer is None else self._cells(answer) for answer in answers)

    def _cells(self, answer: Answer) -> list[Any]:
        id = [] if self.id is None else [csv_text(answer.id or "")]
        predicted = self._names[int(answer.predicted)] if self._names else answer.predicted
        return [*id, predicted, *answer.bounds, *answer.probabilities]


def _csv(rows: Iterable[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


class Server:
    """Answers standard input until it ends, the output's reader goes, or a signal comes."""

    def __init__(self, live: Live, kept: ModelFile | None, save_every: float) -> None:
        self.live = live
        self.kept = kept
        self.save_every = save_every
        self._saved_steps = 0
        self._saved_at = time.monotonic()
        self._table: _Table | None = None
        self._trouble = ""  # the latest with the model's file, which is told only once

    def serve(self, source: Input, encoding: str | None) -> None:
        """Answer the input's lines. Whatever ends that, what was learned is saved."""
        live = self.live
        try:
            for lines in source.lines(encoding, live.text):
                self._look_after_the_model()
                self._print(live.answer(lines))
            self._print(live.answer([], ending=True))
        finally:
            saved_in = self._save_at_the_end()
        late = f" and learned {count(live.late_labels, 'late label')}" if live.late_labels else ""
        say(f"Answered {count(live.rows, 'row')}{late}{self._score()}; skipped {live.skipped:,}.")
        if saved_in:
            say(f"The model is saved in {saved_in}")
        if live.skipped and not live.steps:
            raise InputError("No row could be answered. The lines above say why.")
        if not live.steps and not source.stopped:
            raise InputError("The input has no rows of data. Check the command that feeds it.")

    def _score(self) -> str:
        """A clause on how the model has done, if any row had a label."""
        live = self.live
        if not live.labelled:
            return ""
        mean_loss = live.loss / live.labelled
        if live.task.numeric:
            rmse = math.sqrt(live.squared_loss / live.labelled)
            figure = f"with rmse {number(rmse, 'rmse')} and mae {number(mean_loss, 'mae')} on"
        else:
            figure = f"{1 - mean_loss:.2%} right of"
        return f", {figure} the {live.labelled:,} with a label"

    def _print(self, answers: list[Answer | None]) -> None:
        """Print answers, with the heading before the first line, and again if a new model changes it."""
        if not answers:
            return
        earlier = self._table
        encoder = self.live.predictor.encoder
        id = self.live.id if any(answers) else self.live.id or encoder.options.get("id")
        self._table = _Table(earlier.id if earlier else id, self.live.predictor)
        heading = "" if earlier and earlier.heading == self._table.heading else self._table.heading
        sys.stdout.write(heading + self._table.lines(answers))
        sys.stdout.flush()

    def _look_after_the_model(self) -> None:
        """Take up a newer model, or else save this one if that is due. What fails may well work the next time."""
        if not self.kept:
            return
        try:
            if self.kept.is_newer():
                self.kept.hand_to(self.live.take_up)
                self._saved_steps = self.live.steps
                say(f"{self.kept.path} holds a newer model, which answers and learns from here on.")
            elif self.live.steps > self._saved_steps and time.monotonic() - self._saved_at >= self.save_every:
                self._saved_at = time.monotonic()
                if self.kept.save(self.live.predictor.trained):
                    self._saved_steps = self.live.steps
        except InputError as error:
            if str(error) != self._trouble:
                say(f"The model is not saved: {error}")
            self._trouble = str(error)

    def _save_at_the_end(self) -> Path | None:
        if not self.kept or not self.live.steps:
            return None
        model = self.live.predictor.trained
        if self.live.steps == self._saved_steps or self.kept.save(model):
            return self.kept.path
        say(f"{self.kept.path} has been replaced meanwhile, and stays as it is.")
        return self.kept.save_beside(model)
