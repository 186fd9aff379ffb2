"""Which default voters can pay their way on a stream with very many columns or classes.

Results depend on these limits. They go by the stream's shape alone, and not by any estimate of time.
"""

from collections.abc import Callable

from learners.declaration import built_in
from learners.encoded.layout import layout_of
from learners.params import Setting, inner_settings
from learners.raw import plain_schema
from learners.schema import Schema
from learners.temporal import wide_schema


def _units(schema: Schema) -> int:
    return schema.outputs if schema.outputs > 2 else 1


def _is_small_table(setting: Setting, schema: Schema) -> bool:
    return len(schema.columns) * schema.outputs <= 10_000


def _has_small_layer(setting: Setting, schema: Schema) -> bool:
    return schema.inputs <= 10_000


def _has_small_window(setting: Setting, schema: Schema) -> bool:
    return len(schema.columns) * setting["window"] <= 3_000_000


def _has_few_weights(setting: Setting, schema: Schema) -> bool:
    return schema.inputs * _units(schema) <= 10_000_000


_LIMITS: dict[str, Callable[[Setting, Schema], bool]] = {
    "refit": lambda setting, schema: len(schema.columns) * _units(schema) <= 1000 and schema.outputs <= 50,
    "knn": _has_small_window,
    "step-knn": _has_small_window,
    "rls": lambda setting, schema: schema.inputs <= 300,
    "naive-bayes": lambda setting, schema: len(schema.columns) * schema.outputs <= 1_000_000,
    "ht": _is_small_table,
    "rpl": _has_small_layer,
    "fp-elm": _has_small_layer,
    "sgd": _has_few_weights,
    "adagrad": _has_few_weights,
}


def is_affordable(voter: Setting, schema: Schema) -> bool:
    """Whether a voter and all that are nested in it keep to their limits, on the columns that each would see."""
    learner = built_in(voter)
    assert learner
    seen = schema if learner.reads_raw else plain_schema(schema)
    if learner.name in _LIMITS and not _LIMITS[learner.name](voter, seen):
        return False
    if learner.name == "temporal":
        seen = wide_schema(voter, seen)
    elif learner.name == "encoded":
        base = built_in(voter["base"])
        seen = layout_of(seen, voter["words"], bool(base and base.reads_raw)).schema
    return all(is_affordable(inner, seen) for inner in inner_settings([voter.get(name) for name in learner.nested]))
