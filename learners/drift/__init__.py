"""Drift detectors.

**`drift-reset`** feeds its base's errors to a `detector`: `ddm`, `eddm`, `page-hinkley`, `hddm-a` or `adwin`. During a
warning a spare copy learns too, and on a drift it takes over. `page-hinkley` and `adwin` never warn, so they start from
nothing. `adwin` takes only a rise of the error for a drift. The alarms give detection delays and false alarms.

For numbers the detectors are `adwin`, `page-hinkley` and `hddm-a`. Here and in the ensembles, they see the absolute
error in units of three deviations of the target.
"""

from dataclasses import replace

from learners.declaration import Cost
from learners.params import Param, Setting
from learners.rows import RowLearner, row_learner, whole_cost
from learners.schema import Schema

DETECTORS = ("ddm", "eddm", "page-hinkley", "hddm-a", "adwin")


def _cost(setting: Setting, schema: Schema) -> Cost:
    time, size = whole_cost(setting["base"], schema)
    return Cost(1.2 * time + 50, 0, 2 * size + 4300)


def _detector_param(detector: str, name: str, default: float, meaning: str, below: float | None = None) -> Param:
    return Param(name, float, default, meaning, above=0, below=below, when=("detector", (detector,)))


DRIFT_RESET = RowLearner(
    name="drift-reset",
    summary="A detector watches a learner's errors. On a drift, a copy that has learned since the warning takes over.",
    model="learners.drift.model:DriftReset",
    size=lambda setting, schema: 2 * row_learner(setting["base"]).size(setting["base"], schema) + 4300,
    cost=_cost,
    params=(
        Param("base", dict, {"learner": "naive-bayes"}, "The learner that is watched."),
        Param("detector", str, "ddm", "What watches it.", choices=DETECTORS),
        _detector_param("ddm", "warning_level", 2.0, "Deviations above the lowest error that give a warning."),
        _detector_param("ddm", "drift_level", 3.0, "Deviations above the lowest error that mean a drift."),
        _detector_param("page-hinkley", "threshold", 50.0, "The summed excess of errors that means a drift."),
        _detector_param(
            "hddm-a", "warning_confidence", 0.005, "The chance of a false warning that is accepted.", below=1
        ),
        _detector_param("hddm-a", "drift_confidence", 0.001, "The chance of a false drift that is accepted.", below=1),
        _detector_param("adwin", "delta", 0.002, "ADWIN's confidence.", below=1),
    ),
    sharing=lambda setting: ("drift-reset", repr(setting)),
    copies=lambda setting: 2,
    alarms=True,
    replicates=True,
)
DRIFT_RESET_REGRESSOR = DRIFT_RESET.regressor(
    without=("warning_level", "drift_level"),
    model="learners.drift.regression:RegressionDriftReset",
    params=(
        replace(DRIFT_RESET.params[0], default={"learner": "ht"}),
        replace(DRIFT_RESET.params[1], default="adwin", choices=DETECTORS[2:]),  # the others count mistakes
        *DRIFT_RESET.params[2:],
    ),
)
