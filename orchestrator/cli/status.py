"""`streamsweep status`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer


def status(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what is done, running, pending and failed, the state of the queue, and the time left."""
    from orchestrator.runs.status import read_status
    from orchestrator.store.folder import RunFolder

    found = read_status(RunFolder(folder))
    print(json.dumps(asdict(found), indent=2) if as_json else found)
    if found.done < found.cells:
        raise typer.Exit(1)
