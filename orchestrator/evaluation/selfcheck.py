"""A tiny problem through each GPU path, compared with the CPU's answer. A GPU worker runs it before any job."""

import pkgutil
from collections.abc import Iterable

import numpy as np

from grids.grid import Grid, as_grid
from grids.partition import families
from learners.bank import Bank
from learners.gpu import cupy, to_host
from learners.params import Setting
from learners.registry import LEARNERS, find_learner
from learners.schema import Column, Schema
from orchestrator.evaluation.schedule import Schedule

ROWS, LABELS = 140, 115  # past the ELMs' scaling window
MIN_AGREEMENT, TOLERANCE = 0.95, 1e-3  # the two kinds of device round differently


class SelfCheckError(RuntimeError):
    pass


def gpu_banks(settings: Iterable[Setting] | None = None) -> list[str]:
    """The GPU banks that these settings use, or all that there are."""
    settings = [Grid(name).settings()[0] for name in LEARNERS] if settings is None else settings
    paths = {find_learner(setting["learner"]).gpu(setting) for setting in settings}
    return sorted({bank for path in paths if path for bank in (path.bank, *path.others)})


def self_check(banks: Iterable[str]) -> str:
    """Compare these GPU banks with the CPU's, and return the GPU's name. Raises SelfCheckError if they differ."""
    name = cupy().cuda.runtime.getDeviceProperties(0)["name"].decode()
    for bank in banks:
        samples = as_grid(pkgutil.resolve_name(bank).samples).settings()
        for classes in (2, 3):
            schema = Schema((Column("a"), Column("b"), Column("c", ("x", "y", "z"))), tuple(map(str, range(classes))))
            for family in families(samples, schema, gpu=True):
                settings = [samples[i] for i in family.members]
                learner = find_learner(settings[0]["learner"])
                if difference := _compare(*(learner.build(settings, schema, 0, gpu) for gpu in (False, True, True))):
                    raise SelfCheckError(f"{learner.name} on the {name} differs from the CPU in its {difference}")
    return name


def _compare(cpu: Bank, gpu: Bank, spare: Bank) -> str | None:
    from orchestrator.evaluation.scores import Scores

    random, classes = np.random.default_rng(0), len(cpu.schema.classes)
    truth = random.integers(classes, size=ROWS).astype(np.int32)
    x = np.column_stack([random.normal(2 * truth), random.normal(size=ROWS), random.integers(3, size=ROWS)])
    x[5::17, 1] = np.nan
    y = np.where(random.permutation(ROWS) < LABELS, truth, -1)
    schedule = Schedule(ROWS, seed=0, delay=3)
    scores = [Scores(len(cpu.settings), 2, classes, device) for device in ("cpu", "gpu")]
    agreed = np.zeros(len(cpu.settings))
    for part, (start, stop) in enumerate([(0, 110), (110, ROWS)]):
        chunk, rows = schedule.events(x, y, start, stop)
        found = gpu.advance(chunk)
        agreed += (to_host(found) == cpu.advance(chunk))[chunk.asked].sum(axis=0)
        for tally, predictions in zip(scores, (to_host(found), found), strict=True):
            tally.add(predictions, np.where(chunk.asked, truth[rows], np.int32(-1)), np.full(len(chunk), part))
    if agreed.min() < MIN_AGREEMENT * ROWS:
        return "predictions"
    if not all(map(np.array_equal, scores[0].get_state().values(), scores[1].get_state().values())):
        return "scores"
    spare.set_state(cpu.get_state())  # which puts it in the form that a GPU keeps
    for expected, state in zip(spare.get_state(), gpu.get_state(), strict=True):
        for name, array in expected.items():
            margin = TOLERANCE * np.abs(np.nan_to_num(array * 1.0)).max(initial=0)
            if array.shape != state[name].shape or not np.allclose(state[name], array, 0, margin, equal_nan=True):
                return name
    return None
