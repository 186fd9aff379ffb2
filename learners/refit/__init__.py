"""Retrained batch models.

`refit` trains a batch estimator again from time to time, on the latest `window` labelled rows. A late label counts once
it has come. Before its first fit it predicts the majority or the mean.

`every` counts the rows between two fits, labelled or not. A fit needs a new label. `"auto"` fits when the labels have
grown by a tenth, but after at least 50 and at most 2,000. `"never"` does that until the window is full, and then keeps
the model. With `drift` it also fits when ADWIN sees its error rise, and again each time the labels since have doubled,
until they fill the window.

The default estimator is LightGBM, with 40 `trees` of 15 `leaves` at a `learning_rate` of 0.15, 63 bins that it finds in
a sample, an L2 penalty of 1, and leaves of at least 20 rows, or a twentieth of a short window. It runs on one thread,
repeats exactly, takes categories and missing values as they are, and exports as text, with no pickle. It needs the
system's OpenMP library: `libgomp1` on Debian, or `brew install libomp` on a Mac.

Another estimator gets categories one-hot (or by position, with `nominal_as = "index"`), a missing value as its column's
mean in the window, and classes as their positions among those in the window. Its model can be stored only as a pickle.

Settings in one bank keep one copy of the rows, and share every fit that they would make of the same rows with the same
estimator. Each is charged an equal part of its time. A model's state holds its window, so an exported one holds that
much of your data.
"""

from learners.declaration import Cost, Learner
from learners.params import Param, Setting
from learners.schema import Schema

LIGHTGBM = "lightgbm"
_BOOSTING = ("estimator", (LIGHTGBM,))
# With every = "auto", it fits when the labels have grown by a tenth, within these bounds.
FEWEST_LABELS = 50
MOST_LABELS = 2000


def estimator_key(setting: Setting) -> str:
    """What settings must agree on to make the same fit of the same rows."""
    return repr([setting.get(name) for name in ("estimator", "trees", "leaves", "learning_rate")])


def _cost(setting: Setting, schema: Schema) -> Cost:
    rows = min(setting["window"], schema.weight)
    every = setting["every"] if isinstance(setting["every"], int) else min(max(rows / 20, FEWEST_LABELS), MOST_LABELS)
    trees = setting.get("trees", 100) * (schema.outputs if schema.outputs > 2 else 1)
    columns = len(schema.columns)
    fit = trees * (rows * (40 + 2 * columns) + 1000 * setting.get("leaves", 31) * (10 + columns))
    return Cost(30 * trees + fit / every, 0, 3000 * trees, 30 * rows * (columns + schema.outputs))


REFIT = Learner(
    name="refit",
    summary="A batch estimator, by default boosted trees, trained again on the latest rows from time to time.",
    bank="learners.refit.bank:RefitBank",
    cost=_cost,
    params=(
        Param("estimator", dict, LIGHTGBM, "Any estimator with fit and predict.", choices=(LIGHTGBM,)),
        Param("window", int, 20_000, "How many of the latest labelled rows it is trained on.", low=2, high=10_000_000),
        Param(
            "every",
            int,
            "auto",
            "The rows between two fits. 'auto' is a tenth of the labels so far, from 50 to 2,000; 'never' is the same "
            "until the window is full.",
            choices=("auto", "never"),
            low=1,
        ),
        Param("drift", bool, False, "Whether it also fits when ADWIN sees its error rise."),
        Param("delta", float, 0.002, "ADWIN's confidence.", above=0, below=1, when=("drift", (True,))),
        Param("trees", int, 40, "The rounds of boosting.", low=1, high=100_000, when=_BOOSTING),
        Param("leaves", int, 15, "The most leaves of a tree.", low=2, high=100_000, when=_BOOSTING),
        Param("learning_rate", float, 0.15, "The share of each tree that is added.", above=0, high=1, when=_BOOSTING),
    ),
    sharing=lambda setting: (None, None, estimator_key(setting), setting["window"]),
    takes_batch=True,
)
REFIT_REGRESSOR = REFIT.regressor()
