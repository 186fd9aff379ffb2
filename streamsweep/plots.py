"""Plots of results. Each function returns a matplotlib Figure; `figure.savefig("name.pdf")` writes it."""

from orchestrator.report.plots import (
    by_neurons,
    calibration,
    committee,
    critical_difference,
    heat_map,
    importance,
    over_time,
    pareto,
    precision_recall,
    roc,
)

__all__ = [
    "by_neurons",
    "calibration",
    "committee",
    "critical_difference",
    "heat_map",
    "importance",
    "over_time",
    "pareto",
    "precision_recall",
    "roc",
]
