"""The screen with which `streamsweep run` ends."""

import shlex
from collections import Counter

import xarray as xr

from orchestrator.ranking.summary import Summary
from orchestrator.ranking.tables import as_text
from orchestrator.runs.monitoring.progress import Progress, count
from orchestrator.store.folder import RunFolder

MOST_WARNINGS = 3
MOST_CAUSES = 3


def end_run(results: xr.Dataset, folder: RunFolder, progress: Progress) -> None:
    """Print the answer, the warnings that are new and call for action, any failures, and where the rest is."""
    unshown = 0
    try:
        summary = Summary(results)
        warnings = summary.warnings
        new = [warning for warning in warnings if progress.notices.is_new(warning)][:MOST_WARNINGS]
        print(as_text([summary.table], [f"Warning: {warning}" for warning in new]), flush=True)
        unshown = len(warnings) - len(new)
    except Exception as error:  # the results are stored, whatever becomes of showing them
        progress.say(f"The ranking could not be printed: {error!r}")
    progress.notices.store()
    errors = results["error"].values[results["status"].values == "failed"]
    for cause, cells in Counter(errors).most_common(MOST_CAUSES):
        progress.say(f"{count(cells, 'cell')} failed: {cause}")
    if len(errors):
        progress.say("The results' `traceback` variable has the details. Add --retry-failed to run these cells again.")
    further = f" and {count(unshown, 'other warning')}" if unshown else ""
    command = f"streamsweep rank {shlex.quote(str(folder.path))}"
    progress.say(f"Results are in {folder.results}. `{command}` has the full tables{further}.")
