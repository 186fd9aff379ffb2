"""Rank tests over several streams, after Demšar, JMLR 7 (2006).

scipy.stats is imported only when there is something to test, since that takes longer than all of a ranking.

- Friedman: Chi-square corrected for ties. p comes from permuting each data set's ranks, ties kept: exactly for small
  tables of up to 8 entrants, otherwise from 10,000 to 100,000 seeded permutations. From 50 data sets and over 2,000
  scores on, it is the chi-square approximation. The table says which.
- Nemenyi: The difference in average rank that is significant at 0.05. It is widened, with a note, where those
  permutations reach the published one more often than that.
- Wilcoxon-Holm: Two-sided, with zeros split between the sides, and exact up to 50 other differences. The table shows p
  against the leader, corrected over all pairs, since the scores chose it. With `--reference`, it is corrected over the
  comparisons with the reference. The report shows every pair.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from orchestrator.ranking.permutations import NullDistribution, arrangements, null_distribution

ALPHA = 0.05
_MOST_EXACT = 50  # differences other than zero, for Wilcoxon's exact p


@dataclass(frozen=True)
class Comparison:
    """Tests of whether the entrants differ, with each data set as one observation."""

    streams: int  # how many data sets
    average_ranks: pd.Series
    chi_square: float  # Friedman's statistic, corrected for ties
    chi_square_p: float  # its p by the chi-square approximation
    f: float  # Iman and Davenport's form of the statistic
    p: float  # Friedman's
    critical_difference: float  # Nemenyi's, between average ranks, at ALPHA
    wilcoxon: pd.DataFrame  # two-sided p for each pair, with Holm's correction over all pairs
    uncorrected: pd.DataFrame  # the same without it
    method: str  # how Friedman's p was found
    widened: bool  # whether the critical difference is above the published one, which would not hold its level

    def __str__(self) -> str:
        widened = ", widened to hold that level" if self.widened else ""
        return (
            f"Friedman chi-square {self.chi_square:.2f}, corrected for ties: {self.friedman_p}. "
            f"Nemenyi critical difference {self.critical_difference:.2f} at {ALPHA}{widened}."
        )

    @property
    def friedman_p(self) -> str:
        """Friedman's p as text, with how it was found."""
        return f"p = {self.p:.2g}, {self.method}"

    def against(self, reference: str) -> pd.Series:
        """Wilcoxon's p for each other entrant against this one, with Holm's correction over just these comparisons."""
        others = self.uncorrected[reference].drop(reference)
        return pd.Series(holm(others.to_numpy()), others.index)


def compare(scores: pd.DataFrame) -> Comparison:
    """Test whether entrants differ. `scores` is entrants by streams, two or more of each, no gaps, higher better."""
    from scipy import stats

    k, n = scores.shape
    ranks = scores.rank(ascending=False)
    doubled = (2 * ranks.T).to_numpy(np.int64)
    blocks = doubled[np.ptp(doubled, axis=1) > 0]  # a data set on which all tie adds nothing to either test
    null = null_distribution(blocks) if len(blocks) else None

    centred = blocks - (k + 1)
    between = int(np.square(centred.sum(axis=0)).sum())
    within = int(np.square(centred).sum())
    chi_square = (k - 1) * between / within if within else 0.0
    chi_square_p = float(stats.chi2.sf(chi_square, k - 1))
    unanimous = 0 < between == n * within
    f = math.inf if unanimous else (n - 1) * chi_square / (n * (k - 1) - chi_square)
    p, method = _friedman_p(blocks, null) or (chi_square_p, "by the chi-square approximation")

    published = float(stats.studentized_range.isf(ALPHA, k, np.inf)) * math.sqrt(k * (k + 1) / (12 * n))
    difference = _holding_level(2 * n * published, null) / (2 * n) if null else published
    widened = not math.isclose(difference, published)

    values = scores.to_numpy(float)
    pairs = np.triu_indices(k, 1)
    p_values = np.array([signed_rank_p(values[a], values[b]) for a, b in zip(*pairs, strict=True)])
    wilcoxon = _by_pair(holm(p_values), scores.index)
    uncorrected = _by_pair(p_values, scores.index)
    return Comparison(
        n, ranks.mean(axis=1), chi_square, chi_square_p, f, p, difference, wilcoxon, uncorrected, method, widened
    )


def _friedman_p(blocks: np.ndarray, null: NullDistribution | None) -> tuple[float, str] | None:
    """The permutation p of these doubled ranks and how it was found, unless they are too many."""
    if not len(blocks):
        return 1.0, "exact"
    if (blocks == blocks[0]).all():  # the most extreme outcome, which a sample would miss
        return 1 / arrangements(blocks[0]) ** (len(blocks) - 1), "exact"
    if null is None:
        return None
    observed = int(np.square(blocks.sum(axis=0)).sum())
    method = f"from {null.samples:,} permutations" if null.samples else "exact"
    return null.tail(null.squares, observed), method


def _holding_level(critical: float, null: NullDistribution) -> float:
    """A critical range of the doubled rank sums, raised until chance reaches it at most ALPHA of the time."""
    while null.tail(null.ranges, math.ceil(critical)) > ALPHA:
        critical = math.ceil(critical) + 0.5
    return critical


def _by_pair(p: np.ndarray, entrants: pd.Index) -> pd.DataFrame:
    """The symmetric table of which `p` is the upper triangle."""
    table = np.ones((len(entrants), len(entrants)))
    first, second = np.triu_indices(len(entrants), 1)
    table[first, second] = p
    table[second, first] = p
    return pd.DataFrame(table, entrants, entrants)


def signed_rank_p(a: np.ndarray, b: np.ndarray) -> float:
    """Wilcoxon's two-sided p, given the ties. Zeros are ranked, and count half for each side.

    It is exact up to 50 other differences, and then normal. With ties, SciPy is exact only up to 13 streams, and there
    it takes seconds for each pair.
    """
    differences = np.subtract(a, b, where=a != b, out=np.zeros(len(a))).round(12)
    doubled = (2 * pd.Series(abs(differences)).rank()).to_numpy(np.int64)
    signed = doubled[differences != 0]
    smaller = min(doubled[differences > 0].sum(), doubled[differences < 0].sum())
    if len(signed) > _MOST_EXACT:
        z = (signed.sum() - 2 * smaller) / math.sqrt(np.square(signed).sum())
        return math.erfc(z / math.sqrt(2))
    chances = np.zeros(signed.sum() + 1)  # of each sum of the positive ranks, were the signs left to chance
    chances[0] = 1
    for rank in signed:
        chances = (chances + np.roll(chances, rank)) / 2
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    scaled = p[order] * np.arange(len(p), 0, -1)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(scaled))
    return adjusted


def streams_needed(entrants: int, reference: bool = False) -> int:
    """The fewest streams with which Wilcoxon-Holm could find a difference: in any pair, or against a reference."""
    comparisons = entrants - 1 if reference else math.comb(entrants, 2)
    return next(n for n in itertools.count(2) if comparisons * 2.0 ** (1 - n) <= ALPHA)
