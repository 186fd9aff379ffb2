"""Opening results as a ranking needs them."""

import xarray as xr

from grids.names import NAMED
from orchestrator.evaluation.scoring import metric_named
from orchestrator.ranking.default_metric import AS_RUN
from orchestrator.results.coordinates import entrants_of
from orchestrator.results.dataset import task_of, with_costs
from orchestrator.results.netcdf import Results, opened


def resolved_metric(metric: str, results: xr.Dataset) -> str:
    """The metric that a caller means by this name, or by giving none."""
    if metric is AS_RUN:
        usual = "cost" if "cost" in results and all(with_costs(results)) else metric
        metric = results.attrs.get("metric", usual)
    return task_of(results).resolve_metric(str(metric))


def opened_for(given: Results, metrics: list[str], detail: bool) -> xr.Dataset:
    """The results, with their largest variables if any of these metrics needs those."""
    results = opened(given, detail)
    poolings = [metric_named(resolved_metric(metric, results)).pooling for metric in metrics]
    needed = any(pooling and pooling.needs_detail for pooling in poolings)
    return _once_for_each_name(opened(given, detail=True) if needed and not detail else results)


def _once_for_each_name(results: xr.Dataset) -> xr.Dataset:
    """The results, with each setting repeated for every entrant that it belongs to."""
    entrants = entrants_of(results)
    if all(len(names) == 1 for names in entrants) or "config" not in results.dims:
        return results
    repeated = results.isel(config=[i for i, names in enumerate(entrants) for _ in names])
    return repeated.assign_coords({NAMED: ("config", [name for names in entrants for name in names])})
