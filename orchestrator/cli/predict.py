"""`streamsweep predict`."""

import csv
import io
import os
import select
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cluster.signals import ENDING, Stop, stop_on
from learners.errors import InputError
from orchestrator.cli.run import Labels

if TYPE_CHECKING:
    from orchestrator.models.live import Live

_LOOK_SECONDS = 0.2  # for a signal, while no row comes
_LONGEST_LINE = 1 << 24  # bytes


def predict(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `export` wrote.")],
    file: Annotated[
        Path, typer.Argument(metavar="DATAFILE", help="Rows to label, or - for standard input. Classes may be absent.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the CSV here instead of printing it.")] = None,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The class column, if it has a new name.")] = None,
    learn: Annotated[bool, typer.Option("--learn", help="Learn from each row after predicting it.")] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --learn, save the model here. [default for -: MODEL]")
    ] = None,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column for each class.")] = False,
    labels: Labels = None,
    id: Annotated[
        str | None, typer.Option(metavar="COL", help="A column to pass through. [default: the run's]")
    ] = None,
    save_every: Annotated[float, typer.Option(metavar="SECONDS", min=0, help="With -, how often to save.")] = 60,
) -> None:
    """Print a model's class for each row of a file or of standard input, as CSV."""
    from orchestrator import files
    from orchestrator.models.model import Model, label_file
    from orchestrator.models.summary import summary
    from orchestrator.ranking.tables import csv_text

    if save and not learn:
        raise InputError("Without --learn the model does not change. Add --learn, or leave out --save.")
    model, taken = Model.load(model_file), {file.expanduser().resolve(): "the data file"}
    for path, what in ((save or model_file, "the model"), (model_file, "the model"), (out, "the predictions")):
        if path and taken.setdefault(files.check_destination(path).resolve(), what) != what:
            raise InputError(
                f"{path} would be both {taken[path.expanduser().resolve()]} and {what}. Choose another name."
            )
    if str(file) == "-":
        from orchestrator.models.live import Live

        if out or labels:
            raise InputError("With -, rows bring their own labels and answers are printed. Remove --out and --labels.")
        with stop_on({signal.SIGINT, *ENDING, getattr(signal, "SIGHUP", signal.SIGTERM)}) as stop:
            live = Live(model, learn, probabilities, partial(typer.echo, err=True), target=target, id=id)
            return _serve(live, (save or model_file) if learn else None, save_every, stop)
    data, predicted, shares = label_file(model, file, learn, probabilities, target=target, labels=labels, id=id)
    if id and "id" not in data.details:
        raise InputError(f"{file} has no column {id!r}. Give --id the name of one, or leave it out.")

    text, names = io.StringIO(), [[csv_text(name)] for name in data.schema.classes]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_heading(data.details.get("id"), data.schema.classes, probabilities))
    rows = (names[i] + row.tolist() for i, row in zip(predicted, shares, strict=True))
    if (ids := data.beside("id")) is not None:
        rows = ([csv_text(one or ""), *row] for one, row in zip(ids.to_pylist(), rows, strict=True))
    writer.writerows(rows)
    if save:
        model.save(save)
    if out is None:
        sys.stdout.write(text.getvalue())
    else:
        files.save(out, text.getvalue().encode())
    if (data.y >= 0).any():
        typer.echo(summary(data.y, predicted, data.schema, learn), err=True)


def _heading(id: str | None, classes: tuple[str, ...], probabilities: bool) -> list[str]:
    from orchestrator.ranking.tables import csv_text

    return [*([] if id is None else [csv_text(id)]), "prediction", *(f"p_{name}" for name in classes if probabilities)]


def _serve(live: "Live", save: Path | None, every: float, stop: Stop) -> None:
    """Until the input ends, its reader goes or a signal comes. Whatever ends it, what was learned is saved."""
    from orchestrator.ranking.tables import csv_text

    writer, classes = csv.writer(sys.stdout, lineterminator="\n"), live.encoder.schema.classes
    names, heading = list(map(csv_text, classes)), True
    saved_rows, saved_at = 0, time.monotonic()
    try:
        for lines in _lines(live, stop):
            rows: list[list[Any]] = [
                [*[csv_text(id)] * live.has_id, names[guess], *shares] for id, guess, shares in live.answer(lines)
            ]
            if rows and heading:
                rows, heading = [_heading(live.id if live.has_id else None, classes, live.probabilities), *rows], False
            writer.writerows(rows)
            sys.stdout.flush()
            if save and live.rows > saved_rows and time.monotonic() - saved_at >= every:
                try:
                    live.model.save(save)
                    saved_rows = live.rows
                except InputError as error:  # the disk may have room again next time
                    live.say(f"The model is not saved: {error}")
                saved_at = time.monotonic()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it ends
    finally:
        if save and live.rows > saved_rows:
            live.model.save(save)
    accuracy = (
        f", {live.right / live.labelled:.2%} right of the {live.labelled:,} with a label" if live.labelled else ""
    )
    with suppress(OSError):
        live.say(f"Answered {live.rows:,} rows{accuracy}; skipped {live.skipped:,}.")
        if save and live.rows:
            live.say(f"The model is saved in {save}")


def _lines(live: "Live", stop: Stop) -> Iterator[list[str]]:
    """The whole lines that have come, as soon as there are any; and none, now and then."""
    descriptor, rest, too_long = sys.stdin.fileno(), b"", False
    while not stop:
        if os.name == "posix" and not select.select([descriptor], [], [], _LOOK_SECONDS)[0]:
            yield []
            continue
        *lines, rest = (rest + ((read := os.read(descriptor, 1 << 16)) or b"\n")).split(b"\n")
        if too_long and lines:
            live.skip(live.lines + 1, f"it is longer than {_LONGEST_LINE:,} bytes.")
            lines[0], too_long = b"", False
        if len(rest) > _LONGEST_LINE:
            rest, too_long = b"", True
        yield [line.decode("utf-8-sig", "replace") for line in lines]
        if not read:
            return
