"""`streamsweep cancel`."""

from pathlib import Path
from typing import Annotated

import typer


def cancel(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]) -> None:
    """End this sweep's batch jobs, and no others. Running jobs save their work first."""
    from orchestrator.runs.batch.submission import submissions
    from orchestrator.runs.monitoring.progress import count
    from orchestrator.store.folder import RunFolder

    run_folder = RunFolder(folder)
    found = submissions(run_folder)
    if not found:
        run_folder.read_manifest()  # which refuses any other kind of folder
    jobs = sum(submission.cancel() for submission in found)
    if jobs:
        print(f"Cancelled {count(jobs, 'job')}. The work so far is kept: run or submit the sweep to do the rest.")
    else:
        print("This sweep has no jobs in the queue.")
