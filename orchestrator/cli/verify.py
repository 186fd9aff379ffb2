"""`streamsweep verify`."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.run import Trust, Workers, stream_files
from orchestrator.cli.startup import import_xarray


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, in which nothing changes.")],
    cells: Annotated[int, typer.Option(metavar="N", help="The size of the sample.")] = 10,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Which sample to take. [default: a new one]")] = None,
    stream: Annotated[list[str] | None, typer.Option(metavar="NAME=FILE", help="Where a stream's data is.")] = None,
    trust: Trust = False,
    workers: Workers = None,
) -> None:
    """Compute a sample of a run's cells again, and compare them with its results."""
    import_xarray()
    from orchestrator.runs import verification

    found = verification.verify(folder, cells=cells, seed=seed, data=stream_files(stream), trust=trust, workers=workers)
    print(found)
    if not found:
        raise typer.Exit(1)
