"""The best threshold on a numeric column, whose values in each class count as normally distributed.

All thresholds of a column are weighed side by side, in loops that LLVM turns into vector instructions.
"""

import math

import numpy as np

from learners.bayes.statistics import HIGH, LOW, MEAN, WEIGHT, deviation
from learners.compiled.floats import exp, log2
from learners.compiled.jit import inline, routine

THRESHOLDS = 10
EVENLY = -1.0  # in place of the position of a threshold
MIN_BRANCH = 0.01  # two branches must each take more than this share of the weight
_SLOTS = 12  # the thresholds, filled up to whole vectors
# The scratch has a run of slots for each of these. A side's disorder is the sum of -count log2(count) over the classes.
_VALUE, _LEFT, _RIGHT, _LEFT_DISORDER, _RIGHT_DISORDER, _GAIN, SCRATCH = range(0, 7 * _SLOTS, _SLOTS)
# MOA takes a density off a branch's weight and adds it again. Above this peak, that would round the weight away.
_MAX_PEAK = 2.0**20
_ROOT_HALF = math.sqrt(0.5)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
# Moshier's rational approximations, which MOA uses. The last digits of a new leaf's counts decide whether a weight of
# exactly the grace period is reached, and in `hat` a try that comes one row later changes all that follows.
# fmt: off
_ERF = (
    (9.60497373987051638749, 90.0260197203842689217, 2232.00534594684319226, 7003.32514112805075473,
     55592.3013010394962768),
    (1.0, 33.5617141647503099647, 521.357949780152682795, 4594.32382970980127987, 22629.0000613890926246,
     49267.3942608635921086),
)
_ERFC = (
    (2.46196981473530512524e-10, 0.564189564831068821977, 7.46321056442269912687, 48.6371970985681366614,
     196.520832956077098242, 526.445194995477358631, 934.528527171957607540, 1027.55188689515710272,
     557.535335369399327526),
    (1.0, 13.2281951154744992508, 86.7072140885989742329, 354.937778887819891062, 975.708501743205489753,
     1823.90916687909736289, 2246.33760818710981792, 1656.66309194161350182, 557.535340817727675546),
)
# fmt: on


@inline
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@inline
def _normal_cdf(z: float) -> float:
    x = z * _ROOT_HALF
    size = min(abs(x), 27.0)  # beyond which the tail is 0
    if size < 1:
        erf = x * _polynomial(x * x, _ERF[0]) / _polynomial(x * x, _ERF[1])
        if size < _ROOT_HALF:
            return 0.5 + 0.5 * erf
        tail = 0.5 * (1 - abs(erf))
    else:
        tail = 0.5 * (exp(-size * size) * _polynomial(size, _ERFC[0]) / _polynomial(size, _ERFC[1]))
    return 1 - tail if x > 0 else tail


@inline
def sides(weight: float, mean: float, spread: float, value: float) -> tuple[float, float]:
    """A class's weight up to a value within its range, and above it."""
    offset = value - mean
    if spread > 0:
        peak = 1 / (_ROOT_TWO_PI * spread)
        equal = peak * exp(-(offset * offset / (2 * spread * spread))) * weight if peak <= _MAX_PEAK else 0.0
        below = _normal_cdf(offset / spread) * weight - equal
    else:
        equal = weight if offset == 0 else 0.0
        below = weight - equal if offset < 0 else 0.0
    return below + equal, max(weight - equal - below, 0.0)


@inline
def weighted_log(count: float) -> float:
    return count * log2(count) if count > 0 else 0.0


@inline
def entropy_of(disorder: float, total: float) -> float:
    """The entropy of class counts, from their disorder and their sum."""
    return (disorder + total * log2(total)) / total if total > 0 else 0.0


@inline
def _add_class(statistics: np.ndarray, scratch: np.ndarray, slots: int) -> None:
    """Add a class's weight to the two sides of each threshold."""
    weight = statistics[WEIGHT]
    mean = statistics[MEAN]
    low = statistics[LOW]
    high = statistics[HIGH]
    spread = deviation(statistics)
    for n in range(slots):
        value = scratch[_VALUE + n]
        if value < low:
            left, right = 0.0, weight
        elif value >= high:
            left, right = weight, 0.0
        else:
            left, right = sides(weight, mean, spread, value)
        scratch[_LEFT + n] += left
        scratch[_RIGHT + n] += right
        scratch[_LEFT_DISORDER + n] -= weighted_log(left)
        scratch[_RIGHT_DISORDER + n] -= weighted_log(right)


@inline
def _write_gains(before: float, scratch: np.ndarray, slots: int) -> None:
    """Each threshold's information gain, or minus infinity if a side is too small."""
    for n in range(slots):
        left = scratch[_LEFT + n]
        right = scratch[_RIGHT + n]
        total = left + right
        left_bits = entropy_of(scratch[_LEFT_DISORDER + n], left)
        right_bits = entropy_of(scratch[_RIGHT_DISORDER + n], right)
        after = left * left_bits + right * right_bits
        large = left / total > MIN_BRANCH and right / total > MIN_BRANCH
        scratch[_GAIN + n] = before - after / total if large else -np.inf


@routine
def best_threshold(
    table: np.ndarray, at: int, before: float, scratch: np.ndarray, position: float
) -> tuple[float, float]:
    """The gain and value of a column's first best threshold. The value is NaN if the column is constant.

    The thresholds are evenly spaced, unless `position` gives the only one, as a share of the range.
    """
    low = np.inf
    high = -np.inf
    for k in range(len(table)):
        if table[k, at + WEIGHT] != 0:
            low = min(low, table[k, at + LOW])
            high = max(high, table[k, at + HIGH])
    best = -np.inf
    threshold = np.nan
    if not low < high:
        return best, threshold
    even = position == EVENLY
    slots = _SLOTS if even else 1
    scratch[:] = 0
    for n in range(slots):
        offset = (high - low) / (THRESHOLDS + 1.0) * (n + 1) if even else (high - low) * position
        scratch[_VALUE + n] = offset + low
    for k in range(len(table)):
        if table[k, at + WEIGHT] != 0:
            _add_class(table[k][at:], scratch, slots)
    _write_gains(before, scratch, slots)
    for n in range(min(slots, THRESHOLDS)):
        if low < scratch[_VALUE + n] < high and (math.isnan(threshold) or scratch[_GAIN + n] > best):
            best = scratch[_GAIN + n]
            threshold = scratch[_VALUE + n]
    return best, threshold
