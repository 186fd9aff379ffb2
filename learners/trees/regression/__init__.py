"""Regression trees.

One tree predicts numbers, alone and inside every ensemble. As `ht` it has sampled cuts and linear leaves, and splits at
every try unless `split_confidence` is below 1. As `fimt-dd` (Ikonomovska, Gama and Džeroski, 2011) it has MOA's
defaults: exact cuts, and alternates where a Page-Hinkley test sees the error rise.

- **Cuts.** With `cuts = "exact"` a leaf stores its rows and tries every value. With `"sampled"` it tries the values of
  its first 16 rows, in fixed memory, and its grace period starts after those.
- **Columns.** A nominal column is split into one category and the rest. A missing value goes to the right.
- **Leaves.** A mean leaf starts from its side's mean. A linear leaf starts from its parent's model.
- **Depth.** A split below `max_depth` drops the branch above it that has been idle for longest. So a column that only
  rises, such as a time, makes no endless chain.
- **Memory.** At `memory` the tree stops splitting, and its leaves go on learning. A full `fimt-dd` has no room for an
  alternate, so it cuts a drifting branch back to a leaf at once.

A bank has one model for every kind of leaf of `ht`. With `subspace = 1`, its confidences and tie thresholds also share
a tree until their splits differ.

It departs from MOA's in these ways:

- A new leaf starts from its parent, and a fresh tree learns a row before it votes. MOA's predict 0.
- Both sides of a cut are weighted. MOA's left side ignores the rows' weights.
- A leaf observes afresh where MOA's would split on a cut that removes no variance.
- A node's drift test starts when it splits. MOA delays it, by standardising errors as if they were targets.
- A promoted alternate keeps its place. MOA's loses its parent, and can later replace the whole tree.
- In a linear leaf, inputs are held to five deviations, and no step passes the label. MOA's can explode. A leaf is
  centred on its own means, and the root's slopes start at 0.
"""

import math
from collections.abc import Hashable
from dataclasses import replace

from learners.declaration import Cost
from learners.params import Param, Setting
from learners.schema import Schema
from learners.trees import HT

CUTS = 16  # that a leaf samples for each column
_OF_LEAVES = ("leaf", "fading", "warm_start", "learning_rate", "decay")  # on which a tree's growth does not depend
_LEAF_SHARE = 1 / 4  # of the memory of a tree that stores rows


def used_columns(setting: Setting, schema: Schema) -> int:
    """How many columns a leaf may split on."""
    return max(1, math.floor(setting["subspace"] * len(schema.columns) + 0.5))


def _leaf_bytes(setting: Setting, schema: Schema) -> int:
    """The memory that a leaf is charged, with its nodes. Every kind of leaf is charged alike, to share a tree."""
    column_bytes = 8 + (32 * CUTS if setting["cuts"] == "sampled" else 0)
    return 512 + 16 * len(schema.columns) + column_bytes * used_columns(setting, schema)


def _row_bytes(setting: Setting, schema: Schema) -> int:
    return 20 + 12 * used_columns(setting, schema)


def capacity(setting: Setting, schema: Schema) -> tuple[int, int]:
    """How many leaves, and how many stored rows, fit in a tree's `memory`."""
    memory = setting["memory"] * 1e6
    for_leaves = memory if setting["cuts"] == "sampled" else _LEAF_SHARE * memory
    leaves = int(for_leaves // _leaf_bytes(setting, schema))
    rows = int((memory - for_leaves) // _row_bytes(setting, schema))
    return max(1, leaves), min(rows, 2**31 - 2)


def _sharing(setting: Setting) -> tuple[Hashable, ...]:
    """Settings that differ only in their leaves share a tree, unless it watches its own errors."""
    ignored = () if "drift_threshold" in setting else _OF_LEAVES
    return "regression-tree", tuple(item for item in sorted(setting.items()) if item[0] not in ignored)


def _joint(setting: Setting) -> tuple[Hashable, ...] | None:
    """The key of the trees that can start as one, since only their leaves and their rules of splitting differ."""
    if setting["subspace"] < 1 or "drift_threshold" in setting:
        return None
    shape = (setting[name] for name in ("grace_period", "cuts", "max_depth", "memory"))
    return "learners.trees.regression.joint:JointRegressionTrees", *shape


def _cost(setting: Setting, schema: Schema) -> Cost:
    most_leaves, most_rows = capacity(setting, schema)
    leaves = min(1 + schema.weight / setting["grace_period"], most_leaves)
    tree_bytes = leaves * _leaf_bytes(setting, schema) + min(schema.weight, most_rows) * _row_bytes(setting, schema)
    growing = 80 + used_columns(setting, schema) * (10 if setting["cuts"] == "sampled" else 120)
    columns = len(schema.columns) if setting["leaf"] == "linear" else 0
    return Cost(10 + 8 * columns, growing, 1000 + 16 * leaves * (1 + columns), tree_bytes)


_OF_HT = {param.name: param for param in HT.params}
_LINEAR = ("leaf", ("linear",))
HT_REGRESSOR = HT.regressor(
    summary="A regression tree: it splits a leaf on the cut that most reduces the target's variance.",
    model="learners.trees.regression.model:RegressionTree",
    cost=_cost,
    sharing=_sharing,
    joint=_joint,
    replicates=False,
    params=(
        replace(_OF_HT["grace_period"], default=50),
        replace(_OF_HT["split_confidence"], default=1.0),
        _OF_HT["tie_threshold"],
        Param(
            "cuts",
            str,
            "sampled",
            f"A leaf tries the values of its first {CUTS} rows as cuts, or stores its rows and tries every value.",
            choices=("sampled", "exact"),
        ),
        Param("leaf", str, "linear", "What predicts at the leaves.", choices=("mean", "linear")),
        Param("fading", float, 0.0, "The weight of rows that a leaf's means remember, or 0 for all.", low=0),
        Param(
            "warm_start",
            bool,
            True,
            "A new leaf counts its side's rows in its mean. Otherwise their mean serves only until its first row.",
            when=("leaf", ("mean",)),
        ),
        Param("learning_rate", float, 0.1, "The step of a linear leaf.", above=0, high=100, when=_LINEAR),
        Param("decay", float, 0.001, "The step is divided by 1 + this times the leaf's weight.", low=0, when=_LINEAR),
        _OF_HT["subspace"],
        Param("max_depth", int, 64, "A split below this depth drops the idlest branch above it.", low=1, high=10_000),
        _OF_HT["memory"],
    ),
)
FIMT_DD = replace(
    HT_REGRESSOR,
    alarms=True,
    params=(
        *HT_REGRESSOR.params,
        Param("drift_threshold", float, 50.0, "The summed excess of errors that starts an alternate.", above=0),
        Param("drift_tolerance", float, 0.005, "The excess that is ignored, in units of 3 deviations.", low=0),
        Param(
            "alternate_fading", float, 0.995, "How slowly a branch's and its alternate's errors fade.", low=0, high=1
        ),
        Param("alternate_period", int, 150, "The weight of rows between comparisons with an alternate.", low=1),
        Param("alternate_life", int, 1500, "The weight of rows after which an alternate is dropped.", low=1),
    ),
).preset(
    "fimt-dd",
    "The fast incremental model tree: it replaces a branch whose error the Page-Hinkley test has seen rise.",
    grace_period=200,
    split_confidence=1e-7,
    cuts="exact",
    leaf="linear",
    warm_start=False,
    learning_rate=0.02,
)
