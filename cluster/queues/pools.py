"""A Dask scheduler in this process, with workers on other nodes. They talk over TLS, with keys made for one run."""

import math
import shutil
import signal
import subprocess
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cluster.errors import ClusterError
from cluster.local import scheduler_client
from cluster.pool import Capacity, Job, Outcomes, Pool, Work
from cluster.queues.scheduler import Scheduler
from cluster.queues.scripts import worker_script
from cluster.queues.site import Site
from cluster.roster import Worker

if TYPE_CHECKING:
    from cluster.dispatch import Supervise


NO_GPU = "the site file asks for no GPU"


class SitePool(Pool):
    """Workers on a site's nodes. `folder` takes the script, the logs and the keys, and the nodes must see it.

    `kernels` is the folder in which they share what they compile.
    """

    def __init__(self, site: Site, folder: Path, kernels: Path) -> None:
        self.site = site
        self.folder = folder.absolute()
        self.kernels = kernels
        self.scheduler = Scheduler.of(site)

    def capacity(self, device: str) -> Capacity:
        gpus = 0 if device == "cpu" else self.site.gpus * self.site.size
        return Capacity(self.site.cores * self.site.size, gpus, NO_GPU)

    def script(self, jobs: list[Job], address: str = "tls://SCHEDULER", keys: Path = Path("KEYS")) -> str:
        """What each node runs. It starts no more workers than there are jobs for."""
        gpus = self.site.gpus if any(job.gpu for job in jobs) else 0
        cpu_jobs = sum(not job.gpu for job in jobs)
        cpu_workers = min(self.site.cores - gpus, math.ceil(cpu_jobs / self.site.size))
        return worker_script(self.scheduler, self.folder, self.kernels, address, keys, cpu_workers, gpus)

    def run(self, work: Work) -> Outcomes:
        from cluster.dispatch import DaskPool
        from cluster.tls import new_keys

        self.folder.mkdir(parents=True, exist_ok=True)
        with new_keys(self.folder) as keys, self._scheduler(keys) as client:
            if self.site.dashboard:
                work.listen(None, f"The Dask dashboard is at {client.dashboard_link}")
            script = self.folder / "workers.sh"
            script.write_text(self.script(work.expected, client.scheduler.address, keys))
            for note in self.scheduler.notes:
                work.listen(None, note)
            with self._workers(script, work) as supervise:
                yield from DaskPool(client, ours=True, supervise=supervise).run(work)

    @property
    def _interface(self) -> str | None:
        return self.site.interface

    @abstractmethod
    def _workers(self, script: Path, work: Work) -> AbstractContextManager["Supervise"]:
        """Keep workers coming, and end them afterwards."""

    def _scheduler(self, keys: Path) -> AbstractContextManager[Any]:
        import psutil

        if self._interface:
            known = psutil.net_if_addrs()
            if self._interface not in known:
                raise ClusterError(
                    f"This machine has no network interface {self._interface!r}, only {', '.join(known)}. "
                    "Set interface or login_interface in the site file."
                )
        dashboard = {"dashboard": True, "dashboard_address": self.site.dashboard} if self.site.dashboard else {}
        return scheduler_client(keys, interface=self._interface, **dashboard)


class AllocationPool(SitePool):
    """Inside a Slurm job: workers on each of its nodes."""

    @contextmanager
    def _workers(self, script: Path, work: Work) -> Iterator["Supervise"]:
        seen = time.monotonic()

        def supervise(workers: list[Worker], running: list[tuple[Job, Worker]]) -> None:
            nonlocal seen
            if workers:
                seen = time.monotonic()
            elif step.poll() is not None or time.monotonic() - seen > self.site.start_timeout:
                raise no_worker("No node has a worker", self.folder)

        if not shutil.which("srun"):
            raise ClusterError("One allocation needs srun, which this job lacks. In a container, give jobs, not nodes.")
        # The loss of one node must not end the others' workers.
        options = ["--ntasks-per-node=1", f"--cpus-per-task={self.site.cores}", "--kill-on-bad-exit=0", "--no-kill"]
        step = subprocess.Popen(["srun", *options, "--wait=0", "--export=ALL", "bash", str(script)])
        try:
            yield supervise
        finally:
            step.send_signal(signal.SIGUSR2)  # which srun passes on
            try:
                step.wait(20)
            except subprocess.TimeoutExpired:
                step.terminate()


def no_worker(what: str, logs: Path) -> ClusterError:
    return ClusterError(f"{what}. Read the log in {logs}, and check setup, python and interface in the site file.")
