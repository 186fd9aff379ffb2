"""The screen with which `streamsweep run` ends. The folder keeps it, so that a run with nothing to do need not rank."""

import json
import shlex
import shutil
import sys
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from cluster.files import read_bytes, write_atomically
from orchestrator.runs.monitoring.progress import Progress, count
from orchestrator.store.folder import RunFolder
from orchestrator.store.manifest import Manifest

if TYPE_CHECKING:
    import xarray as xr

MOST_WARNINGS = 3
MOST_CAUSES = 3


def end_run(results: "xr.Dataset", folder: RunFolder, progress: Progress) -> bool:
    """Print the answer, the warnings that are new and call for action, any failures, and where the rest is.

    Returns whether every cell is done.
    """
    from orchestrator.ranking.summary import Summary
    from orchestrator.ranking.tables import as_text

    done = not results["status"].isin(["failed", "pending"]).any()
    unshown = 0
    try:
        summary = Summary(results)
        table = summary.table
        warnings = summary.warnings
        new = [warning for warning in warnings if progress.notices.is_new(warning)][:MOST_WARNINGS]
        print(as_text([table], [f"Warning: {warning}" for warning in new]), flush=True)
        unshown = len(warnings) - len(new)
        if done:
            _store(folder, results.attrs["fingerprint"], as_text([table], []), warnings)
    except Exception as error:  # the results are stored, whatever becomes of showing them
        progress.say(f"The ranking could not be printed: {error!r}")
    errors = results["error"].values[results["status"].values == "failed"]
    for cause, cells in Counter(errors).most_common(MOST_CAUSES):
        progress.say(f"{count(cells, 'cell')} failed: {cause}")
    if len(errors):
        progress.say("The results' `traceback` variable has the details. Add --retry-failed to run these cells again.")
    _close(folder, progress, unshown)
    return done


def repeat_ending(folder: RunFolder, manifest: Manifest, progress: Progress) -> bool:
    """End as the folder's last run did, if its results are still the same. Returns whether they are."""
    try:
        stored = json.loads(read_bytes(folder.ending))
        if stored["key"] != _key(folder, folder.fingerprint(manifest)):
            return False
        answer = stored["answer"]
        warnings = stored["warnings"]
    except (OSError, ValueError, KeyError, TypeError):
        return False
    if any(map(progress.notices.is_new, warnings)):
        return False
    print(answer, flush=True)
    _close(folder, progress, len(warnings))
    return True


def _store(folder: RunFolder, fingerprint: str, answer: str, warnings: list[str]) -> None:
    with suppress(OSError):
        stored = {"key": _key(folder, fingerprint), "answer": answer, "warnings": warnings}
        write_atomically(folder.ending, json.dumps(stored).encode())


def _key(folder: RunFolder, fingerprint: str) -> list[Any]:
    """What the screen depends on: the cells, their results.nc, and the terminal."""
    results = folder.results.stat()
    columns = shutil.get_terminal_size((0, 0)).columns
    return [fingerprint, results.st_size, results.st_mtime_ns, columns, bool(sys.stdout) and sys.stdout.isatty()]


def _close(folder: RunFolder, progress: Progress, unshown: int) -> None:
    progress.notices.store()
    further = f" and {count(unshown, 'other warning')}" if unshown else ""
    command = f"streamsweep rank {shlex.quote(str(folder.path))}"
    progress.say(f"Results are in {folder.results}. `{command}` has the full tables{further}.")
