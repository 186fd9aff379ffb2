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
    memory: str
    gpus: int = 0
    jobs: int | None = None
    nodes: int | None = None
    queue: str | None = None
    account: str | None = None
    setup: tuple[str, ...] = ()
    directives: tuple[str, ...] = ()
    python: str = sys.executable
    interface: str | None = None
    login_interface: str | None = None
    dashboard: str | None = None
    warning: int | None = None
    start_timeout: int = 300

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
        """How many nodes' worth of cores and GPUs there are at most."""
        return self.nodes or self.jobs or 1

    def has_directive(self, pattern: str) -> bool:
        """Whether the site words such a request itself."""
        return any(re.match(pattern, directive) for directive in self.directives)
