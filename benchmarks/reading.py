"""How fast files become arrays, beside pyarrow's own CSV reader; and a file of 2 GB."""

import lzma
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet

from benchmarks.measure import arguments, measure, streamsweep
from streamsweep import Stream

SWEEP = 'streams.big = "{}"\n[[grid]]\nlearner = "rpl"\nneurons = 10\n'


def timed(action: Callable[[], object]) -> tuple[float, float]:
    wall = time.perf_counter()
    cpu = time.process_time()
    action()
    return time.perf_counter() - wall, time.process_time() - cpu


def write_forms(folder: Path) -> None:
    """Covertype in the other formats."""
    table = pyarrow.csv.read_csv(folder / "covtype.csv")
    pyarrow.parquet.write_table(table, folder / "covtype.parquet")
    cells = table.to_pandas().to_numpy()
    np.savez(folder / "covtype.npz", X=cells[:, :-1].astype(float), y=cells[:, -1])
    with (folder / "covtype.libsvm").open("w") as libsvm, (folder / "sparse.arff").open("w") as arff:
        arff.writelines(["@relation covtype\n", *(f"@attribute {name} numeric\n" for name in table.column_names[:-1])])
        arff.write("@attribute class {1,2,3,4,5,6,7}\n@data\n")
        for *row, label in map(np.ndarray.tolist, cells):
            pairs = [(i, value) for i, value in enumerate(row) if value]
            libsvm.write(f"{label} {' '.join(f'{i + 1}:{value}' for i, value in pairs)}\n")
            arff.write(f"{{{''.join(f'{i} {value},' for i, value in pairs)}{len(row)} {label}}}\n")


def compare(folder: Path, repeats: int) -> None:
    files = sorted(folder.iterdir())
    times: dict[str, list[tuple[float, float]]] = {}
    for _ in range(repeats + 1):  # the first round warms everything up
        times.setdefault("pyarrow, CSV", []).append(timed(lambda: pyarrow.csv.read_csv(folder / "covtype.csv")))
        for path in files:
            times.setdefault(path.name, []).append(timed(Stream(path).load))
            again = timed(Stream(path).load)
            if path.name == "covtype.csv":
                times.setdefault("covtype.csv again", []).append(again)
            shutil.rmtree(folder / "cache")
    medians = {name: [statistics.median(kind) for kind in zip(*runs[1:], strict=True)] for name, runs in times.items()}
    base_wall, base_cpu = medians["pyarrow, CSV"]
    print(f"{'':20} {'wall s':>7} {'ratio':>6} {'CPU s':>7} {'ratio':>6}")
    for name, (wall, cpu) in medians.items():
        print(f"{name:20} {wall:7.2f} {wall / base_wall:6.1f} {cpu:7.2f} {cpu / base_cpu:6.1f}")


def large(folder: Path) -> None:
    """Covertype over and over. Its cells are short, so its arrays are over three times the size of its text."""
    header, rows = (folder / "covtype.csv").read_bytes().split(b"\n", 1)
    path = folder / "large.csv"
    for copies in 7, 27:
        with path.open("wb") as file:
            file.writelines([header + b"\n", *[rows] * copies])
        size = path.stat().st_size / 1e9
        usage = measure(sys.executable, "-c", f"import streamsweep; streamsweep.Stream({str(path)!r}).load()")
        print(f"{size:.2f} GB loads in {usage.wall:.1f} s ({usage.cpu:.1f} CPU s), {usage.private / 1e6:.0f} MB")
    (folder / "sweep.toml").write_text(SWEEP.format(path.name))
    usage = streamsweep("run", folder / "sweep.toml", "--out", folder / "run", "--workers", 0)
    print(f"and runs in {usage.wall:.1f} s ({usage.cpu:.1f} CPU s), {usage.private / 1e6:.0f} MB")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--all-formats", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["STREAMSWEEP_CACHE"] = str(folder / "cache")
        for file in "covtype.csv", "covtypeNorm.arff":
            (folder / file).write_bytes(lzma.decompress((options.data / "streams" / f"{file}.xz").read_bytes()))
        if options.all_formats:
            write_forms(folder)
        compare(folder, options.repeats)
        if shutil.disk_usage(folder).free < 12e9:
            print("The 2 GB file is skipped: it needs 12 GB in the temporary folder.")
        else:
            large(folder)


if __name__ == "__main__":
    main()
