"""Choosing between CPU and GPU for each kind of bank, and saying so.

- Trees, naive Bayes and ensembles give the same results on both devices. The largest bank of each costly kind is timed
  for 0.4 s on a core and on a GPU, while the cores get on with the rest, and a grid may be shared between the two.
- The other learners round differently, so no clock decides for them, and nor does `--workers`. A rule compares their
  estimated cost on four cores with that on one GPU, which it takes for 50 cores for `rpl`, 20 for kNN and SGD, and 10
  for the ELMs. Those figures are guesses. The committee stays on the CPU.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cluster.errors import ClusterError
from cluster.pool import GPU_JOBS, Capacity, Pool
from learners.declaration import GpuPath
from learners.params import Param
from orchestrator.runs.jobs.job import BankJob
from orchestrator.runs.jobs.pilot import Pilot, Timing
from orchestrator.runs.monitoring.progress import count
from orchestrator.runs.plan import Plan
from orchestrator.store.ledger import Ledger, PerCell

DEVICE = Param("device", str, "auto", "Where learners with a GPU path run.", choices=("auto", "cpu", "gpu"))
WORTH_A_GPU = 20.0  # estimated seconds on the CPU cores. A shorter run is about over when CUDA has started.
WORTH_A_PROBE = 0.02  # of the run's CPU time
PROBE_SECONDS = 0.4
SURE_GAIN = 0.9  # a kind moves only if the run then takes at most this share of the time
USUAL_MACHINE = Capacity(slots=4, gpus=1)  # for the choices that must not depend on the number of workers


def find_capacity(pool: Pool, device: str) -> Capacity:
    """What the pool has to run on. Refuses to go on if a GPU is asked for and there is none."""
    capacity = pool.capacity(DEVICE.check(device, "run"))
    if device == "gpu" and not capacity.gpus:
        raise ClusterError(f"Cannot run on a GPU: {capacity.why_no_gpu}.")
    return capacity


class Times(NamedTuple):
    """What a kind of bank would take."""

    cpu: float  # seconds of one core, in all
    cpu_longest: float  # bank
    gpu: float  # seconds of one GPU, in all
    gpu_longest: float
    divisible: bool  # between the devices


def gpu_shares(kinds: list[Times], other_cpu: float, capacity: Capacity) -> list[float]:
    """The share of each kind that GPUs should take, so that they and the cores beside them end soonest."""

    def wall(shares: list[float]) -> float:
        pairs = list(zip(kinds, shares, strict=True))
        gpu_workers = capacity.gpus if any(shares) else 0
        cores = max(capacity.slots - gpu_workers, 1)
        on_cpu = (other_cpu + sum(kind.cpu * (1 - share) for kind, share in pairs)) / cores
        on_gpu = sum(kind.gpu * share for kind, share in pairs) / capacity.gpus
        longest = [min(kind.cpu_longest, kind.cpu * (1 - share)) for kind, share in pairs]
        longest += [kind.gpu_longest for kind, share in pairs if share]
        return max(on_cpu, on_gpu, *longest)

    none = [0.0] * len(kinds)
    shares = none
    tried = [none]
    for i in sorted(range(len(kinds)), key=lambda i: kinds[i].gpu / kinds[i].cpu):  # the greatest gain first
        options = (0.25, 0.5, 0.75, 0.9, 1.0) if kinds[i].divisible else (1.0,)
        moved = [[*shares[:i], share, *shares[i + 1 :]] for share in options]
        tried += moved
        shares = moved[-1] if wall(moved[-1]) <= wall(shares) else min([shares, *moved], key=wall)
    best = min(tried, key=wall)
    return best if wall(best) <= SURE_GAIN * wall(none) else none


def gains_by_estimate(plan: Plan, path: GpuPath) -> bool:
    """Whether a kind of bank belongs on a GPU, by the sweep alone: not by what is stored, the workers or a clock."""
    of_kind = plan.mask_of(plan.gpu_paths[path])
    cells = {case: wanted & of_kind for case, wanted in plan.everything().items()}
    on_cpu = plan.jobs(cells, USUAL_MACHINE, on_gpu=np.zeros_like(of_kind))
    on_gpu = plan.jobs(cells, USUAL_MACHINE, on_gpu=of_kind)
    cpu_seconds = sum(job.cost for job in on_cpu)
    longest = max((job.cost for job in on_cpu), default=0)
    if max(cpu_seconds / USUAL_MACHINE.slots, longest) <= WORTH_A_GPU:
        return False
    latencies = [job.last_row * path.latency * 1e-9 for job in on_gpu]
    gpu_seconds = max(cpu_seconds / path.cores, sum(latencies) / GPU_JOBS)
    times = Times(cpu_seconds, longest, gpu_seconds, max(latencies), divisible=False)
    return bool(gpu_shares([times], 0, USUAL_MACHINE)[0])


@dataclass
class _Kind:
    """Settings that give the same results on either device."""

    settings: np.ndarray  # positions
    jobs: list[list[BankJob]]  # on the CPU and on a GPU, longest first

    def __post_init__(self) -> None:
        self.pilots = [Pilot(jobs[0], PROBE_SECONDS) for jobs in self.jobs]


class DeviceChoice:
    """Which settings take a GPU.

    Under "auto", a kind that rounds differently there goes by a rule, so that a sweep always gives the same scores. The
    banks of an exact kind wait while one is timed on each device.
    """

    def __init__(self, plan: Plan, capacity: Capacity, ledger: Ledger, device: str) -> None:
        self.plan = plan
        self.capacity = capacity
        self.ledger = ledger
        self.device = device
        self.on_gpu = plan.on_gpu(device == "gpu")
        self.waiting: list[BankJob] = []
        self.reason = capacity.why_no_gpu.split(". ")[0]  # for using none
        self._kinds: list[_Kind] = []
        self._timings: dict[Pilot, object] = {}
        if capacity.gpus:
            self.reason = "these learners have no GPU path"
        if capacity.gpus and device == "auto" and plan.gpu_paths:
            self.reason = "it will be done before a GPU would pay"
            for path, positions in plan.gpu_paths.items():
                self.on_gpu[positions] = not path.exact and self._by_rule(path)

    def _by_rule(self, path: GpuPath) -> bool:
        """Whether a kind that rounds differently takes a GPU. A folder keeps to the rounding that it began with."""
        positions = self.plan.gpu_paths[path]
        if self.ledger.ran_on["gpu"][positions].any():
            return True
        gains = gains_by_estimate(self.plan, path)
        if gains and self.ledger.ran_on["cpu"][positions].any():
            self.reason = "this folder began there, and a GPU would round differently"
            return False
        return gains

    def jobs(self, wanted: PerCell) -> list[BankJob]:
        return self.plan.jobs(wanted, self.capacity, self.ledger, self.on_gpu)

    def hold_back(self, planned: list[BankJob]) -> list[Pilot | BankJob]:
        """The probes, and the planned jobs that need not wait for them."""
        on_cpu = [job for job in planned if not job.gpu]
        if self.device != "auto" or not self.capacity.gpus:
            return list(planned)
        wanted = self._cells(on_cpu)
        if not self.plan.has_gpu_path(wanted):
            return list(planned)
        self._planned_cpu = sum(job.cost for job in on_cpu)
        if max(self._planned_cpu / self.capacity.slots, on_cpu[0].cost) < WORTH_A_GPU:
            return list(planned)
        for path, positions in self.plan.gpu_paths.items():
            if not path.exact:
                continue
            mask = self.plan.mask_of(positions)
            cells = {case: cells & mask for case, cells in wanted.items()}
            jobs = [self._jobs_like(on_cpu, cells, mask & gpu) for gpu in (False, True)]
            if sum(job.cost for job in jobs[0]) > WORTH_A_PROBE * self._planned_cpu:
                self._kinds.append(_Kind(positions, jobs))
        probed = {self.plan.manifest.keys[i] for kind in self._kinds for i in kind.settings}
        self.waiting = [job for job in on_cpu if not probed.isdisjoint(job.keys)]
        pilots = [pilot for kind in self._kinds for pilot in kind.pilots]
        held = set(self.waiting)
        return [*pilots, *(job for job in planned if job not in held)]

    @property
    def candidates(self) -> list[BankJob]:
        """The jobs that may follow the probes."""
        return [*self.waiting, *(job for kind in self._kinds for job in kind.jobs[1])]

    def take(self, pilot: Pilot, outcome: object) -> list[BankJob] | None:
        """Note a probe's outcome. After the last, returns the jobs that replace those that waited."""
        self._timings[pilot] = outcome
        if len(self._timings) < 2 * len(self._kinds):
            return None
        all_times = zip(self._kinds, map(self._times, self._kinds), strict=True)
        timed = [(kind, times) for kind, times in all_times if times]
        other = self._planned_cpu - sum(job.cost for kind, _ in timed for job in kind.jobs[0])
        shares = gpu_shares([times for _, times in timed], max(other, 0), self.capacity)
        for (kind, _), share in zip(timed, shares, strict=True):
            self.on_gpu[kind.settings[: round(share * len(kind.settings))]] = True
        self.reason = "a timed probe found it to be faster" if timed else "the probe of the GPU failed"
        return self._jobs_like(self.waiting, self._cells(self.waiting), self.on_gpu)

    def announce(self, planned: list[BankJob], say: Callable[[str], None]) -> None:
        """Say where these jobs run, and why if no GPU is used."""
        gpu_cells = sum(len(job.keys) for job in planned if job.gpu)
        cpu_cells = sum(len(job.keys) for job in planned if not job.gpu)
        if gpu_cells:
            rest = f", and {count(cpu_cells, 'cell')} on the CPU" if cpu_cells else ""
            say(f"Running {count(gpu_cells, 'cell')} on {count(self.capacity.gpus, 'GPU')}{rest}.")
        elif self.device != "cpu":
            say(f"Running on the CPU: {self.reason}.")
        for learner in self.plan.mixed_learners(planned, self.ledger):
            say(f"This folder will hold {learner} cells from both CPU and GPU, which round differently.")

    def _times(self, kind: _Kind) -> Times | None:
        figures = []
        for pilot, jobs in zip(kind.pilots, kind.jobs, strict=True):
            timing = self._timings[pilot]
            if not isinstance(timing, Timing):
                return None
            longest = max(timing.seconds, 1e-9) * jobs[0].cost / jobs[0].costs.sum()
            total = longest * sum(job.cost for job in jobs) / jobs[0].cost
            if pilot.gpu:  # where a small bank may take as long for a row as a large one
                rows = [job.last_row - job.first_row for job in jobs]
                total = max(total, longest * sum(rows) / rows[0] / GPU_JOBS)
            figures += [total, longest]
        cpu, cpu_longest, gpu, gpu_longest = figures
        return Times(cpu, cpu_longest, gpu, gpu_longest, divisible=len(kind.settings) >= 8)

    def _cells(self, jobs: list[BankJob]) -> PerCell:
        cells = {case: np.zeros(len(self.on_gpu), bool) for case in self.plan.cases}
        for job in jobs:
            cells[job.case.key][[self.ledger.columns[key] for key in job.keys]] = True
        return cells

    def _jobs_like(self, earlier: list[BankJob], cells: PerCell, on_gpu: np.ndarray) -> list[BankJob]:
        """Jobs that pause and stop where the earlier ones would."""
        stops = {job.case.key: job.stop_at for job in earlier}
        pause = earlier[0].pause_after
        jobs = self.plan.jobs(cells, self.capacity, self.ledger, on_gpu)
        return [replace(job, stop_at=stops[job.case.key], pause_after=pause) for job in jobs]
