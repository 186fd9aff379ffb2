"""rpl-adaptive against rpl at the same mean width, on drifting streams."""

import xarray as xr

from benchmarks.measure import arguments
from streamsweep import Grid, Stream, run

RATES = [0.01, 0.03, 0.1, 0.3]
SEEDS = range(3)


def main() -> None:
    data = arguments(__doc__).parse_args().data / "streams"
    streams = {
        "ELEC": Stream(data / "elecNormNew.arff.xz"),
        "Covertype, first 100,000 rows": Stream(data / "covtypeNorm.arff.xz", rows=100_000),
        "Weather": Stream(data / "weather.csv.xz"),
        "rbf, drift_speed = 0.0001": Stream.generate("rbf", rows=50_000, drift_speed=0.0001),
        "moons, three swaps": Stream.generate("moons", rows=20_000, swaps=[5000, 10_000, 15_000]),
    }
    print("| Stream | Mean width | `rpl-adaptive` | `rpl` | Difference (deviation over seeds) |\n|---|---|---|---|---|")
    for name, stream in streams.items():

        def best(learner: str, neurons: int, stream: Stream = stream) -> xr.Dataset:
            results = run(
                stream, Grid(learner, neurons=neurons, learning_rate=RATES), seeds=SEEDS, workers=0, progress=False
            )
            return results.isel(stream=0, config=results.accuracy.mean("seed").values.argmax())

        adaptive = best("rpl-adaptive", 100)
        width = round(adaptive.trace_width.mean().item())
        ours = 100 * adaptive.accuracy.values
        fixed = 100 * best("rpl", width).accuracy.values
        gap = f"{(ours - fixed).mean():+.1f} ({(ours - fixed).std(ddof=1):.1f})"
        print(
            f"| {name} | {width} | {ours.mean():.1f} | {fixed.mean():.1f} | {gap} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
