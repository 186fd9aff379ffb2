"""The elapsed time of short commands with kernels compiled, beside importing the libraries that they stand on."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import arguments, measure, streamsweep

REPEATS = 5


def main() -> None:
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
            walls = [command(i).wall for i in range(REPEATS + 1)][1:]  # the first fills the caches
            print(f"{name:<36}{statistics.median(walls):5.2f} s", flush=True)


if __name__ == "__main__":
    main()
