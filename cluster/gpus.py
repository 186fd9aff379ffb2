"""Finding this machine's GPUs through NVML, which opens no CUDA context."""

import contextlib
import importlib.util
import itertools
import os
import socket
import subprocess
from collections.abc import Iterator
from typing import Any, NamedTuple


class Gpus(NamedTuple):
    devices: list[str]  # as CUDA_VISIBLE_DEVICES names them
    why_none: str = ""


def find_gpus(packages: tuple[str, ...] = ("cupy", "dask_cuda")) -> Gpus:
    """The GPUs that this process may use, provided that the packages are installed."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = list(dict.fromkeys(itertools.takewhile(_is_device, map(str.strip, (visible or "").split(",")))))
    if visible is not None and not devices:
        return Gpus([], f"CUDA_VISIBLE_DEVICES={visible!r} hides every GPU. Unset it, or name a GPU")
    if absent := [name for name in packages if importlib.util.find_spec(name) is None]:
        return Gpus([], f"{absent[0]} is not installed. `streamsweep doctor` names the extra to install")
    if devices and os.environ.get("DASK_CUDA_TEST_DISABLE_DEVICE_SPECIFIC", "0") != "0":  # dask-cuda with no hardware
        return Gpus(devices)
    try:
        with _nvml() as nvml:
            count = nvml.nvmlDeviceGetCount()
    except Exception as error:
        return Gpus([], f"no NVIDIA driver answers ({error}). Check that nvidia-smi works")
    if visible is None:
        devices = [str(index) for index in range(count)]
    devices = list(itertools.takewhile(lambda name: not name.isdigit() or int(name) < count, devices))  # as CUDA does
    return Gpus(devices, "" if devices else f"the driver has {count} GPUs, and CUDA_VISIBLE_DEVICES={visible!r}")


def right_extra() -> str | None:
    """The extra that suits this machine's cards. CUDA 13 needs driver 580, and compiles for nothing below sm_75."""
    query = ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    try:  # NVML's package comes only with the extra
        lines = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()
        cards = [(float(line.split(",")[0]), int(line.split(",")[1].split(".")[0])) for line in lines]
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return None
    return ("cuda13" if all(sm >= 7.5 and driver >= 580 for sm, driver in cards) else "cuda12") if cards else None


def own_gpu() -> str | None:
    """A name, unique in a cluster, for the GPU that is device 0 to this process."""
    devices = find_gpus(("cupy",)).devices
    if not devices:
        return None
    name = devices[0]
    with contextlib.suppress(Exception), _nvml() as nvml:  # batch jobs on one node may each see their GPU as 0
        name = nvml.nvmlDeviceGetUUID(nvml.nvmlDeviceGetHandleByIndex(int(name)))
    return f"{socket.gethostname()}:{name}"


def _is_device(name: str) -> bool:
    return name.isdigit() or name.startswith(("GPU-", "MIG-"))


@contextlib.contextmanager
def _nvml() -> Iterator[Any]:
    import pynvml

    pynvml.nvmlInit()
    try:
        yield pynvml
    finally:
        pynvml.nvmlShutdown()
