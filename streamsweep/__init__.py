"""Hyperparameter sweeps of data-stream classifiers. The names in `__all__` are the whole public interface."""

from typing import TYPE_CHECKING, Any

from streamsweep._imports import import_own

if TYPE_CHECKING:
    from cluster.errors import ClusterError
    from grids.grid import Grid
    from learners.bank import Bank
    from learners.errors import InputError
    from orchestrator.evaluation.contract import check_learner
    from orchestrator.models.export import export
    from orchestrator.models.model import Model
    from orchestrator.ranking.api import rank
    from orchestrator.report.page import report
    from orchestrator.results.coordinates import cube
    from orchestrator.results.netcdf import load
    from orchestrator.runs.api import run
    from orchestrator.streams import Stream
    from streamsweep import plots

__all__ = [
    "Bank",
    "ClusterError",
    "Grid",
    "InputError",
    "Model",
    "Stream",
    "check_learner",
    "cube",
    "export",
    "load",
    "plots",
    "rank",
    "report",
    "run",
]

_HOMES = {
    "Bank": "learners.bank",
    "ClusterError": "cluster.errors",
    "Grid": "grids.grid",
    "InputError": "learners.errors",
    "Model": "orchestrator.models.model",
    "Stream": "orchestrator.streams",
    "check_learner": "orchestrator.evaluation.contract",
    "cube": "orchestrator.results.coordinates",
    "export": "orchestrator.models.export",
    "load": "orchestrator.results.netcdf",
    "rank": "orchestrator.ranking.api",
    "report": "orchestrator.report.page",
    "run": "orchestrator.runs.api",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version("streamsweep")
    if name == "plots":
        return import_own("streamsweep.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'streamsweep' has no attribute {name!r}")
    return getattr(import_own(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
