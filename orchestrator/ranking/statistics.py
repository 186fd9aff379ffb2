"""Rank tests over several streams, after Demšar, JMLR 7 (2006).

scipy.stats is imported only when there is something to test, since that takes longer than all of a ranking.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

ALPHA = 0.05


@dataclass(frozen=True)
class Comparison:
    """Tests of whether the entrants differ, with each data set as one observation."""

    streams: int  # how many data sets
    average_ranks: pd.Series
    chi_square: float  # Friedman's statistic, with no correction for ties
    chi_square_p: float
    f: float  # Iman and Davenport's
    p: float
    critical_difference: float  # Nemenyi's, between average ranks, at ALPHA
    wilcoxon: pd.DataFrame  # two-sided p for each pair, with Holm's correction over all pairs

    def __str__(self) -> str:
        return (
            f"Friedman chi-square {self.chi_square:.2f}, Iman-Davenport F {self.f:.2f}, p = {self.p:.2g}. "
            f"Nemenyi critical difference {self.critical_difference:.2f} at {ALPHA}."
        )


def compare(scores: pd.DataFrame) -> Comparison:
    """`scores` is entrants by streams, at least two of each, without gaps. Higher is better."""
    from scipy import stats

    k, n = scores.shape
    average = scores.rank(ascending=False).mean(axis=1)
    chi_square = 12 * n / (k * (k + 1)) * float(((average - (k + 1) / 2) ** 2).sum())
    if math.isclose(chi_square, n * (k - 1)):  # all streams agree: F is infinite, and the chance of that is known
        f, p = math.inf, math.exp((1 - n) * math.lgamma(k + 1))
    else:
        f = (n - 1) * chi_square / (n * (k - 1) - chi_square)
        p = float(stats.f.sf(f, k - 1, (k - 1) * (n - 1)))
    difference = float(stats.studentized_range.isf(ALPHA, k, np.inf)) * math.sqrt(k * (k + 1) / (12 * n))

    values, table = scores.to_numpy(float), np.ones((k, k))
    first, second = np.triu_indices(k, 1)
    pairs = holm(np.array([signed_rank_p(values[a], values[b]) for a, b in zip(first, second, strict=True)]))
    table[first, second] = table[second, first] = pairs
    wilcoxon = pd.DataFrame(table, scores.index, scores.index)
    return Comparison(n, average, chi_square, float(stats.chi2.sf(chi_square, k - 1)), f, p, difference, wilcoxon)


def signed_rank_p(a: np.ndarray, b: np.ndarray) -> float:
    """Wilcoxon's two-sided p, exact up to 50 streams, ties included. Zeros count half for each side.

    With ties, SciPy is exact only up to 13 streams, and there it takes seconds for each pair.
    """
    differences = np.subtract(a, b, where=a != b, out=np.zeros(len(a))).round(12)
    if len(differences) > 50:
        from scipy.stats import wilcoxon

        return float(wilcoxon(differences, zero_method="zsplit").pvalue)
    doubled = (2 * pd.Series(abs(differences)).rank()).to_numpy(int)
    chances = np.zeros(doubled.sum() + 1)  # of each sum of the positive ranks, were the signs left to chance
    chances[0] = 1
    for rank in doubled[differences != 0]:
        chances = (chances + np.roll(chances, rank)) / 2
    smaller = min(doubled[differences > 0].sum(), doubled[differences < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def streams_needed(entrants: int) -> int:
    """The fewest streams with which Wilcoxon-Holm could find any pair of so many entrants to differ."""
    return next(n for n in itertools.count(2) if math.comb(entrants, 2) * 2.0 ** (1 - n) <= ALPHA)
