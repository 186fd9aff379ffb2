"""Chained regressors.

One regressor after another. The `second` learns the errors that the `first` made before it had each label, or with
`passes = "prediction"` has its prediction as an input.
"""

from dataclasses import replace

from learners.declaration import Cost, Learner
from learners.params import Param, Setting
from learners.rows import declared
from learners.schema import Column, Schema


def second_schema(passes: str, schema: Schema) -> Schema:
    """The schema of the rows that the second learner sees."""
    if passes == "residual":
        return schema
    return replace(schema, columns=(*schema.columns, Column("first prediction")))


def _cost(setting: Setting, schema: Schema) -> Cost:
    first = declared(setting["first"]).cost(setting["first"], schema)
    second = declared(setting["second"]).cost(setting["second"], second_schema(setting["passes"], schema))
    return Cost(
        own=second.own + second.shared,
        shared=first.own + first.shared,
        own_bytes=second.own_bytes + second.shared_bytes,
        shared_bytes=first.own_bytes + first.shared_bytes,
    )


CHAINED = Learner(
    name="chained",
    summary="One regressor after another: the second learns what the first leaves, or sees its prediction.",
    bank="learners.chained.bank:ChainedBank",
    cost=_cost,
    params=(
        Param("first", dict, {"learner": "rls"}, "The learner that predicts first."),
        Param("second", dict, {"learner": "knn"}, "The learner that corrects it."),
        Param(
            "passes",
            str,
            "residual",
            "The second learns the first's errors, or has its prediction as one more input.",
            choices=("residual", "prediction"),
        ),
    ),
    sharing=lambda setting: (repr(setting["first"]), None, setting["passes"], setting["second"]["learner"]),
    voter_family=lambda setting: f"after {setting['first']['learner']}",
).regressor()
