"""k nearest neighbours in a sliding window, as in MOA."""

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
    gpu=lambda setting: GpuPath("learners.knn.gpu:GpuKnnBank"),
    cuda=True,
)
