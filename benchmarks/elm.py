"""A grid of 216 ssoe-fp-elm settings on ELEC, beside the plain NumPy version run setting by setting, on one core."""

import time

from threadpoolctl import threadpool_limits

from benchmarks.measure import arguments
from streamsweep import Grid, Stream, run
from tests.plain.elm import elm
from tests.support import events

GRID = Grid(
    "ssoe-fp-elm",
    neurons=[25, 50, 100, 200],
    alpha=[0.01, 0.1, 1],
    manifold=[0, 0.3, 1],
    h_s=[1, 3],
    decay=[0.9, 0.99, 1],
)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--plain-rows", type=int, default=4500, help="the plain version's time is scaled up from these")
    options = parser.parse_args()
    path = options.data / "streams/elecNormNew.arff.xz"
    data = Stream(path).load()
    few = options.plain_rows
    run(Stream(path, rows=200), Grid("ssoe-fp-elm"), workers=0, progress=False)  # imports and compiles
    with threadpool_limits(1):
        began = time.process_time()
        for setting in GRID.settings():
            elm(setting, data.schema, 0, events(data.x[:few], data.y[:few]))
        plain = (time.process_time() - began) * data.rows / few
        for rows in data.rows // 4, data.rows:
            began = time.process_time()
            run(Stream(path, rows=rows), GRID, workers=0, device="cpu", progress=False)
            took = time.process_time() - began
            print(f"{len(GRID)} settings, {rows:,} rows: {took:.1f} CPU s")
    print(f"Plain NumPy: {plain:.0f} CPU s, {plain / took:.1f} times as long")


if __name__ == "__main__":
    main()
