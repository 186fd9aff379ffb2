"""What the benchmarks share."""

import argparse
import contextlib
import os
import platform
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
PAPER_GRID = ROOT / "grids/paper-rpl.toml"
STREAMS = {"ELEC": ("elecNormNew.arff.xz", 45_312), "Covertype": ("covtypeNorm.arff.xz", 100_000)}  # files and rows


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float  # seconds, of the command and all that it started
    private: int  # the most private memory of any one process that it started, or else of itself
    output: str


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser with --data, the folder whose streams/ holds the real data sets."""
    parser = argparse.ArgumentParser(description=description)
    default = os.environ.get("STREAMSWEEP_TEST_DATA", ROOT.parent / "shared" / "data")
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), default=str(default))
    return parser


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {os.cpu_count()} cores, Python {platform.python_version()}"


def measure(*command: object) -> Usage:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    began = time.perf_counter()
    peaks = {}
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        while True:
            with contextlib.suppress(psutil.Error):
                for one in [process, *process.children(recursive=True)]:
                    memory = one.memory_info()
                    peaks[one.pid] = max(peaks.get(one.pid, 0), memory.rss - memory.shared)
            with contextlib.suppress(subprocess.TimeoutExpired):
                output = process.communicate(timeout=0.2)[0]
                break
    if process.returncode:
        sys.exit(output)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    own = peaks.pop(process.pid, 0)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Usage(time.perf_counter() - began, cpu, max(peaks.values(), default=own), output)


def streamsweep(*args: object) -> Usage:
    return measure(sys.executable, "-m", "streamsweep", *args)
