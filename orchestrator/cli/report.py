"""`streamsweep report`."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.rank import All, By, Folder, Metric, More, Prefix, Select, Where, pairs, results_in
from orchestrator.cli.startup import import_xarray


def report(
    folder: Folder,
    more: More = None,
    metric: Metric = "accuracy",
    select: Select = None,
    prefix: Prefix = 0.2,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write. [default: DIR/report.html, or ./report.html]")
    ] = None,
    plots: Annotated[
        str | None, typer.Option(metavar="pdf|svg|png", help="Also save each plot, in plots/ beside the report.")
    ] = None,
    all: All = False,
    where: Where = None,
    by: By = "setting",
) -> None:
    """Write the findings, tables and plots of a run as one HTML file."""
    from orchestrator.report import page

    import_xarray()
    out, conditions = page.destination(Path() if more else folder, out), pairs(where, "--where")
    results = results_in(folder, all, more)
    print(page.report(results, out, metric=metric, select=select, prefix=prefix, plots=plots, where=conditions, by=by))
