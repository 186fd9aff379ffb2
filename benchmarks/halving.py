"""Successive halving against the full grid: the paper's 18,480 settings, on one worker."""

import json
import tempfile
from pathlib import Path

import xarray as xr

from benchmarks.measure import ROOT, arguments, hardware, streamsweep

STREAMS = {"ELEC": ("elecNormNew.arff.xz", 45_312), "Covertype": ("covtypeNorm.arff.xz", 100_000)}


def run(folder: Path, stream: str, rows: int, halving: bool) -> tuple[float, xr.Dataset]:
    """The CPU seconds of the whole run, and its results."""
    text = (ROOT / "grids/paper-rpl.toml").read_text()
    entry = f"streams.s = {{ path = {json.dumps(stream)}, rows = {rows} }}\n"
    if not (seconds := folder / "cpu-seconds").exists():
        folder.mkdir(parents=True)
        (folder / "sweep.toml").write_text(entry + "halving = true\n" * halving + text[text.index("[[grid]]") :])
        seconds.write_text(
            str(streamsweep("run", folder / "sweep.toml", "--out", folder, "--workers=1", "--device=cpu").cpu)
        )
    return float(seconds.read_text()), xr.load_dataset(folder / "results.nc").squeeze(["stream", "seed"])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--keep", type=Path, help="keep the full grid's long runs in this folder, and reuse them")
    parser.add_argument("streams", nargs="*", default=list(STREAMS))
    options = parser.parse_args()
    print(hardware())
    for name in options.streams:
        stream, rows = str(options.data / "streams" / STREAMS[name][0]), STREAMS[name][1]
        with tempfile.TemporaryDirectory() as scratch:
            whole, full = run(Path(options.keep or scratch, name), stream, rows, halving=False)
            part, halved = run(Path(scratch, "halved"), stream, rows, halving=True)
        survivors = (halved.status == "ok").values
        print(
            f"{name}: best {halved.accuracy[survivors].max().item():.2%} in {part:.0f} CPU s, against"
            f" {full.accuracy.max().item():.2%} in {whole:.0f} s: 1/{whole / part:.1f} of the time. The scores of all"
            f" {survivors.sum()} survivors are those of the full grid: "
            f"{halved.period_accuracy[survivors].equals(full.period_accuracy[survivors])}",
            flush=True,
        )


if __name__ == "__main__":
    main()
