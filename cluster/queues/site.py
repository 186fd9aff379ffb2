"""A computing centre: what a job asks of a batch scheduler, and how it sets itself up."""

import re
import sys
from dataclasses import dataclass

WARNING = 180  # seconds, by default; but at most a quarter of the walltime


@dataclass(frozen=True)
class Site:
    """The keys of a site file, which docs/clusters.md explains."""

    scheduler: str
    walltime: str
    cores: int
    memory: str | None = None
    gpus: int = 0
    jobs: int | None = None
    nodes: int | None = None
    queue: str | None = None
    account: str | None = None
    setup: tuple[str, ...] = ()
    directives: tuple[str, ...] = ()
    python: str | tuple[str, ...] = sys.executable
    interface: str | None = None
    login_interface: str | None = None
    dashboard: str | None = None
    warning: int | None = None
    start_timeout: int = 300
    jobs_at_once: int | None = None
    gpu: "Site | None" = None  # a second partition, for the banks that suit a GPU

    @property
    def interpreter(self) -> list[str]:
        """The words that start Python."""
        return [self.python] if isinstance(self.python, str) else list(self.python)

    @property
    def seconds(self) -> int:
        """The walltime."""
        parts = reversed(re.split("[-:]", self.walltime))
        return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))

    @property
    def warning_seconds(self) -> int:
        """How long before its time limit a job starts to save."""
        return self.warning or min(WARNING, self.seconds // 4)

    @property
    def size(self) -> int:
        """How many nodes' worth of cores and GPUs there are at most, at one time."""
        jobs = self.jobs or 1
        return self.nodes or min(jobs, self.jobs_at_once or jobs)
