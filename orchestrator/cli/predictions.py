"""`streamsweep predictions`."""

import io
from pathlib import Path
from typing import Annotated, Any

import typer

from learners.errors import InputError
from orchestrator.cli.export import Config, Data, Import, Learner, Seed, StreamName
from orchestrator.cli.rank import All, By, Folder, Metric, Prefix, Select, results_in
from orchestrator.cli.startup import import_xarray

Out = Annotated[Path | None, typer.Option(metavar="FILE", help="A .csv or .parquet. [default: DIR/predictions.csv]")]


def predictions(
    folder: Folder,
    out: Out = None,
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
) -> None:
    """Write each row's class, prediction and probabilities, for the setting that `rank` chooses."""
    from learners.plugins import import_trusted
    from orchestrator import files
    from orchestrator.models import predictions as replaying
    from orchestrator.ranking.tables import csv_text, one_line
    from orchestrator.results.netcdf import opened
    from orchestrator.results.sources import sources_of

    import_xarray()
    import_trusted(trusted or ())
    if out and out.suffix.lower() not in (".csv", ".parquet") and (out.is_file() or not out.exists()):
        raise InputError(f"Predictions are written as CSV or Parquet. End the name {out} with .csv or .parquet.")
    out = out or (folder.parent if folder.is_file() else folder) / "predictions.csv"
    results = opened(given := results_in(folder, all), detail=True)
    files.check_destination(out, sources_of(given, results, data))
    chosen_by: dict[str, Any] = {"metric": metric, "select": select, "prefix": prefix, "by": by}
    frame = replaying.predictions(
        results, stream=stream, learner=learner, config=config, seed=seed, data=data, **chosen_by
    )
    about, content = frame.attrs, io.BytesIO()
    if out.suffix.lower() == ".parquet":
        frame.to_parquet(content)
    else:
        for name in frame.columns[: frame.columns.get_loc("revealed")]:
            frame[name] = frame[name].map({label: csv_text(str(label)) for label in frame[name].dropna().unique()})
        frame.to_csv(content, header=list(map(csv_text, frame.columns)), lineterminator="\n")
    files.save(out, content.getvalue())
    said = f"{len(frame):,} rows of {about['stream']}, by config {about['config']} with seed {about['seed']}"
    typer.echo(one_line(f"{said}: {about['setting']}"), err=True)
    if not files.is_descriptor(out):
        print(out)
