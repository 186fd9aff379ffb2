"""The declaration of naive Bayes."""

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
