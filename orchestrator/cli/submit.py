"""`streamsweep submit`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.run import CheckpointEvery, Device, File, Out, RetryFailed, Streams, Target, out_path, read_sweep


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
) -> None:
    """Queue the cells of a sweep that its folder lacks, and return at once."""
    from cluster.queues.pools import AllocationPool
    from orchestrator.runs.devices import find_capacity
    from orchestrator.runs.execute import Options, run_baselines, write_results
    from orchestrator.runs.notices import opening_notices
    from orchestrator.runs.plan import Plan
    from orchestrator.runs.progress import Progress, count
    from orchestrator.runs.site_file import read_site
    from orchestrator.runs.submission import Submission, clear_queue
    from orchestrator.store.folder import RunFolder
    from orchestrator.store.ledger import Ledger, total

    site, folder, progress = read_site(cluster), RunFolder(out_path(file, out)), Progress()
    gpu = find_capacity(AllocationPool(site, folder.jobs), device).gpus > 0
    options = Options("gpu" if gpu else "cpu", retry_failed, checkpoint_every)  # alike for all, whatever a node has
    plan = Plan.of(read_sweep(file, stream, target), progress.say, folder)
    if not dry_run:
        clear_queue(folder, site)
    ledger = Ledger(folder, plan.manifest, verify=True)
    missing = ledger.missing(retry_failed)
    for notice in opening_notices(plan, ledger, missing):
        progress.say(notice)
    shards = plan.shards(missing, site.jobs or 1, gpu, ledger)
    shards = shards._replace(seconds=[seconds for seconds in shards.seconds if seconds])  # the empty ones come last
    submission = Submission.freeze(folder, plan, shards, site, options) if total(missing) else None
    if submission and site.gpus and not (gpu and plan.has_gpu_path(missing)):
        progress.say("None of these cells will use a GPU, yet the site file asks for some.")
    if dry_run:
        if submission:
            print(submission.script.read_text(), end="")
            command = shlex.join(submission.scheduler.submit_command(submission.script))
            progress.say(f"Nothing is queued. To queue this script, edited or not: {command}")
        return
    folder.begin(plan.manifest)
    run_baselines(plan, ledger)
    if not submission:
        write_results(folder, plan.manifest)
        progress.say(f"Nothing is left to queue. Results are in {folder.results}")
        return
    job = submission.scheduler.submit(submission.script)
    what = f"one allocation of {count(site.nodes, 'node')}" if site.nodes else count(len(shards.seconds), "job")
    print(f"Queued {what} with the id {job} and the name {submission.name}. Logs are in {submission.path}")
    print(f"Follow it with: streamsweep status {shlex.quote(str(folder.path))}")
