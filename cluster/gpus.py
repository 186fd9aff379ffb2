"""Finding this machine's GPUs through NVML, which opens no CUDA context."""

import contextlib
import importlib.util
import itertools
import os
import socket
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cluster.grants import granted_gpus, in_batch_job

# With this variable set, dask-cuda asks NVML nothing about a worker's GPU. Nor do we, about those that are named.
NO_DEVICE_QUERIES = "DASK_CUDA_TEST_DISABLE_DEVICE_SPECIFIC"
_NOT_NAMED = "the scheduler names none for this job. Ask it for a GPU, or set CUDA_VISIBLE_DEVICES to the job's own"

_claims: list[socket.socket] = []  # held until this process ends


class Gpus(NamedTuple):
    devices: list[str]  # as CUDA_VISIBLE_DEVICES names them
    why_none: str = ""


def find_gpus(packages: tuple[str, ...] = ("cupy", "dask_cuda")) -> Gpus:
    """The GPUs and MIG slices that this process may use, provided that the packages are installed."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    named = granted_gpus() if visible is None else _devices_in(visible)
    if visible is not None and not named:
        remedy = "Ask the scheduler for one" if in_batch_job() else "Unset it, or name a GPU"
        return Gpus([], f"CUDA_VISIBLE_DEVICES={visible!r} hides every GPU. {remedy}")
    absent = [name for name in packages if importlib.util.find_spec(name) is None]
    if absent:
        return Gpus([], f"{absent[0]} is not installed. `streamsweep doctor` names the extra to install")
    if named and os.environ.get(NO_DEVICE_QUERIES, "0") != "0":
        return Gpus(named)
    try:
        with _nvml() as nvml:
            count = nvml.nvmlDeviceGetCount()
            if not named and count and in_batch_job():
                return Gpus([], _NOT_NAMED)
            if not named or (visible is None and len(named) == count):  # a cgroup may have renumbered the grant
                named = [str(index) for index in range(count)]
            cards = list(itertools.takewhile(lambda name: not name.isdigit() or int(name) < count, named))  # as CUDA
            devices = [device for card in cards for device in _devices_of(nvml, card)]
    except Exception as error:
        return Gpus([], f"no NVIDIA driver answers ({error}). Check that nvidia-smi works")
    if devices:
        return Gpus(devices)
    if cards:
        return Gpus([], "each card is out of reach, or in MIG mode without a slice. See `nvidia-smi -L`")
    absent_card = f", and not GPU {named[0]}" if named else ""
    return Gpus([], f"the driver has {count} GPUs{absent_card}")


def variables_for(devices: Sequence[str]) -> dict[str, str]:
    """The environment in which CUDA sees just these devices of `find_gpus`."""
    variables = {"CUDA_VISIBLE_DEVICES": ",".join(devices)}
    if "CUDA_VISIBLE_DEVICES" not in os.environ:  # the indices are then NVML's, and CUDA's own order may differ
        variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    return variables


def keep_to_granted_gpus() -> None:
    """Hide the GPUs of other jobs from this process. Call it before the process uses CUDA itself."""
    if "CUDA_VISIBLE_DEVICES" not in os.environ and granted_gpus():
        os.environ.update(variables_for(find_gpus(()).devices))


def claim_gpus(count: int) -> None:
    """Take this many GPUs that nobody is using, in a job whose scheduler grants a number without naming them."""
    if not count or "CUDA_VISIBLE_DEVICES" in os.environ or granted_gpus():
        return
    with contextlib.suppress(Exception), _nvml() as nvml:  # `find_gpus` reports a driver that does not answer
        cards = map(str, range(nvml.nvmlDeviceGetCount()))
        devices = [device for card in cards for device in _devices_of(nvml, card)]
        if len(devices) > count:
            free = (device for device in devices if _is_idle(nvml, device) and _claim(_uuid(nvml, device)))
            devices = list(itertools.islice(free, count))
        if devices:
            os.environ.update(variables_for(devices))


def right_extra() -> str | None:
    """The extra that suits this machine's cards. CUDA 13 needs driver 580, and compiles for nothing below sm_75."""
    query = ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    try:  # NVML's package comes only with the extra
        lines = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()
        cards = []
        for line in lines:
            fields = line.split(",")
            major_version = fields[1].split(".")[0]
            cards.append((float(fields[0]), int(major_version)))
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return None
    if not cards:
        return None
    suits_cuda13 = all(capability >= 7.5 and driver >= 580 for capability, driver in cards)
    return "cuda13" if suits_cuda13 else "cuda12"


def own_gpu() -> str | None:
    """On a worker: a name, unique in a cluster, for the GPU that is its device 0."""
    keep_to_granted_gpus()
    devices = find_gpus(("cupy",)).devices
    if not devices:
        return None
    name = devices[0]
    with contextlib.suppress(Exception), _nvml() as nvml:  # batch jobs on one node may each see their GPU as 0
        name = _uuid(nvml, name)
    return f"{socket.gethostname()}:{name}"


def _devices_in(visible: str) -> list[str]:
    """The devices in a value of CUDA_VISIBLE_DEVICES, which CUDA reads up to the first entry that is no device."""
    entries = map(str.strip, visible.split(","))
    devices = itertools.takewhile(lambda name: name.isdigit() or name.startswith(("GPU-", "MIG-")), entries)
    return list(dict.fromkeys(devices))


def _devices_of(nvml: Any, card: str) -> list[str]:
    """The card itself, or in MIG mode the slices that this process may use."""
    try:
        handle = _handle(nvml, card)
        if card.startswith("MIG-") or not nvml.nvmlDeviceGetMigMode(handle)[0]:
            return [card]
    except Exception as error:
        unreachable = type(error).__name__ in ("NVMLError_NoPermission", "NVMLError_GpuIsLost")
        return [] if unreachable else [card]  # a card without MIG, or a UUID cut short as only CUDA allows
    slices = []
    for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        with contextlib.suppress(nvml.NVMLError):  # there is none at this place, or it is another job's
            slices.append(nvml.nvmlDeviceGetUUID(nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, index)))
    return slices


def _handle(nvml: Any, device: str) -> Any:
    return nvml.nvmlDeviceGetHandleByIndex(int(device)) if device.isdigit() else nvml.nvmlDeviceGetHandleByUUID(device)


def _uuid(nvml: Any, device: str) -> str:
    return nvml.nvmlDeviceGetUUID(_handle(nvml, device)) if device.isdigit() else device


def _is_idle(nvml: Any, device: str) -> bool:
    return not nvml.nvmlDeviceGetComputeRunningProcesses(_handle(nvml, device))


def _claim(uuid: str) -> bool:
    """Keep our other jobs on this node off a GPU, in the seconds before it shows as busy. False if one has it.

    The claim is a name in Linux's abstract namespace, which all users share and which ends with its process. Nothing
    listens there.
    """
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0streamsweep-{uuid}")
    except OSError:
        claim.close()
        return False
    _claims.append(claim)
    return True


@contextlib.contextmanager
def _nvml() -> Iterator[Any]:
    import pynvml

    pynvml.nvmlInit()
    try:
        yield pynvml
    finally:
        pynvml.nvmlShutdown()
