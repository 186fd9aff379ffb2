"""Reading and checking a site file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from cluster.queues.scheduler import SCHEDULERS
from cluster.queues.site import Site
from learners.errors import InputError
from learners.params import Param, check_table, matching
from orchestrator.files import read_toml


def _text(name: str, allowed: str, pattern: str = r"\w[\w.,:@+/=*-]*", many: bool = False) -> Param:
    return Param(name, str, None, allowed, accepts=matching(pattern), many=many)


_REQUIRED = (
    _text("scheduler", f"one of {', '.join(SCHEDULERS)}", "|".join(SCHEDULERS)),
    _text("walltime", 'a time in quotes, such as "04:00:00" or "2-00:00:00"', r"(\d+-)?\d+:[0-5]\d:[0-5]\d"),
    Param("cores", int, None, "", low=1),
)
KEYS = (
    *_REQUIRED,
    _text("memory", 'an amount such as "16GB" or "500MB"', r"(?=.*[1-9])\d+(\.\d+)? ?[MGT](i?B)?"),
    Param("gpus", int, None, "", low=0),
    *(Param(name, int, None, "", low=1) for name in ("jobs", "jobs_at_once", "nodes", "warning", "start_timeout")),
    *(_text(name, "a name without spaces or quotes") for name in ("queue", "account", "interface", "login_interface")),
    _text("setup", 'a list of shell lines, such as ["module load cuda"]', r"(?s).*", many=True),
    _text("directives", 'a list of options, such as ["--qos=long"]', "-.+", many=True),
    _text("python", "the path of the Python that has streamsweep, or a list of words that start it", ".+", many=True),
    Param("gpu", dict, None, "a table of the keys that differ for GPU jobs", accepts=lambda v: isinstance(v, dict)),
    _text("dashboard", 'an address such as "127.0.0.1:8787"', r"[\w.-]*:\d+"),
)
_OTHER_NAMES = {"partition": "queue", "project": "account"}


def read_site(path: Path) -> Site:
    with read_toml(path, "site") as table:
        return site_of(table)


def site_of(table: dict[str, Any]) -> Site:
    for name in table.keys() & _OTHER_NAMES:
        raise InputError(f"The site has no key {name!r}. Did you mean {_OTHER_NAMES[name]!r}?")
    checked = check_table(table, KEYS, "The site", "key")
    for param in _REQUIRED:
        if param.name not in checked:
            raise InputError(f"{param.name} is missing. It is {param.allowed}.")
    if checked.get("python") == []:
        raise InputError('python is an empty list. Give its words, such as ["apptainer", "exec", "a.sif", "python"].')
    if "gpu" in checked:
        checked["gpu"] = _gpu_partition(table)
    site = Site(**checked)
    if site.seconds < 60:
        raise InputError(f"The walltime {site.walltime} is under a minute. It is hours:minutes:seconds.")
    if site.warning_seconds >= site.seconds:
        raise InputError(f"A warning of {site.warning} seconds leaves no time to work. Shorten it.")
    if site.gpus > site.cores:
        raise InputError(f"Each GPU needs a core for its worker. Set cores to {site.gpus} or more.")
    if site.jobs and site.nodes:
        raise InputError("Give either jobs, for separate jobs, or nodes, for one allocation. Remove one of them.")
    if site.nodes and site.scheduler != "slurm":
        raise InputError("One allocation of several nodes needs Slurm. Give jobs instead of nodes.")
    if site.nodes and site.jobs_at_once:
        raise InputError("jobs_at_once limits separate jobs, and nodes is one allocation. Remove one of them.")
    return site


def _gpu_partition(table: dict[str, Any]) -> Site:
    differing = table["gpu"]
    if table.get("gpus"):
        raise InputError("With a [gpu] table, the keys above it describe the CPU jobs. Move gpus into that table.")
    for name in differing.keys() & {"scheduler", "gpu"}:
        raise InputError(f"[gpu] cannot have its own {name}. Remove it there.")
    unshared = {"gpu", *(("jobs", "jobs_at_once", "nodes") if differing.keys() & {"jobs", "nodes"} else ())}
    try:
        site = site_of({name: value for name, value in table.items() if name not in unshared} | {"gpus": 1} | differing)
    except InputError as error:
        raise InputError(f"In [gpu]: {error}") from None
    if not site.gpus:
        raise InputError("[gpu] asks for no GPU. Set its gpus to 1 or more, or remove the table.")
    return site


def one_partition(site: Site, device: str) -> Site:
    """For a run that has one coordinator, and so one kind of job."""
    if site.gpu and device == "auto":
        raise InputError(
            "This site file has two partitions, which only `submit` without halving uses together. "
            "Choose one with --device cpu or --device gpu."
        )
    return site.gpu if site.gpu and device == "gpu" else replace(site, gpu=None)
