"""Batch scripts, as text that a person can read and edit."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from cluster.errors import ClusterError
from cluster.processes import ONE_THREAD
from cluster.queues.scheduler import Scheduler, job_name
from cluster.queues.site import Site
from cluster.roster import JOB_VARIABLE

_NODE = f"""\
# One thread for each worker, and compiled kernels in a private folder on this node's own disk.
export {" ".join(f"{name}={value}" for name, value in ONE_THREAD.items())}
scratch="${{TMPDIR:-/tmp}}/streamsweep-$UID"
{{ mkdir -p -m 700 "$scratch" && [[ -O $scratch && ! -L $scratch ]]; }} || scratch=$(mktemp -d)
export NUMBA_CACHE_DIR="$scratch/numba" CUPY_CACHE_DIR="$scratch/cupy" DASK_TEMPORARY_DIRECTORY="$scratch"
"""


def script(site: Site, folder: Path, module: str, args: Sequence[object], count: int | None = None) -> str:
    """A job that runs a Python module and logs to `folder`. With `count`, an array that passes on each `--index`."""
    if re.search(r"[\x00-\x1f\\]", str(folder)):
        raise ClusterError(f"A batch script cannot name {str(folder)!r}. Choose a folder with a plainer name.")
    scheduler = Scheduler.named(site.scheduler)
    command = shlex.join([site.python, "-P", "-m", module, *map(str, args)])
    if count is not None:
        command += f' --index "{scheduler.index}"' if count > 1 else " --index 0"
    note = "# With exec, the scheduler's signals reach the program, which saves its work before it ends."
    if not scheduler.warns:
        note += "\n# It also stops by itself shortly before the walltime: change the two together."
        left = site.seconds - site.warning_seconds
        command += f' --stop-after "$((SECONDS < {left} ? {left} - SECONDS : 1))"'
    sections = [
        "\n".join(["#!/usr/bin/env bash", *scheduler.header(site, job_name(folder), folder, count or 1)]),
        f'set -e\nexport {JOB_VARIABLE}="{scheduler.job_id}"',
        _NODE.rstrip(),
        "\n".join(["# The site's own set-up.", *site.setup]) if site.setup else "",
        f"{note}\nexec {command}",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def worker_script(site: Site, folder: Path, address: str, keys: Path, cpu_workers: int, gpus: int) -> str:
    args = [address, "--keys", keys, "--cpu-workers", cpu_workers, "--gpus", gpus]
    return script(site, folder, "cluster.node", args + (["--interface", site.interface] if site.interface else []))
