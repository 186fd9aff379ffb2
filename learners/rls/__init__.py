"""Recursive least squares.

At every row, `rls` is the exact ridge regression on the scaled rows so far. `neurons` adds random ReLUs, which makes it
an OS-ELM with direct links. Under `forgetting`, each row gives one weight in turn the penalty that it has lost, so a
constant column can neither blow it up nor stop it forgetting. Each row is scaled as the stream stood then, so a column
with a trend calls for forgetting. Time and memory grow with the square of the inputs.
"""

from learners.declaration import Cost
from learners.features import ENCODING, SCALE
from learners.params import Param, Setting
from learners.rows import RowLearner
from learners.schema import Schema


def width_of(setting: Setting, schema: Schema) -> int:
    """How many weights a setting has: for the constant, the inputs and the neurons."""
    inputs = schema.inputs if setting["encoding"] == "one-hot" else len(schema.columns)
    return 1 + inputs + setting["neurons"]


def _size(setting: Setting, schema: Schema) -> int:
    width = width_of(setting, schema)
    return 8 * width * (width + 1) + 16


def _cost(setting: Setting, schema: Schema) -> Cost:
    width = width_of(setting, schema)
    layer = 5 * schema.inputs + setting["neurons"] * (1 + 0.03 * schema.inputs)
    return Cost(60 + 10 * width + 0.3 * width**2, layer, _size(setting, schema), 400 * width)


RLS = RowLearner(
    name="rls",
    summary="Recursive least squares: at every row, the exact ridge regression on all rows so far.",
    model="learners.rls.model:Rls",
    size=_size,
    cost=_cost,
    params=(
        Param("forgetting", float, 1.0, "What each label leaves of the weight of earlier ones.", low=0.5, high=1),
        Param("ridge", float, 1.0, "The penalty on the squared weights.", low=1e-9),
        Param("neurons", int, 0, "How many random ReLU neurons stand beside the inputs.", low=0, high=10_000),
        SCALE,
        ENCODING,
    ),
    sharing=lambda setting: ("rls", (setting["scale"], setting["encoding"]), setting["neurons"]),
).regressor()
