"""The Hoeffding tree of Domingos and Hulten, as in MOA, with any learner at its leaves."""

from collections.abc import Hashable

from learners.bayes import class_size
from learners.declaration import Cost
from learners.params import Param, Setting
from learners.rows import RowLearner, row_learner, sharing_of, whole_cost
from learners.schema import Schema

LEAVES = ("majority", "nb", "nb-adaptive")
_SHAPE = ("grace_period", "split_confidence", "tie_threshold", "subspace", "memory")  # all that splits depend on


def max_leaves(setting: Setting, schema: Schema) -> int:
    per_leaf = 8 * len(schema.classes) * (class_size(schema) + 2) + 4 * len(schema.columns) + 96
    return max(1, int(setting["memory"] * 1e6) // per_leaf)


def max_leaf_models(setting: Setting, schema: Schema) -> int:
    size = row_learner(setting["leaf"]).size(setting["leaf"], schema)
    return min(max(1, int(setting["leaf_memory"] * 1e6) // size), max_leaves(setting, schema))


def _sharing(setting: Setting) -> tuple[Hashable, ...]:
    leaf = setting["leaf"]
    inner = (setting["leaf_memory"], *sharing_of(leaf)) if isinstance(leaf, dict) else (leaf,)
    return "ht", tuple(setting[name] for name in _SHAPE), *inner


def _cost(setting: Setting, schema: Schema) -> Cost:
    columns, classes, leaf = len(schema.columns) * setting["subspace"], len(schema.classes), setting["leaf"]
    growing = 80 + columns * (5 + 300 * classes / setting["grace_period"])
    tree_bytes = setting["memory"] * 1e6 / 8  # few trees come near their limit
    if isinstance(leaf, dict):
        time, size = whole_cost(leaf, schema)
        return Cost(time, growing, min(100 * size, size + setting["leaf_memory"] * 1e6), tree_bytes)
    return Cost(10, growing + (leaf != "majority") * columns * classes, 1000, tree_bytes)


HT = RowLearner(
    name="ht",
    summary="The Hoeffding tree: it splits a leaf once enough rows show which column is best.",
    model="learners.trees.model:Tree",
    size=lambda setting, schema: int((setting["memory"] + setting.get("leaf_memory", 0)) * 1e6),
    cost=_cost,
    params=(
        Param("grace_period", int, 200, "The weight of rows that a leaf learns between tries to split.", low=1),
        Param("split_confidence", float, 1e-7, "The chance of a wrong split that is accepted.", above=0, high=1),
        Param("tie_threshold", float, 0.05, "Split anyway once the Hoeffding bound is below this.", low=0, high=1),
        Param("leaf", dict, "nb-adaptive", "What predicts at the leaves.", choices=LEAVES),
        Param(
            "leaf_rule",
            str,
            "always",
            "The leaf's learner always answers, as in MOA, or only while the majority class is not ahead of it.",
            choices=("always", "adaptive"),
            when=("leaf", (dict,)),
        ),
        Param("subspace", float, 1.0, "The share of columns, drawn at random, that each leaf uses.", above=0, high=1),
        Param("memory", float, 64.0, "Megabytes at which the tree stops splitting.", above=0, high=100_000),
        Param(
            "leaf_memory",
            float,
            256.0,
            "Megabytes for the learners at the leaves. Leaves beyond that predict their majority class.",
            above=0,
            high=100_000,
            when=("leaf", (dict,)),
        ),
    ),
    sharing=_sharing,
    cuda=True,
    many=True,
    version=2,
)
