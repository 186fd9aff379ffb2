"""SIGKILL a worker or the coordinator at random moments. Nothing finished may be lost, and no score may differ."""

import contextlib
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import xarray as xr

from benchmarks.measure import arguments, streamsweep

SWEEP = """
streams.rbf = {{ generator = "rbf", rows = {rows}, drift_speed = 0.001, labelled = 0.8, delay = 50 }}
seeds = [0, 1]

[[grid]]
learner = "rpl"
activation = ["sigmoid", "relu"]
neurons = [50, 400]
momentum = [0.3, 1.0]
learning_rate = [0.01, 1.01]

[[grid]]
learner = ["naive-bayes", "sgd", "ht"]

[[grid]]
learner = "knn"
window = 200

[[grid]]
learner = "leveraging-bagging"
members = 3
"""


class Soak:
    def __init__(self, sweep: Path, out: Path, workers: int) -> None:
        self.out = out
        self.finished = {}
        options = ["--out", out, "--workers", workers, "--device", "cpu", "--checkpoint-every", 0.2]
        self.command = [sys.executable, "-m", "streamsweep", "run", *map(str, [sweep, *options])]
        self.start()

    def start(self) -> None:
        self.process = psutil.Popen(self.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def workers(self) -> list[psutil.Process]:
        found = []
        with contextlib.suppress(psutil.Error):
            found = [child for child in self.process.children() if "cluster.serve" in child.cmdline()]
        return found

    def wait_for_work(self) -> bool:
        """Until something more is stored, so that kills fall on work and not on start-up. False if the run ends."""
        before = set(self.out.glob("checkpoints/*.npz"))
        while self.process.poll() is None and not set(self.out.glob("checkpoints/*.npz")) - before:
            time.sleep(0.02)
        return self.process.poll() is None

    def check_nothing_is_lost(self) -> None:
        parts = {path: path.read_bytes() for path in self.out.glob("parts/*.npz")}
        if not self.finished.items() <= parts.items() or (self.out / "damaged").exists():
            sys.exit("A finished part was lost or damaged.")
        self.finished = parts


def main() -> None:
    parser = arguments(__doc__)
    for name, default in {"kills": 20, "rows": 500_000, "workers": 2, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    chance = random.Random(args.seed)
    kills = Counter()
    rounds = 0
    with tempfile.TemporaryDirectory() as scratch:
        sweep = Path(scratch, "soak.toml")
        sweep.write_text(SWEEP.format(rows=args.rows))
        streamsweep("run", sweep, "--out", Path(scratch, "unbroken"), "--workers", 0, "--device", "cpu")
        expected = xr.load_dataset(Path(scratch, "unbroken/results.nc"))
        while kills.total() < args.kills:  # a sweep that ends too soon is run again
            rounds = rounds + 1
            soak = Soak(sweep, Path(scratch, f"round-{rounds}"), args.workers)
            while kills.total() < args.kills and soak.wait_for_work():
                time.sleep(chance.uniform(0, 0.4))
                soak.check_nothing_is_lost()
                if soak.process.poll() is None and (workers := soak.workers()):
                    victim = soak.process if chance.random() < 0.4 else chance.choice(workers)
                    with contextlib.suppress(psutil.NoSuchProcess):
                        victim.kill()
                        kills["coordinator" if victim is soak.process else "worker"] += 1
                    if victim is soak.process:
                        soak.process.wait()
                        soak.start()
            if soak.process.wait():
                sys.exit("The run failed.")
            if not kills:
                sys.exit("No worker was caught at work. Give more --rows.")
            soak.check_nothing_is_lost()
            found = xr.load_dataset(soak.out / "results.nc")
            xr.testing.assert_equal(found.drop_vars("seconds"), expected.drop_vars("seconds"))
            if list(soak.out.glob("checkpoints/*.npz")):
                sys.exit("A checkpoint was left behind.")
    print(
        f"Killed {kills['worker']} workers and {kills['coordinator']} coordinators in {rounds} sweep(s)."
        f" No part was lost, and all {expected.status.size} cells equal the unbroken run's."
    )


if __name__ == "__main__":
    main()
