"""The time of short commands with kernels compiled, and of first runs, which find the caches empty."""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks.measure import ROOT, Usage, arguments, measure, streamsweep

REPEATS = 5


def show(name: str, usages: list[Usage]) -> None:
    wall = statistics.median(usage.wall for usage in usages)
    cpu = statistics.median(usage.cpu for usage in usages)
    print(f"{name:<40}{wall:6.2f} s{cpu:7.2f} CPU s", flush=True)


def first_run(*args: object) -> Usage:
    with tempfile.TemporaryDirectory() as scratch:
        caches = {"NUMBA_CACHE_DIR": f"{scratch}/kernels", "STREAMSWEEP_CACHE": f"{scratch}/streams"}
        with mock.patch.dict(os.environ, caches):
            return streamsweep("run", *args, "--device=cpu", "--out", Path(scratch, "run"))


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    elec = arguments(__doc__).parse_args().data / "streams/elecNormNew.arff.xz"
    with tempfile.TemporaryDirectory() as scratch:
        sweep = Path(scratch, "one.toml")
        sweep.write_text(f'streams.elec = {json.dumps(str(elec))}\ngrid = [{{ learner = "rpl" }}]\n')
        run = "run", sweep, "--device=cpu", "--out"
        commands = {
            "--help": lambda i: streamsweep("--help"),
            "one setting on ELEC": lambda i: streamsweep(*run, Path(scratch, f"here-{i}")),
            "the same with --workers 1": lambda i: streamsweep(*run, Path(scratch, f"worker-{i}"), "--workers=1"),
            "repeating a finished sweep": lambda i: streamsweep(*run, Path(scratch, "here-0")),
            "import numba, xarray, distributed": lambda i: measure(
                sys.executable, "-c", "import numba, xarray, distributed"
            ),
        }
        for name, command in commands.items():
            show(name, [command(i) for i in range(REPEATS + 1)][1:])  # the first fills the caches
    show("first run of examples/quick.toml", [first_run(ROOT / "examples/quick.toml")])
    show("first starter grid, 3,000 rows of ELEC", [first_run(elec, "--set=rows=3000")])


if __name__ == "__main__":
    main()
