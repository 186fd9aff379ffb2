"""Naive Bayes.

**`naive-bayes`** multiplies a class's share of the weight by a factor for each known value: a normal density with no
floor under its variance, or a count smoothed by adding one. With hundreds of columns, large values or a far outlier,
MOA's products underflow and it answers the first class; ours are rescaled, and the likeliest class wins.

A class that has had only one value in a numeric column gets no vote for any other, as in MOA, so declare columns of 0
and 1 `nominal`. At that value MOA's density is 1, in any unit. Ours is 1 / r, where r is the least step by which
another class has left its own first value. It stays 1 while no class has, and for a value other than 0 until its weight
reaches 100. The leaves of trees do the same.
"""

from learners.declaration import Cost
from learners.rows import RowLearner
from learners.schema import Schema

NUMERIC_FIELDS = 6
NOMINAL_FIELDS = 3  # a nominal column has a count for each category too


def class_size(schema: Schema) -> int:
    """How many numbers describe one class's rows."""
    nominal = len(schema.sizes) - schema.sizes.count(0)
    return NUMERIC_FIELDS * (len(schema.sizes) - nominal) + NOMINAL_FIELDS * nominal + sum(schema.sizes)


def _size(schema: Schema) -> int:
    return 8 * len(schema.classes) * (class_size(schema) + 1)


NAIVE_BAYES = RowLearner(
    name="naive-bayes",
    summary="Normal densities for numeric columns, and smoothed counts for nominal ones.",
    model="learners.bayes.model:NaiveBayes",
    size=lambda setting, schema: _size(schema),
    cost=lambda setting, schema: Cost(60 + len(schema.columns) * (5 + len(schema.classes)), 0, _size(schema)),
    sharing=lambda setting: ("naive-bayes", None),
    cuda=True,
    version=3,
)
