"""`streamsweep rank`, and the options that the other commands on results share with it."""

from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.cli.startup import import_xarray

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, or a results.nc file.")]
Metric = Annotated[str, typer.Option(metavar="M", help="Any number that the results hold for each cell.")]
Select = Annotated[
    str | None,
    typer.Option(metavar="prefix|online|other-streams|hindsight", help="How settings are chosen. [default: prefix]"),
]
Prefix = Annotated[float, typer.Option(metavar="SHARE", help="How much of each stream `prefix` chooses on.")]


By = Annotated[str, typer.Option(metavar="setting|learner", help="Rank settings, or each learner's best.")]
All = Annotated[bool, typer.Option("--all", help="Also take in the folder's earlier sweeps.")]


def rank(
    folder: Folder,
    metric: Metric = "accuracy",
    select: Select = None,
    prefix: Prefix = 0.2,
    by: By = "setting",
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Settings to show. [default: 10, or 5 for several streams]")
    ] = None,
    across: Annotated[bool, typer.Option("--across", help="Print only the table across streams.")] = False,
    format: Annotated[str, typer.Option(metavar="table|csv|markdown|latex", help="How to print.")] = "table",
    all: All = False,
) -> None:
    """Choose settings on some rows, and print their scores on others, beside the baselines."""
    from orchestrator.ranking import api, tables

    import_xarray()
    ranked = api.rank(results_in(folder, all), metric, select=select, by=by, top=top, prefix=prefix)
    print(ranked.render(format, across))
    if format == "csv":
        for warning in ranked.warnings:
            typer.echo(f"Warning: {tables.one_line(warning)}", err=True)


def results_in(folder: Path, all: bool) -> Any:
    """What to give `rank` and its like: the folder itself, or with --all the results of all its sweeps."""
    from orchestrator.results.netcdf import read

    return read(folder, detail=True, all=True) if all else folder
