"""Hoeffding trees.

**`ht`** tries to split a leaf each time its weight has grown by `grace_period`. Candidates are 10 evenly spaced
thresholds on each numeric column, judged by a normal distribution for each class, and the multiway and "equals" splits
of each nominal one. It splits on the best information gain once the Hoeffding bound tells it from the second best, or
falls below `tie_threshold`. Children inherit their estimated class counts, and a copy of the leaf's learner. A row that
lacks the tested value is predicted from the counts at that split, and is not learned. A leaf with no candidate, as when
all its rows were alike, drops its statistics and tries again later.

The default leaf uses naive Bayes unless the majority class has been right more often there. A learner at the leaves
always answers, as in MOA; `leaf_rule = "adaptive"` holds it to the same contest, as the paper's text describes.

A tree that reaches `memory` (64 MB) stops splitting, and its leaves go on learning; MOA instead switches off its least
promising leaves. Learners at the leaves have a budget of their own, `leaf_memory` (256 MB), beyond which new leaves
predict their majority class. The limits hold for each tree of an ensemble, and memory is taken only as it is used.
`memory` charges each leaf as if it had seen every category, so a tree makes no multiway split on a column of many
thousands unless you raise it.

**`hat`**, the adaptive tree (Bifet and Gavaldà, 2009), has an ADWIN detector at every node. When a split's error rises,
an alternate leaf starts beside it, and takes its place once it is clearly better or, as in MOA, as soon as it splits.
Leaves weight their rows by MOA's fixed Poisson sequence, so the seed has no effect. A row that lacks a tested value is
predicted from the counts at that split, where MOA answers the first class.

**`efdt`** (Manapragada, Webb and Salehi, 2018) splits as soon as the best column beats not splitting. On every
`review_period`-th row, the splits on that row's path are judged again, and one whose column has been overtaken is
replaced.

A leaf has no statistics until its first row. Of a column with more than 32 categories it counts only those that it has
seen, and a try at a split takes time in proportion to those. Checkpoints and exported models are as lean. A GPU keeps a
count for every category, so run such streams on the CPU.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

from learners.bayes import class_size
from learners.declaration import Cost
from learners.params import Param, Setting
from learners.rows import RowLearner, row_learner, sharing_of, whole_cost
from learners.schema import Schema

LEAVES = ("majority", "nb", "nb-adaptive")
FEW_CATEGORIES = 32  # up to which a leaf has a count for each. A column with more is wide: see wide.py.
_CELL_BYTES = 100  # that a count of a wide column takes, roughly, while few of its neighbours have been seen
_SHAPE = ("grace_period", "split_confidence", "tie_threshold", "subspace", "memory")  # all that splits depend on


def wide_categories(schema: Schema) -> list[int]:
    """How many categories each wide column has."""
    return [size for size in schema.sizes if size > FEW_CATEGORIES]


def _leaf_bytes(schema: Schema) -> int:
    """The memory that a leaf is charged: what it takes once it has seen every class with every category."""
    return 8 * len(schema.classes) * (class_size(schema) + 2) + 4 * len(schema.columns) + 96


def max_leaves(setting: Setting, schema: Schema) -> int:
    """How many leaves fit in a tree's `memory`."""
    return max(1, int(setting["memory"] * 1e6) // _leaf_bytes(schema))


def adaptive_node_bytes(schema: Schema) -> int:
    """The memory that a node of `hat` is charged, with its children and its ADWIN."""
    return _leaf_bytes(schema) + 4 * max(2, *schema.sizes) + 4300


def anytime_node_bytes(schema: Schema) -> int:
    """The memory that a node of `efdt` is charged, with its children and its columns' gains."""
    return _leaf_bytes(schema) + 4 * max(2, *schema.sizes) + 9 * len(schema.columns)


def _most_splits(setting: Setting, schema: Schema) -> float:
    return schema.weight / setting["grace_period"]


def _taken_bytes(nodes: float, charge: int, schema: Schema) -> float:
    """The memory that so many nodes take of what each is charged, since a row adds one count to a wide column."""
    wide = wide_categories(schema)
    if not wide:
        return nodes * charge
    counts_bytes = 8 * len(schema.classes) * sum(wide)
    return nodes * (charge - counts_bytes) + min(nodes * counts_bytes, schema.weight * len(wide) * _CELL_BYTES)


def max_leaf_models(setting: Setting, schema: Schema) -> int:
    """How many leaves can have a learner, within `leaf_memory`."""
    size = row_learner(setting["leaf"]).size(setting["leaf"], schema)
    return min(max(1, int(setting["leaf_memory"] * 1e6) // size), max_leaves(setting, schema))


def _sharing(setting: Setting) -> tuple[Hashable, ...]:
    leaf = setting["leaf"]
    inner = (setting["leaf_memory"], *sharing_of(leaf)) if isinstance(leaf, dict) else (leaf,)
    return "ht", tuple(setting[name] for name in _SHAPE), *inner


def _joint(setting: Setting) -> tuple[Hashable, ...] | None:
    """The key of the trees that can start as one, since they differ only in their rule of splitting."""
    plain = isinstance(setting["leaf"], str) and setting["subspace"] == 1  # so that nothing is drawn at random
    return ("learners.trees.joint:JointTrees", setting["grace_period"], setting["memory"]) if plain else None


def _cost(setting: Setting, schema: Schema) -> Cost:
    columns = len(schema.columns) * setting["subspace"]
    classes = len(schema.classes)
    leaf = setting["leaf"]
    growing = 80 + columns * (5 + 300 * classes / setting["grace_period"])
    leaves = min(1 + _most_splits(setting, schema) * (max(2, *schema.sizes) - 1), max_leaves(setting, schema))
    tree_bytes = _taken_bytes(leaves, _leaf_bytes(schema), schema)
    if isinstance(leaf, dict):
        time, size = whole_cost(leaf, schema)
        return Cost(time, growing, min(leaves * size, size + setting["leaf_memory"] * 1e6), tree_bytes)
    voting = 0 if leaf == "majority" else columns * classes
    return Cost(10, growing + voting, 1000, tree_bytes)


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
    joint=_joint,
    cuda=True,
    replicates=True,
    version=3,
)


def _revising_cost(passes: float, node_bytes: Callable[[Schema], int], setting: Setting, schema: Schema) -> Cost:
    """The cost of `hat` or `efdt`, which does `passes` times the work of `ht` on a row."""
    cost = _cost({"subspace": 1.0, "leaf": "nb", **setting}, schema)
    nodes = 1 + _most_splits(setting, schema) * (max(2, *schema.sizes) + 1)
    nodes = min(nodes, setting["memory"] * 1e6 / node_bytes(schema))
    return Cost(passes * (cost.own + cost.shared), 0, _taken_bytes(nodes, node_bytes(schema), schema))


_OF_HT = {param.name: param for param in HT.params}
_REVISING = tuple(_OF_HT[name] for name in ("grace_period", "split_confidence", "tie_threshold", "memory"))
HAT = RowLearner(
    name="hat",
    summary="The Hoeffding adaptive tree: it replaces a branch whose error ADWIN has seen rise.",
    model="learners.trees.adaptive:AdaptiveTree",
    size=HT.size,
    cost=partial(_revising_cost, 2.5, adaptive_node_bytes),
    params=(
        *_REVISING,
        replace(_OF_HT["leaf"], kind=str),
        Param("delta", float, 0.002, "ADWIN's confidence for starting an alternate.", above=0, below=1),
    ),
    sharing=lambda setting: ("tree", repr(setting)),
    alarms=True,
    version=2,
)
EFDT = replace(
    HAT,
    name="efdt",
    summary="The extremely fast decision tree: it splits as soon as that beats no split, and reviews its splits later.",
    model="learners.trees.anytime:AnytimeTree",
    cost=partial(_revising_cost, 2.0, anytime_node_bytes),
    params=(*_REVISING, Param("review_period", int, 2000, "Every so many rows, one reviews its path.", low=1)),
    alarms=False,
)
