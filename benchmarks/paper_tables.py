"""Runs the paper's sweep files, and prints the whole-stream accuracies that docs/paper.md sets beside the paper's."""

import tempfile
import tomllib
from functools import partial
from pathlib import Path

from benchmarks.measure import ROOT, arguments, streamsweep
from orchestrator.runs.sweep import Sweep
from streamsweep import Grid, rank, run

SWEEPS = ("table2", "table2-defaults", "table5", "table6", "figure5", "spread", "no-resets")
FILES = {name: f"moa/{name}.arff.gz" for name in ("RBF1", "RBFD", "HYP1", "LED1")} | {
    "POKR": "streams/poker-lsn.arff.xz",
    "ELEC": "streams/elecNormNew.arff.xz",
    "COVT": "streams/covtypeNorm.arff.xz",
}


def spread(data: Path, out: Path) -> None:
    """Table 2's short streams with ten seeds, which shows how much of a difference is chance."""
    files = {name: data / file for name, file in FILES.items() if file.startswith("moa/")}
    sweep = Sweep.read(ROOT / "grids/paper-table2.toml", files)
    streams = {name: sweep.streams[name] for name in files}
    results = run(streams, sweep.grid, seeds=range(10), out=out, workers=1, device="cpu", progress=False)
    print(f"\n{rank(results, select='hindsight', by='learner').render(across=True)}")
    for name, scores in {"Lowest": results.accuracy.min("seed"), "Highest": results.accuracy.max("seed")}.items():
        table = (100 * scores).swap_dims(config="learner").to_pandas()
        print(f"\n{name} over the seeds:\n{table.round(1).to_string()}")


def no_resets(data: Path, out: Path) -> None:
    """Table 2's LB-SGD-F on Poker, as plain bagging."""
    settings = Sweep.read(ROOT / "grids/paper-table2.toml").grid.settings()
    (base,) = (setting["base"] for setting in settings if setting["learner"] == "lb-sgd-f")
    results = run(data / FILES["POKR"], Grid("bagging", poisson=6, base=base), out=out, device="cpu", progress=False)
    print(f"\nLB-SGD-F on Poker, without resets: {results.accuracy.item():.2%}")


def table(name: str, data: Path, out: Path) -> None:
    sweep = ROOT / f"grids/paper-{name}.toml"
    streams = [f"--stream={s}={data / FILES[s]}" for s in tomllib.loads(sweep.read_text("utf-8"))["streams"]]
    usage = streamsweep("run", sweep, "--out", out, "--workers", 1, "--device", "cpu", *streams)
    across = name.startswith("table2")
    ranking = rank(out, select="hindsight", by="learner" if across else "setting", top=100)
    print(f"\n{sweep.name}: {usage.cpu:.0f} CPU s\n{ranking.render(across=across)}", flush=True)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--out", type=Path, help="keep the run folders here")
    parser.add_argument("sweeps", nargs="*", default=SWEEPS, help=f"any of {', '.join(SWEEPS)}")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.sweeps:
            out = Path(given.out or scratch, f"paper-{name}")
            {"spread": spread, "no-resets": no_resets}.get(name, partial(table, name))(given.data, out)


if __name__ == "__main__":
    main()
