"""Small streams and drivers that many tests share."""

import os
import subprocess
import sys

import numpy as np

from learners.gpu import to_host
from learners.registry import find_learner
from learners.schema import Column, Schema
from orchestrator.evaluation.schedule import Schedule
from streamsweep import Grid


def mixed_rows(rows, classes=3, seed=0, missing=0.03):
    """A learnable stream with numeric, constant and nominal columns, missing values, and a class that comes late."""
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows).astype(np.int32)
    if classes > 2:
        y[: rows // 2] %= classes - 1
    x = random.normal(size=(rows, 6))
    x[:, 0] += 2 * y
    x[:, 1] = 0.5 * x[:, 1] + (y % 2)
    x[:, 3] = 0.25
    x[:, 4] = np.where(random.random(rows) < 0.7, y % 4, random.integers(4, size=rows))
    x[:, 5] = random.integers(2, size=rows)
    x[random.random(x.shape) < missing] = np.nan
    columns = (*(Column(f"x{i}") for i in range(4)), Column("shape", tuple("abcd")), Column("coin", ("h", "t")))
    return x, y, Schema(columns, tuple(f"class {k}" for k in range(classes)))


def events(x, y, **options):
    return Schedule(len(y), seed=0, **options).events(x, y, 0, len(y))[0]


def build(settings, schema, seed=0, gpu=False):
    return find_learner(settings[0]["learner"]).build(settings, schema, seed, gpu)


def setting(learner, **params):
    (only,) = Grid(learner, **params).settings()
    return only


def drive(bank, chunk, size=None):
    """The predictions that were asked for, events by settings."""
    size = size or len(chunk)
    pieces = [to_host(bank.advance(chunk[start : start + size])) for start in range(0, len(chunk), size)]
    return np.concatenate(pieces)[chunk.asked]


def command(*args, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, "-m", "streamsweep", *map(str, args)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | environment,
        timeout=600,
    )
