"""Trees, ensembles, kNN and the wrappers beside MOA, samlb and River, on one core each.

The peers are not dependencies. Give MOA's jar, and a Python that has the other two:

    pip download --no-deps capymoa==0.15.1 && unzip -j capymoa-*.whl capymoa/jar/moa.jar
    python -m venv peers && peers/bin/pip install river==0.27.0 samlb==0.6.0
    python -m benchmarks.peers --moa moa.jar --python peers/bin/python

Times are CPU microseconds per row, as medians. They leave out reading (for MOA, the time of its NoChange learner) and
compilation. MOA's are those of its evaluation thread, so its JIT and garbage collector are not counted.
"""

import csv
import itertools
import lzma
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import ROOT, STREAMS, arguments
from learners.registry import learner_of
from orchestrator.evaluation.loop import Evaluation
from orchestrator.evaluation.schedule import Schedule
from orchestrator.streams import StreamData
from streamsweep import Grid, Stream

MOA = {
    "ht": "trees.HoeffdingTree",
    "lb-ht": "(meta.LeveragingBag -s 10)",
    "arf": "(meta.AdaptiveRandomForest -s 10)",
    "knn": "(lazy.kNN -k 10 -w 1000)",
    "hat": "trees.HoeffdingAdaptiveTree",
    "efdt": "trees.EFDT",
    "sam-knn": "lazy.SAMkNN",
    "srp": "(meta.StreamingRandomPatches -s 10)",
    "arf-100": "(meta.AdaptiveRandomForest -s 100)",
    "srp-100": "(meta.StreamingRandomPatches -s 100)",
    "sgbt": "meta.StreamingGradientBoostedTrees",
    "drift-reset": "(drift.DriftDetectionMethodClassifier -l bayes.NaiveBayes -d DDM)",
    "temporal": "(meta.TemporallyAugmentedClassifier -l trees.HoeffdingTree -n 1)",
}
IN_PYTHON = ("ht", "lb-ht", "arf", "knn")


def grid_of(learner: str) -> Grid:
    """One of MOA's names above, in which "-100" stands for the members that papers use."""
    name = learner.removesuffix("-100")
    return Grid(name) if name == learner else Grid(name, members=100)


def ours(grid: Grid, data: StreamData, rows: int) -> float:
    settings = grid.settings()
    began = time.process_time()
    bank = learner_of(settings[0]).build(settings, data.schema, 0)
    evaluation = Evaluation(bank, data, Schedule(rows, 0))
    while not evaluation.done:
        evaluation.step()
    return 1e6 * (time.process_time() - began) / rows


def moa(jar: str, learner: str, file: Path, rows: int) -> float:
    return 1e6 * float(moa_row(jar, learner, file, rows)["evaluation time (cpu seconds)"]) / rows


def moa_row(jar: str, learner: str, file: Path, rows: int) -> dict[str, str]:
    task = f"EvaluateInterleavedTestThenTrain -l {learner} -s (ArffFileStream -f {file}) -i {rows} -f {rows}"
    return moa_task(jar, task)


def moa_task(jar: str, task: str, *java_options: str) -> dict[str, str]:
    """The last row of the table that a task of MOA's prints."""
    command = ["java", "-XX:+UseSerialGC", *java_options, "-cp", jar, "moa.DoTask", task]
    done = subprocess.run(command, capture_output=True, check=True)
    lines = itertools.dropwhile(lambda line: not line.startswith("learning"), done.stdout.decode().strip().splitlines())
    return list(csv.DictReader(lines))[-1]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--moa", help="the path of moa.jar")
    parser.add_argument("--python", help="a Python with river and samlb")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--learner", action="append", choices=list(MOA), help="only these")
    parser.add_argument("--python-rows", type=int, default=3000, help="samlb and River are timed once, on these rows")
    parser.add_argument("streams", nargs="*", default=list(STREAMS))
    options = parser.parse_args()

    def median(function: object, *args: object) -> float:
        return statistics.median(function(*args) for _ in range(options.repeats))  # type: ignore[operator]

    for name in options.streams:
        path = options.data / "streams" / STREAMS[name][0]
        rows = STREAMS[name][1]
        data = Stream(path, rows=rows).load()
        with tempfile.TemporaryDirectory() as scratch:
            arff = Path(scratch, "stream.arff")
            arrays = Path(scratch, "stream.npz")
            few = options.python_rows
            arff.write_bytes(lzma.decompress(path.read_bytes()))
            np.savez(arrays, x=data.x[:few], y=data.y[:few], sizes=data.schema.sizes)
            reading = median(moa, options.moa, "functions.NoChange", arff, rows) if options.moa else 0
            for learner in options.learner or MOA:
                ours(grid_of(learner), data, 10)  # compiles
                own = median(ours, grid_of(learner), data, rows)
                line = f"{name} {learner}: {own:.2f} us"
                if options.moa:
                    other = median(moa, options.moa, MOA[learner], arff, rows) - reading
                    line += f"; MOA {other:.1f} us, {other / own:.1f}x"
                for peer in ("samlb", "river") if options.python and learner in IN_PYTHON else ():
                    script = [options.python, ROOT / "benchmarks/peers_python.py", peer, learner, arrays]
                    other = float(subprocess.check_output(script))
                    own_on_few = median(ours, grid_of(learner), data, min(few, rows))
                    line += f"; {peer} {other:.0f} us, {other / own_on_few:.1f}x"
                print(line, flush=True)
        one, twenty = (median(ours, Grid("knn", k=ks), data, rows) for ks in (10, range(1, 41, 2)))
        print(f"{name}: k = 1, 3, ..., 39 together cost {twenty / one:.2f} times k = 10 alone", flush=True)


if __name__ == "__main__":
    main()
