"""Linear models by stochastic gradient descent.

**`sgd`** has a linear unit for each class, standardises its inputs, and honours row weights. MOA's does none of this:
it sets class 0 against all others, at a rate too small to get far. To reproduce it:

```toml
learner = "sgd"
learning_rate = 0.0001
multiclass = "moa-binary"      # or "moa-multiclass", for SGDMultiClass
scale = "none"
encoding = "index"
missing = "zero"
row_weights = false
```

For numbers it is a linear unit on the target less its running mean. The step is rate × error / (1 + rate × (1 + x·x)),
which never overshoots, so no rate diverges.
"""

from learners.declaration import Cost, GpuPath
from learners.features import ENCODING, SCALE
from learners.params import Param, Setting
from learners.rows import RowLearner
from learners.schema import Schema

LOSSES = ("hinge", "log", "squared")
MULTICLASS = ("one-vs-rest", "moa-binary", "moa-multiclass")


def _size(setting: Setting, schema: Schema) -> int:
    return schema.outputs * (4 * schema.inputs + 72)


def _cost(setting: Setting, schema: Schema) -> Cost:
    units = 1 if len(schema.classes) <= 2 else len(schema.classes)
    return Cost(20 + units * (15 + 0.2 * schema.inputs), 5 * schema.inputs, _size(setting, schema), 150 * schema.inputs)


SGD = RowLearner(
    name="sgd",
    summary="A linear unit for each class, trained by stochastic gradient descent.",
    model="learners.sgd.model:Sgd",
    size=_size,
    cost=_cost,
    params=(
        Param("learning_rate", float, 0.01, "The size of a step. MOA's is 0.0001.", above=0),
        Param("l2", float, 0.0001, "At row t the weights shrink by a share of learning_rate * l2 / t.", low=0),
        Param("loss", str, "hinge", "The loss on the margin.", choices=LOSSES),
        Param(
            "multiclass",
            str,
            "one-vs-rest",
            "The highest score wins; or MOA's SGD (class 0 against the rest); or its SGDMultiClass (first positive).",
            choices=MULTICLASS,
        ),
        SCALE,
        ENCODING,
        Param("missing", str, "mean", "What a missing value counts as. MOA takes zero.", choices=("mean", "zero")),
        Param("row_weights", bool, True, "Whether an ensemble's weight scales the step. In MOA it does not."),
    ),
    sharing=lambda setting: ("sgd", (setting["scale"], setting["encoding"], setting["missing"])),
    gpu=lambda setting: GpuPath("learners.sgd.gpu:GpuSgdBank", cores=20, latency=1000),
    cuda=True,
)
SGD_REGRESSOR = SGD.regressor(
    without=("loss", "multiclass", "row_weights"),
    summary="A linear model, trained by stochastic gradient descent on the squared error.",
    model="learners.sgd.regressor:SgdRegressor",
    gpu=lambda setting: GpuPath("learners.sgd.gpu:GpuSgdRegressorBank", cores=20, latency=1000),
)
