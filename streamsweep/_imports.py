"""Importing the four inner packages, whose common names a user's own files can hide."""

import importlib
import importlib.util
from pathlib import Path
from types import ModuleType

_PACKAGES = ("learners", "grids", "cluster", "orchestrator")


def import_own(module: str) -> ModuleType:
    home = Path(__file__).resolve().parent.parent
    for name in _PACKAGES:
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != home / name:
            raise ImportError(f"{spec.origin} hides streamsweep's own package {name!r}. Rename it, or move it away.")
    return importlib.import_module(module)
