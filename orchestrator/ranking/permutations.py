"""The distribution of the entrants' rank sums when each data set orders them by chance, keeping its ties."""

import itertools
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

_MOST_ENUMERATED = 8  # entrants
_EXACT_WORK = 2_000_000  # vectors of rank sums that the exact distribution may form
_SAMPLED_WORK = 20_000_000  # ranks that are shuffled for a sample
_FEWEST_SAMPLES = 10_000
_MOST_SAMPLES = 100_000
_MANY_DATA_SETS = 50  # from which the limiting distributions are close

Blocks = tuple[tuple[int, ...], ...]


class NullDistribution(NamedTuple):
    """Two statistics of the doubled rank sums, and the chance of each outcome."""

    squares: np.ndarray  # the sum of their squares, which rises with Friedman's statistic
    ranges: np.ndarray  # the largest less the smallest, which Nemenyi's test bounds
    chances: np.ndarray
    samples: int  # 0 if it is exact

    def tail(self, statistics: np.ndarray, observed: int) -> float:
        """The chance of at least the observed value. A sample counts the observation as one of its draws."""
        chance = min(1.0, float(self.chances[statistics >= observed].sum()))
        return (chance * self.samples + 1) / (self.samples + 1) if self.samples else chance


def null_distribution(ranks: np.ndarray) -> NullDistribution | None:
    """The distribution for doubled ranks, data sets by entrants. None if the limiting distributions serve.

    It depends on neither the order of the entrants nor that of the data sets.
    """
    blocks = sorted(tuple(block) for block in np.sort(ranks).tolist())
    return _null_distribution(tuple(blocks))


def arrangements(block: np.ndarray) -> int:
    """In how many distinct orders these ranks can fall to the entrants."""
    ties = np.unique(block, return_counts=True)[1].tolist()
    return math.factorial(len(block)) // math.prod(map(math.factorial, ties))


@lru_cache(16)
def _null_distribution(blocks: Blocks) -> NullDistribution | None:
    ranks = np.array(blocks, np.int32)
    exact = _enumerated(ranks)
    if exact:
        return _statistics(*exact, samples=0)
    samples = min(_MOST_SAMPLES, _SAMPLED_WORK // ranks.size)
    if samples < _FEWEST_SAMPLES and len(ranks) >= _MANY_DATA_SETS:
        return None
    samples = max(samples, _FEWEST_SAMPLES)
    return _statistics(_sampled(ranks, samples), np.full(samples, 1 / samples), samples)


def _statistics(sums: np.ndarray, chances: np.ndarray, samples: int) -> NullDistribution:
    squares = np.square(sums, dtype=np.int64).sum(axis=1)
    return NullDistribution(squares, np.ptp(sums, axis=1), chances, samples)


def _enumerated(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Every sorted vector of rank sums with its chance, built up one data set at a time. None if that takes long."""
    entrants = ranks.shape[1]
    if entrants > _MOST_ENUMERATED:
        return None
    sums = ranks[:1]
    chances = np.ones(1)
    work = 0
    for done, block in enumerate(ranks[1:], 1):
        step = len(sums) * arrangements(block)
        if work + step * (len(ranks) - done) > _EXACT_WORK:
            return None
        work += step
        orders = np.array(sorted(set(itertools.permutations(block.tolist()))), np.int32)
        sums = np.sort((sums[:, None] + orders).reshape(-1, entrants))
        chances = np.repeat(chances / len(orders), len(orders))
        sums, chances = _merged(sums, chances)
    return sums, chances


def _merged(sums: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct vectors, each with the total chance of its copies."""
    order = np.lexsort(sums.T[1:])  # the first follows from the others
    sums = sums[order]
    changes = np.diff(sums, axis=0).any(axis=1)
    starts = np.flatnonzero(np.append(True, changes))
    return sums[starts], np.add.reduceat(chances[order], starts)


def _sampled(ranks: np.ndarray, samples: int) -> np.ndarray:
    """The rank sums of seeded shuffles."""
    random = np.random.default_rng(0)
    sums = np.tile(ranks[0].astype(np.int64), (samples, 1))
    for block in ranks[1:].astype(np.int64):
        sums += random.permuted(np.broadcast_to(block, sums.shape), axis=1)
    return sums
