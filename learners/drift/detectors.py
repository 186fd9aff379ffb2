"""Detectors of a rise in a series of errors, as in MOA. Each keeps its state in an array that starts as zeros."""

import math

import numpy as np

from learners.compiled.jit import inline

NORMAL, WARNING, DRIFT = range(3)
N, P = range(2)  # how many values there have been, and their mean
FIELDS = 7
MIN_ROWS = 30


@inline
def _count(state: np.ndarray, error: float) -> tuple[float, float]:
    state[N] += 1
    state[P] += (error - state[P]) / state[N]
    return state[N], state[P]


@inline
def ddm(state: np.ndarray, error: float, warning: float, drift: float) -> int:
    """Gama, Medas, Castillo and Rodrigues (2004). Keeps the mean and deviation that had the lowest sum."""
    n, p = _count(state, error)
    s = math.sqrt(p * (1 - p) / n)
    if n < MIN_ROWS - 1:
        return NORMAL
    if n == MIN_ROWS - 1 or p + s <= state[2] + state[3]:
        state[2] = p
        state[3] = s
    if n >= MIN_ROWS and p + s > state[2] + drift * state[3]:
        return DRIFT
    return WARNING if p + s > state[2] + warning * state[3] else NORMAL


@inline
def eddm(state: np.ndarray, error: float) -> int:
    """Baena-García and others (2006), from the gaps between errors. A warning stays on until the next error."""
    errors, latest, mean, squares, top, signal = range(1, 7)
    state[N] += 1
    if error:
        gap = state[N] - state[latest]
        before = state[mean]
        state[errors], state[latest], state[signal] = state[errors] + 1, state[N], NORMAL
        state[mean] += (gap - before) / state[errors]
        state[squares] += (gap - state[mean]) * (gap - before)
        reach = state[mean] + 2 * math.sqrt(state[squares] / state[errors])
        if reach > state[top]:
            state[top] = reach if state[N] >= MIN_ROWS else state[top]
        elif state[errors] > MIN_ROWS:
            state[signal] = DRIFT if reach / state[top] < 0.9 else WARNING if reach / state[top] < 0.95 else NORMAL
    return int(state[signal])


@inline
def page_hinkley(state: np.ndarray, error: float, threshold: float) -> int:
    """Page (1954), with a fading sum from which no running minimum is subtracted. It never warns."""
    n, p = _count(state, error)
    state[2] = 0.9999 * state[2] + (error - p - 0.005)
    return DRIFT if n >= MIN_ROWS - 1 and state[2] > threshold else NORMAL


@inline
def _gap_bound(earlier: float, n: float, confidence: float) -> float:
    return math.sqrt((n - earlier) / earlier / n / 2 * math.log(2 / confidence))


@inline
def hddm_a(state: np.ndarray, error: float, warning: float, drift: float) -> int:
    """Frías-Blanco and others (2015), two-sided: a fall in the error starts it afresh without a signal."""
    low = state[2:4]
    high = state[4:6]  # the count and sum when the mean was surely lowest, and highest
    state[N], state[P] = state[N] + 1, state[P] + error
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
