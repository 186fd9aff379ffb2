"""Finding this machine's GPUs through NVML, which opens no CUDA context."""

import contextlib
import importlib.util
import itertools
import os
import socket
from collections.abc import Iterator
from typing import Any, NamedTuple

INSTALL = "Install streamsweep with its cuda12 or cuda13 extra, to match your driver"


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
        return Gpus([], f"{absent[0]} is not installed. {INSTALL}")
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
