"""From a sweep to its cells, and from the missing cells to jobs."""

import platform
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version

import numpy as np

from cluster.pool import Capacity
from grids.grid import settings_by_json
from grids.identity import digest, setting_key, to_json
from grids.partition import Family, families, split
from learners.errors import InputError
from learners.params import Setting
from learners.schema import Schema
from orchestrator.evaluation.schedule import Schedule
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.job import BankJob
from orchestrator.runs.manifest import Case, Manifest
from orchestrator.runs.parts import Status
from orchestrator.runs.sweep import Sweep
from orchestrator.streams import StreamData

BASELINES: list[Setting] = [{"learner": "no-change"}, {"learner": "majority"}]
BANKS_PER_SLOT = 4  # so that the last bank to start is a small part of the run
SHORTEST, LONGEST = 0.25, 60.0  # estimated seconds of a bank that is not halved further
BANK_BYTES, GPU_BANK_BYTES = 256 * 2**20, 2 * 2**30
GPU_SPEED = 50  # a guess at how many cores a GPU is worth, which only weighs jobs against each other
_PACKAGES = ("streamsweep", "numpy", "numba", "distributed", "xarray")


class Plan:
    """A sweep with its streams read and its cells named. Making one starts no worker and writes no result."""

    def __init__(self, sweep: Sweep, say: Callable[[str], None]) -> None:
        by_json = settings_by_json(sweep.grid)
        self.settings = list(by_json.values())
        self.data: dict[str, StreamData] = {}  # by case key
        self._families: dict[tuple[Schema, bool], list[Family]] = {}
        self.stored_devices: dict[str, set[str]] = {}  # the keys of the settings that each has run
        cases, shapes = [], {}
        for name, stream in sweep.streams.items():
            for seed in sweep.seeds:
                if stream.follows_seed or seed == sweep.seeds[0]:
                    try:
                        data = stream.load(seed)
                    except InputError as error:
                        raise InputError(f"Stream {name!r}: {error}") from None
                labels = stream.labelled, stream.delay, stream.holdout
                schedule = Schedule(data.rows, seed, *labels, sweep.periods, stream.drifts(data))
                key = digest(to_json([data.content_hash, asdict(schedule)]))
                cases.append(Case(name, key, data.content_hash, schedule))
                self.data[key] = data
            shapes[name] = {"rows": data.rows, "features": len(data.schema.columns), "classes": data.schema.classes}
            for notice in data.notices:
                say(f"{name}: {notice}")
        self.manifest = Manifest(
            sweep.describe(),
            shapes,
            cases,
            settings=list(by_json),
            keys=[setting_key(setting, text) for text, setting in by_json.items()],
            baselines={setting["learner"]: setting_key(setting) for setting in BASELINES},
            versions={"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        )
        self.cases = {case.key: case for case in cases}  # two names for one stream are computed once

    def progress(self, folder: RunFolder) -> dict[str, dict[str, int]]:
        """The status of every stored cell, by case and setting."""
        found: dict[str, dict[str, int]] = {key: {} for key in self.cases}
        for part in folder.read_parts(found):
            self.stored_devices.setdefault(part.device, set()).update(part.keys if part.arrays else ())
            cells = found[part.case]
            for key, status in zip(part.keys, part.status.tolist(), strict=True):
                cells[key] = max(status, cells.get(key, status))
        return found

    def baseline_jobs(self, stored: dict[str, dict[str, int]]) -> list[BankJob]:
        return [
            BankJob(case, self.data[case.key].folder, [setting], [key], np.ones(1))
            for case in self.cases.values()
            for setting, key in zip(BASELINES, self.manifest.baselines.values(), strict=True)
            if stored[case.key].get(key) != Status.OK
        ]

    def missing(self, stored: dict[str, dict[str, int]], retry_failed: bool) -> dict[str, np.ndarray]:
        """For each case, which settings are left to run. Baselines are not: they run apart."""
        enough = Status.FAILED + retry_failed
        baselines = dict.fromkeys(self.manifest.baselines.values(), Status.OK)
        left = {}
        for case, cells in stored.items():
            cells = cells | baselines
            left[case] = np.array([cells.get(key, Status.PENDING) < enough for key in self.manifest.keys])
        return left

    def jobs(self, missing: dict[str, np.ndarray], capacity: Capacity) -> list[BankJob]:
        """Banks of about equal cost, longest first. With GPUs, every setting that has a GPU path takes it."""
        work = [
            (self.cases[key], left)
            for key, wanted in missing.items()
            for family in self._families_of(self.cases[key], capacity.gpus > 0)
            if len(left := family.only(wanted))
        ]
        on_cpu, on_gpu = (sum(f.cost * _seconds(case, f) for case, f in work if f.gpu == gpu) for gpu in (False, True))
        cpu_limits = min(max(on_cpu / (capacity.slots * BANKS_PER_SLOT), SHORTEST), LONGEST), BANK_BYTES
        gpu_limits = on_gpu / max(capacity.gpus, 1) * 1.001, GPU_BANK_BYTES  # it takes a large bank to fill a GPU
        jobs = []
        for case, family in work:
            seconds, memory = gpu_limits if family.gpu else cpu_limits
            jobs += [self._job(case, bank) for bank in split(family, seconds / _seconds(case, family), memory)]
        return sorted(jobs, key=lambda job: -job.cost)

    def mixed_learners(self, jobs: list[BankJob]) -> list[str]:
        """The learners of which these jobs would run cells on one kind of device, beside stored ones from the other."""
        learners = {key: setting["learner"] for key, setting in zip(self.manifest.keys, self.settings, strict=True)}
        stored = {(learners.get(key), device) for device, keys in self.stored_devices.items() for key in keys}
        other = {(setting["learner"], "cpu" if job.gpu else "gpu") for job in jobs for setting in job.settings}
        return sorted(learner for learner, _ in other & stored)

    def _families_of(self, case: Case, gpu: bool) -> list[Family]:
        schema = self.data[case.key].schema
        if (schema, gpu) not in self._families:
            classes = len(schema.classes)
            counts = 4 * classes * (2 * case.schedule.periods + classes)
            self._families[schema, gpu] = families(self.settings, schema, counts, gpu)
        return self._families[schema, gpu]

    def _job(self, case: Case, bank: Family) -> BankJob:
        members = bank.members.tolist()
        settings, keys = [self.settings[i] for i in members], [self.manifest.keys[i] for i in members]
        costs = bank.shares * bank.cost * _seconds(case, bank)
        return BankJob(case, self.data[case.key].folder, settings, keys, costs, bank.gpu)


def _seconds(case: Case, family: Family) -> float:
    """What a cost of one nanosecond a row comes to."""
    return case.schedule.rows * 1e-9 * (1.5 if case.schedule.delay else 1) / (GPU_SPEED if family.gpu else 1)
