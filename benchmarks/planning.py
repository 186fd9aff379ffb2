"""Planning a million cells; and for the paper's grid, the balance of 64 shards, its files, and the dry run's error."""

import resource
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.measure import PAPER_GRID, arguments, measure
from cluster.pool import Capacity, InlinePool
from grids.grid import Grid
from orchestrator.evaluation import loop
from orchestrator.runs.execution.estimate import estimate
from orchestrator.runs.execution.execute import Options, Run, write_results
from orchestrator.runs.monitoring.progress import Progress
from orchestrator.runs.plan import Plan, Shards
from orchestrator.runs.planning.sweep import Sweep
from orchestrator.store.folder import RunFolder
from orchestrator.store.ledger import Ledger

SHARDS = 64
CORES = 32
TURNS = 20
TURN_ROWS = 480
MILLIONS = {"settings": (100, 1), "seeds": (2, 50)}  # the learning rates and seeds of two ways to a million cells


def plan_a_million(shape: str) -> None:
    """All that `submit` works out, and then the banks of a whole run."""
    rates, seeds = MILLIONS[shape]
    began = time.perf_counter()
    axes = {"neurons": range(10, 1001, 10), "momentum": np.arange(50) / 50}
    grid = Grid("rpl", activation=["sigmoid", "relu"], learning_rate=np.arange(1, rates + 1) / 100, **axes)
    plan = Plan.of(Sweep.of({"sea": {"generator": "sea", "rows": 45_000}}, grid, range(seeds)), print)
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(scratch)
        folder.begin(plan.manifest)
        ledger = Ledger(folder, plan.manifest)
    plan.shards(ledger.missing(), SHARDS, False, ledger)
    jobs = plan.jobs(ledger.missing(), Capacity(SHARDS * CORES), ledger)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(
        f"{len(plan.settings):,} settings x {seeds} seeds in {len(jobs):,} banks: {time.perf_counter() - began:.1f} s,"
        f" {usage.ru_utime + usage.ru_stime:.1f} CPU s with imports, {usage.ru_maxrss / 1e6:.2f} GB"
    )


def balance(plan: Plan, shards: Shards) -> None:
    """The shards' banks and those of one run take turns, so that changes in the machine's speed fall on all alike."""
    (data,) = plan.data.values()
    seconds = np.zeros(SHARDS + 1)
    jobs = [plan.jobs(shards.cells(i), Capacity(CORES)) for i in range(SHARDS)] + [
        plan.jobs(plan.everything(), Capacity(1))
    ]
    banks = [(index, job.evaluation(data)) for index, own in enumerate(jobs) for job in own]
    with mock.patch.multiple(loop, MIN_ROWS=TURN_ROWS, CHUNK_SECONDS=0):
        for turn in range(TURNS + 1):
            for index, evaluation in banks:
                began = time.thread_time()
                evaluation.step()
                seconds[index] += (time.thread_time() - began) * (turn > 0)  # the first loads the kernels
    print(f"Taking turns over {banks[0][1].row:,} rows, {_spread(seconds[:-1])}")
    print(f"Together they took {seconds[:-1].sum() / seconds[-1]:.2f} times the CPU of one run")


def _spread(seconds: np.ndarray) -> str:
    shares = seconds / seconds.mean()
    return f"{SHARDS} shards took {shares.min():.2f} to {shares.max():.2f} times their mean"


def whole_run(plan: Plan, shards: Shards) -> None:
    """Each shard runs here in turn, in the banks that it would form on a node of its own."""
    node = Capacity(CORES)
    quiet = Progress(False)
    jobs = [job for index in range(SHARDS) for job in plan.jobs(shards.cells(index), node)]
    expected = estimate(plan, jobs, node, quiet)
    with tempfile.TemporaryDirectory() as scratch:
        run = Run(plan, RunFolder(scratch), InlinePool(), quiet, Options("cpu"))
        run.begin()
        for index in range(SHARDS):
            run.work(node, shards.cells(index))
        seconds = write_results(run.folder, plan.manifest).seconds.values.ravel()
        sizes = [path.stat().st_size for path in Path(scratch).rglob("*") if path.is_file()]
    (owners,) = shards.owners.values()
    print(f"One after another, {_spread(np.bincount(owners, seconds))}")
    print(f"{len(sizes)} files, to which a submission adds 7 and a log for each shard")
    print(f"Estimated {expected.cpu_seconds:.0f} CPU s, took {seconds.sum():.0f}")
    print(f"Estimated {expected.disk_bytes / 1e6:.0f} MB of disk, took {sum(sizes) / 1e6:.0f}")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", nargs="?", choices=[*MILLIONS, "balance", "run"], help="run only this part")
    args = parser.parse_args()
    if args.part in MILLIONS:
        return plan_a_million(args.part)
    for shape in [] if args.part else MILLIONS:  # in processes of their own, for their peak memory
        print(measure(sys.executable, "-m", "benchmarks.planning", shape).output, end="")
    sweep = Sweep.read(PAPER_GRID, {"elec": args.data / "streams/elecNormNew.arff.xz"})
    plan = Plan.of(sweep, print)
    for name, part in {"balance": balance, "run": whole_run}.items():
        if args.part in (None, name):
            part(plan, plan.shards(plan.everything(), SHARDS, gpu=False))


if __name__ == "__main__":
    main()
