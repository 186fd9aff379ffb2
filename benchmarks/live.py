"""`predict - --learn` through pipes: the time to answer one row, beside that of `cat`, and memory over a million."""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from benchmarks.measure import STREAMS, arguments
from streamsweep import Model, Stream

ONE_BY_ONE = 2000
ROWS = 1_000_000


def answer_times(process: psutil.Popen, lines: list[bytes]) -> str:
    took = []
    for line in lines[:ONE_BY_ONE]:
        began = time.perf_counter()
        process.stdin.write(line)
        process.stdin.flush()
        if process.stdout.readline() == b"prediction\n":
            process.stdout.readline()
        took.append(1e3 * (time.perf_counter() - began))
    return f"{statistics.median(took):.2f} ms at the median, {statistics.quantiles(took, n=100)[-1]:.2f} for 99%"


def memory(process: psutil.Popen, lines: list[bytes]) -> str:
    def feed() -> None:
        process.stdin.writelines(lines[row % len(lines)] for row in range(ROWS))
        process.stdin.flush()

    threading.Thread(target=feed).start()
    began = time.perf_counter()
    sizes = []
    for row in range(1, ROWS + 1):
        process.stdout.readline()
        if row in (ROWS // 10, ROWS):
            sizes.append(f"{process.memory_info().rss / 1e6:.0f} MB after {row:,} rows")
    return f"{' and '.join(sizes)}, at {ROWS / (time.perf_counter() - began):,.0f} a second"


def main() -> None:
    folder = arguments(__doc__).parse_args().data / "streams"
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    for name, (file, rows) in STREAMS.items():
        data = Stream(folder / file, rows=rows).load()
        columns = [
            [column.categories[int(value)] for value in values] if column.categories else map(repr, values)
            for column, values in zip(data.schema.columns, data.x.T.tolist(), strict=True)
        ]
        lines = [
            f"{','.join(row)},{data.schema.classes[y]}\n".encode() for y, *row in zip(data.y, *columns, strict=True)
        ]
        with psutil.Popen(["cat"], **pipes) as process:
            print(f"{name}, cat: {answer_times(process, lines)}")
        for learner in "ht", "rpl":
            with tempfile.TemporaryDirectory() as scratch:
                Model(learner).partial_fit(Stream(folder / file, rows=5000)).save(model := Path(scratch, "model.npz"))
                command = [sys.executable, "-m", "streamsweep", "predict", model, "-", "--learn"]
                with psutil.Popen(command, **pipes, stderr=subprocess.DEVNULL) as process:
                    print(f"{name}, {learner}: {answer_times(process, lines)}", flush=True)
                    if name == "ELEC":
                        print(f"  {memory(process, lines)}", flush=True)
                    process.communicate()


if __name__ == "__main__":
    main()
