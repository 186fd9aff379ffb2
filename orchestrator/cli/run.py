"""`streamsweep run`."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cluster.signals import Stopped
from learners.errors import InputError
from orchestrator.cli.rank import Metric
from orchestrator.cli.startup import import_xarray
from orchestrator.ranking.default_metric import AS_RUN

if TYPE_CHECKING:
    from orchestrator.runs.execution.execute import Run
    from orchestrator.runs.plan import Plan
    from orchestrator.runs.planning.sweep import Sweep
    from orchestrator.store.ledger import PerCell

# What `submit` takes too.
File = Annotated[
    Path,
    typer.Argument(
        metavar="SWEEP.toml|DIR|DATAFILE",
        help="A sweep file, a run folder to carry on, or a data file to try a starter grid on.",
    ),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder. [default: runs/SWEEP]")]
Streams = Annotated[
    list[str] | None, typer.Option(metavar="NAME=FILE", help="Read this stream from another file, or add it.")
]
Target = Annotated[str | None, typer.Option(metavar="COL", help="The target column of a DATAFILE.")]
Task = Annotated[
    str | None,
    typer.Option(metavar="classification|regression", help="What a DATAFILE's target is. [default: as it looks]"),
]
Labels = Annotated[Path | None, typer.Option(metavar="FILE", help="The targets of a DATAFILE, a line for each row.")]
Drop = Annotated[list[str] | None, typer.Option(metavar="COL,COL", help="Columns of a DATAFILE to leave out.")]
StreamOptions = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="OPTION=VALUE", help="A stream option of a DATAFILE, such as keys=customer,shop."),
]
Device = Annotated[str, typer.Option(metavar="auto|cpu|gpu", help="Where learners with a GPU path run.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Also run the cells that failed.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Local workers; 0 runs in this process. [default: one per core]")
]
Trust = Annotated[bool, typer.Option("--trust", help="Run the code of the learners that a run folder holds.")]
CheckpointEvery = Annotated[float, typer.Option(metavar="SECONDS", help="How often a running bank is saved.")]


def run(
    file: File,
    out: Out = None,
    stream: Streams = None,
    target: Target = None,
    workers: Workers = None,
    device: Device = "auto",
    scheduler: Annotated[str | None, typer.Option(metavar="ADDR", help="Run on this Dask scheduler.")] = None,
    scheduler_file: Annotated[Path | None, typer.Option(metavar="F", help="The same, by its scheduler file.")] = None,
    cluster: Annotated[
        Path | None, typer.Option(metavar="SITE.toml", help="Get workers from this site's batch queue.")
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run one of N equal shares; I counts from 0.")
    ] = None,
    retry_failed: RetryFailed = False,
    checkpoint_every: CheckpointEvery = 300,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Estimate time, memory and disk; store nothing.")] = False,
    metric: Metric = "accuracy",
    labels: Labels = None,
    task: Task = None,
    drop: Drop = None,
    given: StreamOptions = None,
    trust: Trust = False,
) -> None:
    """Run the cells of a sweep that its folder lacks, and print a ranking."""
    try:
        from orchestrator.runs.api import choose_pool, one_place
        from orchestrator.runs.batch.site_file import one_partition, read_site
        from orchestrator.runs.batch.submission import elastic
        from orchestrator.runs.execution.execute import Options, Run
        from orchestrator.runs.execution.shards import parse_shard, run_share, share_of
        from orchestrator.runs.monitoring.progress import Progress
        from orchestrator.runs.plan import Plan
        from orchestrator.runs.planning.stored import is_run_folder
        from orchestrator.store.folder import RunFolder

        folder = RunFolder(out_path(file, out))
        progress = Progress(folder=folder)
        options = Options(device, retry_failed, checkpoint_every)
        place = parse_shard(shard) if shard else None
        one_place({"--workers": workers, "--scheduler": scheduler or scheduler_file, "--cluster": cluster})
        site = one_partition(read_site(cluster), device) if cluster else None
        submission, workers_from_queue = elastic(folder, site, options) if site else (None, None)
        pool = workers_from_queue or choose_pool(workers, scheduler=scheduler, scheduler_file=scheduler_file)
        of_stream = stream_options(given, drop, target=target, labels=labels, task=task)
        sweep = read_sweep(file, stream, progress.notices.say, of_stream, trust)
        plan = Plan.of(sweep, progress.notices.say, folder)
        starter = file.suffix.lower() != ".toml" and not is_run_folder(file)
        if metric is not AS_RUN:
            plan.rank_by(metric)
        elif starter and not plan.manifest.metric and not plan.has_costs and _has_rare_classes(plan):
            plan.rank_by("average_precision")
        share = share_of(plan, *place, device) if place else None
        name = submission.path.name if submission else None
        index = place[0] if place else None
        sweep_run = Run(plan, folder, pool, progress, options, name, index)
        if dry_run:
            return _dry_run(sweep_run, share)
        if submission:
            submission.open()
        done = _run_whole(sweep_run) if share is None else run_share(sweep_run, sweep_run.begin(), share)
    except (KeyboardInterrupt, Stopped):
        typer.echo("Stopped. The work so far is kept: run the same command to do the rest.", err=True)
        done = False
    if not done:
        raise typer.Exit(1)


def out_path(file: Path, out: Path | None) -> Path:
    from orchestrator.runs.planning.stored import is_run_folder

    return out or (file if is_run_folder(file) else Path("runs", file.name.split(".")[0]))


def stream_options(entries: list[str] | None, drop: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The options of a data file's stream, from --set, --drop and the other flags."""
    from learners.params import listed

    options = flags | dict(map(_option, entries or []))
    if drop:
        options["drop"] = [*listed(options.get("drop", [])), *(name for names in drop for name in _split(names))]
    return options


def _option(entry: str) -> tuple[str, Any]:
    """Parse OPTION=VALUE. The value is read as TOML if it is valid as such, so plain words need no quotes."""
    name, equals, text = entry.partition("=")
    name = name.strip()
    if not equals:
        raise InputError(f"--set takes OPTION=VALUE, such as header=false, not {entry!r}.")
    try:
        return name, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if name in ("drop", "nominal", "keys", "text", "missing", "classes"):
            return name, _split(text)
        return name, (text.strip(" ") or text).replace("\\t", "\t")


def _split(names: str) -> list[str]:
    return [name.strip() for name in names.split(",")]


def _has_rare_classes(plan: "Plan") -> bool:
    """Whether every stream is imbalanced, and the plan scores the probabilities by which those are best ranked."""
    from orchestrator.streams.inspection import class_counts, is_imbalanced

    if "probabilities" not in plan.manifest.scorers:
        return False
    return all(is_imbalanced(class_counts(data)) for data in plan.data.values())


def read_sweep(
    file: Path, streams: list[str] | None, say: Callable[[str], None], options: dict[str, Any], trust: bool
) -> "Sweep":
    """`options` are those of a data file's stream."""
    from orchestrator.runs.planning.stored import StoredSweep, is_run_folder
    from orchestrator.runs.planning.sweep import Sweep, refuse_options
    from orchestrator.store.folder import RunFolder

    if not is_run_folder(file):
        return Sweep.from_file(file, stream_files(streams), say, **options)
    refuse_options(options, "a sweep file")
    return StoredSweep(RunFolder(file), stream_files(streams)).sweep(trust)


def stream_files(entries: list[str] | None) -> dict[str, Path]:
    files = {}
    for entry in entries or []:
        name, _, path = entry.partition("=")
        if not name or not path:
            raise InputError(f"--stream takes NAME=FILE, such as elec=data/elec.arff, not {entry!r}.")
        files[name] = Path(path)
    return files


def _run_whole(sweep_run: "Run") -> bool:
    from orchestrator.cli.ending import end_run, repeat_ending
    from orchestrator.runs.execution.execute import write_results

    folder = sweep_run.folder
    manifest = sweep_run.plan.manifest
    sweep_run.finish()
    if repeat_ending(folder, manifest, sweep_run.progress):
        return True
    import_xarray()
    return end_run(write_results(folder, manifest), folder, sweep_run.progress)


def _dry_run(sweep_run: "Run", share: "PerCell | None") -> None:
    from cluster.queues.pools import SitePool
    from orchestrator.runs.execution.devices import find_capacity
    from orchestrator.runs.execution.estimate import estimate
    from orchestrator.runs.execution.notices import opening_notices
    from orchestrator.store.ledger import Ledger

    capacity = find_capacity(sweep_run.pool, sweep_run.options.device)
    ledger = Ledger(sweep_run.folder, sweep_run.plan.manifest)
    missing = sweep_run.missing(ledger, share)
    print(*opening_notices(sweep_run.plan, ledger, missing, sweep_run.progress.notices.is_new), sep="\n", flush=True)
    jobs = sweep_run.plan.jobs(missing, capacity, ledger)
    if jobs:
        print(estimate(sweep_run.plan, jobs, capacity, sweep_run.progress))
        if sweep_run.plan.halving:
            print("These figures are for the full grid. Halving will take a fraction of the time.")
        if isinstance(sweep_run.pool, SitePool):
            print("\nEach worker job would run this script. `submit --dry-run` prints that of a submission.\n")
            print(sweep_run.pool.script(list(jobs)), end="")
