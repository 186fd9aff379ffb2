"""A Dask scheduler in this process, with workers on other nodes. They talk over TLS, with keys made for one run."""

import logging
import math
import os
import signal
import subprocess
import tempfile
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cluster.errors import ClusterError
from cluster.local import QUIET
from cluster.node import security
from cluster.pool import Capacity, Job, Outcomes, Pool, Work
from cluster.queues.scripts import worker_script
from cluster.queues.site import Site
from cluster.roster import Worker

if TYPE_CHECKING:
    from cluster.dispatch import Tend


class SitePool(Pool):
    """`folder` takes the script, the logs and the keys. The nodes must see it."""

    def __init__(self, site: Site, folder: Path) -> None:
        self.site, self.folder = site, folder.absolute()

    def capacity(self, device: str) -> Capacity:
        gpus = 0 if device == "cpu" else self.site.gpus * self.site.size
        return Capacity(self.site.cores * self.site.size, gpus, "the site file asks for no GPU")

    def script(self, jobs: list[Job], address: str = "tls://SCHEDULER", keys: Path = Path("KEYS")) -> str:
        """What each node runs. It starts no more workers than there are jobs for."""
        gpus = self.site.gpus if any(job.gpu for job in jobs) else 0
        cpu_workers = min(self.site.cores - gpus, math.ceil(sum(not job.gpu for job in jobs) / self.site.size))
        return worker_script(self.site, self.folder, address, keys, cpu_workers, gpus)

    def run(self, work: Work) -> Outcomes:
        from cluster.dispatch import DaskPool

        self.folder.mkdir(parents=True, exist_ok=True)
        with _keys(self.folder) as keys, self._scheduler(keys) as client:
            if self.site.dashboard:
                work.listen(None, f"The Dask dashboard is at {client.dashboard_link}")
            script = self.folder / "workers.sh"
            script.write_text(self.script(list(work.jobs), client.scheduler.address, keys))
            with self._workers(script, work) as tend:
                yield from DaskPool(client, ours=True, tend=tend).run(work)

    @property
    def _interface(self) -> str | None:
        return self.site.interface

    @abstractmethod
    def _workers(self, script: Path, work: Work) -> AbstractContextManager["Tend"]:
        """Keep workers coming, and end them afterwards."""

    @contextmanager
    def _scheduler(self, keys: Path) -> Iterator[Any]:
        import dask
        import psutil
        from distributed import Client, SpecCluster
        from distributed import Scheduler as DaskScheduler

        if self._interface and self._interface not in (known := psutil.net_if_addrs()):
            raise ClusterError(
                f"This machine has no network interface {self._interface!r}, only {', '.join(known)}. "
                "Set interface or login_interface in the site file."
            )
        tls = security(str(keys))
        options = {"protocol": "tls", "port": 0, "interface": self._interface, "security": tls}
        options |= {"dashboard": bool(self.site.dashboard), "dashboard_address": self.site.dashboard or "127.0.0.1:0"}
        with ExitStack() as stack:
            stack.enter_context(dask.config.set(QUIET))
            spec = {"cls": DaskScheduler, "options": options}
            cluster = stack.enter_context(SpecCluster(scheduler=spec, security=tls, silence_logs=logging.CRITICAL))
            yield stack.enter_context(Client(cluster, set_as_default=False))


class AllocationPool(SitePool):
    """Inside a Slurm job: workers on each of its nodes."""

    @contextmanager
    def _workers(self, script: Path, work: Work) -> Iterator["Tend"]:
        seen = time.monotonic()

        def tend(workers: list[Worker], running: list[tuple[Job, Worker]]) -> None:
            nonlocal seen
            if workers:
                seen = time.monotonic()
            elif step.poll() is not None or time.monotonic() - seen > self.site.start_timeout:
                raise no_worker("No node has a worker", self.folder)

        # The loss of one node must not end the others' workers.
        options = ["--ntasks-per-node=1", f"--cpus-per-task={self.site.cores}", "--kill-on-bad-exit=0", "--no-kill"]
        step = subprocess.Popen(["srun", *options, "--wait=0", "--export=ALL", "bash", str(script)])
        try:
            yield tend
        finally:
            step.send_signal(signal.SIGUSR2)  # which srun passes on
            try:
                step.wait(20)
            except subprocess.TimeoutExpired:
                step.terminate()


def no_worker(what: str, logs: Path) -> ClusterError:
    return ClusterError(f"{what}. Read the log in {logs}, and check setup, python and interface in the site file.")


@contextmanager
def _keys(folder: Path) -> Iterator[Path]:
    """A new key and certificate, in a file that only its owner can read."""
    from distributed import Security

    for stale in folder.glob("*.pem"):  # of a job that was killed
        stale.unlink(missing_ok=True)
    made = Security.temporary()
    descriptor, path = tempfile.mkstemp(".pem", "keys-", folder)
    try:
        with open(descriptor, "w") as file:
            file.write(made.tls_worker_cert + made.tls_worker_key)
        yield Path(path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(path)
