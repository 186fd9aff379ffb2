"""How long `rank` and `report` take on the paper's 18,480 settings with three streams, beside opening the results."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import PAPER_GRID, arguments, measure, streamsweep

# The time depends on the settings, periods and classes, not on the rows.
STREAMS = """
[streams]
sea = { generator = "sea", rows = 1000 }
hyperplane = { generator = "hyperplane", rows = 1000 }
rbf = { generator = "rbf", rows = 1000, classes = 7 }
"""


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--out", type=Path, help="a run folder to keep, so that the grid is run only once")
    kept = parser.parse_args().out
    with tempfile.TemporaryDirectory() as scratch:
        sweep = Path(scratch, "sweep.toml")
        out = kept or Path(scratch, "run")
        grid = PAPER_GRID
        sweep.write_text(STREAMS + "".join(grid.read_text().partition("[[grid]]")[1:]))
        streamsweep("run", sweep, "--out", out, "--workers", 1)
        usage = measure(
            sys.executable, "-c", "import sys, xarray; xarray.load_dataset(sys.argv[1])", out / "results.nc"
        )
        print(f"{'xarray.load_dataset':<40}{usage.wall:5.1f} s, {usage.cpu:5.1f} CPU s")
        for command in ("rank", "rank --select online", "rank --metric kappa", "report"):
            usage = streamsweep(*command.split(), out)
            print(f"{command:<40}{usage.wall:5.1f} s, {usage.cpu:5.1f} CPU s")
        print(f"report.html has {(out / 'report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
