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
            file = Path(spec.origin)
            yours = file.parent if file.stem == "__init__" else file
            raise ImportError(
                f"{yours} hides streamsweep's own package {name!r}. Rename your {yours.name} to my_{yours.name}, "
                f"and write my_{name} where you import it or name it in a sweep file."
            )
    return importlib.import_module(module)
