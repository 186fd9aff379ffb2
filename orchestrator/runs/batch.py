"""What a submitted job runs: one shard on its own node, or the whole sweep on the nodes of one allocation."""

import argparse
import signal
import sys
from contextlib import suppress
from pathlib import Path

from cluster.errors import ClusterError
from cluster.signals import ENDING, OUT_OF_TIME, Stop, Stopped, stop_on
from learners.errors import InputError


def run_job(path: Path, index: int, stop: Stop) -> int:
    """Returns the exit status."""
    from cluster.local import LocalPool
    from cluster.queues.pools import AllocationPool
    from orchestrator.runs.devices import find_capacity
    from orchestrator.runs.execute import Run
    from orchestrator.runs.progress import Progress
    from orchestrator.runs.shards import run_share
    from orchestrator.runs.submission import Submission

    def is_last() -> bool:
        with suppress(ClusterError):  # not every site lets its nodes see the queue
            return len(submission.queued()) <= 1
        return False

    submission, progress = Submission.read(path), Progress()
    site, (plan, share) = submission.site, submission.thaw(index)
    pool = AllocationPool(site, path) if site.nodes else LocalPool(site.cores, tls=True)
    run = Run(plan, submission.folder, pool, progress, submission.options, path.name, index)
    try:
        return 0 if run_share(run, find_capacity(pool, run.options.device), share, stop, is_last) else 1
    except Stopped:
        if stop.signal not in OUT_OF_TIME and not submission.scheduler.evicted():
            progress.say("Stopped. The work so far is kept: submit the sweep again to do the rest.")
        elif stop.signal in OUT_OF_TIME and not run.stored:  # it would be the same each time
            progress.say("The time ran out before any work was done. Raise the walltime, and submit again.")
        else:
            progress.say("Out of time. The work so far is kept, and this job goes back into the queue.")
            submission.scheduler.again(submission.script, submission.name, index, len(submission.shards))
        return 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("submission", type=Path)
    parser.add_argument("--index", type=int, default=0)
    parser.add_argument("--stop-after", type=int, default=0, metavar="SECONDS")
    args = parser.parse_args()
    with stop_on({signal.SIGINT, *ENDING, *OUT_OF_TIME}) as stop:  # before the slow imports
        signal.alarm(args.stop_after)
        try:
            sys.exit(run_job(args.submission, args.index, stop))
        except (InputError, ClusterError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(1)


if __name__ == "__main__":
    main()
