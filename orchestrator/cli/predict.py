"""`streamsweep predict`."""

import csv
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from learners.errors import InputError


def predict(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `export` wrote.")],
    file: Annotated[Path, typer.Argument(metavar="DATAFILE", help="Rows to label. The class column may be absent.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the CSV here instead of printing it.")] = None,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The class column, if it has a new name.")] = None,
    learn: Annotated[bool, typer.Option("--learn", help="Learn from each row after predicting it.")] = False,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="With --learn, save the model afterwards.")] = None,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column for each class.")] = False,
) -> None:
    """Print a model's class for each row of a file, as CSV."""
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
    data, predicted, shares = label_file(model, file, target, learn, probabilities)

    text, names = io.StringIO(), [[csv_text(name)] for name in data.schema.classes]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["prediction", *(f"p_{name}" for name in data.schema.classes if probabilities)])
    writer.writerows(names[i] + row.tolist() for i, row in zip(predicted, shares, strict=True))
    if save:
        model.save(save)
    if out is None:
        sys.stdout.write(text.getvalue())
    else:
        files.save(out, text.getvalue().encode())
    if (data.y >= 0).any():
        typer.echo(summary(data.y, predicted, data.schema, learn), err=True)
