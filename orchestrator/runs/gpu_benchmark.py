"""Timing a GPU against this machine's cores, on generated streams with the shapes of ELEC and Covertype."""

import time
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from cluster.local import usable_cores
from grids.grid import Grid
from orchestrator.runs.api import run
from orchestrator.streams import Stream

ELEC = (45_312, 14, 2)  # rows, inputs once one-hot, and classes
COVERTYPE = (581_012, 54, 7)


class Trial(NamedTuple):
    name: str
    grid: Any
    shape: tuple[int, int, int]
    cpu_rows: int  # from which the CPU's time is scaled up
    aim: str


def trials() -> list[Trial]:
    paper = tomllib.loads(files("grids").joinpath("paper-rpl.toml").read_text())["grid"]
    ties = np.linspace(0.02, 0.16, 8)
    confidences = np.logspace(-8, -1, 8)
    trees = Grid("ht", grace_period=range(50, 450, 50), split_confidence=confidences, tie_threshold=ties)
    bags = Grid("lb-ht", base__grace_period=[100, 200], base__split_confidence=confidences, base__tie_threshold=ties)
    return [
        Trial("18,480 rpl, ELEC's shape", paper, ELEC, 2400, "1.2 s"),
        Trial("18,480 rpl, Covertype's", paper, COVERTYPE, 2400, "32 s"),
        Trial("512 ht, ELEC's shape", trees, ELEC, ELEC[0], "10 x 16 cores"),
        Trial("128 lb-ht, ELEC's shape", bags, ELEC, ELEC[0], "10 x 16 cores"),
    ]


def table(client: Any, chosen: list[Trial]) -> Iterator[str]:
    """Lines of text. `client` has one GPU worker."""
    cores = usable_cores()
    line = "{:<26}{:>10}{:>11}{:>11}{:>8}  {}".format
    yield line("Settings and stream", "GPU", "Whole run", f"{cores} cores", "Ratio", "Aim for an H100")
    for name, grid, (rows, *shape), cpu_rows, aim in chosen:
        run(_stream(100, *shape), grid, client=client, device="gpu", progress=False)  # compiles
        stream = _stream(rows, *shape)
        began = time.perf_counter()
        banks = run(stream, grid, client=client, device="gpu", progress=False).seconds.sum().item()
        whole = time.perf_counter() - began
        gpu = min(banks, whole)  # banks overlap
        cpu = run(_stream(cpu_rows, *shape), grid, device="cpu", progress=False).seconds.sum().item()
        cpu *= rows / cpu_rows / cores
        yield line(name, f"{gpu:.2f} s", f"{whole:.1f} s", f"{cpu:.1f} s", f"{cpu / gpu:.1f}", aim)


def _stream(rows: int, inputs: int, classes: int) -> Stream:
    random = np.random.default_rng(0)
    y = random.integers(classes, size=rows)
    return Stream.from_arrays(random.normal(size=(classes, inputs))[y] / 2 + random.normal(size=(rows, inputs)), y)
