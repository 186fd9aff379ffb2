"""Runs the paper's sweep files, and prints the whole-stream accuracies that docs/paper.md sets beside the paper's."""

import tempfile
import tomllib
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import ROOT, arguments, streamsweep
from benchmarks.peers import moa_row
from orchestrator.runs.planning.sweep import Sweep
from streamsweep import Grid, Stream, rank, run

SWEEPS = ("table2", "table2-defaults", "table5", "table6", "figure5", "spread", "no-resets", "resets-in-moa")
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


def resets_in_moa(jar: str | None, data: Path, out: Path) -> None:
    """What leveraging bagging costs SGD on Poker's first rows, here and in MOA, behind one and the same layer."""
    if not jar:
        return print("\nThe comparison with MOA needs --moa.")
    poker = Stream(data / FILES["POKR"], rows=200_000).load()
    arff = out.with_suffix(".arff")
    z = np.maximum(poker.x @ np.random.default_rng(0).standard_normal((10, 100)), 0)
    columns = [*(f"@attribute z{i} numeric" for i in range(100)), "@attribute class {0,1,2,3,4,5,6,7,8,9}"]
    header = "\n".join(["@relation layer", *columns, "@data"])
    np.savetxt(arff, np.column_stack([z, poker.y]), ["%.3f"] * 100 + ["%d"], ",", header=header, comments="")
    sgd = {"learner": "sgd", "learning_rate": 0.0005, "multiclass": "moa-binary", "scale": "none", "row_weights": False}
    results = run(arff, Grid(**sgd) + Grid("leveraging-bagging", base=sgd), workers=0, progress=False)
    theirs = "(functions.SGD -r 0.0005)", "(meta.LeveragingBag -l (functions.SGD -r 0.0005))"
    for ours, learner in zip(results.accuracy.values.ravel(), theirs, strict=True):
        print(f"{learner}: {moa_row(jar, learner, arff, len(z))['classifications correct (percent)']}; ours {ours:.3%}")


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
    parser.add_argument("--moa", help="the path of moa.jar")
    parser.add_argument("sweeps", nargs="*", default=SWEEPS, help=f"any of {', '.join(SWEEPS)}")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.sweeps:
            out = Path(given.out or scratch, f"paper-{name}")
            others = {"spread": spread, "no-resets": no_resets, "resets-in-moa": partial(resets_in_moa, given.moa)}
            others.get(name, partial(table, name))(given.data, out)


if __name__ == "__main__":
    main()
