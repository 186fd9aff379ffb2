"""The rate of the rpl bank on one activation of the paper's grid, beside that of BLAS's float32 matrix product."""

import statistics
import time
import tomllib
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import PAPER_GRID, STREAMS, arguments
from grids.grid import as_grid
from learners.rpl.bank import RplBank
from learners.rpl.state import KEEPS_V, B
from orchestrator.evaluation.schedule import Schedule
from streamsweep import Stream

ROWS = 960
SIDE = 1500
REPEATS = 9


def seconds(action: Callable[[], object]) -> float:
    began = time.process_time()
    action()
    return time.process_time() - began


def operations(bank: RplBank) -> tuple[float, float]:
    """For one row: those of its products, with no padding counted; and those that keeping every V would take."""
    keeps_v = bank.lags == KEEPS_V
    lags = bank.lags % KEEPS_V
    own = bank.units * (bank.widths * np.where(keeps_v, 4, 2) + lags * B).sum()
    return 2 * (own + bank.widths.max() * (lags.max() + 1) * B), 8 * bank.units * bank.widths.sum()


def main() -> None:
    folder = arguments(__doc__).parse_args().data / "streams"
    (table,) = tomllib.loads(PAPER_GRID.read_text("utf-8"))["grid"]
    settings = as_grid(table | {"activation": "sigmoid"}).settings()
    matrix = np.ones((SIDE, SIDE), np.float32)
    for name, (file, rows) in STREAMS.items():
        data = Stream(folder / file, rows=rows).load()
        bank = RplBank(settings, data.schema, 0)
        chunk = Schedule(ROWS, 0).events(data.x, data.y, 0, ROWS)[0]
        bank.advance(chunk)  # compiles
        with threadpool_limits(1):
            pairs = [(seconds(lambda: matrix @ matrix), seconds(partial(bank.advance, chunk))) for _ in range(REPEATS)]
        theirs, ours = map(statistics.median, zip(*pairs, strict=True))
        blas = 2 * SIDE**3 / theirs
        (done, plain) = (count * ROWS / ours for count in operations(bank))
        print(
            f"{name}: {done / 1e9:.1f} GFLOP/s, {done / blas:.0%} of BLAS's {blas / 1e9:.1f};"
            f" {plain / blas:.0%} if counted as four products for each lane",
            flush=True,
        )


if __name__ == "__main__":
    main()
