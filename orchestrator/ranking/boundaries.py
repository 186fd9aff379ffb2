"""Where to split a stream between the rows that choose and the rows that are reported."""

import numpy as np

from orchestrator.evaluation.scoring import metric_named
from orchestrator.evaluation.scoring.errors.metrics import NAIVE
from orchestrator.ranking.study import StreamScores, over_seeds
from orchestrator.results.dataset import baseline_variable

SWAMPING = 4  # times


def blind_periods(support: np.ndarray, edges: np.ndarray, delay: int, needed: int = 2) -> int:
    """How many periods end before the learners can have had labels of `needed` classes, or 0 if they never do.

    `support` is periods by classes, and `edges` holds each period's first row and the row after its last.
    """
    classes_seen = (support.cumsum(axis=0) > 0).sum(axis=1)
    if classes_seen[-1] < needed:
        return 0
    first_mixed = int(np.argmax(classes_seen >= needed))
    return int(np.searchsorted(edges[1], edges[0, first_mixed] + delay, "right"))


class Boundaries:
    """The boundaries between one stream's periods. Each is named by the period that follows it.

    Attributes:
        usual: The one nearest to `share` of the scored rows, with some on each side.
        blind: How many first periods can tell nothing of the settings, if they fill the usual prefix. Otherwise 0.
        swamped: How many first periods hold nearly all of the error, since numbers are 0 before any label. Or 0.
    """

    def __init__(self, stream: StreamScores, metric: str, share: float) -> None:
        self.stream = stream
        self.metric = metric
        self.share = share
        self.before = np.append(0, stream.period_rows.sum(0).cumsum())  # the scored rows before each
        self.inner = np.flatnonzero((self.before > 0) & (self.before < self.before[-1])).tolist()
        self.stored = stream.splits if metric_named(metric).stored_at_splits else []
        allowed = [boundary for boundary in self.inner if not self.stored or boundary in self.stored]
        self.usual = self._nearest_first(allowed or self.stored or [1], 0)[0]
        blind = self._blind_periods()
        self.blind = blind if self.usual <= blind < max(self.inner, default=0) else 0
        self.swamped = blind + 1 if self._swamp_the_rest(blind + 1) else 0

    def evidence(self, stop: int) -> np.ndarray:
        """Each setting's score on the rows that choose, if they end at this boundary."""
        return over_seeds(self.stream.score(self.metric, self.first(stop), stop))

    def first(self, stop: int) -> int:
        """The first period that chooses. The areas that are stored for a split are over all periods before it."""
        if stop > self.swamped > 0:
            return self.swamped
        return self.blind if stop > self.blind and stop not in self.stored else 0

    def telling(self, configs: np.ndarray, after: int, most: float = 1.0, stored_only: bool = False) -> int | None:
        """A later boundary at which these settings differ, within the share `most` of the rows, if there is one.

        It is the nearest to where the prefix would end if the stream began where they first differ.
        """
        differing = [False, *(_differ(over_seeds(scores)) for scores in self.stream.running(self.metric, configs))]
        origin = max(int(np.argmax(differing)) - 1, self.blind)
        later = [b for b in self.inner if b > max(after, origin) and self.before[b] <= most * self.before[-1]]
        stored = [b for b in later if b in self.stored]
        others = [b for b in later if b > max(self.stored, default=0) and differing[b]]
        if self.stored and stored_only:
            others = []
        candidates = self._nearest_first(stored, origin) + self._nearest_first(others, origin)
        return next((b for b in candidates if _differ(self.evidence(b)[configs])), None)

    def _nearest_first(self, boundaries: list[int], origin: int) -> list[int]:
        """Sort boundaries by their distance from the end of a prefix that begins at the boundary `origin`."""
        wanted = self.before[origin] + self.share * (self.before[-1] - self.before[origin])
        return sorted(boundaries, key=lambda boundary: abs(self.before[boundary] - wanted))

    def _swamp_the_rest(self, periods: int) -> bool:
        """Whether no-change's squared errors in these first periods are many times what all the others should have.

        That is judged by the prefix's typical period, so that no later row has a say in the choice.
        """
        if not self.stream.holds(baseline_variable("period_rmse", NAIVE)):
            return False
        errors = np.nansum(self.stream.by_period("rmse", NAIVE) ** 2 * self.stream.period_rows, axis=0)
        rows = np.diff(self.before)
        later = periods + np.flatnonzero(rows[periods:])
        judged = later[: max(1, np.count_nonzero(later < self.usual))]
        if not len(judged):
            return False
        typical = np.median(errors[judged] / rows[judged])
        return bool(errors[:periods].sum() > SWAMPING * typical * rows[periods:].sum() > 0)

    def _blind_periods(self) -> int:
        edges = self.stream.period_edges()
        delay = self.stream.options.get("delay", 0)
        if self.stream.holds("first_label_delay"):
            delay = np.fmax(delay, self.stream.array("first_label_delay"))
        if self.stream.options.get("warm_up", 0) > delay:  # which has brought labels already
            delay = 0
        by_seed = self.stream.array("period_support", "seed", "period", "label")
        needed = 1 if self.stream.study.task.numeric else 2  # a numeric target counts as one class
        return min(blind_periods(support, edges, delay, needed) for support in by_seed)


def _differ(scores: np.ndarray) -> bool:
    return len(np.unique(scores)) > 1
