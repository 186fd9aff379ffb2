"""Ensembles of regressors.

The baggings average members that learn with Poisson weights, and those of `arf` (Gomes and others, 2018) each train a
successor after a warning. `soknl` (Sun, Pfahringer, Gomes and Bifet, 2022) averages only the `k` leaves whose centroids
are nearest to the row. In `sgbr` (Gunasekara and others, 2025) each stage, a bag of trees, learns what those before it
have left. All but `soknl` take any regressor as their `base`. A bank has one model for every `k`, and for all `stages`.

They depart from MOA's in these ways:

- The forests' detectors watch the error, before learning. MOA's watch the prediction, in the target's unit.
- Each tree of `arf` draws its own subspaces, where MOA's all draw the same.
- Only earlier rows choose the `k` of `soknl`. MOA scores each k on the row's label before it predicts.
- The prediction of `sgbr` applies the learning rate, which MOA's leaves out.
- `arf` and `soknl` have 10 members, not 100. Their trees have sampled cuts, means that fade, and no drift test of their
  own. With such leaves `soknl` gains next to nothing over `arf`.
- `sgbr`'s first stage sees all columns. Its trees have sampled cuts, means that fade, a grace period of 100 (MOA: 50)
  and a drift threshold of 25 (50).

For MOA's kind of tree in an ensemble, use `fimt-dd` with these parameters:

```toml
leaf = "mean"
cuts = "exact"
fading = 0
grace_period = 50
split_confidence = 0.01
drift_threshold = 50
```
"""

import math
from collections.abc import Hashable
from dataclasses import replace

from learners.declaration import TASK, Cost, completed
from learners.ensembles import ADWIN_BAGGING, ARF, BAGGING, LEVERAGING_BAGGING
from learners.params import Param, Setting
from learners.rows import RowLearner, row_learner, whole_cost
from learners.schema import REGRESSION, Schema
from learners.trees.regression import FIMT_DD, HT_REGRESSOR

_BAGGING_MODEL = "learners.ensembles.regression.averaging:RegressionBagging"
_TREE = {"grace_period": 50, "split_confidence": 0.01, "leaf": "mean", "fading": 20.0}
_FOREST_TREE = {**_TREE, "warm_start": False, "subspace": 0.6}
_STAGE_TREE = {**_TREE, "grace_period": 100, "cuts": "sampled", "fading": 25.0, "memory": 16.0, "drift_threshold": 25.0}
_STAGE = {"learner": "bagging", "base": {"learner": "fimt-dd", **_STAGE_TREE}}

BAGGING_REGRESSOR = BAGGING.regressor(model=_BAGGING_MODEL)
ADWIN_BAGGING_REGRESSOR = ADWIN_BAGGING.regressor(model=_BAGGING_MODEL)
LEVERAGING_BAGGING_REGRESSOR = LEVERAGING_BAGGING.regressor(model=_BAGGING_MODEL)
LB_HT_REGRESSOR = LEVERAGING_BAGGING_REGRESSOR.preset("lb-ht", "Leveraging bagging of regression trees.")
ARF_REGRESSOR = ARF.regressor(model="learners.ensembles.regression.averaging:RegressionForest").preset(
    "arf",
    "The adaptive random forest: the mean of its members, each of which trains its own successor.",
    base={"learner": "ht", **_FOREST_TREE},
)


def _sharing_but(name: str, setting: Setting) -> tuple[Hashable, ...]:
    """The keys by which settings share a model if they differ only in one parameter."""
    return "ensemble", repr({other: value for other, value in setting.items() if other != name})


def tree_of(setting: Setting) -> Setting:
    """The setting of the trees in `soknl`."""
    return {"learner": "ht"} | {p.name: setting[p.name] for p in HT_REGRESSOR.params if p.name in setting}


def _as_forest(setting: Setting) -> Setting:
    return setting | {"base": tree_of(setting)}


def _soknl_cost(setting: Setting, schema: Schema) -> Cost:
    forest = ARF_REGRESSOR.cost(_as_forest(setting), schema)
    distances = setting["members"] * (2 * len(schema.columns) + setting["members"] / 4)
    return Cost(5, forest.own + distances, 100, forest.own_bytes)


SOKNL = replace(
    ARF_REGRESSOR,
    model="learners.ensembles.regression.nearest:NearestLeaves",
    size=lambda setting, schema: ARF_REGRESSOR.size(_as_forest(setting), schema),
    cost=_soknl_cost,
    sharing=lambda setting: _sharing_but("k", setting),
    params=(
        *(param for param in ARF_REGRESSOR.params if param.name != "base"),
        Param("k", int, 0, "How many of the nearest leaves are averaged, or 0 for the best number so far.", low=0),
        *(param for param in HT_REGRESSOR.params if param.name != "task"),
    ),
).preset(
    "soknl",
    "Self-optimising k nearest leaves: a forest that averages the leaves whose centroids are nearest to the row.",
    **_FOREST_TREE,
)


def stage_width(setting: Setting, schema: Schema) -> int:
    """How many columns each later stage of `sgbr` sees."""
    return max(1, math.floor(setting["subspace"] * len(schema.columns) + 0.5))


def _sgbr_cost(setting: Setting, schema: Schema) -> Cost:
    time, size = whole_cost(setting["base"], schema)
    return Cost(5, setting["stages"] * 1.2 * time, 100, setting["stages"] * size)


SGBR = RowLearner(
    name="sgbr",
    summary="Streaming gradient boosted regression: each stage learns what the stages before it have left.",
    model="learners.ensembles.regression.boosting:Boosting",
    size=lambda setting, schema: setting["stages"] * row_learner(setting["base"]).size(setting["base"], schema),
    cost=_sgbr_cost,
    params=(
        Param("stages", int, 10, "How many models are added up.", low=1, high=1000),
        Param("base", dict, _STAGE, "The learner of each stage."),
        Param("learning_rate", float, 1.0, "The share of a stage's prediction that is added.", above=0, high=1),
        Param("subspace", float, 0.75, "The share of columns that each stage after the first sees.", above=0, high=1),
    ),
    sharing=lambda setting: _sharing_but("stages", setting),
    copies=lambda setting: setting["stages"],
).regressor()

_OF_BOOSTED_TREE = ("grace_period", "split_confidence", "tie_threshold", "cuts", "fading", "memory", "drift_threshold")


def boosted_tree_of(setting: Setting) -> Setting:
    """The setting of the trees in `sgbt`."""
    given = {name: setting[name] for name in _OF_BOOSTED_TREE}
    return completed({"learner": "fimt-dd", "leaf": "mean", **given}, REGRESSION)


def boosters(schema: Schema) -> int:
    """How many sums of trees `sgbt` has: one for each class, or one for two."""
    return len(schema.classes) if len(schema.classes) > 2 else 1


def _as_sgbr(setting: Setting, schema: Schema) -> Setting:
    """A setting of `sgbr` with as many trees."""
    return {"stages": setting["stages"] * boosters(schema), "base": boosted_tree_of(setting)}


SGBT = RowLearner(
    name="sgbt",
    summary="Streaming gradient boosted trees: regression trees that each learn a Newton step on the log loss.",
    model="learners.ensembles.boosted_trees:BoostedTrees",
    size=lambda setting, schema: SGBR.size(_as_sgbr(setting, schema), schema),
    cost=lambda setting, schema: _sgbr_cost(_as_sgbr(setting, schema), schema),
    params=(
        *(param for param in SGBR.params if param.name not in (TASK.name, "base")),
        *(param for param in FIMT_DD.params if param.name in _OF_BOOSTED_TREE),
    ),
    sharing=SGBR.sharing,
    alarms=True,
)
SGBT = SGBT.preset(
    SGBT.name, SGBT.summary, stages=100, learning_rate=0.0125, grace_period=25, split_confidence=0.05, memory=16.0
)

ENSEMBLE_REGRESSORS = (
    *(BAGGING_REGRESSOR, ADWIN_BAGGING_REGRESSOR, LEVERAGING_BAGGING_REGRESSOR, LB_HT_REGRESSOR),
    *(ARF_REGRESSOR, SOKNL, SGBR),
)
