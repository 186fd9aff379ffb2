"""Sparse linear models.

**`adagrad`** is logistic or linear regression with a step size for each feature (Duchi, Hazan and Singer, 2011), so
rare values learn quickly. Numbers are standardised. Each category, key, word, hour, weekday and missing number has a
hashed indicator, and these share 2^`bits` weights for each class, within about 4 million in all.
"""

from learners.declaration import Cost, Learner
from learners.params import Param, Setting
from learners.schema import TEXT, Schema

MOST_WEIGHTS = 2**22  # for the hashed features of all classes together


def unit_count(schema: Schema) -> int:
    """How many scores a setting learns. With two classes, the second's stands for both."""
    return schema.outputs if schema.outputs > 2 else 1


def hashed_weights(setting: Setting, schema: Schema) -> int:
    """How many weights the categories, keys and words share."""
    slots = 2 ** setting["bits"]
    return max(slots, min(slots * unit_count(schema), MOST_WEIGHTS))


def _cost(setting: Setting, schema: Schema) -> Cost:
    texts = len(schema.of_kind(TEXT))
    features = len(schema.columns) + 10 * texts
    weights = hashed_weights(setting, schema) + len(schema.columns) * unit_count(schema)
    return Cost(50 + features * (5 + 3 * unit_count(schema)), 15 * features + 5000 * texts, 8 * weights)


ADAGRAD = Learner(
    name="adagrad",
    summary="Logistic regression on numbers and on hashed categories, keys, dates and words, with a step for each.",
    bank="learners.adagrad.bank:AdagradBank",
    cost=_cost,
    params=(
        Param("learning_rate", float, 0.2, "The size of an indicator's first steps.", above=0, high=100),
        Param("numbers", float, 0.4, "The share of that for numbers, which learn from every row.", above=0, high=100),
        Param("fade", float, 0.9999, "What a step leaves of its feature's past squared gradients.", above=0, high=1),
        Param("bits", int, 18, "Hashed features share 2 to this power of weights.", low=4, high=26),
    ),
    reads_raw=True,
)
ADAGRAD_REGRESSOR = ADAGRAD.regressor(summary=ADAGRAD.summary.replace("Logistic", "Linear"))
