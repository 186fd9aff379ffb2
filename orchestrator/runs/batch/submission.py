"""Sending a sweep to a batch queue. Each submission has a folder under jobs/ that holds all that its jobs need."""

import io
import json
import os
import shutil
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cluster.errors import ClusterError
from cluster.files import listing, modified, read_bytes, replacing, write_atomically
from cluster.queues.elastic import ElasticPool
from cluster.queues.pools import NO_GPU
from cluster.queues.scheduler import FAILED, Queued, Scheduler, job_name
from cluster.queues.scripts import AGAIN, CANCELLED, JOB, again_script, script
from cluster.queues.site import Site
from grids.identity import digest
from learners.compiled.folders import kernels_root
from learners.errors import InputError
from learners.plugins.source import importing_from
from orchestrator.runs.batch.site_file import one_partition
from orchestrator.runs.execution.execute import Options
from orchestrator.runs.monitoring.activity import live_activity
from orchestrator.runs.plan import Plan, Shards
from orchestrator.store.code import holds_learners, restore_learners
from orchestrator.store.folder import RunFolder
from orchestrator.store.ledger import PerCell, total
from orchestrator.store.manifest import Manifest
from orchestrator.store.migrations import SUBMISSION
from orchestrator.streams import StreamData
from orchestrator.streams.data import PRIVATE_FOLDER

_RECORD = "submission.json"
_MANIFEST = "manifest.json.gz"
_SHARDS = "shards.npz"


@dataclass(frozen=True)
class Submission:
    path: Path
    site: Site
    options: Options
    shards: list[float] = field(default_factory=list)  # each one's estimated seconds; none for elastic workers
    learner_folders: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Submission":
        try:
            record = json.loads(read_bytes(path / _RECORD))
            record = SUBMISSION.upgrade(record, record["format_version"], path / _RECORD)
            return cls(
                path, Site(**record["site"]), Options(**record["options"]), record["shards"], record["learner_folders"]
            )
        except (OSError, json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"Cannot read {path / _RECORD} ({error}). Delete {path} and submit again.") from None

    @classmethod
    def freeze(cls, folder: RunFolder, plan: Plan, shards: Shards, site: Site, options: Options) -> "Submission":
        """Write the plan, the streams and the script into the run folder, so that the jobs need nothing else."""
        manifest = plan.manifest.to_bytes()
        owners = np.stack([shards.owners[case] for case in plan.cases])
        name = digest(f"{site} {options} {folder.fingerprint(plan.manifest)} {shards.seconds}")[:8]
        submission = cls((folder.jobs / name).resolve(), site, options, shards.seconds, plan.learner_folders)
        args = "-m", "orchestrator.runs.batch", submission.path
        text = script(submission.scheduler, submission.path, kernels_root(), args, len(shards.seconds))
        again = again_script(submission.scheduler, submission.path, len(shards.seconds))
        buffer = io.BytesIO()
        np.savez_compressed(buffer, owners=owners)
        with folder.writing():
            for data in plan.data.values():
                _place(data.folder, folder.streams / data.content_hash[:32])
            submission.path.mkdir(parents=True, exist_ok=True)
            write_atomically(submission.path / _MANIFEST, manifest)
            write_atomically(submission.path / _SHARDS, buffer.getvalue())
            write_atomically(submission.script, text.encode())
            write_atomically(submission.path / AGAIN, again.encode())
            submission.write()
            (submission.path / CANCELLED).unlink(missing_ok=True)
        return submission

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.path.parent.parent)

    @property
    def script(self) -> Path:
        return self.path / JOB

    @property
    def name(self) -> str:
        """Of its jobs, in the queue."""
        return job_name(self.path)

    @cached_property
    def scheduler(self) -> Scheduler:
        return Scheduler.of(self.site)

    def write(self) -> None:
        record = {name: value for name, value in asdict(self).items() if name != "path"}
        self.path.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path / _RECORD, json.dumps(record | {"format_version": SUBMISSION.version}).encode())

    def open(self) -> None:
        """Record a run with elastic workers, so that `status` and `cancel` find its jobs."""
        if self.site.nodes:
            raise ClusterError("A site with nodes is one allocation, which `submit` starts. For `run`, give jobs.")
        clear_queue(self.folder, self.site)
        with self.folder.writing():
            self.write()

    def thaw(self, index: int) -> tuple[Plan, PerCell]:
        """Read back the plan and one shard's cells. The plan becomes the folder's, unless that has a later one."""
        folder = self.folder
        manifest = Manifest.read(self.path / _MANIFEST)
        if not folder.manifest.exists() or modified(folder.manifest) < modified(self.path / _MANIFEST):
            folder.begin(manifest)
        data = {case.key: StreamData(folder.streams / case.content_hash[:32]) for case in manifest.cases}
        for code in filter(holds_learners, map(Path, self.learner_folders)):  # a run folder was submitted
            restore_learners(code)
        with importing_from(self.learner_folders):
            plan = Plan.restore(manifest, data)
        with np.load(io.BytesIO(read_bytes(self.path / _SHARDS))) as file:
            return plan, dict(zip(plan.cases, file["owners"] == index, strict=True))

    def queued(self) -> list[Queued]:
        return self.scheduler.jobs(self.name)

    def cancel(self) -> int:
        """Returns how many jobs there were."""
        jobs = self.queued()
        if jobs or not self.shards:
            (self.path / CANCELLED).touch()  # or its jobs, or its coordinator, might queue others
        self.scheduler.cancel(jobs)
        return len(jobs)


def submissions(folder: RunFolder) -> list[Submission]:
    return [Submission.read(path) for path in listing(folder.jobs, "[!.]*") if listing(path, _RECORD)]


def partitions(site: Site, device: str, plan: Plan, missing: PerCell) -> list[tuple[Site, str, PerCell]]:
    """The kinds of job that the missing cells need, each with its device and its cells.

    All jobs of a kind use one device, whatever their nodes have.
    """
    if site.gpu and device != "cpu" and not plan.halving:
        on_gpu = plan.on_gpu(True) if device == "gpu" else plan.suits_gpu()
        sides = [(site.gpu, "gpu", on_gpu), (replace(site, gpu=None), "cpu", ~on_gpu)]
        found = [
            (partition, on_device, {case: cells & settings for case, cells in missing.items()})
            for partition, on_device, settings in sides
        ]
    else:
        site = one_partition(site, device)
        if device == "gpu" and not site.gpus:
            raise ClusterError(f"Cannot run on a GPU: {NO_GPU}.")
        found = [(site, "gpu" if site.gpus and device != "cpu" else "cpu", missing)]
    return [(partition, on_device, cells) for partition, on_device, cells in found if total(cells)]


def clear_queue(folder: RunFolder, site: Site) -> None:
    """Before new jobs are queued: refuse if a submission is still at work, and cancel the jobs of a dead one."""
    Scheduler.of(site).require()
    alive = {activity.submission for activity in live_activity(folder)}
    for earlier in submissions(folder):
        jobs = earlier.queued() if earlier.site.scheduler == site.scheduler else []
        if not jobs:
            continue
        if any(job.state != FAILED for job in jobs) and (earlier.shards or earlier.path.name in alive):
            raise ClusterError(
                f"{folder.path} still has jobs in the queue, named {earlier.name}. "
                "Wait for them, or end them with `streamsweep cancel`."
            )
        earlier.scheduler.cancel(jobs)


def elastic(folder: RunFolder, site: Site, options: Options) -> tuple[Submission, ElasticPool]:
    """A pool of worker jobs, and its record. `Submission.open` must come before the pool runs."""
    submission = Submission((folder.jobs / uuid.uuid4().hex[:8]).resolve(), site, options)
    return submission, ElasticPool(site, submission.path, kernels_root())


def _place(source: Path, target: Path) -> None:
    """Put a stream's arrays in the run folder: as links if the disk allows, and else as copies."""

    def link_or_copy(old: str, new: str) -> None:
        try:
            os.link(old, new)
        except OSError:
            shutil.copy(old, new)

    try:
        StreamData(target)
    except InputError:
        shutil.rmtree(target, ignore_errors=True)
        with replacing(target) as aside:
            aside.mkdir(PRIVATE_FOLDER, parents=True)
            shutil.copytree(source, aside, copy_function=link_or_copy, dirs_exist_ok=True)
    with suppress(OSError):  # an earlier release may have left it readable to all
        target.chmod(PRIVATE_FOLDER)
