"""Plots of results. Each function returns a matplotlib Figure; `save` writes it, also at a column's width."""

from orchestrator.report.plots import (
    ablation,
    against_truth,
    by_condition,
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
    save,
    sensitivity,
)

__all__ = [
    "ablation",
    "against_truth",
    "by_condition",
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
    "save",
    "sensitivity",
]
