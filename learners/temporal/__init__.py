"""Lagged labels and changes.

**`temporal`** (Žliobaitė and others, 2015) puts the latest revealed `labels` before the row as nominal columns, and
with `differences` each numeric column's change since the last row behind it. A late label is learned with the inputs
that its row had when it was predicted. Inside an ensemble, all copies share the stream's history. `trends` adds each
number's distance to its faded means.

For numbers, `lags = [24, 168]` adds the labels of the rows so far back, each missing if it is hidden or has not come
yet. With `change`, the base predicts the change since the latest label, which suits a target that wanders.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache

from learners.declaration import Cost, GpuPath
from learners.params import Param, Setting
from learners.rows import RowLearner, declared, row_learner
from learners.schema import Column, Schema


def wide_schema(setting: Setting, schema: Schema) -> Schema:
    """The schema of the rows that the base learner sees."""
    return _widened(schema, setting["labels"], lags_of(setting), setting["differences"], trends_of(setting))


def lags_of(setting: Setting) -> tuple[int, ...]:
    return tuple(setting.get("lags", ()))


def trends_of(setting: Setting) -> tuple[int, ...]:
    return tuple(setting.get("trends", ()))


@lru_cache(64)
def _widened(schema: Schema, labels: int, lags: tuple[int, ...], differences: bool, trends: tuple[int, ...]) -> Schema:
    """A schema with the added columns. Labels go in front, as in MOA: the tree breaks ties by a column's place."""
    categories = schema.target.categories
    before = [Column(f"label {lag} before", categories) for lag in range(labels, 0, -1)]
    before += [Column(f"label at lag {lag}", categories) for lag in lags]
    numeric = [column for column in schema.columns if not (column.categories or column.kind)]
    after = [Column(f"change in {column.name}") for column in numeric] if differences else []
    after += [Column(f"{column.name} less its mean over {span}") for span in trends for column in numeric]
    return replace(schema, columns=(*before, *schema.columns, *after))


def _sharing(setting: Setting) -> tuple[Hashable, ...]:
    base = declared(setting["base"])
    keys = base.sharing(setting["base"])
    added = setting["labels"], lags_of(setting), setting["differences"], trends_of(setting), setting.get("change")
    return ("temporal", *added, base.bank_key(setting["base"], keys)), *keys[1:]


def _cost(setting: Setting, schema: Schema) -> Cost:
    cost = declared(setting["base"]).cost_on(setting["base"], wide_schema(setting, schema))
    return cost._replace(shared=cost.shared + 30 + 4 * len(schema.columns))


def _gpu(setting: Setting) -> GpuPath | None:
    path = declared(setting["base"]).gpu(setting["base"])
    return None if path is None else path._replace(key=("temporal", path.key))


TEMPORAL = RowLearner(
    name="temporal",
    summary="Any learner, with the latest revealed labels as further inputs.",
    bank="learners.temporal.bank:TemporalBank",
    model="learners.temporal.model:Temporal",
    size=lambda setting, schema: row_learner(setting["base"]).size(setting["base"], wide_schema(setting, schema)),
    cost=_cost,
    params=(
        Param("base", dict, {"learner": "ht"}, "The learner that sees the wider rows."),
        Param("labels", int, 1, "How many of the latest revealed labels become inputs.", low=0, high=1000),
        Param(
            "lags",
            int,
            None,
            "The labels of the rows so many back are inputs too, such as [24, 168] for hours. A hidden one is missing.",
            low=1,
            high=100_000,
            many=True,
        ),
        Param("differences", bool, False, "Whether each numeric column's change since the last row does too."),
        Param(
            "trends",
            int,
            None,
            "So does each numeric column's distance to its faded mean over about so many rows, such as [10, 100].",
            low=2,
            many=True,
        ),
    ),
    sharing=_sharing,
    voters=lambda setting: row_learner(setting["base"]).voters(setting["base"]),
    gpu=_gpu,
    voter_family=lambda setting: f"lagged {setting['base']['learner']}",
    takes_device=True,
    follows_stream=True,
    reads_raw=True,
)
TEMPORAL_REGRESSOR = TEMPORAL.regressor(
    params=(
        *TEMPORAL.params,
        Param("change", bool, False, "Whether the base predicts the change since the latest revealed label."),
    ),
    gpu=_gpu,
).preset("temporal", TEMPORAL.summary, base={"learner": "rls"}, labels=3)
