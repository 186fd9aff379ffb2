"""How far a run has come, from its folder and its queue."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from cluster.errors import ClusterError
from cluster.queues.scheduler import FAILED, Queued
from orchestrator.runs.batch.submission import Submission, submissions
from orchestrator.runs.monitoring.activity import Activity, live_activity
from orchestrator.runs.monitoring.progress import count, seconds_left
from orchestrator.store.folder import RunFolder
from orchestrator.store.ledger import Ledger
from orchestrator.store.parts import Status

CAUSES_SHOWN = 10


@dataclass(frozen=True)
class RunStatus:
    """What `streamsweep status` shows. The four counts after `cells` add up to it."""

    cells: int
    done: int
    running: int
    pending: int
    failed: int
    checkpointed: int  # running or pending cells that will not start over
    failures: dict[str, int]  # cells by cause
    jobs: list[dict[str, object]]
    queue_error: str | None
    processes: int  # coordinators at work
    seconds_left: int | None  # at the present speed

    def __str__(self) -> str:
        lines = [f"{count(self.cells, 'cell')}"]
        for name in ("done", "running", "pending", "failed"):
            lines.append(f"  {name:<8}{getattr(self, name):>{len(f'{self.cells:,}')},}")
        lines += [f"    {count(cells, 'cell')}: {cause}" for cause, cells in list(self.failures.items())[:CAUSES_SHOWN]]
        if len(self.failures) > CAUSES_SHOWN:
            lines.append(f"    and {count(len(self.failures) - CAUSES_SHOWN, 'other cause')}")
        if self.checkpointed:
            lines.append(f"Saved in mid-stream: {count(self.checkpointed, 'cell')}")
        states = Counter(f"{job['state']} ({job['reason']})" if job["reason"] else job["state"] for job in self.jobs)
        if states or self.queue_error:
            described = ", ".join(f"{count(jobs, 'job')} {state}" for state, jobs in states.items())
            lines.append(f"Queue: {self.queue_error or described}")
        if self.seconds_left is not None:
            lines.append(f"Time left: about {timedelta(seconds=self.seconds_left)}")
        if self.pending and not (self.processes or self.queue_error or any(j["state"] != FAILED for j in self.jobs)):
            lines.append("Nothing is running. Run or submit the sweep again to do the rest.")
        if self.failed:
            lines.append("To run the failed cells again, run or submit the sweep with --retry-failed.")
        return "\n".join(lines)


def read_status(folder: RunFolder) -> RunStatus:
    manifest = folder.read_manifest()
    ledger = Ledger(folder, manifest)
    counts = np.zeros(len(Status), int)
    failures = Counter[str]()
    checkpointed = 0
    for case in manifest.cases:
        status = ledger.status[case.key][: len(manifest.keys)]
        counts += np.bincount(status, minlength=len(Status))
        failures.update(ledger.causes[case.key][i] for i in np.flatnonzero(status == Status.FAILED).tolist())
        checkpointed += len(ledger.saved[case.key])
    try:
        queued = [(submission, submission.queued()) for submission in submissions(folder)]
        queue_error = None
    except ClusterError as error:
        queued = []
        queue_error = str(error)
    active = live_activity(
        folder, {submission.path.name: sum(job.running for job in jobs) for submission, jobs in queued}
    )
    unfinished = int(counts[Status.PENDING])
    failed = int(counts[Status.FAILED])
    running = min(unfinished, sum(activity.running for activity in active))
    if unfinished:
        left = _seconds_left(active, queued)
    elif active:
        left = 0
    else:
        left = None
    return RunStatus(
        cells=int(counts.sum()),
        done=int(counts.sum()) - unfinished - failed,
        running=running,
        pending=unfinished - running,
        failed=failed,
        checkpointed=checkpointed,
        failures=dict(failures.most_common()),
        jobs=[{"name": submission.name} | job._asdict() for submission, jobs in queued for job in jobs],
        queue_error=queue_error,
        processes=len(active),
        seconds_left=left,
    )


def _seconds_left(active: list[Activity], queued: list[tuple[Submission, list[Queued]]]) -> int | None:
    """The time left. Shards that wait in the queue are taken to follow those that run, at their speed."""
    timed = [(activity.cost_left, activity.speed) for activity in active if activity.speed]
    if not timed:
        return None
    waiting = 0.0
    for submission, jobs in queued:
        if submission.shards:
            waiting += float(np.mean(submission.shards)) * sum(not job.running for job in jobs)
    together = waiting + sum(left for left, _ in timed), sum(speed for _, speed in timed)
    estimates = [seconds_left(cost, speed) for cost, speed in (together, *timed)]
    return max((seconds for seconds in estimates if seconds is not None), default=None)
