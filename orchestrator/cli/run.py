"""`streamsweep run`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from learners.errors import InputError


def run(
    file: Annotated[
        Path,
        typer.Argument(metavar="SWEEP.toml|DATAFILE", help="A sweep file, or a data file to try a starter grid on."),
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder. [default: runs/SWEEP]")] = None,
    stream: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE", help="Read this stream from another file, or add it.")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The class column of a DATAFILE.")] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Local workers; 0 runs in this process. [default: one per core]")
    ] = None,
    device: Annotated[str, typer.Option(metavar="auto|cpu|gpu", help="Where learners with a GPU path run.")] = "auto",
    scheduler: Annotated[str | None, typer.Option(metavar="ADDR", help="Run on this Dask scheduler.")] = None,
    scheduler_file: Annotated[Path | None, typer.Option(metavar="F", help="The same, by its scheduler file.")] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Also run the cells that failed.")] = False,
) -> None:
    """Run the cells of a sweep that its folder lacks, and print a ranking."""
    try:
        from orchestrator.runs.api import choose_pool
        from orchestrator.runs.execute import execute
        from orchestrator.runs.folder import RunFolder
        from orchestrator.runs.progress import Progress, count
        from orchestrator.runs.sweep import Sweep

        folder, progress = RunFolder(out or Path("runs", file.name.split(".")[0])), Progress()
        pool = choose_pool(workers, scheduler=scheduler, scheduler_file=scheduler_file)
        results = execute(
            Sweep.from_file(file, _stream_files(stream or []), target), folder, pool, progress, device, retry_failed
        )
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished cells are kept: run the same command to do the rest.", err=True)
        raise typer.Exit(1) from None

    from orchestrator.results.ranking import rank

    print(rank(results))
    progress.say(f"Results are in {folder.results}")
    errors = results["error"].values[results["status"].values == "failed"]
    for cause, cells in Counter(errors).most_common(5):
        progress.say(f"{count(cells, 'cell')} failed: {cause}")
    if len(errors):
        progress.say("The results' `traceback` variable has the details. Add --retry-failed to run these cells again.")
    if results["status"].isin(["failed", "pending"]).any():
        raise typer.Exit(1)


def _stream_files(entries: list[str]) -> dict[str, Path]:
    files = {}
    for entry in entries:
        name, _, path = entry.partition("=")
        if not name or not path:
            raise InputError(f"--stream takes NAME=FILE, such as elec=data/elec.arff, not {entry!r}.")
        files[name] = Path(path)
    return files
