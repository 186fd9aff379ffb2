"""`streamsweep report`."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.rank import (
    All,
    By,
    Folder,
    Learners,
    LookFile,
    Metric,
    More,
    Prefix,
    Report,
    Select,
    Where,
    metrics_in,
    pairs,
    results_in,
)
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
    report: Report = None,
    learners: Learners = None,
    look: LookFile = None,
) -> None:
    """Write the findings, tables and plots of a run as one HTML file."""
    from orchestrator.report import page

    import_xarray()
    out = page.destination(Path() if more else folder, out)
    conditions = pairs(where, "--where")
    results = results_in(folder, all, more, look)
    written = page.report(
        results,
        out,
        metric=metric,
        select=select,
        prefix=prefix,
        plots=plots,
        where=conditions,
        by=by,
        report=metrics_in(report),
        learners=learners or None,
    )
    print(written)
