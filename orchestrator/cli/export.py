"""`streamsweep export` and `streamsweep predictions`, which both compute one cell of a run again."""

from pathlib import Path
from typing import Annotated

import typer

from learners.errors import InputError
from orchestrator.cli.rank import All, By, Folder, Metric, Prefix, Select, results_in
from orchestrator.cli.run import Trust
from orchestrator.cli.startup import import_xarray

StreamName = Annotated[str | None, typer.Option(metavar="NAME", help="The stream, if the run has several.")]
Learner = Annotated[str | None, typer.Option(metavar="NAME", help="Choose among this learner's settings.")]
Config = Annotated[int | None, typer.Option(metavar="N", help="Take this setting instead of choosing.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="One of the run's seeds. [default: the first]")]
Data = Annotated[Path | None, typer.Option(metavar="FILE", help="The stream's file, if it has moved.")]
PredictionsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A .csv or .parquet. [default: DIR/predictions.csv]")
]
Import = Annotated[
    list[str] | None, typer.Option("--import", metavar="MODULE", help="Import a learner's module, which you trust.")
]


def export(
    folder: Folder,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to save. [default: DIR/model.npz]")] = None,
    stream: StreamName = None,
    learner: Learner = None,
    config: Config = None,
    seed: Seed = None,
    metric: Metric = "accuracy",
    select: Select = None,
    prefix: Prefix = 0.2,
    data: Data = None,
    by: By = "setting",
    all: All = False,
    trusted: Import = None,
    learn_pending: Annotated[
        bool, typer.Option("--learn-pending", help="Also learn the labels that were due after the last row.")
    ] = False,
    trust: Trust = False,
) -> None:
    """Train the setting that `rank` chooses, and save it as a model."""
    import_xarray()
    from orchestrator.models.export import export as export_model
    from orchestrator.models.replay import Choice
    from orchestrator.ranking.study import Study

    out = _prepare(folder, out, "model.npz", trusted)
    choice = Choice(stream, learner, config, seed, metric, select, prefix, by)
    study = Study(results_in(folder, all), metric)
    model = export_model(study.results, out, data=data, learn_pending=learn_pending, trust=trust, **choice._asdict())
    by_metric = "" if config is not None else f" It was chosen by {study.metric}."
    _report(f"Trained {model!r} on {model.rows:,} rows.{by_metric}", out)


def predictions(
    folder: Folder,
    out: PredictionsFile = None,
    stream: StreamName = None,
    learner: Learner = None,
    config: Config = None,
    seed: Seed = None,
    metric: Metric = "accuracy",
    select: Select = None,
    prefix: Prefix = 0.2,
    data: Data = None,
    by: By = "setting",
    all: All = False,
    trusted: Import = None,
    trust: Trust = False,
) -> None:
    """Write each row's target, prediction, and probabilities or interval, for the setting that `rank` chooses."""
    import_xarray()
    from orchestrator import files
    from orchestrator.models import predictions as replayed
    from orchestrator.models.homes import protected
    from orchestrator.models.replay import Choice
    from orchestrator.ranking.tables import one_line
    from orchestrator.results.netcdf import opened

    if out and out.suffix.lower() not in (".csv", ".parquet") and (out.is_file() or not out.exists()):
        raise InputError(f"Predictions are written as CSV or Parquet. End the name {out} with .csv or .parquet.")
    out = _prepare(folder, out, "predictions.csv", trusted)
    given = results_in(folder, all)
    results = opened(given, detail=True)
    files.check_destination(out, protected(given, results, data))
    choice = Choice(stream, learner, config, seed, metric, select, prefix, by)
    frame = replayed.predictions(results, data=data, trust=trust, **choice._asdict())
    files.save(out, replayed.as_file(frame, out))
    about = frame.attrs
    cell = f"{about['stream']}, by config {about['config']} with seed {about['seed']}"
    _report(one_line(f"{len(frame):,} rows of {cell}: {about['setting']}"), out)


def _prepare(folder: Path, out: Path | None, default_name: str, trusted: list[str] | None) -> Path:
    """Import the modules that the user trusts, and return the file to write."""
    from learners.plugins import import_trusted

    import_trusted(trusted or ())
    if out:
        return out
    home = folder.parent if folder.is_file() else folder
    return home / default_name


def _report(sentence: str, out: Path) -> None:
    from orchestrator.files import is_descriptor

    typer.echo(sentence, err=True)
    if not is_descriptor(out):
        print(out)
