"""Ensembles.

**`bagging`** has each member learn each row once, with a Poisson weight, and adds up the members' normalised votes.
**`adwin-bagging`** and **`leveraging-bagging`** also give each member an ADWIN detector, fed its error after learning
the row. When any detector sees a rise, the member with the highest error starts afresh.

**`arf`**, the adaptive random forest, weights votes by accuracy and lets each leaf use 60% of the columns. A warning
from a member's first detector starts its successor, and an alarm from the second swaps that in. It has 10 members by
default, where MOA has 100.

**`srp`**, streaming random patches (Gomes, Read and Bifet, 2019), is like `arf`, but each member keeps one random 60%
of the columns for its life. It too has 10 members by default.

**`oob`** and **`uob`** (Wang, Minku and Yao, 2015) bag for imbalance. They track the classes' shares, faded by `theta`,
and raise a rare class's Poisson rate, or lower a common one's. `uob` all but stops learning while any class is absent.

**`rose`** (Cano and Krawczyk, 2022) also favours rare classes, and stores the latest rows of each. On a warning it
trains challengers on those, and after `window` rows keeps the members with the best kappa times accuracy. Each member
sees its own random subset of over half of the columns, and the widest of each batch sees them all. If a contest would
leave a column unseen, the best loser that sees all columns takes the last place.

Three quirks of the authors' code are left out: its first subsets ignore the seed, they can all miss the same column,
and it answers the first class after a drift. On 46 streams of 3,000 rows in which one of 2 to 21 columns decides, that
code stays at chance on 6, which `rose` learns. On the other 40 their mean accuracies differ by at most 0.4 points.

**`arte`**, the adaptive random tree ensemble (Paim and others, github.com/aldopaim/AdaptiveRandomTreeEnsemble), bags
Hoeffding trees that try one random threshold on each numeric column. Each tree draws how many columns its leaves use,
from two to all. Each branch of a multiway split starts with no counts at the toss of a coin. Only the trees whose
accuracy over their latest `window` rows reaches the mean vote, and a tree starts afresh when ADWIN sees its error rise.
Unlike in the authors' code, each tree has random numbers of its own, and draws a new size after each drift.

**`sgbt`**, streaming gradient boosted trees (Gunasekara, Pfahringer, Gomes and Bifet, 2024), sums `stages` trees into
the log odds of each class against the others; two classes need one sum. Each tree learns the Newton step on the log
loss from the sum before it. The trees are `fimt-dd` with mean leaves, and have its departures. Unlike in MOA, the first
stage sees all columns, a step is at most 10,000, and predictions apply the learning rate. Time and memory grow with
stages times classes. A bank has one model for all `stages`.
"""

from dataclasses import replace
from functools import partial

from learners.declaration import Cost, completed
from learners.params import Param, Setting
from learners.rows import RowLearner, row_learner, whole_cost
from learners.schema import Schema
from learners.trees import HT

_MEMBERS = Param("members", int, 10, "How many models vote.", low=1, high=10_000)
_BASE = Param("base", dict, {"learner": "ht"}, "The learner of each member.")
_POISSON = Param("poisson", float, 1.0, "The mean of the weight with which a member learns a row.", above=0, high=100)
_DELTA = Param("delta", float, 0.002, "ADWIN's confidence for replacing a member.", above=0, below=1)


def _size(setting: Setting, schema: Schema) -> int:
    return row_learner(setting).copies(setting) * (row_learner(setting["base"]).size(setting["base"], schema) + 4000)


def _cost(passes: float, setting: Setting, schema: Schema) -> Cost:
    """The cost of an ensemble that does `passes` times the work on a member that its learner would do alone."""
    return _cost_at_weight(passes, setting.get("poisson", 1), setting, schema)


def _oversampling_cost(setting: Setting, schema: Schema) -> Cost:
    return _cost_at_weight(1.0, 1 / (1 - setting["theta"]), setting, schema)


def _cost_at_weight(passes: float, weight: float, setting: Setting, schema: Schema) -> Cost:
    """The cost of an ensemble whose members learn a row with this mean weight."""
    time, size = whole_cost(setting["base"], schema.weighing(weight * schema.weight))
    return Cost(setting["members"] * passes * (time + 40), 0, row_learner(setting).copies(setting) * (size + 4300))


BAGGING = RowLearner(
    name="bagging",
    summary="Online bagging: each member learns each row with a Poisson weight.",
    model="learners.ensembles.bagging:Bagging",
    size=_size,
    cost=partial(_cost, 1.0),
    voters=lambda setting: setting["members"],
    params=(_MEMBERS, _BASE, _POISSON),
    sharing=lambda setting: ("ensemble", repr(setting)),
    copies=lambda setting: setting["members"],
    cuda=True,
    replicates=True,
)
ADWIN_BAGGING = replace(
    BAGGING,
    name="adwin-bagging",
    summary="Bagging that replaces its worst member when ADWIN sees any member's error rise.",
    params=(*BAGGING.params, _DELTA),
    cost=partial(_cost, 1.6),
    alarms=True,
)
LEVERAGING_BAGGING = ADWIN_BAGGING.preset("leveraging-bagging", "ADWIN bagging with larger weights.", poisson=6.0)
ARF = replace(
    ADWIN_BAGGING,
    model="learners.ensembles.forest:Forest",
    cost=partial(_cost, 2.0),
    copies=lambda setting: 2 * setting["members"],  # each has a successor
    params=(
        *ADWIN_BAGGING.params,
        Param("warning_delta", float, 0.01, "ADWIN's confidence for starting a successor.", above=0, below=1),
    ),
).preset(
    "arf",
    "The adaptive random forest: votes are weighted by accuracy, and each member trains its own successor.",
    base={"learner": "ht", "grace_period": 50, "split_confidence": 0.01, "subspace": 0.6},
    poisson=6.0,
    delta=0.001,
)
_THETA = Param("theta", float, 0.9, "How slowly the classes' shares fade.", low=0.01, high=0.995)
OOB = replace(
    BAGGING,
    name="oob",
    summary="Oversampling online bagging: a row weighs more the rarer its class has been of late.",
    model="learners.ensembles.bagging:Oversampling",
    cost=_oversampling_cost,
    params=(_MEMBERS, _BASE, _THETA),
    cuda=False,
)
UOB = replace(
    OOB,
    name="uob",
    summary="Undersampling online bagging: a row weighs less the commoner its class has been of late.",
    model="learners.ensembles.bagging:Undersampling",
    cost=BAGGING.cost,
)
SRP = replace(
    ARF,
    model="learners.ensembles.patches:Patches",
    cost=partial(_cost, 1.5),
    params=(*ARF.params, Param("subspace", float, 0.6, "The share of columns that a member sees.", above=0, high=1)),
    cuda=False,
).preset(
    "srp",
    "Streaming random patches: a forest whose members each see a fixed subset of the columns.",
    base={"learner": "ht", "grace_period": 50, "split_confidence": 0.01},
    delta=1e-5,
    warning_delta=1e-4,
)
ROSE = replace(
    SRP,
    model="learners.ensembles.rose:Rose",
    cost=partial(_cost, 3.0),
    copies=lambda setting: 4 * setting["members"],  # and as many challengers
    params=(
        *SRP.params[:-1],
        _THETA,
        Param("window", int, 1000, "The rows over which members are scored, and a contest lasts.", low=1, high=10**6),
        Param("stored_rows", int, 500, "The rows kept for challengers, equally of each class.", low=1, high=10**6),
    ),
    version=2,
).preset(
    "rose",
    "Random patches for imbalance: rare classes weigh more, and after a warning new members contest the old.",
    base={"learner": "ht"},
    theta=0.99,
)

_OF_RANDOM_TREE = ("grace_period", "split_confidence", "tie_threshold", "memory")


def random_tree_of(setting: Setting) -> Setting:
    """The setting of the trees in `arte`."""
    return completed({"learner": "ht"} | {name: setting[name] for name in _OF_RANDOM_TREE})


ARTE = replace(
    ADWIN_BAGGING,
    model="learners.ensembles.random_trees:RandomTrees",
    size=lambda setting, schema: _size(setting | {"base": random_tree_of(setting)}, schema),
    cost=lambda setting, schema: _cost(1.0, setting | {"base": random_tree_of(setting)}, schema),
    params=(
        *(_MEMBERS, _POISSON, _DELTA),
        Param("window", int, 500, "The rows over which a member's accuracy decides if it votes.", low=1, high=10**6),
        *(param for param in HT.params if param.name in _OF_RANDOM_TREE),
    ),
    cuda=False,
).preset(
    "arte",
    "The adaptive random tree ensemble: random cuts and subspace sizes, and only the recently better trees vote.",
    members=100,
    poisson=6.0,
    delta=0.001,
    grace_period=100,
    split_confidence=0.01,
)
