"""`streamsweep report`."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.rank import All, Folder, Metric, Prefix, Select, results_in
from orchestrator.cli.startup import import_xarray


def report(
    folder: Folder,
    metric: Metric = "accuracy",
    select: Select = None,
    prefix: Prefix = 0.2,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write. [default: DIR/report.html]")] = None,
    plots: Annotated[
        str | None, typer.Option(metavar="pdf|png", help="Also save each plot, in plots/ beside the report.")
    ] = None,
    all: All = False,
) -> None:
    """Write the findings, tables and plots of a run as one HTML file."""
    from orchestrator.report import page

    import_xarray()
    out = page.destination(folder, out)
    print(page.report(results_in(folder, all), out, metric=metric, select=select, prefix=prefix, plots=plots))
