"""Plots of results. Each function returns a matplotlib Figure; `figure.savefig("name.pdf")` writes it."""

from orchestrator.report.plots import by_neurons, critical_difference, heat_map, importance, over_time, pareto

__all__ = ["by_neurons", "critical_difference", "heat_map", "importance", "over_time", "pareto"]
