"""Detectors of a rise in a series of errors, as in MOA. Each keeps its state in an array that starts as zeros."""

import math

import numpy as np

from learners.compiled.jit import inline

NORMAL, WARNING, DRIFT = range(3)
N, P = range(2)  # how many values there have been, and their mean
LOWEST_P, LOWEST_S = range(2, 4)  # of DDM
EXCESS = 2  # of Page-Hinkley
FIELDS = 7
MIN_ROWS = 30


@inline
def _count(state: np.ndarray, error: float) -> tuple[float, float]:
    """Add an error to the count and the mean, and return both."""
    state[N] += 1
    state[P] += (error - state[P]) / state[N]
    return state[N], state[P]


@inline
def ddm(state: np.ndarray, error: float, warning: float, drift: float) -> int:
    """The signal of DDM (Gama and others, 2004), which keeps the mean and deviation that had the lowest sum."""
    n, p = _count(state, error)
    s = math.sqrt(p * (1 - p) / n)
    if n < MIN_ROWS - 1:
        return NORMAL
    if n == MIN_ROWS - 1 or p + s <= state[LOWEST_P] + state[LOWEST_S]:
        state[LOWEST_P] = p
        state[LOWEST_S] = s
    if n >= MIN_ROWS and p + s > state[LOWEST_P] + drift * state[LOWEST_S]:
        return DRIFT
    return WARNING if p + s > state[LOWEST_P] + warning * state[LOWEST_S] else NORMAL


@inline
def eddm(state: np.ndarray, error: float) -> int:
    """The signal of EDDM (Baena-García and others, 2006), from the gaps between errors. It lasts to the next error."""
    errors, latest, mean, squares, top, signal = range(1, 7)
    state[N] += 1
    if error:
        gap = state[N] - state[latest]
        before = state[mean]
        state[errors] += 1
        state[latest] = state[N]
        state[signal] = NORMAL
        state[mean] += (gap - before) / state[errors]
        state[squares] += (gap - state[mean]) * (gap - before)
        reach = state[mean] + 2 * math.sqrt(state[squares] / state[errors])
        if reach > state[top]:
            if state[N] >= MIN_ROWS:
                state[top] = reach
        elif state[errors] > MIN_ROWS:
            ratio = reach / state[top]
            if ratio < 0.9:
                state[signal] = DRIFT
            elif ratio < 0.95:
                state[signal] = WARNING
    return int(state[signal])


@inline
def page_hinkley(state: np.ndarray, error: float, threshold: float) -> int:
    """The signal of Page's test (1954), on a fading sum with no running minimum subtracted. It never warns."""
    n, p = _count(state, error)
    state[EXCESS] = 0.9999 * state[EXCESS] + (error - p - 0.005)
    return DRIFT if n >= MIN_ROWS - 1 and state[EXCESS] > threshold else NORMAL


@inline
def _gap_bound(earlier: float, n: float, confidence: float) -> float:
    """Hoeffding's bound on the gap between the mean of the first values and that of all n."""
    return math.sqrt((n - earlier) / earlier / n / 2 * math.log(2 / confidence))


@inline
def hddm_a(state: np.ndarray, error: float, warning: float, drift: float) -> int:
    """The signal of two-sided HDDM-A (Frías-Blanco and others, 2015). A fall in the error silently restarts it."""
    low = state[2:4]
    high = state[4:6]  # the count and sum when the mean was surely lowest, and highest
    state[N] += 1
    state[P] += error
    n = state[N]
    p = state[P] / state[N]
    spread = math.log(1 / drift) / 2
    if n == 1 or low[1] / low[0] + math.sqrt(spread / low[0]) >= p + math.sqrt(spread / n):
        low[0] = n
        low[1] = state[P]
    if n == 1 or high[1] / high[0] - math.sqrt(spread / high[0]) <= p - math.sqrt(spread / n):
        high[0] = n
        high[1] = state[P]
    signal = NORMAL
    rise = p - low[1] / low[0]
    if low[0] < n and rise >= _gap_bound(low[0], n, drift):
        signal = DRIFT
    elif low[0] < n and rise >= _gap_bound(low[0], n, warning):
        signal = WARNING
    if high[0] < n and high[1] / high[0] - p >= _gap_bound(high[0], n, drift):
        state[:] = 0
    return signal
