"""Grids of 64 tree settings, beside the same settings run one by one."""

import statistics

from benchmarks.measure import STREAMS, arguments
from benchmarks.peers import ours
from streamsweep import Grid, Stream

GRACE = [50, 100, 200, 400]
CONFIDENCE = [1e-7, 1e-5, 1e-3, 0.1]
GRIDS = {
    "4 ties": Grid("ht", grace_period=GRACE, split_confidence=CONFIDENCE, tie_threshold=[0.01, 0.025, 0.05, 0.1]),
    "2 ties x 2 leaves": Grid(
        "ht", grace_period=GRACE, split_confidence=CONFIDENCE, tie_threshold=[0.05, 0.1], leaf=["nb", "nb-adaptive"]
    ),
}


def main() -> None:
    folder = arguments(__doc__).parse_args().data / "streams"
    for name, (file, rows) in STREAMS.items():
        data = Stream(folder / file, rows=rows).load()
        for axes, grid in GRIDS.items():
            ours(grid, data, 10)  # compiles
            before = ours(grid, data, rows)
            single = statistics.mean(ours(Grid(**setting), data, rows) for setting in grid.settings())
            together = (before + ours(grid, data, rows)) / 2
            print(f"{name}, 4 grace periods x 4 confidences x {axes}: as much as {together / single:.1f} single ones")


if __name__ == "__main__":
    main()
