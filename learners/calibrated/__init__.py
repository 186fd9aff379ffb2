"""Calibration.

`calibrated` corrects any classifier's probabilities as labels come. It is a softmax over those of `base`, their logs
and the classes' log shares, with a bias for each class (after Platt, 1999), trained online on the log loss.
"""

from learners.declaration import Cost, Learner
from learners.params import Param, Setting
from learners.rows import declared
from learners.schema import Schema


def _cost(setting: Setting, schema: Schema) -> Cost:
    cost = declared(setting["base"]).cost_on(setting["base"], schema)
    return cost._replace(own=cost.own + 100 + 40 * len(schema.classes))


def _sharing(setting: Setting) -> tuple[str | None, ...]:
    base = declared(setting["base"])
    return None, repr((base.bank, base.sharing(setting["base"])[:2])), repr(setting["base"])


CALIBRATED = Learner(
    name="calibrated",
    summary="Any classifier, with its probabilities corrected online by their past errors.",
    bank="learners.calibrated.bank:CalibratedBank",
    cost=_cost,
    params=(
        Param("base", dict, {"learner": "naive-bayes"}, "The learner whose probabilities are corrected."),
        Param("step", float, 0.1, "How fast the correction moves.", above=0, high=100),
        Param("fade", float, 0.9999, "What each label leaves of the past gradients.", above=0, high=1),
    ),
    sharing=_sharing,
    voter_family=lambda setting: declared(setting["base"]).voter_family(setting["base"]),
    reads_raw=True,
)
