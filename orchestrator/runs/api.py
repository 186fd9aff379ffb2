"""`streamsweep.run`."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cluster.local import LocalPool
from cluster.pool import InlinePool, Pool
from cluster.remote import RemotePool
from learners.errors import InputError
from learners.params import Param
from orchestrator.runs.execution.execute import CHECKPOINT_EVERY, Options, Run
from orchestrator.runs.monitoring.progress import Progress
from orchestrator.runs.plan import Plan
from orchestrator.runs.planning.stored import StoredSweep, is_run_folder
from orchestrator.runs.planning.sweep import Sweep
from orchestrator.store.folder import RunFolder

if TYPE_CHECKING:
    import xarray as xr

WORKERS = Param("workers", int, None, "Worker processes.", low=0, high=4096)


def run(
    streams: Any,
    grid: Any = None,
    *,
    seeds: Any = None,
    periods: int | None = None,
    halving: Any = None,
    out: str | os.PathLike[str] | None = None,
    client: Any = None,
    workers: int | None = None,
    device: str = "auto",
    retry_failed: bool = False,
    checkpoint_every: float = CHECKPOINT_EVERY.default,
    progress: bool = True,
    probabilities: bool | None = None,
    period_rows: int | None = None,
    intervals: float | None = None,
    data: Mapping[str, Any] | None = None,
    trust: bool = False,
) -> "xr.Dataset":
    """Score every setting of a grid on every stream, test-then-train, and return the results.

    Args:
        streams: Names mapped to paths, `Stream`s, or tables as in a sweep file; or one stream, or a list of them.
            With no `grid`, the path of a sweep file, of a run folder to carry on, or of a data file for a starter grid.
        grid: A `Grid`, or a list of them.
        seeds: One seed or several. The default is the sweep file's, or 0.
        periods: How many equal parts of each stream are also scored. The default is the sweep file's, or 100.
        halving: True, or a dict of its options, to drop the worse settings as the stream goes.
        out: The run folder. Cells that it holds are not run again. Without it nothing is kept on disk.
        client: A `distributed.Client` to run on. By default a cluster is started on this machine.
        workers: The size of that cluster; by default one worker for each core. With 0, all runs in this process.
        device: "auto" uses GPUs if there are any, "gpu" insists on them, and "cpu" leaves them alone.
        retry_failed: Also run the cells that failed before.
        checkpoint_every: The seconds after which a running bank is saved, and again each time they have passed.
        progress: Print progress and notices to standard error.
        probabilities: Also score the learners' probabilities, by AUC, average precision, log loss and Brier score.
            The default is the sweep file's, or True for a data file's starter grid of classifiers, or else False.
        period_rows: In place of `periods`, the rows of each. A growing stream needs it.
        intervals: A level such as 0.9, at which to score prediction intervals by coverage and width. For regression.
        data: For a run folder: by their names, the rows of streams that came from memory, or whose files are elsewhere.
        trust: For a run folder: run the code of the user's own learners that it holds.

    Raises:
        InputError: For bad input, before any work starts.

    >>> run(Stream.generate("sea", rows=500), Grid("knn", k=[1, 5]), workers=0, progress=False).accuracy.shape
    (1, 2, 1)
    """
    if grid is None and isinstance(streams, str | os.PathLike) and is_run_folder(Path(streams)):
        sweep = StoredSweep(RunFolder(streams), {} if data is None else data).sweep(trust)
        out = streams if out is None else out
    elif data is not None:
        raise InputError("data goes with a run folder. Give the rows as streams.")
    elif grid is not None:
        sweep = Sweep.of(streams, grid, period_rows=period_rows)
    elif isinstance(streams, str | os.PathLike):
        sweep = Sweep.from_file(Path(streams))
    else:
        raise InputError('There is no grid. Call run(streams, Grid("rpl")), or run("sweep.toml").')
    scorers = {"probabilities": probabilities, "intervals": intervals}
    sweep = sweep.changed(seeds, halving, periods=periods, period_rows=period_rows, **scorers)
    pool = choose_pool(workers, client)
    options = Options(device, retry_failed, checkpoint_every)
    folder = None if out is None else RunFolder(out)
    shown = Progress(progress, folder)
    plan = Plan.of(sweep, shown.notices.say, folder)
    if folder:
        results = Run(plan, folder, pool, shown, options).whole()
        shown.notices.store()
        return results

    from orchestrator.results.netcdf import load

    with tempfile.TemporaryDirectory(prefix="streamsweep-") as path:  # where results.nc is not worth writing
        this = Run(plan, RunFolder(path), pool, shown, options)
        this.work(this.begin())
        return load(path)


def one_place(given: dict[str, Any]) -> None:
    names = [name for name, value in given.items() if value is not None]
    if len(names) > 1:
        raise InputError(f"Both {names[0]} and {names[1]} say where to run. Give only one of them.")


def choose_pool(
    workers: int | None = None, client: Any = None, scheduler: str | None = None, scheduler_file: Path | None = None
) -> Pool:
    one_place({"workers": workers, "a client": client, "a scheduler": scheduler, "a scheduler file": scheduler_file})
    if client is not None:
        from distributed import Client

        from cluster.dispatch import DaskPool

        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise InputError(f"client must be an open, synchronous distributed.Client, not {client!r}.")
        return DaskPool(client)
    if scheduler is not None or scheduler_file is not None:
        return RemotePool(scheduler, scheduler_file)
    workers = None if workers is None else WORKERS.check(workers, "run")
    return InlinePool() if workers == 0 else LocalPool(workers)
