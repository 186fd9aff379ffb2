"""The default of every `metric` argument. The commands import it at once, so it needs nothing heavy."""

from collections.abc import Mapping
from typing import Any


class _Unstated(str):
    """Reads as the usual metric, but can be told from a caller's choice of that."""


AS_RUN: str = _Unstated("accuracy")  # stands for the metric by which the run ranked


def stated_or_as_run(metric: str, attributes: Mapping[Any, Any]) -> str:
    """The metric that a caller means, given the attributes of the results."""
    return str(attributes.get("metric", metric) if metric is AS_RUN else metric)
