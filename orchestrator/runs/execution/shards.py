"""Running one share of a sweep, beside other processes that run the rest."""

import re
from collections.abc import Callable

from cluster.pool import Capacity
from cluster.signals import Stop
from learners.errors import InputError
from orchestrator.runs.execution.execute import Run, write_results
from orchestrator.runs.monitoring.progress import count
from orchestrator.runs.plan import Plan
from orchestrator.store.ledger import Ledger, PerCell, total
from orchestrator.store.parts import Status

MAX_SHARDS = 100_000


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not int(found[1]) < int(found[2]) <= MAX_SHARDS:
        raise InputError(f"--shard takes I/N, where I counts from 0 and is below N, such as 0/4; not {text!r}.")
    return int(found[1]), int(found[2])


def share_of(plan: Plan, index: int, shards: int, device: str) -> PerCell:
    """One shard's cells. They depend on neither the folder nor the machine, so shards are always disjoint."""
    return plan.shards(plan.everything(), shards, gpu=device == "gpu").cells(index)


def run_share(
    run: Run, capacity: Capacity, share: PerCell, stop: Stop | None = None, is_last: Callable[[], bool] = lambda: False
) -> bool:
    """Run a shard's cells, and return whether none failed. The shard that ends last writes results.nc."""
    run.work(capacity, share, stop)
    ledger = Ledger(run.folder, run.plan.manifest)
    ledger.tidy()
    left = total(ledger.missing())
    if left:
        run.progress.say(f"This shard is done. Other shards have {count(left, 'cell')} left.")
    if not left or is_last():
        write_results(run.folder, run.folder.read_manifest())
        run.progress.say(f"Results are in {run.folder.results}")
    failed = total({case: ledger.status[case][: len(cells)][cells] == Status.FAILED for case, cells in share.items()})
    if failed:
        run.progress.say(f"{count(failed, 'cell')} failed. `streamsweep status` has the causes.")
    return not failed
