"""What a batch scheduler has granted to the job that this process runs in."""

import os
import re
from contextlib import suppress
from pathlib import Path

# The variable that marks a job of each scheduler, and the one that counts its cores on this node.
_CORE_COUNTS = {
    "SLURM_JOB_ID": "SLURM_CPUS_ON_NODE",
    "PBS_JOBID": "NCPUS",
    "SGE_TASK_ID": "NSLOTS",
    "LSB_JOBID": "LSB_DJOB_NUMPROC",
}
_GPU_NAME = re.compile(r"(?:\S*(?:gpu|cuda|nvidia|card)[-_]?)?(\d+)", re.IGNORECASE)  # such as 2, gpu2 or /dev/nvidia2
_UUID = re.compile(r"(GPU|MIG)-(?!\d{1,3}$)\S+")


def in_batch_job() -> bool:
    return any(name in os.environ for name in _CORE_COUNTS)


def within_grant(cores: int) -> int:
    """This many cores, or as many as the job has on this node if those are fewer."""
    for job, variable in _CORE_COUNTS.items():
        count = os.environ.get(variable, "")
        if job in os.environ and count.isdigit() and int(count):
            ranks = len(_on_this_node("PBS_NODEFILE")) if job == "PBS_JOBID" else 1  # PBS counts for each MPI rank
            cores = min(cores, int(count) * max(ranks, 1))
    return cores


def keep_to_granted_cores() -> None:
    """Bind this process to the cores that Grid Engine names, where it leaves the binding to the job."""
    named = {int(core) for core in re.findall(r"\d+", os.environ.get("SGE_BINDING", ""))}
    if named:
        with suppress(OSError):  # none of them is among this process's
            os.sched_setaffinity(0, named & os.sched_getaffinity(0))


def granted_gpus() -> list[str]:
    """The GPUs that a scheduler names elsewhere than in CUDA_VISIBLE_DEVICES, by UUID or by nvidia-smi's index."""
    gpus = _gpus_in(_on_this_node("PBS_GPUFILE"))
    if gpus:
        return gpus
    for variable, value in sorted(os.environ.items()):
        grid_engine = variable.startswith("SGE_HGR_") or variable == "SGE_GPU"
        about_gpus = re.search("gpu|cuda|nvidia", variable + value, re.IGNORECASE) and "mem" not in variable.lower()
        if grid_engine and about_gpus:
            gpus = _gpus_in(value.replace(",", " ").split())
            if gpus:
                return gpus
    return []


def _on_this_node(variable: str) -> list[str]:
    """The lines about the job's first node in one of PBS's files, such as node7 or node7-gpu1."""
    try:
        lines = Path(os.environ[variable]).read_text().split()
    except (KeyError, OSError):
        return []
    nodes = [re.sub(r"-gpu\d+$", "", line) if variable == "PBS_GPUFILE" else line for line in lines]
    return [line for line, node in zip(lines, nodes, strict=True) if node == nodes[0]]


def _gpus_in(names: list[str]) -> list[str]:
    """The GPUs of these names, or none unless each is the name of one."""
    gpus = []
    for name in names:
        numbered = _GPU_NAME.fullmatch(name)
        if _UUID.fullmatch(name):
            gpus.append(name)
        elif numbered:
            gpus.append(str(int(numbered[1])))
        else:
            return []
    return list(dict.fromkeys(gpus))
