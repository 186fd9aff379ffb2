"""Choosing between CPU and GPU for a run, and saying so."""

from collections.abc import Callable

from cluster.errors import ClusterError
from cluster.pool import Capacity, Pool
from learners.params import Param
from orchestrator.runs.progress import count

DEVICE = Param("device", str, "auto", "Where learners with a GPU path run.", choices=("auto", "cpu", "gpu"))


def find_capacity(pool: Pool, device: str) -> Capacity:
    """Refuses to go on if a GPU is asked for and there is none."""
    capacity = pool.capacity(DEVICE.check(device, "run"))
    if device == "gpu" and not capacity.gpus:
        raise ClusterError(f"Cannot run on a GPU: {capacity.why_no_gpu}.")
    return capacity


def announce(capacity: Capacity, device: str, gpu_cells: int, cpu_cells: int, say: Callable[[str], None]) -> None:
    if gpu_cells:
        rest = f", and {count(cpu_cells, 'cell')} with no GPU path on the CPU" if cpu_cells else ""
        say(f"Running {count(gpu_cells, 'cell')} on {count(capacity.gpus, 'GPU')}{rest}.")
    elif device != "cpu":
        reason = "these learners have no GPU path" if capacity.gpus else capacity.why_no_gpu.split(". ")[0]
        say(f"Running on the CPU: {reason}.")
