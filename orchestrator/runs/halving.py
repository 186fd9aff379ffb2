"""The rules of successive halving: at each rung of a stream, only the best share of the settings goes on."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from learners.bank import State
from learners.errors import InputError
from learners.params import Param, check_table, defaults_of
from learners.tasks import DEFAULT_METRIC
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring import METRICS, metric_named, scorer_of
from orchestrator.evaluation.scoring.bins import Bins


def _metric_param() -> Param:
    """Its choices are the metrics that are known by period. One against a baseline orders settings as another does."""
    choices = tuple(name for name, metric in METRICS.items() if metric.pooling and not metric.against_baseline)
    return Param("metric", str, DEFAULT_METRIC, "What settings are compared by.", choices=choices)


_RUNGS = (
    Param("first", float, 0.01, "The share of the stream that every setting sees.", above=0, below=1),
    Param("factor", float, 16.0, "One in this many goes on, to a rung this many times as far.", low=1.1, high=1000),
    Param("keep", int, 8, "At least this many go on.", low=1),
)
PARAMS = (*_RUNGS, _metric_param())


def is_blind(bins: Bins) -> bool:
    """Whether the periods that count end before learners can have had a label, or with classes labels of two."""
    schedule = bins.schedule
    delay = 0 if schedule.warm_up > schedule.delay else schedule.delay  # such a warm-up has brought labels already
    last_taught = schedule.period_starts[bins.reached] - delay
    taught = bins.support[bins.starts < last_taught].any(axis=0)
    return bool(taught.sum() < min(2, len(taught)))


@dataclass(frozen=True)
class Halving:
    first: float
    factor: float
    keep: int
    metric: str

    @classmethod
    def of(cls, given: Any, periods: int, metric: str = DEFAULT_METRIC) -> "Halving | None":
        """From true, false or a table. `metric` serves unless that names one."""
        if given is None or given is False:
            return None
        if given is not True and not isinstance(given, Mapping):
            raise InputError(f"halving must be true, false or a table such as {{ factor = 3 }}, not {given!r}.")
        table = {} if given is True else given
        defaults: dict[str, Any] = defaults_of(PARAMS) | {"metric": metric}
        halving = cls(**defaults | check_table(table, (*_RUNGS, _metric_param()), "halving"))
        if not halving.rungs(periods):
            raise InputError(f"halving decides where a period ends, and {periods} leave it no place. Raise periods.")
        return halving

    def merit(self, counts: State, bins: Bins) -> np.ndarray:
        """Each setting's score on the periods that count, signed so that higher is better."""
        scorer = scorer_of(self.metric)
        assert scorer
        return metric_named(self.metric).sign * scorer.score(self.metric, counts, bins)

    def survivors(self, scores: np.ndarray, keys: list[str], learners: np.ndarray) -> np.ndarray:
        """For each setting, whether it goes on. A failed one scores minus infinity, and `learners` are numbers.

        A tie at the cut is decided by the keys, unless it holds most of the settings, or most of one learner's. The
        rows cannot tell those apart, so they all go on.
        """
        count = max(self.keep, math.ceil(len(scores) / self.factor))
        best = np.lexsort((np.array(keys), -scores))[:count]
        going = np.isin(np.arange(len(scores)), best)
        running = scores > -np.inf
        tied = running & np.isin(scores, scores[best[-1:]])
        if 2 * tied.sum() > running.sum():
            return going | tied
        ties = np.bincount(learners, tied)
        totals = np.bincount(learners, running)
        return going | (tied & ((ties > 1) & (2 * ties > totals))[learners])

    def rungs(self, periods: int) -> list[int]:
        """The periods before which settings are dropped. After the first, none lies beyond three quarters."""
        shares = (self.first * self.factor**n for n in itertools.count())
        taken = itertools.takewhile(lambda share: share <= max(self.first, 0.75), shares)
        return sorted({math.ceil(share * periods - 1e-9) for share in taken} - {0, periods})

    def rungs_of(self, schedule: Schedule) -> list[int]:
        """The same rungs on one stream, as shares of the rows after its warm-up."""
        periods = schedule.periods
        unscored = schedule.warm_up / schedule.rows
        moved = (unscored * periods + (1 - unscored) * rung for rung in self.rungs(periods))
        return [min(math.ceil(period - 1e-9), periods - 1) for period in moved]
