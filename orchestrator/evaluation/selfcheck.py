"""A tiny problem through each kernel of a sweep, compared with the CPU. A GPU worker runs it before any job.

A GPU worker sends 140 rows, with hidden and late labels, through every kernel that the sweep will use, on a CUDA stream
of its own as a bank does. That also compiles them, so no cell's `seconds` includes compiling. Trees, naive Bayes and
ensembles must give exactly the CPU's probabilities, and the scoring kernels its scores. For the other learners 95% of
the predictions must equal the CPU's, and the state must agree to 0.1%.
"""

import itertools
import pkgutil
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from grids.grid import Grid, as_grid
from grids.identity import to_json
from grids.partition import families
from learners.bank import Bank, Forecast, State
from learners.declaration import GpuPath, completed, declarations_of
from learners.gpu import cupy, own_stream, to_device, to_host
from learners.params import Setting, inner_settings, map_inner
from learners.registry import LEARNERS, learner_of
from learners.schema import REGRESSION, Column, Schema
from learners.targets import no_label, target_type
from learners.tasks import TASKS, Task
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring import SCORERS
from orchestrator.evaluation.scoring.scorer import Truth

ROWS = 140  # past the ELMs' scaling window
LABELS = 115
# For the banks that round differently on a GPU:
MIN_AGREEMENT = 0.95
TOLERANCE = 1e-3
# Bounds that make a composition small, and its trees split within those rows. They leave its kernel as it is.
_AT_MOST = {"members": 24, "neurons": 40, "ratio": 10.0, "window": 33, "grace_period": 25}
_AT_LEAST = {"split_confidence": 0.2, "tie_threshold": 0.3}
_EVERY_PART = ("naive-bayes", "ht-knn", "arf", "stacked")  # compositions that together hold each row learner's code
_EVERY_SCORER = tuple(name for task in TASKS.values() for name in (*task.scorers, *task.optional_scorers))
_COLUMNS = (Column("a"), Column("b"), Column("c", ("x", "y", "z")))
_SCHEMAS = (Schema(_COLUMNS, ("0", "1")), Schema(_COLUMNS, ("0", "1", "2")), Schema(_COLUMNS, (), task=REGRESSION))


class SelfCheckError(RuntimeError):
    pass


class GpuBanks(NamedTuple):
    """What a sweep runs on a GPU."""

    fixed: list[str]  # "module:Class" of the banks whose `samples` reach all their kernels
    composed: list[Setting]  # one for each kernel that is compiled for a composition
    scorers: tuple[str, ...]


def gpu_banks(settings: Iterable[Setting] | None = None, scorers: Iterable[str] = ("classes",)) -> GpuBanks:
    """The GPU banks that these settings use, or some of each kind."""
    if settings is None:
        declarations = [learner for name in LEARNERS for learner in declarations_of(name)]
        every = gpu_banks(completed({"learner": learner.name}, learner.tasks[0]) for learner in declarations)
        return GpuBanks(every.fixed, [_shrunk(Grid(name).settings()[0]) for name in _EVERY_PART], _EVERY_SCORER)
    largest: dict[GpuPath, Setting] = {}
    for setting in settings:
        path = learner_of(setting).gpu(setting)
        if path:
            largest[path] = max(largest.get(path, setting), setting, key=_members)
    fixed = {bank for path in largest if not path.exact for bank in (path.bank, *path.others)}
    composed = [_shrunk(setting) for path, setting in largest.items() if path.exact]
    return GpuBanks(sorted(fixed), sorted(composed, key=to_json), tuple(scorers))


def self_check(banks: GpuBanks, seed: int = 0) -> str:
    """Compare these GPU banks with the CPU's, and return the GPU's name. Raises SelfCheckError if they differ."""
    name = cupy().cuda.runtime.getDeviceProperties(0)["name"].decode()
    samples = [setting for bank in banks.fixed for setting in as_grid(pkgutil.resolve_name(bank).samples).settings()]
    samples += banks.composed
    with own_stream():
        for schema in _SCHEMAS:
            of_task = [setting for setting in samples if schema.task in learner_of(setting).tasks]
            for family in families(of_task, schema, gpu=True):
                settings = [of_task[i] for i in family.members]
                difference = _compare_banks(settings, schema, seed)
                if difference:
                    learner = settings[0]["learner"]
                    raise SelfCheckError(f"{learner} on the {name} differs from the CPU in its {difference}")
        difference = _compare_scoring(banks.scorers, seed)
        if difference:
            raise SelfCheckError(f"the {name} differs from the CPU in the {difference} that it scores")
    return name


def _inner(setting: Setting) -> list[Setting]:
    return inner_settings([setting.get(name) for name in learner_of(setting).nested])


def _members(setting: Setting) -> int:
    """Of the largest ensemble in a setting, which decides how many threads its kernel is launched with."""
    return max([setting.get("members", 1), *map(_members, _inner(setting))])


def _shrunk(setting: Setting) -> Setting:
    shrunk = {name: map_inner(_shrunk, value) for name, value in setting.items()}
    shrunk |= {name: min(setting[name], bound) for name, bound in _AT_MOST.items() if name in setting}
    shrunk |= {name: max(setting[name], bound) for name, bound in _AT_LEAST.items() if name in setting}
    return shrunk


def _compare_banks(settings: list[Setting], schema: Schema, seed: int) -> str | None:
    """What differs, if anything. An exact bank must give the CPU's very probabilities."""
    learner = learner_of(settings[0])
    random = np.random.default_rng(seed)
    truth = random.integers(len(schema.classes) or 9, size=ROWS).astype(target_type(schema.target))
    x = np.column_stack([random.normal(2 * truth), random.normal(size=ROWS), random.integers(3, size=ROWS)])
    x[5::17, 1] = np.nan
    y = np.where(random.permutation(ROWS) < LABELS, truth, no_label(truth.dtype))
    cpu, gpu = (learner.build(settings, schema, seed, on_gpu) for on_gpu in (False, True))
    expected, found = (_answers(bank, x, y, seed) for bank in (cpu, gpu))
    path = learner.gpu(settings[0])
    if path and path.exact:
        return None if np.array_equal(found, expected) else "probabilities"
    if schema.classes:
        agreeing = found.argmax(axis=1) == expected.argmax(axis=1)
    else:
        agreeing = np.abs(found - expected) <= TOLERANCE * np.ptp(truth)
    if agreeing.mean(axis=0).min() < MIN_AGREEMENT:
        return "predictions"
    spare = learner.build(settings, schema, seed, gpu=True)
    spare.set_state(cpu.get_state())  # which puts it in the form that a GPU keeps
    differences = map(_differing_array, spare.get_state(), gpu.get_state())
    return next(filter(None, differences), None)


def _answers(bank: Bank, x: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """The probabilities, or the predicted numbers, from two chunks with late labels."""
    classifies = bool(bank.schema.classes)
    schedule = Schedule(ROWS, seed, delay=3)
    pieces = []
    for start, stop in (0, 110), (110, ROWS):
        chunk, _ = schedule.events(x, y, start, stop)
        for forecast in bank.forecasts(chunk, probabilities=classifies):
            answers = forecast.probabilities if classifies else forecast.predictions
            pieces.append(to_host(answers)[chunk.asked[forecast.events]])
    return np.concatenate(pieces)


def _differing_array(expected: State, found: State) -> str | None:
    for name, array in expected.items():
        margin = TOLERANCE * np.abs(np.nan_to_num(array * 1.0)).max(initial=0)
        if array.shape != found[name].shape or not np.allclose(found[name], array, 0, margin, equal_nan=True):
            return name
    return None


def _compare_scoring(scorers: tuple[str, ...], seed: int) -> str | None:
    """Score the same random votes on both devices, and name what differs."""
    for task, dtype in itertools.product(TASKS.values(), (np.float32, np.float64)):
        of_task = [name for name in scorers if name in (*task.scorers, *task.optional_scorers)]
        if not of_task:
            continue
        expected, found = (_scored(device, dtype, task, of_task, seed) for device in ("cpu", "gpu"))
        for name, array in expected.items():
            if not np.array_equal(found[name], array, equal_nan=True):
                return name
    return None


def _scored(device: str, dtype: type, task: Task, scorers: list[str], seed: int) -> State:
    """What these scorers make of random votes on one device."""
    from learners.probabilities import VOTES, from_device_scores, from_scores
    from orchestrator.evaluation.scoring.probabilities.lanes import BATCH

    rows = BATCH + 50  # a period that outgrows its batch takes every kernel
    settings = 2
    schema = Schema((), () if task.numeric else ("0", "1"), task=task.name)
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows).astype(target_type(schema.target))
    truth = Truth.in_one_bin(y)

    place = to_device if device == "gpu" else np.asarray
    votes: np.ndarray = place(random.random((rows, schema.outputs, settings)).astype(dtype))
    predictions = place(np.zeros((rows, settings), y.dtype))
    task.decide(votes, predictions)
    forecast = Forecast(slice(None), predictions)
    scored = {}
    if any(SCORERS[name].needs_probabilities for name in scorers):
        if device == "gpu":
            probabilities = from_device_scores(VOTES, votes, predictions)
        else:
            probabilities = from_scores(VOTES, votes, predictions, np.empty(votes.shape))
        forecast.probabilities = probabilities
        scored["probabilities"] = to_host(probabilities)

    for name in scorers:
        tally = SCORERS[name].start(settings, schema, Schedule(rows, seed, periods=1), device)
        tally.add(forecast, truth)
        tally.reach(rows)
        scored |= tally.arrays()
    return scored
