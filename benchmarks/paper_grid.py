"""The paper's 18,480 settings on ELEC against NumPy, on one and two workers; and memory against stream length."""

import json
import sys
import tempfile
from pathlib import Path

import xarray as xr

from benchmarks.measure import ROOT, Usage, arguments, hardware, measure, streamsweep

SMALL = """
streams.sea = {{ generator = "sea", rows = {rows} }}
grid = [{{ learner = "rpl", activation = ["sigmoid", "relu"], neurons = [10, 50], momentum = [0.1, 0.5] }}]
"""


def main() -> None:
    elec = arguments(__doc__).parse_args().data / "streams/elecNormNew.arff.xz"
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:

        def run(name: str, sweep: Path, workers: int, *more: str) -> Usage:
            return streamsweep("run", sweep, "--out", Path(scratch, name), "--device=cpu", "--workers", workers, *more)

        def small(name: str, rows: int, workers: int) -> Usage:
            Path(scratch, "small.toml").write_text(SMALL.format(rows=rows))
            return run(name, Path(scratch, "small.toml"), workers)

        small("compile", 100, 0)
        baseline = json.loads(measure(sys.executable, "-m", "benchmarks.numpy_baseline").output)
        print(f"NumPy: {baseline['loop']:,} s setting by setting, {baseline['vectorised']:,} s vectorised")
        working = []
        for workers in (1, 2):
            start_up = small(f"start-{workers}", 100, workers).wall
            usage = run(f"grid-{workers}", ROOT / "grids/paper-rpl.toml", workers, "--stream", f"elec={elec}")
            working.append(usage.wall - start_up)
            print(
                f"{workers} worker(s): {usage.cpu:.1f} CPU s, 1/{baseline['vectorised'] / usage.cpu:.1f} of vectorised,"
                f" 1/{baseline['loop'] / usage.cpu:.0f} of the loop; {usage.wall:.1f} s with {start_up:.1f} s of"
                f" start-up; {usage.private / 1e6:.0f} MB private in a worker"
            )
        print(f"Two workers are {working[0] / working[1]:.2f} times as fast as one, start-up aside")
        one, two = (xr.load_dataset(Path(scratch, f"grid-{n}", "results.nc")).period_hits for n in (1, 2))
        print(f"Every count is the same on one and two workers: {one.equals(two)}")
        short, long = (small(f"rows-{rows}", rows, 1).private / 1e6 for rows in (500_000, 5_000_000))
        print(f"A worker's private memory: {short:.0f} MB at 500,000 rows, {long:.0f} MB at 5,000,000")


if __name__ == "__main__":
    main()
