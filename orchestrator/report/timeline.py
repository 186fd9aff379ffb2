"""The axis along a stream: its rows, or its times if it has a `time` column."""

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from orchestrator.ranking.study import StreamScores
from orchestrator.report import style


class Timeline:
    def __init__(self, stream: StreamScores) -> None:
        self.stream = stream
        self.edges = stream.period_edges()
        self.timed = "end_time" in stream.study.results and not np.isnan(stream.array("end_time"))

    def at(self, rows: np.ndarray | float) -> np.ndarray:
        """The places of these rows. Within a period, they are taken to be evenly spaced in time."""
        if not self.timed:
            return np.asarray(rows)
        starts = self.stream.array("period_start_time", "period")
        known = ~np.isnan(starts)
        marks = np.append(self.edges[0, known], self.stream.array("stream_rows"))
        return np.interp(rows, marks, np.append(starts[known], self.stream.array("end_time")))

    def label(self, axes: Axes) -> None:
        axes.set_xlim(*self.at(np.array([self.edges.min(), self.edges.max()])))
        axes.set_xlabel(style.plain(str(self.stream.options["time"])) if self.timed else "row")
        if not self.timed:
            axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        elif self.stream.array("time_is_date"):  # days since 1970, as Matplotlib counts them too
            locator = dates.AutoDateLocator()
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
