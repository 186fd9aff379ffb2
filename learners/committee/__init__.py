"""The committee.

Many settings vote, and a small model learns online whom to believe. A voter without probabilities gives all of its vote
to its class.

For classes, the 34 plain default voters are `rpl` (400 sigmoid or ReLU neurons, three rates each), `sgd` and the
logistic `adagrad` (three rates each), `knn` (k of 1, 3 and 10, four windows from 30 to 5,000), `step-knn` (the same k),
`arf`, `srp`, boosted trees under `refit`, `naive-bayes`, `fp-elm` and the two baselines. Six more are *lagged*: `rpl`,
`sgd`, `adagrad`, `arf` and `refit` under `temporal`, with the last two labels, each number's change since the last row,
and its distance to its faded means over 10 and 50 rows.

On a stream with keys, text or dates, the plain voters stand behind `encoded`, three more are `adagrad`, and `srp`,
`step-knn`, the longest window and the lagged `arf` are left out. A default voter is also left out where it cannot pay
its way:

| Voter | Needs, of the columns that it would see |
|---|---|
| `refit` | Columns × classes up to 1,000, and at most 50 classes. Two classes count as one. |
| Trees and forests | Columns × classes up to 10,000 |
| `naive-bayes` | Columns × classes up to a million |
| `knn`, `step-knn` | Columns × window up to 3 million |
| `rpl`, `fp-elm` | Up to 10,000 inputs |
| `rls` | Up to 300 inputs |
| `sgd`, `adagrad` | Inputs × classes up to 10 million |

Voter j gives probabilities q[j] and names a class n[j]. Its logs are log(q[j] + 0.002), less their mean over the
classes.

A *softmax* has a weight w for each row of votes v, and a correction u[j, c] for each voter and class, at first 0:

    predict:  p = softmax(sum of w v, plus each u[j, n[j]] at class n[j])
    learn:    e = (1 at the true class) - p
              w moves by step × g / sqrt(G + 0.01), with g = e · v, after G = fade × G + g² (at first 1)
              u[j, n[j]] moves likewise, with g = e[n[j]] and a fifth of the step

Weights may turn negative, and voters that repeat each other share one weight's worth. A *mixture* is a weighted mean of
probabilities (Herbster and Warmuth, 1998). Each label multiplies a weight by (its probability of the true class +
0.0001) to some power, and then a small share of all weight is spread evenly. A voter is *calibrated* by a softmax of
its own, over its logs (first weight 1), twice its probabilities and its class (both 0), with a step of 0.1.

| Answer | Combines | First weights, all together | Learns with |
|---|---|---|---|
| Softmax 1, whose weights are plotted | The probabilities | 4 | `step` |
| Softmax 2 | The logs | 1 | A fifth of `step` |
| Softmax 3 | Both | 2 and 0.5 | 0.4 of `step`, and a fade of at most 0.999 |
| Quick mixture | The probabilities | Equal | Power 0.3, share 0.001 |
| Steady mixture | The calibrated probabilities | Equal | Power 0.1, share 0.00001 |
| Pool, a softmax without corrections | The logs of the first four answers | 1 | Step 0.02 |
| **Final** mixture | The two mixtures, and the pool | Equal | Power 0.6, share 0.00001 |

The softmaxes gain from many voters at once. The mixtures stay near the best one where labels are few or a class is
rare. A late label is learned with the votes that were cast when its row was predicted, and more slowly: with r = 1 /
sqrt(1 + its lag / 33), steps are multiplied by r, and the two mixtures' powers by r². The final power is divided by 1 +
the lag.

`blend = "simple"` is the first softmax alone, at a fifth of the cost. There a voter's class wins, by just enough, while
that voter leads the softmax by more than one faded mistake.

For numbers, the 24 plain default voters are `rls` with and without neurons at several rates of forgetting, `rpl`,
`sgd`, `knn`, `refit`, and forests of 10 trees: alone, on what a linear model leaves, and followed by a second learner.
Six more are *lagged*: no-change, and `rls` and forests under `temporal`, with the last three labels and either the
features' changes or lags of up to 336 rows, which cover a week of days, a year of months, and a day and a week of hours
or half hours.

Votes become one answer in three steps:

1. ML-Poly (Gaillard, Stoltz and van Erven, 2014) averages them. Voter j's regret on a row is (p − y)(p − vote j), for
   the average p. Its weight is its summed regret, if positive, over its summed squared regret. One average fades those
   sums by `fade`, and a quick one by 0.97. The first gives the weights that `plots.committee` shows.
2. Two `rls` corrections (forgetting 0.9999 and 0.998, ridge 30 and 100) learn the quick average's error from each
   vote's distance to it. Both are in units of its error over the last 200 labels, held to 8.
3. ML-Poly averages those four.

A late label is learned with the votes and answers that were given for its row.
"""

import numpy as np

from learners.committee.voters import possible_voters, voters_of
from learners.declaration import Cost, GpuPath, Learner
from learners.families import OWN_BYTES, SHARED_BYTES, SHARED_TIME, Family
from learners.panel import gpu_path, panel_families
from learners.params import Param, Setting
from learners.schema import Schema

_BUFFER_BYTES = 2.0**25


def _cost(setting: Setting, schema: Schema) -> Cost:
    """The cost of the blend, and as the shared part that of the voters' banks."""
    voters = voters_of(setting, schema)
    classes = schema.outputs
    families = panel_families(voters, schema)
    return Cost(
        own=len(voters) * (20 + 2 * classes) * (6 if setting.get("blend") == "layered" else 1),
        shared=10.0 * len(voters) * classes + float(sum(family.cost for family in families)),
        own_bytes=16 * len(voters) * (classes + 2),
        shared_bytes=_BUFFER_BYTES + sum(map(_charged_bytes, families)),
    )


def _regressor_cost(setting: Setting, schema: Schema) -> Cost:
    """The same, with the two least-squares corrections."""
    cost = _cost(setting, schema)
    pairs = len(voters_of(setting, schema)) ** 2
    return cost._replace(own=cost.own + pairs, own_bytes=cost.own_bytes + 16 * pairs)


def _charged_bytes(family: Family) -> float:
    """The bytes that a committee is charged for a bank of voters: in each group, the slowest voter's shared ones.

    This can be less than `family.memory`. Results depend on it, since it limits the committees at a tree's leaves.
    """
    size = family.costs[:, OWN_BYTES].sum()
    for group in np.split(family.costs, np.flatnonzero(family.group_starts)[1:]):
        slowest = max(group, key=lambda cost: (cost[SHARED_TIME], cost[SHARED_BYTES]))
        size += slowest[SHARED_BYTES]
    return float(size)


def _gpu(setting: Setting) -> GpuPath | None:
    """A path that names the GPU banks of all voters that have one."""
    paths = [gpu_path(voter) for voter in possible_voters(setting)]
    banks = sorted({path.bank for path in paths if path})
    return GpuPath(banks[0], "committee", others=tuple(banks[1:])) if banks else None


COMMITTEE = Learner(
    name="committee",
    summary="Many settings vote, and a small model learns online whom to believe. It needs no tuning.",
    bank="learners.committee.classes:ClassCommittees",
    cost=_cost,
    params=(
        Param("voters", dict, None, "Any grid, in place of the default voters.", choices=("default",), many=True),
        Param("lagged", bool, True, "Whether some default voters see the latest labels.", when=("voters", (None,))),
        Param("blend", str, "layered", "How the votes are combined.", choices=("layered", "simple")),
        Param("step", float, 0.15, "How fast the voters' weights move.", above=0, high=100),
        Param("fade", float, 0.9999, "What each label leaves of the past gradients and mistakes.", above=0, high=1),
    ),
    sharing=lambda setting: (repr(setting.get("voters")), None),
    gpu=_gpu,
    takes_device=True,
    reads_raw=True,
    version=2,
    implied=lambda setting: [] if "voters" in setting else possible_voters(setting),
)
COMMITTEE_REGRESSOR = COMMITTEE.regressor(
    without=("blend", "step"), bank="learners.committee.numbers:NumberCommittees", cost=_regressor_cost, gpu=_gpu
)
