"""Runs the paper's sweep files, and prints the whole-stream accuracies that docs/paper.md sets beside the paper's."""

import tempfile
import tomllib
from pathlib import Path

from benchmarks.measure import ROOT, arguments, streamsweep
from orchestrator.runs.sweep import Sweep
from streamsweep import rank, run

SWEEPS = ("table2", "table2-defaults", "table5", "table6", "figure5", "spread")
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
            if name == "spread":
                spread(given.data, out)
            else:
                table(name, given.data, out)


if __name__ == "__main__":
    main()
