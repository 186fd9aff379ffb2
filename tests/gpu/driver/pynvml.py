"""NVML's package, with a pretend driver behind it.

FAKE_DRIVER is "mismatch", or has a word for each card: "idle", "busy", "denied", or "mig" and its number of slices.
"""

import importlib.machinery
import os
import sys
from pathlib import Path
from types import SimpleNamespace

_others = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
_real = importlib.machinery.PathFinder.find_spec("pynvml", _others)
exec(_real.loader.get_code("pynvml"))
_own = sys.modules[__name__]
_users = [0]


def _fail(name):
    raise _own.NVMLError(getattr(_own, f"NVML_ERROR_{name}"))


def _cards():
    if not _users[0]:
        _fail("UNINITIALIZED")
    cards = []
    for index, state in enumerate(os.environ["FAKE_DRIVER"].split()):
        card = SimpleNamespace(index=index, uuid=f"GPU-card{index}", state=state, parent=None)
        count = int(state[3:]) if state.startswith("mig") else 0
        slices = [f"MIG-card{index}-slice{n}" for n in range(count)]
        card.slices = [SimpleNamespace(index=index, uuid=uuid, state="idle", parent=card) for uuid in slices]
        cards.append(card)
    return cards


def nvmlInit():
    if os.environ["FAKE_DRIVER"] == "mismatch":
        _fail("LIB_RM_VERSION_MISMATCH")
    _users[0] += 1


def nvmlShutdown():
    _users[0] -= 1


def nvmlDeviceGetCount():
    return len(_cards())


def nvmlDeviceGetHandleByIndex(index):
    if not 0 <= index < len(_cards()):
        _fail("INVALID_ARGUMENT")
    card = _cards()[index]
    return _fail("NO_PERMISSION") if card.state == "denied" else card


def nvmlDeviceGetHandleByUUID(uuid):
    uuid = uuid.decode() if isinstance(uuid, bytes) else uuid
    found = [device for card in _cards() for device in (card, *card.slices) if device.uuid == uuid]
    return found[0] if found else _fail("NOT_FOUND")


def nvmlDeviceGetMigMode(card):
    return [1, 1] if card.state.startswith("mig") else _fail("NOT_SUPPORTED")


def nvmlDeviceGetMaxMigDeviceCount(card):
    return 7


def nvmlDeviceGetMigDeviceHandleByIndex(card, index):
    return card.slices[index] if index < len(card.slices) else _fail("NOT_FOUND")


def nvmlDeviceIsMigDeviceHandle(device):
    return device.parent is not None


def nvmlDeviceGetDeviceHandleFromMigDeviceHandle(device):
    return device.parent


def nvmlDeviceGetUUID(device):
    return device.uuid


def nvmlDeviceGetIndex(device):
    return device.index


def nvmlDeviceGetName(device):
    return "Pretend GPU"


def nvmlDeviceGetMemoryInfo(device):
    return _fail("NO_PERMISSION") if device.state.startswith("mig") else SimpleNamespace(total=2**33, used=0)


def nvmlDeviceGetUtilizationRates(device):
    return _fail("NOT_SUPPORTED") if device.parent or device.state.startswith("mig") else SimpleNamespace(gpu=0)


def nvmlDeviceGetCpuAffinity(device, words):
    return [2**64 - 1] * words


def nvmlDeviceGetComputeRunningProcesses(device):
    return [SimpleNamespace(pid=1)] * (device.state == "busy")


nvmlDeviceGetComputeRunningProcesses_v2 = nvmlDeviceGetComputeRunningProcesses
