"""From a sweep to its cells, and from cells to jobs and shards."""

import json
import platform
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from cluster.pool import Capacity
from grids.grid import names_by_json, settings_by_json, with_defaults
from grids.identity import learners_in, setting_key, version_of
from grids.partition import families
from learners.declaration import Cost, GpuPath
from learners.errors import InputError
from learners.families import Family
from learners.params import Setting
from learners.plugins import plugins_in, renew
from learners.registry import learner_of
from learners.schema import Schema
from orchestrator.evaluation.clock import with_clock
from orchestrator.evaluation.decisions import cost_table
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring import SCORERS, check_metric
from orchestrator.evaluation.scoring.scorer import Price
from orchestrator.runs.halving import Halving
from orchestrator.runs.jobs.job import BankJob
from orchestrator.runs.planning.cases import Loaded, load_streams, periods_of, shape_of
from orchestrator.runs.planning.growth import as_read_before, with_ancestors
from orchestrator.runs.planning.packing import PlannedBank, banks_for, spread_over_shards
from orchestrator.runs.planning.positives import check_one_positive, positive_of
from orchestrator.runs.planning.stored import relative_paths
from orchestrator.runs.planning.sweep import Sweep
from orchestrator.runs.planning.tasks import check_task_is_kept, task_of, with_task
from orchestrator.store.checkpoints import CheckpointFile
from orchestrator.store.code import LearnerCode
from orchestrator.store.folder import RunFolder
from orchestrator.store.history import with_stored_keys
from orchestrator.store.ledger import Ledger, PerCell
from orchestrator.store.manifest import Case, Manifest, case_key
from orchestrator.store.migrations import has_same_code
from orchestrator.store.parts import Status
from orchestrator.streams import StreamData

FILLS_A_GPU = 64  # settings of one kind
NO_CODE = LearnerCode(())
_PACKAGES = ("streamsweep", "numpy", "numba", "distributed", "xarray")


class Shards(NamedTuple):
    owners: PerCell  # the shard of each cell, or -1
    seconds: list[float]  # estimated, for each shard

    def cells(self, index: int) -> PerCell:
        return {case: owners == index for case, owners in self.owners.items()}


class Plan:
    """A sweep with its streams read and its cells named. Making one starts no worker and writes no result."""

    def __init__(
        self, manifest: Manifest, settings: list[Setting], data: dict[str, StreamData], code: LearnerCode = NO_CODE
    ) -> None:
        self.code = code
        self.manifest = manifest
        self.settings = settings
        self.data = data  # the data by case
        self.cases = {case.key: case for case in manifest.cases}  # two names for one stream are computed once
        self.halving = Halving.of(manifest.sweep["halving"], manifest.periods)
        if self.halving:
            self.halving = replace(self.halving, metric=manifest.task.resolve_metric(self.halving.metric))
            self.check_metric(self.halving.metric)
        self._families: dict[tuple[Schema, bool], list[Family]] = {}

    @classmethod
    def of(cls, sweep: Sweep, say: Callable[[str], None], folder: RunFolder | None = None) -> "Plan":
        say = cache(say)  # the conditions of a stream have the same notices
        earlier = list(folder.manifests()) if folder else []
        loaded = [as_read_before(stream, earlier, say) for stream in load_streams(sweep)]
        task = task_of(loaded)
        check_task_is_kept(sweep, task, earlier)
        sweep = with_task(sweep, task)
        by_json = settings_by_json(sweep.grid)
        renew(plugins_in(by_json.values()))
        code = LearnerCode(plugins_in(by_json.values()) if folder else ())
        cases = [_case_of(stream, sweep) for stream in loaded]
        last_seeds = {stream.name: (stream, case.schedule) for stream, case in zip(loaded, cases, strict=True)}
        shapes = {name: shape_of(stream, schedule, say) for name, (stream, schedule) in last_seeds.items()}
        for stream in loaded[:: len(sweep.seeds)]:
            positive = positive_of(stream, earlier, say)
            if positive is not None:
                shapes[stream.name]["positive"] = positive
        versions = [version_of(setting) for setting in by_json.values()]
        manifest = Manifest(
            sweep.describe(),
            shapes,
            cases,
            settings=list(by_json),
            keys=list(map(setting_key, by_json.values(), by_json, versions)),
            learner_versions=versions,
            baselines={name: setting_key(setting) for name, setting in task.baselines.items()},
            relative_paths=relative_paths(sweep, folder) if folder else {},
            code=code.name,
            versions=package_versions(),
            names=names_by_json(sweep.grid),
        )
        manifest = with_stored_keys(manifest, earlier)
        check_one_positive(manifest)
        data_by_case = {case.key: stream.data for case, stream in zip(manifest.cases, loaded, strict=True)}
        if folder and any(stream.growing for stream in sweep.streams.values()):
            manifest = with_ancestors(manifest, data_by_case, earlier, folder.cases_with_states(), say)
        plan = cls(manifest, list(by_json.values()), data_by_case, code)
        if earlier and earlier[0].metric:
            with suppress(InputError):  # the sweep no longer gives it
                plan.rank_by(earlier[0].metric)
        return plan

    @classmethod
    def restore(cls, manifest: Manifest, data: dict[str, StreamData]) -> "Plan":
        """The plan that a manifest was made from, with no need of the sweep file."""
        settings = list(map(with_defaults, json.loads(f"[{','.join(manifest.settings)}]")))
        for setting, key, then in zip(settings, manifest.keys, manifest.learner_versions, strict=True):
            if not has_same_code(setting, key, then):
                raise InputError(f"{setting['learner']} has changed since this sweep was submitted. Submit it again.")
        return cls(manifest, settings, data)

    def store_code(self, folder: RunFolder, say: Callable[[str], None]) -> None:
        """Copy the user's own learners into a run folder."""
        with folder.writing():
            self.code.store(folder.code, say)

    def rank_by(self, metric: str) -> None:
        """Make this the metric by which the results are ranked, unless a command names another."""
        metric = self.manifest.task.resolve_metric(metric)
        self.check_metric(metric)
        self.manifest = replace(self.manifest, metric=metric)

    def check_metric(self, metric: str) -> None:
        """Refuse a metric that this sweep would not give."""
        check_metric(metric, self.manifest.task, self.manifest.scorers)
        if metric == "cost" and not self.has_costs:
            raise InputError("cost needs the option costs on every stream, such as { fraud = 20, fine = 1 }.")

    @property
    def has_costs(self) -> bool:
        return all(case.schedule.costs for case in self.manifest.cases)

    @property
    def learner_folders(self) -> list[str]:
        """The folders that hold the files of the user's own learners."""
        return sorted({folder for plugin in plugins_in(self.settings) for folder in plugin.folders})

    @cached_property
    def gpu_paths(self) -> dict[GpuPath, np.ndarray]:
        """Each kind of GPU bank, and the positions of the settings that it can run."""
        found = defaultdict(list)
        for i, setting in enumerate(self.settings):
            found[learner_of(setting).gpu(setting)].append(i)
        return {path: np.array(positions) for path, positions in found.items() if path}

    def mask_of(self, positions: np.ndarray) -> np.ndarray:
        return np.isin(np.arange(len(self.settings)), positions)

    def on_gpu(self, gpu: bool) -> np.ndarray:
        """For each setting, whether it takes a GPU if all that can do."""
        chosen = np.zeros(len(self.settings), bool)
        if gpu:
            for positions in self.gpu_paths.values():
                chosen[positions] = True
        return chosen

    def suits_gpu(self) -> np.ndarray:
        """For each setting, whether it belongs on a GPU, where there is no chance to time it.

        Matrix work does. A learner that goes row by row has one block of threads, so it takes many to fill a GPU.
        """
        chosen = np.zeros(len(self.settings), bool)
        for path, positions in self.gpu_paths.items():
            chosen[positions] = not path.exact or len(positions) >= FILLS_A_GPU
        return chosen

    def everything(self) -> PerCell:
        """Every cell but the baselines', which run apart."""
        baselines = set(self.manifest.baselines.values())
        return dict.fromkeys(self.cases, np.array([key not in baselines for key in self.manifest.keys]))

    def baseline_jobs(self, ledger: Ledger) -> list[BankJob]:
        """A job for each baseline of each case that lacks it."""
        jobs = []
        for case in self.cases.values():
            for name, key in self.manifest.baselines.items():
                if ledger.status[case.key][ledger.columns[key]] != Status.OK:
                    jobs.append(self._job_for(case, [self.manifest.task.baselines[name]], [key], np.ones(1)))
        return jobs

    def sample_jobs(self) -> list[BankJob]:
        """A job of one setting for each composition of built-in learners. Together they call the sweep's kernels."""
        case = self.manifest.cases[0]
        first_of: dict[tuple[str, ...], int] = {}
        for i, setting in enumerate(self.settings):
            first_of.setdefault(tuple(learners_in(setting)), i)
        jobs = (self._job_for(case, [self.settings[i]], [self.manifest.keys[i]], np.ones(1)) for i in first_of.values())
        return [job for job in jobs if not job.plugins]

    def jobs(
        self, wanted: PerCell, capacity: Capacity, ledger: Ledger | None = None, on_gpu: np.ndarray | None = None
    ) -> list[BankJob]:
        """Banks, longest first. Unless `on_gpu` says which settings take a GPU, all do that can."""
        pieces = list(self._pieces(wanted, self.on_gpu(capacity.gpus > 0) if on_gpu is None else on_gpu, ledger))
        cpu = [piece for piece in pieces if not piece.family.gpu]
        gpu = [piece for piece in pieces if piece.family.gpu]
        gpu_limit = sum(piece.seconds for piece in gpu) / max(capacity.gpus, 1) * 1.001  # only large banks fill one
        banks = [*banks_for(cpu, capacity.slots), *(bank for piece in gpu for bank in piece.banks(gpu_limit))]
        return sorted(map(self._job, banks), key=lambda job: -job.cost)

    def shards(self, wanted: PerCell, count: int, gpu: bool, ledger: Ledger | None = None) -> Shards:
        """Shares of about equal cost. The same input gives the same shards.

        A shard's cores and GPUs work side by side, so their work is evened out separately.
        """
        if count > 1 and self.halving:
            raise InputError(
                "Independent shards cannot do halving, which compares all settings at each rung. Use `run`, with or "
                "without --cluster, or submit one allocation (`nodes` in the site file); or remove halving."
            )
        owners = {case: np.full(len(cells), -1, np.int32) for case, cells in wanted.items()}
        pieces = list(self._pieces(wanted, self.on_gpu(gpu), ledger))
        seconds = [0.0] * count
        for on_gpu in (True, False):
            for index, bank, added in spread_over_shards(
                [piece for piece in pieces if piece.family.gpu == on_gpu], count
            ):
                owners[bank.case.key][bank.family.members] = index
                seconds[index] += float(added)
        return Shards(owners, seconds)

    def has_gpu_path(self, wanted: PerCell) -> bool:
        return bool((np.any(list(wanted.values()), axis=0) & self.on_gpu(True)).any())

    def mixed_learners(self, jobs: list[BankJob], ledger: Ledger) -> list[str]:
        """The learners whose rounding depends on the device, and that these jobs would leave with cells from both."""
        mixed = set()
        for gpu, other_device in (True, "cpu"), (False, "gpu"):
            planned = {setting["learner"] for job in jobs if job.gpu == gpu for setting in job.settings}
            ran_elsewhere = ledger.ran_on[other_device]
            if not (planned and ran_elsewhere.any()):
                continue
            for path, positions in self.gpu_paths.items():
                if not path.exact:
                    mixed |= planned & {self.settings[i]["learner"] for i in positions[ran_elsewhere[positions]]}
        return sorted(mixed)

    def _pieces(self, wanted: PerCell, on_gpu: np.ndarray, ledger: Ledger | None) -> Iterator[PlannedBank]:
        """The wanted cells as the largest banks that they can form: by case, device, family and checkpoint."""
        for key, cells in wanted.items():
            if not cells.any():
                continue
            case = self.cases[key]
            saved: Mapping[int, CheckpointFile] = ledger.saved[key] if ledger else {}
            numbers = {start: number for number, start in enumerate(dict.fromkeys(saved.values()), 1)}
            starts = [None, *numbers]
            sources = np.zeros(len(cells), np.int32)  # for each setting, its place in `starts`
            sources[list(saved)] = [numbers[start] for start in saved.values()]
            for gpu in np.unique(on_gpu[cells]).tolist():
                taken = cells & (on_gpu == gpu)
                for whole_family in self._families_of(case, gpu):
                    family = whole_family.only(taken)
                    for source in np.unique(sources[family.members]):
                        yield PlannedBank(case, family.only(sources == source) if saved else family, starts[source])

    def price(self, case: Case) -> Price:
        """Of scoring one cell of this case, with all of the sweep's scorers."""
        schema = self.data[case.key].schema
        prices = [SCORERS[name].price(schema, case.schedule.periods) for name in self.manifest.scorers]
        return Price(*map(sum, zip(*prices, strict=True)))

    def _families_of(self, case: Case, gpu: bool) -> list[Family]:
        schema = self.data[case.key].schema.weighing(case.schedule.rows)
        if (schema, gpu) not in self._families:
            price = self.price(case)
            extra = Cost(own=price.nanoseconds, own_bytes=price.memory)
            self._families[schema, gpu] = families(self.settings, schema, extra, gpu)
        return self._families[schema, gpu]

    def _job(self, bank: PlannedBank) -> BankJob:
        family = bank.family
        members = bank.family.members.tolist()
        settings = [self.settings[i] for i in members]
        keys = [self.manifest.keys[i] for i in members]
        costs = family.time_fractions * family.cost * bank.scale
        return replace(self._job_for(bank.case, settings, keys, costs), gpu=family.gpu, start=bank.start)

    def _job_for(self, case: Case, settings: list[Setting], keys: list[str], costs: np.ndarray) -> BankJob:
        folder = self.data[case.key].folder
        job = BankJob(case, folder, settings, keys, costs, plugins=plugins_in(settings))
        return replace(job, task=self.manifest.task, extra_scorers=self.manifest.extra_scorers_of(case.key))


def package_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def _case_of(loaded: Loaded, sweep: Sweep) -> Case:
    name, stream, seed, data = loaded
    periods = periods_of(name, data.rows, sweep.evaluation)
    schedule = Schedule(data.rows, seed, **stream.labels, **periods, drifts=stream.drifts(data), growing=stream.growing)
    if schedule.warm_up >= data.rows:
        raise InputError(f"Stream {name!r} has {data.rows:,} rows, so its warm_up leaves none to score. Lower it.")
    schedule = replace(
        with_clock(schedule, data, stream.options), costs=cost_table(stream.options, data.schema.classes)
    )
    return Case(name, case_key(data.content_hash, schedule), data.content_hash, schedule)
