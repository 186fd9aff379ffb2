"""Predicting and learning with one setting of `adagrad`."""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled.floats import log
from learners.compiled.jit import inline, kernel
from learners.probabilities import softmax
from learners.raw.hashing import Words, hash_of

WEIGHT, SQUARES = range(2)  # of a table's row
COUNT, MEAN, VARIANCE, MOMENTS = range(4)  # of labels that are numbers
_MISSING = -1.0  # the value under which a missing category or key is hashed
_LEAST_SQUARE = 1e-30  # so that a weight that has moved is seen to be in use


class Features(NamedTuple):
    """Each event's standardised numbers, and the hashes of its indicators."""

    numbers: np.ndarray
    bounds: np.ndarray  # event t's are hashes[bounds[t] : bounds[t + 1]]
    hashes: np.ndarray


class Rules(NamedTuple):
    rate: float  # for indicators
    numbers_rate: float  # for the constant and the numbers
    fade: float
    units: int
    numeric: bool  # whether the target is a number


@kernel
def gather(values: np.ndarray, missing: np.ndarray, words: Words, bounds: np.ndarray, hashes: np.ndarray) -> None:
    """List the hashes of each event's values, missing numbers and words."""
    count = 0
    columns = values.shape[1]
    for t in range(len(values)):
        for j, value in enumerate(values[t]):
            hashes[count] = hash_of(j, _MISSING if math.isnan(value) else value)
            count += 1
        for j in range(missing.shape[1]):
            if missing[t, j]:
                hashes[count] = hash_of(columns, j)
                count += 1
        for k in range(words.texts):
            text = t * words.texts + k
            for word in words.hashes[words.bounds[text] : words.bounds[text + 1]]:
                hashes[count] = hash_of(columns + 1 + k, word)
                count += 1
        bounds[t + 1] = count


@inline
def _feature(features: Features, t: int, n: int, units: int, size: int) -> tuple[int, float]:
    """Where the weights of event t's feature n start in a table, and its value. The constant comes first."""
    dense = 1 + features.numbers.shape[1]
    if n < dense:
        return n * units, float(features.numbers[t, n - 1]) if n else 1.0
    hashed = features.hashes[features.bounds[t] + n - dense] >> 1
    return dense * units + hashed % (size - (dense + 1) * units), 1.0


@inline
def _probabilities(margins: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    """The softmax of the margins plus the log of the counts. A class that has had no label is all but ruled out."""
    for c in range(len(out)):
        out[c] = margins[c] + log(counts[c] + 1 / len(out))
    softmax(out)


@inline
def _add_label(labels: np.ndarray, label: float) -> None:
    """Update the moments of labels that are numbers."""
    labels[COUNT] += 1
    change = label - labels[MEAN]
    labels[MEAN] += change / labels[COUNT]
    labels[VARIANCE] += (change * (label - labels[MEAN]) - labels[VARIANCE]) / labels[COUNT]


@kernel
def advance(
    features: Features,
    y: np.ndarray,
    labelled: np.ndarray,
    rules: Rules,
    table: np.ndarray,
    labels: np.ndarray,
    scratch: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Write each event's probabilities or number to `scores`, and learn from it.

    A number's error is counted in deviations of the labels, and its steps together never overshoot the label.
    """
    fade = rules.fade
    units = rules.units
    numeric = rules.numeric
    dense = 1 + features.numbers.shape[1]
    first = len(scratch) - units  # a lone unit stands for the last class
    for t in range(len(y)):
        count = dense + features.bounds[t + 1] - features.bounds[t]
        scratch[:] = 0
        errors = scratch[first:]
        reach = 0.0  # how far a number's prediction would move, at most, for an error of one deviation
        for n in range(count):
            start, value = _feature(features, t, n, units, len(table))
            for unit in range(units):
                errors[unit] += value * table[start + unit, WEIGHT]
            if numeric:
                rate = rules.numbers_rate if n < dense else rules.rate
                reach += rate * value * value / math.sqrt(1 + fade * table[start, SQUARES])
        if numeric:
            scores[t, 0] = labels[MEAN] + scratch[0]
        else:
            _probabilities(scratch, labels, scores[t])
        if not labelled[t]:
            continue
        scale = 1.0
        if numeric:
            _add_label(labels, y[t])
            deviation = math.sqrt(labels[VARIANCE])
            errors[0] = (y[t] - labels[MEAN] - scratch[0]) / deviation if deviation > 0 else 0.0
            scale = deviation / max(reach, 1.0)
        else:
            labels[int(y[t])] += 1
            for unit in range(units):
                errors[unit] = (first + unit == y[t]) - scores[t, first + unit]
        for n in range(count):
            start, value = _feature(features, t, n, units, len(table))
            step = scale * (rules.numbers_rate if n < dense else rules.rate)
            for unit in range(units):
                gradient = errors[unit] * value
                squares = fade * table[start + unit, SQUARES] + gradient * gradient
                table[start + unit, SQUARES] = max(squares, _LEAST_SQUARE)
                table[start + unit, WEIGHT] += step * gradient / math.sqrt(1 + squares)
