"""What a submitted job runs: one shard on its own node, or the whole sweep on the nodes of one allocation."""

import argparse
import signal
import sys
from contextlib import suppress
from pathlib import Path

from cluster.errors import ClusterError
from cluster.queues.scripts import EXIT_OUT_OF_TIME, EXIT_STOPPED
from cluster.signals import OUT_OF_TIME, Stop, Stopped, stop_in_batch_job
from learners.errors import InputError


def run_job(path: Path, index: int, stop: Stop) -> int:
    """Run one job of a submission, and return its exit status."""
    from cluster.gpus import claim_gpus
    from cluster.grants import within_grant
    from cluster.local import LocalPool, workers_that_fit
    from cluster.queues.pools import AllocationPool
    from cluster.queues.scheduler import FAILED
    from learners.compiled.folders import kernels_root
    from orchestrator.runs.batch.submission import Submission, submissions
    from orchestrator.runs.execution.devices import find_capacity
    from orchestrator.runs.execution.execute import Run
    from orchestrator.runs.execution.shards import run_share
    from orchestrator.runs.monitoring.progress import Progress

    def is_last() -> bool:
        with suppress(ClusterError):  # not every site lets its nodes see the queue
            return sum(job.state != FAILED for other in submissions(submission.folder) for job in other.queued()) <= 1
        return False

    submission = Submission.read(path)
    progress = Progress()
    site = submission.site
    plan, share = submission.thaw(index)
    cores = within_grant(site.cores)
    workers = cores if site.memory else min(cores, max(workers_that_fit(), site.gpus))
    if workers < cores and not site.nodes:
        progress.say(f"This job's memory is enough for {workers} of its {cores} workers. Ask for more to use all.")
    if not site.nodes:
        claim_gpus(site.gpus)
    pool = AllocationPool(site, path, kernels_root()) if site.nodes else LocalPool(workers, gpus=site.gpus)
    run = Run(plan, submission.folder, pool, progress, submission.options, path.name, index)
    try:
        return 0 if run_share(run, find_capacity(pool, run.options.device), share, stop, is_last) else 1
    except Stopped:
        if stop.signal not in OUT_OF_TIME:
            progress.say("Stopped. The work so far is kept.")
            return EXIT_STOPPED
        if not run.stored:  # it would be the same each time
            progress.say("The time ran out before any work was done. Raise the walltime, and submit again.")
            return 1
        progress.say("Out of time. The work so far is kept.")
        return EXIT_OUT_OF_TIME


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("submission", type=Path)
    parser.add_argument("--index", type=int, default=0)
    parser.add_argument("--stop-after", type=int, default=0, metavar="SECONDS")
    args = parser.parse_args()
    with stop_in_batch_job() as stop:  # before the slow imports
        signal.alarm(args.stop_after)
        try:
            sys.exit(run_job(args.submission, args.index, stop))
        except (InputError, ClusterError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main()
