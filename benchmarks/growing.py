"""Running again after a stream has grown by 5%, beside a fresh run on all of it."""

import lzma
import tempfile
from pathlib import Path

import xarray as xr

from benchmarks.measure import STREAMS, arguments, streamsweep

SWEEP = """
evaluation.period_rows = 1000
streams.log = { path = "log.arff", growing = true, delay = 10 }

[[grid]]
learner = "rpl"
activation = ["sigmoid", "relu"]
neurons = [100, 400, 1000]
momentum = [0.1, 0.5, 0.9]
learning_rate = [0.001, 0.01, 0.1]

[[grid]]
learner = ["ht", "hat", "knn", "lb-ht", "arf", "srp", "ssoe-fp-elm"]
"""


def main() -> None:
    file, rows = STREAMS["Covertype"]
    header, data = lzma.decompress((arguments(__doc__).parse_args().data / "streams" / file).read_bytes()).split(
        b"@data"
    )
    lines = data.strip().splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as scratch:
        sweep = Path(scratch, "sweep.toml")
        sweep.write_text(SWEEP)

        def run(count: int, out: str) -> float:
            Path(scratch, "log.arff").write_bytes(header + b"@data\n" + b"".join(lines[:count]))
            return streamsweep("run", sweep, "--out", Path(scratch, out), "--workers=0", "--device=cpu").cpu

        run(2000, "compiling"), run(rows, "grown")
        start_up = run(100, "start-up")
        again, fresh = (run(rows * 105 // 100, out) for out in ("grown", "fresh"))
        results = [xr.load_dataset(Path(scratch, out, "results.nc")).period_hits for out in ("grown", "fresh")]
        kept = sum(path.stat().st_size for path in Path(scratch, "grown", "kept").iterdir())
    print(
        f"Fresh: {fresh:.1f} CPU s; again: {again:.1f}; on 100 rows: {start_up:.1f}. Kept states: {kept / 1e6:.0f} MB"
    )
    print(f"Start-up aside, running again costs {(again - start_up) / (fresh - start_up):.1%} of a fresh run")
    print(f"Every count is the same: {results[0].equals(results[1])}")


if __name__ == "__main__":
    main()
