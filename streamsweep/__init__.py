"""Hyperparameter sweeps of data-stream learners. The names in `__all__` are the whole public interface."""

from typing import TYPE_CHECKING, Any

from streamsweep._imports import import_own

if TYPE_CHECKING:
    from cluster.errors import ClusterError as ClusterError
    from grids.grid import Grid as Grid
    from learners.bank import Bank as Bank
    from learners.bank import Forecast as Forecast
    from learners.errors import InputError as InputError
    from orchestrator.evaluation.contract import check_learner as check_learner
    from orchestrator.evaluation.scoring.formulas import define_metric as define_metric
    from orchestrator.models.estimators import StreamClassifier as StreamClassifier
    from orchestrator.models.estimators import StreamRegressor as StreamRegressor
    from orchestrator.models.export import export as export
    from orchestrator.models.model import Model as Model
    from orchestrator.models.predictions import predictions as predictions
    from orchestrator.ranking.api import rank as rank
    from orchestrator.ranking.look import with_look as with_look
    from orchestrator.report.page import report as report
    from orchestrator.results.coordinates import cube as cube
    from orchestrator.results.merging import merge as merge
    from orchestrator.results.netcdf import load as load
    from orchestrator.runs.api import run as run
    from orchestrator.runs.verification import verify as verify
    from orchestrator.streams import Stream as Stream
    from streamsweep import plots as plots

_HOMES = {
    "Bank": "learners.bank",
    "ClusterError": "cluster.errors",
    "Forecast": "learners.bank",
    "Grid": "grids.grid",
    "InputError": "learners.errors",
    "Model": "orchestrator.models.model",
    "Stream": "orchestrator.streams",
    "StreamClassifier": "orchestrator.models.estimators",
    "StreamRegressor": "orchestrator.models.estimators",
    "check_learner": "orchestrator.evaluation.contract",
    "cube": "orchestrator.results.coordinates",
    "define_metric": "orchestrator.evaluation.scoring.formulas",
    "export": "orchestrator.models.export",
    "load": "orchestrator.results.netcdf",
    "merge": "orchestrator.results.merging",
    "predictions": "orchestrator.models.predictions",
    "rank": "orchestrator.ranking.api",
    "report": "orchestrator.report.page",
    "run": "orchestrator.runs.api",
    "verify": "orchestrator.runs.verification",
    "with_look": "orchestrator.ranking.look",
}
__all__ = sorted([*_HOMES, "plots"])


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
