"""What the tests of runs and queues share."""

import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import xarray as xr

from orchestrator.store.checkpoints import Checkpoint
from streamsweep import Grid, run

SEA = {"sea": {"generator": "sea", "rows": 1500}}
CHAOTIC = Grid("rpl", activation=["relu", "sigmoid"], neurons=[10, 60], momentum=[0.3, 1], learning_rate=[0.01, 1.01])


def quick(*args, **options):
    return run(*args, **{"workers": None if "client" in options else 0, "progress": False} | options)


def assert_same_scores(found, expected):
    varying = ["seconds", "drift_recovery"]  # the second is measured against the other settings
    xr.testing.assert_equal(found.drop_vars(varying, errors="ignore"), expected.drop_vars(varying, errors="ignore"))


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


def saved_row(folder):
    """The furthest row of any checkpoint."""
    try:
        return max((Checkpoint.read(path, ()).row for path in folder.glob("checkpoints/*.npz")), default=0)
    except FileNotFoundError:  # a later one has taken its place
        return saved_row(folder)


@contextmanager
def started(*args, **options):
    """The command, running beside the test."""
    arguments = [sys.executable, "-m", "streamsweep", *map(str, args)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for one in [*psutil.Process(process.pid).children(recursive=True), process]:
                    one.kill()


class Dawdling:
    """A sweep of one slow bank for each seed, with delayed labels, and the scores that it gives unbroken."""

    def __init__(self, folder, monkeypatch, rows, seeds=0):
        self.sweep, self.out, self.log, self.rows = folder / "slow.toml", folder / "run", folder / "rows.log", rows
        self.sweep.write_text(
            f"seeds = {seeds}\n"
            f'streams.led = {{ generator = "led", rows = {rows}, labelled = 0.8, delay = 37 }}\n'
            'grid = [{ learner = "dawdler", neurons = 20, momentum = [0.3, 1], learning_rate = 1.01 }]\n'
        )
        self.expected = quick(self.sweep)
        self.log.touch()
        monkeypatch.setenv("DAWDLER_LOG", str(self.log))

    def chunks(self):
        """The process and the rows of each chunk so far."""
        return [tuple(map(int, line.split())) for line in self.log.read_text().splitlines()]

    def rows_seen(self):
        return sum(rows for _, rows in self.chunks())

    def assert_finished(self):
        assert_same_scores(xr.load_dataset(self.out / "results.nc"), self.expected)
        assert not list(self.out.glob("checkpoints/*.npz"))
