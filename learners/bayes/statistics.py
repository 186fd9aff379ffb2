"""Each column's distribution within each class. Naive Bayes and the leaves of trees both keep these.

A table has a row for each class. `layout[j]` tells where column j starts in a row, and how many categories it has.
"""

import math

import numpy as np

from learners.bayes import NOMINAL_FIELDS, NUMERIC_FIELDS
from learners.compiled.jit import inline
from learners.schema import Schema

# INVERSE is 1 / deviation for a numeric column, or 0 while that is 0; and 1 / (WEIGHT + LENGTH) for a nominal one.
WEIGHT, INVERSE = 0, 1
MEAN, SQUARES, LOW, HIGH = range(2, NUMERIC_FIELDS)
LENGTH, COUNTS = 2, NOMINAL_FIELDS  # LENGTH is the highest category seen, plus one
NORMAL = 1 / math.sqrt(2 * math.pi)
_UNDERFLOW = -745  # e to this power is the least float
_FAR = 20  # half the squared deviations for each column, where an ordinary row has 0.5
_HEADROOM = 600  # e to this power can still be summed over many classes


def column_layout(schema: Schema) -> np.ndarray:
    sizes = np.array(schema.sizes, np.int64)
    lengths = np.where(sizes, NOMINAL_FIELDS + sizes, NUMERIC_FIELDS)
    return np.column_stack([lengths.cumsum() - lengths, sizes]).astype(np.uint32)


@inline
def deviation(own: np.ndarray) -> float:
    return math.sqrt(own[SQUARES] / (own[WEIGHT] - 1)) if own[WEIGHT] > 1 else 0.0


@inline
def add_row(row: np.ndarray, layout: np.ndarray, columns: np.ndarray, x: np.ndarray, weight: float) -> None:
    """Add x to its class's row of a table. Missing values are skipped."""
    for j in columns:
        value, own = x[j], row[layout[j, 0] :]
        if math.isnan(value):
            continue
        first = own[WEIGHT] == 0
        own[WEIGHT] += weight
        if layout[j, 1]:
            own[COUNTS + int(value)] += weight
            own[LENGTH] = max(own[LENGTH], value + 1)
            own[INVERSE] = 1 / (own[WEIGHT] + own[LENGTH])
        elif first:
            own[MEAN] = own[LOW] = own[HIGH] = value
        else:
            before = own[MEAN]
            own[MEAN] += weight * (value - before) / own[WEIGHT]
            own[SQUARES] += weight * (value - before) * (value - own[MEAN])
            own[LOW], own[HIGH] = min(own[LOW], value), max(own[HIGH], value)
            spread = deviation(own)
            own[INVERSE] = 1 / spread if spread > 0 else 0.0


@inline
def bayes_votes(
    table: np.ndarray, counts: np.ndarray, layout: np.ndarray, columns: np.ndarray, x: np.ndarray, votes: np.ndarray
) -> bool:
    """Each class's share of the counts, times a factor for each column.

    Where such products leave the range of a float, all votes are divided by one number, e ** shift. MOA lets them
    underflow to 0. Returns whether x is a far outlier: its products underflow because it is far from every class.
    """
    total, shift, voted, outlier = 0.0, 0.0, False, True
    for count in counts:
        total += count
    for k in range(len(counts)):
        votes[k] = 0.0
        if counts[k] <= 0:
            continue
        row, product, log_product, remoteness = table[k], counts[k] / total, 0.0, 0.0
        for j in columns:
            value, at = x[j], np.uint64(layout[j, 0])
            if math.isnan(value):
                continue
            inverse = row[at + np.uint64(INVERSE)]
            if layout[j, 1]:
                product *= (row[at + np.uint64(COUNTS + np.int64(value))] + 1) * inverse
            elif inverse > 0:
                distance = (value - row[at + np.uint64(MEAN)]) * inverse
                product *= NORMAL * inverse
                remoteness += 0.5 * distance * distance
            elif row[at] == 0 or value != row[at + np.uint64(MEAN)]:
                product = 0.0
            if not 1e-100 < product < 1e100:
                if product == 0:
                    break
                product, log_product = 1.0, log_product + math.log(product)
        exponent = log_product - remoteness
        if not (product > 0 and exponent > -np.inf):
            continue
        if shift == 0 and abs(exponent) <= 400:
            votes[k], outlier = product * math.exp(exponent), False
        else:
            log_vote = exponent + math.log(product)
            if not voted or log_vote - shift > _HEADROOM:
                for earlier in range(k if voted else 0):
                    votes[earlier] *= math.exp(shift - log_vote)
                shift = log_vote
            votes[k] = math.exp(log_vote - shift)
            outlier &= log_vote < _UNDERFLOW and remoteness > max(_FAR * len(columns), 400)
        voted = True
    return voted and outlier
