"""Halving's defaults on the paper's grid, on streams that they were not chosen on."""

from benchmarks.measure import arguments
from benchmarks.paper_grid import compare_halving, run

STREAMS = {
    "Weather": ("weather.csv.xz", 18_159),
    "Bank": ("bank-additional-full.csv.xz", 41_188),
    "Gas": ("gas_drift_batches1-6.libsvm.xz", 5_933),
}


def main() -> None:
    folder = arguments(__doc__).parse_args().data / "streams"
    for name, (file, rows) in STREAMS.items():
        run(folder / file, 24, 1)  # compiles
        print(f"{name}: {compare_halving(folder / file, rows, *run(folder / file, rows, 1))}", flush=True)


if __name__ == "__main__":
    main()
