"""`streamsweep export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.cli.rank import All, By, Folder, Metric, Prefix, Select, results_in
from orchestrator.cli.startup import import_xarray

StreamName = Annotated[str | None, typer.Option(metavar="NAME", help="The stream, if the run has several.")]
Learner = Annotated[str | None, typer.Option(metavar="NAME", help="Choose among this learner's settings.")]
Config = Annotated[int | None, typer.Option(metavar="N", help="Take this setting instead of choosing.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="One of the run's seeds. [default: the first]")]
Data = Annotated[Path | None, typer.Option(metavar="FILE", help="The stream's file, if it has moved.")]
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
) -> None:
    """Train the setting that `rank` chooses, and save it as a model."""
    from learners.plugins import import_trusted
    from orchestrator.files import is_descriptor
    from orchestrator.models import export as exporting

    import_xarray()
    import_trusted(trusted or ())
    out = out or (folder.parent if folder.is_file() else folder) / "model.npz"
    chosen_by: dict[str, Any] = {"metric": metric, "select": select, "prefix": prefix, "by": by}
    model = exporting.export(
        results_in(folder, all), out, stream=stream, learner=learner, config=config, seed=seed, data=data, **chosen_by
    )
    typer.echo(f"Trained {model!r} on {model.rows:,} rows.", err=True)
    if not is_descriptor(out):
        print(out)
