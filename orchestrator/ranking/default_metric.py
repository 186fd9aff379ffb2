"""The default of every `metric` argument. The commands import it at once, so it needs nothing heavy."""


class _Unstated(str):
    """Reads as the usual metric, but can be told from a caller's choice of that."""


AS_RUN: str = _Unstated("accuracy")  # stands for the metric by which the run ranked
