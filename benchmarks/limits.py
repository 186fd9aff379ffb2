"""A worker's private memory on very wide and very long streams."""

import tempfile
from pathlib import Path

from benchmarks.measure import arguments, streamsweep

CASES = [
    ("sgd-f", '"location", side = 50, rows = 2000'),  # 2,500 columns, so 25,000 neurons
    ("rpl", '"sea", rows = 500_000'),
    ("rpl", '"sea", rows = 5_000_000'),
    ("ht", '"rbf", rows = 5_000_000'),
    ("ssoe-fp-elm", '"sea", rows = 50_000'),
    ("ssoe-fp-elm", '"sea", rows = 500_000'),
]


def main() -> None:
    arguments(__doc__).parse_args()
    for learner, stream in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            sweep = Path(scratch, "sweep.toml")
            sweep.write_text(f'streams.s = {{ generator = {stream} }}\ngrid = [{{ learner = "{learner}" }}]\n')
            for out in "compiling", "measured":
                usage = streamsweep("run", sweep, "--out", Path(scratch, out), "--workers=1", "--device=cpu")
        print(f"{learner} on {stream}: {usage.private / 1e6:.0f} MB, {usage.cpu:.0f} CPU s", flush=True)


if __name__ == "__main__":
    main()
