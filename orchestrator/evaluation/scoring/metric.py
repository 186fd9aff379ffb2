"""What is known about a metric: which way is better, how it prints, and how it is pooled over periods."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

TIMES = ((1e-3, "ms"), (1.0, "s"), (60.0, "min"), (3600.0, "h"))
SIZES = ((1.0, "B"), (1e3, "kB"), (1e6, "MB"), (1e9, "GB"))


def ratio(top: Any, bottom: Any) -> np.ndarray:
    """The quotient, which is NaN where it is undefined."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(bottom != 0, np.divide(top, bottom), np.nan)


def weighted_sums(weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Terms by seed and period, summed with each row of weights. An infinite term with no weight does not count."""
    infinite = np.isinf(terms)
    if not infinite.any():
        return np.einsum("wp,sp...->ws...", weights, terms)
    return np.where(weighted_sums(weights, infinite) > 0, np.inf, weighted_sums(weights, np.where(infinite, 0, terms)))


class Periods(Protocol):
    """The results of one stream, as a pooling reads them."""

    period_rows: np.ndarray  # the scored rows, as seeds by periods

    @property
    def splits(self) -> list[int]:
        """The periods at which some metrics are also stored for the rows before, and for the rest."""

    @property
    def has_all_classes(self) -> bool:
        """Whether the results, which may be a subset, still have each class."""

    @property
    def positive(self) -> int | None:
        """The position of the positive class, if the stream has one."""

    def holds(self, name: str) -> bool:
        """Whether the results have this variable."""

    def array(self, name: str, *dims: str) -> np.ndarray:
        """A variable of this stream, with these dimensions."""

    def by_period(self, name: str, baseline: str | None, *dims: str) -> np.ndarray:
        """The variable period_<name>: by setting, unless it is a baseline's, then seed, period and `dims`."""


class Pooling(ABC):
    """How a metric is found for a part of a stream: from terms that add up over its periods."""

    needs_detail: ClassVar[bool] = True  # whether it reads variables that are loaded only on demand
    stored_at_splits: ClassVar[bool] = False  # whether it is exact only on each side of a split, and else a mean
    why_unknown: ClassVar[str] = ""  # to end a sentence, for results that lack its terms

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """What poolings with the same terms have in common."""

    @property
    def term_count(self) -> int:
        """How many arrays `terms` gives."""
        return 2

    @abstractmethod
    def is_known(self, stream: Periods) -> bool:
        """Whether the results hold its terms."""

    @abstractmethod
    def terms(self, stream: Periods, baseline: str | None) -> list[np.ndarray]:
        """The terms of each setting, or of a baseline, with the axes that `Periods.by_period` gives."""

    def shared_terms(self, stream: Periods) -> dict[str, np.ndarray]:
        """The terms that are the same for every setting, by seed and period."""
        return {}

    def shared_totals(self, terms: dict[str, np.ndarray], weights: np.ndarray) -> dict[str, np.ndarray]:
        """What `pooled` needs of the shared terms, for each row of weights of the periods, by seed."""
        return {name: weighted_sums(weights, term) for name, term in terms.items()}

    @abstractmethod
    def pooled(self, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
        """The metric, from both kinds of terms summed over some periods."""


@dataclass(frozen=True)
class MeanOverRows(Pooling):
    """For a mean over rows, which the results hold for each period as period_<name>."""

    name: str

    @property
    def key(self) -> Hashable:
        return self.name

    def is_known(self, stream: Periods) -> bool:
        return stream.holds(f"period_{self.name}")

    def terms(self, stream: Periods, baseline: str | None) -> list[np.ndarray]:
        means = stream.by_period(self.name, baseline)
        weights = stream.period_rows * self.counted(means)
        return [np.where(weights > 0, means * weights, 0), weights]

    def counted(self, means: np.ndarray) -> np.ndarray:
        """For each period's mean, whether it counts."""
        return np.ones_like(means)

    def pooled(self, totals: list[np.ndarray], shared: dict[str, np.ndarray]) -> np.ndarray:
        return ratio(*totals)


class Metric(NamedTuple):
    """A number by which settings can be ranked. Where it is undefined, it is NaN."""

    description: str
    pooling: Pooling | None = None  # None if it is known only for the whole stream
    fraction: bool = True  # whether it is shown in percent
    sign: int = 1  # -1 if lower is better
    decimals: int | None = None  # that are shown of one that is no fraction; by default 3 or 4 significant digits
    against_baseline: bool = False  # whether it only restates another metric, in terms of a baseline's
    has_unit: bool = False  # whether it is in the target's unit, and so cannot be compared across streams
    scales: tuple[tuple[float, str], ...] = ()  # the units in which it prints, with their sizes, rising

    @property
    def stored_at_splits(self) -> bool:
        return self.pooling is not None and self.pooling.stored_at_splits

    @property
    def is_ratio_scale(self) -> bool:
        """Whether changes in it are told as shares, since its size differs widely between streams."""
        return self.has_unit or bool(self.scales)

    def merit(self, scores: Any) -> Any:
        """Scores on a scale where higher is better, and on which differences can be compared across streams."""
        with np.errstate(divide="ignore"):
            return self.sign * (np.log(scores) if self.has_unit else scores)

    def text(self, value: float, digits: int | None = None) -> str:
        """A score as tables show it, with so many decimals or its usual ones."""
        return self.texts(value, math.nan, digits)[0]

    def texts(self, value: float, spread: float, digits: int | None = None) -> tuple[str, str]:
        """A score, and its deviation in the same unit and decimals. That is "" if it is NaN."""
        if math.isnan(value):
            return "n/a", ""
        size, unit = self._scale(value)
        mean = self._figure(value / size, digits, unit)
        if math.isnan(spread):
            deviation = ""
        elif "e" in mean or self.fraction:
            deviation = self._figure(spread / size, digits, unit)
        else:
            deviation = f"{spread / size:,.{len(mean.partition('.')[2])}f}"
        return f"{mean} {unit}".rstrip(), deviation

    def _scale(self, value: float) -> tuple[float, str]:
        """The largest unit in which the value is at least 1, and its size."""
        if not self.scales:
            return 1.0, ""
        return max((scale for scale in self.scales if abs(value) >= 0.9995 * scale[0]), default=self.scales[0])

    def _figure(self, value: float, digits: int | None, unit: str) -> str:
        if self.fraction:
            digits = 2 if digits is None else digits
            return f"{round(100 * value, digits) + 0:.{digits}f}"
        if abs(value) >= 1e12:
            return f"{value:.3e}"
        whole_from = 999.95 if self.has_unit else 999.5
        if digits is None and (abs(value) >= whole_from or unit == "B"):
            digits = 0
        digits = self.decimals if digits is None else digits
        if digits is not None:
            return f"{round(value, digits) + 0:,.{digits}f}"
        if self.has_unit:
            return f"{value:#.4g}"
        return f"{value:#.3g}".removesuffix(".")


def cost(description: str, scales: tuple[tuple[float, str], ...] = ()) -> Metric:
    """A metric of the whole stream, of which less is better."""
    return Metric(description, fraction=False, sign=-1, scales=scales)
