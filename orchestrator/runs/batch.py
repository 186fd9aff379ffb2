"""What a submitted job runs: one shard on its own node, or the whole sweep on the nodes of one allocation."""

import argparse
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from cluster.errors import ClusterError
from cluster.queues.scripts import EXIT_OUT_OF_TIME, EXIT_STOPPED
from cluster.signals import OUT_OF_TIME, Stop, Stopped, stop_in_batch_job
from learners.errors import InputError


def run_job(path: Path, index: int, stop: Stop) -> int:
    """Returns the exit status."""
    from cluster.gpus import claim_gpus
    from cluster.grants import within_grant
    from cluster.local import LocalPool, workers_that_fit
    from cluster.queues.pools import AllocationPool
    from cluster.queues.scheduler import FAILED
    from learners.compiled.folders import kernels_root
    from orchestrator.runs.devices import find_capacity
    from orchestrator.runs.execute import Run
    from orchestrator.runs.progress import Progress
    from orchestrator.runs.shards import run_share
    from orchestrator.runs.submission import Submission, submissions

    def is_last() -> bool:
        with suppress(ClusterError):  # not every site lets its nodes see the queue
            return sum(job.state != FAILED for one in submissions(submission.folder) for job in one.queued()) <= 1
        return False

    submission, progress = Submission.read(path), Progress()
    site, (plan, share) = submission.site, submission.thaw(index)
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


def _resubmit(path: Path, index: int, status: int) -> None:
    """For the scripts of release 0.1.0, which leave it to this program."""
    from orchestrator.runs.submission import Submission

    why = "time" if status == EXIT_OUT_OF_TIME else "signal"
    subprocess.run(["bash", Submission.read(path).write_again_script(), why, str(index)], check=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("submission", type=Path)
    parser.add_argument("--index", type=int, default=0)
    parser.add_argument("--stop-after", type=int, default=0, metavar="SECONDS")
    parser.add_argument("--exit-to-resubmit", action="store_true", help="the script queues the job again")
    args = parser.parse_args()
    with stop_in_batch_job() as stop:  # before the slow imports
        signal.alarm(args.stop_after)
        try:
            status = run_job(args.submission, args.index, stop)
            if status in (EXIT_OUT_OF_TIME, EXIT_STOPPED) and not args.exit_to_resubmit:
                _resubmit(args.submission, args.index, status)
            sys.exit(status)
        except (InputError, ClusterError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main()
