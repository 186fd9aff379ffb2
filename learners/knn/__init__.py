"""Nearest neighbours.

**`knn`** keeps the latest `window` labelled rows. Numbers are scaled by their range in the window, categories differ by
0 or 1, and a missing value is as far away as it can be. All that tie with the k-th nearest vote. Row weights are
ignored. For numbers it predicts the neighbours' mean label.

**`step-knn`** is ours. It measures each number in its usual step between consecutive labelled rows: the square of the
mean square root of about the last 1,000 steps. So columns that move slowly along the stream, such as a place or a
sensor's baseline, weigh most. Another category or a missing value counts as one step, and a column that has never
changed counts for nothing. On rows in random order, this comes down to scaling by each column's spread.

**`sam-knn`** (Losing, Hammer and Wersing, 2016) keeps a short-term memory, cut to the length that predicts best, and a
long-term one, cleaned of what contradicts the present and halved by k-means when full. Of the two and their union, the
one with the best recent record answers. As in MOA, **distances between numbers are on raw values**, so scale columns of
different units first. Unlike in MOA, any two categories are equally far apart: by the numeric columns' pooled running
deviation, or by 1 without one. A missing number is the running mean, and a missing category is one of its own. A centre
of k-means takes its rows' commonest category. k-means follows the seed, where MOA's follows the clock.
"""

from dataclasses import replace

from learners.declaration import Cost, GpuPath
from learners.params import Param, Setting
from learners.rows import RowLearner
from learners.schema import Schema


def _size(setting: Setting, schema: Schema) -> int:
    return setting["window"] * (8 * len(schema.columns) + 4) + 40 * len(schema.columns)


def _cost(setting: Setting, schema: Schema) -> Cost:
    search = setting["window"] * (1 + 0.15 * len(schema.columns)) + 15 * min(setting["k"], setting["window"])
    return Cost(10 + 2 * len(schema.classes), 200 + search, 100, _size(setting, schema))


KNN = RowLearner(
    name="knn",
    summary="The vote of the nearest rows among the latest labelled ones.",
    model="learners.knn.model:Knn",
    size=_size,
    cost=_cost,
    params=(
        Param("k", int, 10, "How many neighbours vote. All that tie with the last one vote too.", low=1),
        Param("window", int, 1000, "How many labelled rows are kept.", low=1, high=10_000_000),
    ),
    sharing=lambda setting: ("knn", setting["window"], setting["k"]),
    gpu=lambda setting: GpuPath("learners.knn.gpu:GpuKnnBank", cores=20, latency=200),
    cuda=True,
)
KNN_REGRESSOR = KNN.regressor(
    summary="The mean label of the nearest rows among the latest labelled ones.",
    model="learners.knn.model:KnnRegressor",
    gpu=lambda setting: GpuPath("learners.knn.gpu:GpuKnnRegressorBank", cores=20, latency=200),
)
STEP_KNN = replace(
    KNN,
    name="step-knn",
    summary="kNN that measures each number in its usual step from one row to the next.",
    model="learners.knn.steps:StepKnn",
    sharing=lambda setting: ("step-knn", setting["window"], setting["k"]),
    gpu=lambda setting: None,
    cuda=False,
)


def _sam_size(setting: Setting, schema: Schema) -> int:
    rows = setting["limit"] + len(schema.classes) + 2
    return rows * (16 * len(schema.columns) + rows // 8 + 64)


SAM_KNN = RowLearner(
    name="sam-knn",
    summary="kNN with a self-adjusting memory: a short-term one of the present, and a long-term one of the past.",
    model="learners.knn.sam:SamKnn",
    size=_sam_size,
    cost=lambda setting, schema: Cost(
        500 + setting["limit"] * (1 + 0.2 * len(schema.columns)), 0, 2 * _sam_size(setting, schema)
    ),
    params=(
        Param("k", int, 5, "How many neighbours vote, each by its inverse distance.", low=1, high=1000),
        Param("limit", int, 5000, "The most rows in both memories together.", low=10, high=50_000),
        Param("long_share", float, 0.4, "The share of those to which the long-term one is entitled.", low=0, high=0.9),
        Param("min_window", int, 50, "The short-term memory is not cut below this many rows.", low=2),
    ),
    sharing=lambda setting: ("sam-knn", repr(setting)),
    version=2,
)
