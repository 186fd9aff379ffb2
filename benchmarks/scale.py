"""A million cells on 512 simulated workers, and the balance of 256 and 1,000 shards.

The coordinator, its Dask scheduler and the run folder are real. So are Dask's workers, which share one other process.
Their banks sleep for about the estimated time, report their progress, and hand in a part of the usual size.
"""

import asyncio
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measure import PAPER_GRID, ROOT, arguments
from cluster.dispatch import DaskPool
from cluster.local import scheduler_client
from cluster.pool import Context
from cluster.processes import QUIET, collect_garbage_rarely
from cluster.tls import new_keys, security
from grids.grid import Grid
from orchestrator.runs.execution.execute import Options, Run
from orchestrator.runs.jobs.job import BankJob, Finished
from orchestrator.runs.monitoring.progress import Progress
from orchestrator.runs.plan import Plan
from orchestrator.runs.planning.sweep import Sweep
from orchestrator.store.folder import RunFolder
from orchestrator.store.ledger import Ledger, total
from orchestrator.store.parts import ARCHIVE, Status

WORKERS = 512
SEEDS = 50
STREAM = {"generator": "rbf", "features": 54, "classes": 7, "seed": 0}  # the shape of Covertype
ROWS = 581_012
PART_BYTES = 600  # for each cell, as the paper's grid has on ELEC
MISJUDGED = 0.15  # the deviation of the logarithm of a bank's time from that of its estimate
SHARDS = (256, 1_000)


def million_cells(rows: int) -> Plan:
    axes = {"neurons": range(10, 1001, 10), "momentum": np.arange(50) / 50, "learning_rate": [0.01, 0.02]}
    grid = Grid("rpl", activation=["sigmoid", "relu"], **axes)
    return Plan.of(Sweep.of({"rbf": STREAM | {"rows": rows}}, grid, range(SEEDS)), print)


def simulate(address: str, keys: str, folder: str, workers: int) -> None:
    """Be the workers, and note when each bank began and ended."""
    import dask

    from cluster.servers import PlainWorker

    log = os.open(Path(folder, "banks"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def sleep(job: BankJob, context: Context) -> Finished:
        began = time.time()
        random = np.random.default_rng([int(job.keys[0], 16), job.case.schedule.seed])
        seconds = job.cost * random.lognormal(0, MISJUDGED)
        about = {"case": job.case.key, "device": "cpu", "error": ""}
        arrays = {"keys": np.array(job.keys, "S"), "status": np.full(len(job.keys), Status.OK, np.int8)}
        part = replace(ARCHIVE, compressed=False).to_bytes(
            about, arrays | {"counts": np.zeros(PART_BYTES * len(job.keys), np.int8)}
        )
        while (left := began + seconds - time.time()) > 0:
            context.report(1 - left / seconds)
            time.sleep(min(left, 1))
        os.write(log, f"{began} {seconds}\n".encode())
        return Finished(part)

    async def serve() -> None:
        options = {"nthreads": 1, "memory_limit": 0, "dashboard": False, "local_directory": folder}
        options |= {"host": "127.0.0.1", "protocol": "tls", "security": security(keys), "silence_logs": "CRITICAL"}
        started = [await PlainWorker(address, **options) for _ in range(workers)]
        await started[0].finished()

    BankJob.run = sleep
    collect_garbage_rarely()
    rare_monitors = {"distributed.admin.system-monitor.interval": "1h", "distributed.admin.tick.interval": "1h"}
    with dask.config.set(QUIET | rare_monitors):  # of 512 workers in one process
        asyncio.run(serve())


def keep_busy(workers: int, rows: int) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    collect_garbage_rarely()  # as the command does
    plan = million_cells(rows)
    with (
        tempfile.TemporaryDirectory() as scratch,
        new_keys(Path(scratch)) as keys,
        scheduler_client(keys, host="127.0.0.1") as client,
    ):
        given = json.dumps([client.scheduler.address, str(keys), scratch, workers])
        simulator = subprocess.Popen([sys.executable, "-m", "benchmarks.scale", "--simulate", given], cwd=ROOT)
        try:
            client.wait_for_workers(workers, timeout=600)
            run = Run(plan, RunFolder(Path(scratch, "run")), DaskPool(client), Progress(False), Options("cpu"))
            began = time.time()
            cpu = time.process_time()
            run.work(run.begin())
            cpu = time.process_time() - cpu
            ended = time.time()
        finally:
            simulator.kill()
            simulator.wait()
        starts, seconds = np.loadtxt(Path(scratch, "banks")).T
        left = total(Ledger(run.folder, plan.manifest).missing())
    span = (starts + seconds).max() - starts.min()
    print(f"{total(plan.everything()):,} cells in {len(starts):,} banks on {workers} workers; {left} are left")
    print(f"Busy for {seconds.sum() / workers / span:.1%} of the {span:.0f} s from the first start to the last end")
    print(f"Before that {starts.min() - began:.1f} s, and after it {ended - starts.min() - span:.1f} s")
    print(f"The coordinator, with its scheduler and the baselines, took {cpu:.0f} CPU s")


def balance(name: str, plan: Plan) -> None:
    for count in SHARDS:
        began = time.process_time()
        seconds = np.array(plan.shards(plan.everything(), count, gpu=False).seconds)
        shares = seconds / seconds.mean()
        print(
            f"{name} in {count:,} shards: {shares.min():.2f} to {shares.max():.2f} times their mean, by estimate."
            f" {seconds.sum():,.0f} s in all, planned in {time.process_time() - began:.1f} CPU s"
        )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", nargs="?", choices=["busy", "shards"], help="run only this part")
    parser.add_argument("--workers", type=int, default=WORKERS)
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--simulate", type=json.loads, help="for the workers' process")
    args = parser.parse_args()
    if args.simulate:
        return simulate(*args.simulate)
    if args.part != "busy":
        elec = args.data / "streams/elecNormNew.arff.xz"
        balance("The paper's grid", Plan.of(Sweep.read(PAPER_GRID, {"elec": elec}), print))
        balance("A million cells", million_cells(args.rows))
    if args.part != "shards":
        keep_busy(args.workers, args.rows)


if __name__ == "__main__":
    main()
