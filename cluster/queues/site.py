"""The site file: what a job asks of a batch scheduler, and how it sets itself up."""

import difflib
import re
import sys
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from cluster.errors import ClusterError
from cluster.queues.systems import SCHEDULERS

WARNING = 180  # seconds, by default; but at most a quarter of the walltime


def _key(kind: type, allowed: str, pattern: str = ".+", default: Any = MISSING) -> Any:
    """A key of the file. Its value, or each item of a list, must match the pattern when it is written out."""
    return field(default=default, metadata={"kind": kind, "allowed": allowed, "pattern": pattern})


def _count(default: Any = MISSING) -> Any:
    return _key(int, "a whole number above 0", r"[1-9]\d*", default)


def _name() -> Any:
    return _key(str, "a name without spaces or quotes", r"\w[\w.,:@+/=*-]*", None)


@dataclass(frozen=True)
class Site:
    scheduler: str = _key(str, f"one of {', '.join(SCHEDULERS)}", "|".join(SCHEDULERS))
    walltime: str = _key(str, 'a time in quotes, such as "04:00:00" or "2-00:00:00"', r"(\d+-)?\d+:[0-5]\d:[0-5]\d")
    cores: int = _count()
    memory: str = _key(str, 'an amount such as "16GB" or "500MB"', r"(?=.*[1-9])\d+(\.\d+)? ?[MGT](i?B)?")
    gpus: int = _key(int, "a whole number", r"\d+", 0)
    jobs: int | None = _count(None)
    nodes: int | None = _count(None)
    queue: str | None = _name()
    account: str | None = _name()
    setup: tuple[str, ...] = _key(list, 'a list of shell lines, such as ["module load cuda"]', r"(?s).*", ())
    directives: tuple[str, ...] = _key(list, 'a list of options, such as ["--qos=long"]', "-.+", ())
    python: str = _key(str, "the path of the Python that has streamsweep", default=sys.executable)
    interface: str | None = _name()
    login_interface: str | None = _name()
    dashboard: str | None = _key(str, 'an address such as "127.0.0.1:8787"', r"[\w.-]*:\d+", None)
    warning: int | None = _count(None)
    start_timeout: int = _count(300)

    @classmethod
    def of(cls, table: dict[str, Any]) -> "Site":
        """From the keys of a site file, checked."""
        _check_keys(table)
        site = cls(**table)
        site._check()
        return site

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

    def _check(self) -> None:
        if self.seconds < 60:
            raise ClusterError(f"The walltime {self.walltime} is under a minute. It is hours:minutes:seconds.")
        if self.warning_seconds >= self.seconds:
            raise ClusterError(f"A warning of {self.warning} seconds leaves no time to work. Shorten it.")
        if self.gpus > self.cores:
            raise ClusterError(f"Each GPU needs a core for its worker. Set cores to {self.gpus} or more.")
        if self.jobs and self.nodes:
            raise ClusterError("Give either jobs, for separate jobs, or nodes, for one allocation. Remove one of them.")
        if self.nodes and self.scheduler != "slurm":
            raise ClusterError("One allocation of several nodes needs Slurm. Give jobs instead of nodes.")


def _check_keys(table: dict[str, Any]) -> None:
    keys = {key.name: key for key in fields(Site)}
    for name in table.keys() - keys.keys():
        close = difflib.get_close_matches({"partition": "queue", "project": "account"}.get(name, name), keys, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(keys)}."
        raise ClusterError(f"A site has no key {name!r}. {hint}")
    for name, key in keys.items():
        kind, allowed, pattern = key.metadata.values()
        if name not in table:
            if key.default is MISSING:
                raise ClusterError(f"{name} is missing. It is {allowed}.")
            continue
        value = table[name]
        items = value if type(value) is list else [str(value)]
        if type(value) is not kind or not all(type(item) is str and re.fullmatch(pattern, item) for item in items):
            raise ClusterError(f"{name} must be {allowed}, not {value!r}.")
