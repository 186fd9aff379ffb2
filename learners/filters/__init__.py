"""The random layer as a filter.

These are from section 3 of Marrón, Read, Bifet and Navarro (arXiv:1511.00971), and use the layer and the scaling of
`rpl`.

**`filtered`** puts the random layer before any learner. It can stand before a tree or an ensemble, at the leaves, or
both. All copies at one place, such as the leaves of all trees of an ensemble, share one layer and its scaler, and
resetting a member leaves those alone. The same holds for the scaler of `sgd`.

**`stacked`** passes the normalised votes of each member of an `ensemble` through a random layer, and trains a `top`
learner on that. The top learns from the votes given before the ensemble learned the row.

The paper's names (`sgd-f`, `knn-f`, `ht-f`, `ht-knn`, `ht-sgd`, `ht-sgd-f`, `lb-ht`, `lb-sgd-f`) are these parts with
other defaults. They keep our scaling and our SGD.
"""

from collections.abc import Hashable
from dataclasses import replace

from learners.declaration import Cost, GpuPath
from learners.features import ACTIVATION, ENCODING, GAMMA, SCALE
from learners.params import Param, Setting
from learners.rows import RowLearner, composed_path, row_learner, sharing_of, whole_cost
from learners.schema import Schema

_LAYER = (
    Param("neurons", int, None, "The width of the random layer.", low=1, high=1_000_000),
    Param(
        "ratio", float, 10.0, "The width as a multiple of the columns.", above=0, high=10_000, when=("neurons", (None,))
    ),
    replace(ACTIVATION, default="relu"),
    GAMMA,
    Param("bias", bool, True, "Whether the neurons have biases.", when=("activation", ("sigmoid", "relu"))),
    SCALE,
)


def output_schema(setting: Setting, schema: Schema) -> Schema:
    """The schema of the layer's outputs."""
    neurons = setting.get("neurons") or max(1, round(setting["ratio"] * len(schema.columns)))
    return Schema.numeric(neurons, schema.classes)


def top_of(setting: Setting) -> Setting:
    """The filtered learner that a stacked one trains on the votes."""
    layer = {param.name: setting[param.name] for param in _LAYER if param.name in setting}
    return {"learner": "filtered", **layer, "encoding": "index", "base": setting["top"]}


def _votes_schema(setting: Setting, schema: Schema) -> Schema:
    """The schema of the members' votes, which the top of a stack reads."""
    voters = row_learner(setting["ensemble"]).voters(setting["ensemble"])
    return Schema.numeric(voters * len(schema.classes), schema.classes)


def _sharing(setting: Setting) -> tuple[Hashable, ...]:
    layer = tuple(setting.get(name) for name in ("activation", "gamma", "bias", "scale", "encoding"))
    return "filtered", layer, (setting.get("neurons"), setting.get("ratio")), *sharing_of(setting["base"])


def _cost(setting: Setting, schema: Schema) -> Cost:
    inner = output_schema(setting, schema)
    base = row_learner(setting["base"]).cost(setting["base"], inner.weighing(schema.weight))
    neurons = len(inner.columns)
    layer = 5 * schema.inputs + neurons * (1 + 0.03 * schema.inputs)
    # What the base shares is counted for each setting, as the plan cannot tell which of them have it in common.
    return Cost(base.own + base.shared, layer, base.own_bytes + base.shared_bytes, neurons * (4 * schema.inputs + 400))


def _stacked_cost(setting: Setting, schema: Schema) -> Cost:
    below = whole_cost(setting["ensemble"], schema)
    top = whole_cost(top_of(setting), _votes_schema(setting, schema))
    return Cost(below[0] + 2 * top[0], 0, below[1] + top[1])


def _gpu(setting: Setting) -> GpuPath | None:
    """A filter's GPU path. Before a learner that takes a whole chunk at once, the layer does so too."""
    base = row_learner(setting["base"])
    path = base.gpu(setting["base"]) if base.cuda else None
    return composed_path(setting) if path and path.exact else path


def _regressor_gpu(setting: Setting) -> GpuPath | None:
    """The GPU path of a filter before a regressor, if that takes a whole chunk at once."""
    base = setting["base"]
    return row_learner(base).gpu(base) if base["learner"] in ("sgd", "knn") else None


FILTERED = RowLearner(
    name="filtered",
    summary="Any learner behind a fixed random layer.",
    model="learners.filters.layer:Filter",
    size=lambda setting, schema: row_learner(setting["base"]).size(setting["base"], output_schema(setting, schema)),
    cost=_cost,
    params=(*_LAYER, ENCODING, Param("base", dict, {"learner": "sgd"}, "The learner that sees the layer's outputs.")),
    sharing=_sharing,
    voters=lambda setting: row_learner(setting["base"]).voters(setting["base"]),
    gpu=_gpu,
    cuda=True,
)
FILTERED_REGRESSOR = FILTERED.regressor(gpu=_regressor_gpu)
STACKED = RowLearner(
    name="stacked",
    summary="The votes of an ensemble's members pass through a random layer, and train a learner on top.",
    model="learners.filters.stack:Stacking",
    size=lambda setting, schema: (
        row_learner(setting["ensemble"]).size(setting["ensemble"], schema)
        + FILTERED.size(top_of(setting), _votes_schema(setting, schema))
    ),
    cost=_stacked_cost,
    params=(
        Param("ensemble", dict, {"learner": "leveraging-bagging"}, "The learner whose votes are the features."),
        Param("top", dict, {"learner": "sgd"}, "The learner that gives the answer."),
        *_LAYER,
    ),
    sharing=lambda setting: ("stacked", repr(setting["ensemble"]), *_sharing(top_of(setting))),
    cuda=True,
    cuda_replicable=False,  # instances would have to take turns at the top's scaler
)
