"""`streamsweep submit`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cluster.errors import ClusterError
from orchestrator.cli.run import (
    CheckpointEvery,
    Device,
    Drop,
    File,
    Labels,
    Out,
    RetryFailed,
    StreamOptions,
    Streams,
    Target,
    Task,
    Trust,
    out_path,
    read_sweep,
    stream_options,
)

if TYPE_CHECKING:
    from orchestrator.runs.batch.submission import Submission


def submit(
    file: File,
    cluster: Annotated[Path, typer.Option(metavar="SITE.toml", help="The site file: what a job asks for.")],
    out: Out = None,
    stream: Streams = None,
    target: Target = None,
    device: Device = "auto",
    retry_failed: RetryFailed = False,
    checkpoint_every: CheckpointEvery = 300,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the batch script, and queue nothing.")] = False,
    labels: Labels = None,
    task: Task = None,
    drop: Drop = None,
    given: StreamOptions = None,
    trust: Trust = False,
) -> None:
    """Queue the cells of a sweep that its folder lacks, and return at once."""
    from cluster.queues.scheduler import GPUS
    from orchestrator.runs.batch.site_file import read_site
    from orchestrator.runs.batch.submission import Submission, clear_queue, partitions
    from orchestrator.runs.execution.execute import Options, run_baselines, write_results
    from orchestrator.runs.execution.notices import opening_notices
    from orchestrator.runs.monitoring.progress import Progress
    from orchestrator.runs.plan import Plan
    from orchestrator.store.folder import RunFolder
    from orchestrator.store.ledger import Ledger

    site = read_site(cluster)
    folder = RunFolder(out_path(file, out))
    progress = Progress()
    options = Options(device, retry_failed, checkpoint_every)
    of_stream = stream_options(given, drop, target=target, labels=labels, task=task)
    sweep = read_sweep(file, stream, progress.say, of_stream, trust)
    plan = Plan.of(sweep, progress.say, folder)
    ledger = Ledger(folder, plan.manifest, verify=True)
    missing = ledger.missing(retry_failed)
    kinds = partitions(site, device, plan, missing)
    if not dry_run:
        clear_queue(folder, site)
    for notice in opening_notices(plan, ledger, missing):
        progress.say(notice)
    plan.store_code(folder, progress.say)
    frozen = []
    for partition, partition_device, cells in kinds:
        shards = plan.shards(cells, partition.jobs or 1, partition_device == "gpu", ledger)
        shards = shards._replace(seconds=[seconds for seconds in shards.seconds if seconds])  # the empty ones come last
        submission = Submission.freeze(folder, plan, shards, partition, replace(options, device=partition_device))
        frozen.append(submission)
        for note in submission.scheduler.notes:
            progress.say(note)
        if partition.gpus and not (partition_device == "gpu" and plan.has_gpu_path(cells)):
            progress.say("None of these cells will use a GPU, yet the site file asks for some.")
        if not partition.gpus and submission.scheduler.site_sets(GPUS):
            progress.say("A directive asks for GPUs, but none will be used. Set gpus in the site file to their number.")
    if dry_run:
        for submission in frozen:
            print(submission.script.read_text(), end="")
            command = submission.scheduler.submit_line(shlex.quote(str(submission.script)))
            progress.say(f"Nothing is queued. To queue this script, edited or not: {command}")
        return
    folder.begin(plan.manifest)
    run_baselines(plan, ledger)
    if frozen:
        _queue(frozen)
        print(f"Follow it with: streamsweep status {shlex.quote(str(folder.path))}")
    else:
        write_results(folder, plan.manifest)
        progress.say(f"Nothing is left to queue. Results are in {folder.results}")


def _queue(frozen: "list[Submission]") -> None:
    """Queue all of them, or none."""
    from orchestrator.runs.monitoring.progress import count

    ids: list[str] = []
    try:
        for submission in frozen:
            ids.append(submission.scheduler.submit(submission.script))
    except ClusterError:
        for submission in frozen[: len(ids)]:
            submission.cancel()
        raise
    for submission, id in zip(frozen, ids, strict=True):
        kind = f"{submission.options.device.upper()} " if len(frozen) > 1 else ""
        if submission.site.nodes:
            what = f"one allocation of {count(submission.site.nodes, kind + 'node')}"
        else:
            what = count(len(submission.shards), kind + "job")
        print(f"Queued {what} with the id {id} and the name {submission.name}. Logs are in {submission.path}")
