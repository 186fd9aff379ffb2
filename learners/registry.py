"""Every learner, by name.

To add a row learner:

1. Declare a `RowLearner` in the `__init__.py` of a package under `learners/`: its `params`, its `model`, its `size` and
   `cost`, and what its settings share. Say `alarms=True` if it reports drift. Import no kernel there.
2. Write its `RowModel`. Annotate the attributes that compiled code reads, and make each array that an instance learns
   into with `self.pool(...)`. All zeros must mean that it knows nothing. Put any models inside it in `self.inner`.
3. Give it `vote`, `learn` and `state_arrays`. It inherits `prepare`, `reset` and `copy`. These methods cannot allocate,
   so make their scratch arrays in `__init__`. `learners/bayes/model.py` is the shortest example. A model whose `learn`
   needs its own latest vote derives from `MemoModel`.
4. Name it here, and give `test_contract.py` a few of its settings: in `tests/learners`, or for a regressor in
   `tests/regression`.
5. Write a plain NumPy version in `tests/plain/`, with a case in `test_oracles.py` there that fails without the feature
   that defines the learner. Then write the reference page again.

It then nests in the others, checkpoints and exports with no further code.
"""

from learners.adagrad import ADAGRAD, ADAGRAD_REGRESSOR
from learners.baselines import MAJORITY, MEAN, NO_CHANGE, NO_CHANGE_REGRESSOR
from learners.bayes import NAIVE_BAYES
from learners.calibrated import CALIBRATED
from learners.chained import CHAINED
from learners.committee import COMMITTEE, COMMITTEE_REGRESSOR
from learners.declaration import LEARNERS, REGRESSORS, Learner, built_in
from learners.drift import DRIFT_RESET, DRIFT_RESET_REGRESSOR
from learners.elm import ELM_REGRESSORS, ELMS
from learners.encoded import ENCODED, ENCODED_REGRESSOR
from learners.ensembles import ADWIN_BAGGING, ARF, ARTE, BAGGING, LEVERAGING_BAGGING, OOB, ROSE, SRP, UOB
from learners.ensembles.regression import ENSEMBLE_REGRESSORS, SGBT
from learners.errors import InputError, suggest
from learners.filters import FILTERED, FILTERED_REGRESSOR, STACKED
from learners.knn import KNN, KNN_REGRESSOR, SAM_KNN, STEP_KNN
from learners.params import Setting
from learners.plugins import KNOWN, load_plugin, registered
from learners.presets import FILTERED_PRESETS, PRESETS
from learners.refit import REFIT, REFIT_REGRESSOR
from learners.rls import RLS
from learners.rpl import RPL, RPL_ADAPTIVE, RPL_REGRESSOR
from learners.sgd import SGD, SGD_REGRESSOR
from learners.temporal import TEMPORAL, TEMPORAL_REGRESSOR
from learners.trees import EFDT, HAT, HT
from learners.trees.regression import FIMT_DD, HT_REGRESSOR

_CLASSIFIERS = (
    COMMITTEE,
    *(NO_CHANGE, MAJORITY, RPL, RPL_ADAPTIVE, NAIVE_BAYES, SGD, ADAGRAD, KNN, STEP_KNN, SAM_KNN, HT, HAT, EFDT),
    *(BAGGING, ADWIN_BAGGING, LEVERAGING_BAGGING, ARF, SRP, ARTE, SGBT, OOB, UOB, ROSE),
    *(REFIT, CALIBRATED, DRIFT_RESET, ENCODED, TEMPORAL, FILTERED, STACKED),
    *PRESETS,
    *ELMS,
)
_REGRESSORS = (
    COMMITTEE_REGRESSOR,
    NO_CHANGE_REGRESSOR,
    MEAN,
    *(RLS, RPL_REGRESSOR, SGD_REGRESSOR, ADAGRAD_REGRESSOR, KNN_REGRESSOR),
    *(HT_REGRESSOR, FIMT_DD, DRIFT_RESET_REGRESSOR),
    *ENSEMBLE_REGRESSORS,
    *(REFIT_REGRESSOR, ENCODED_REGRESSOR, TEMPORAL_REGRESSOR, CHAINED, FILTERED_REGRESSOR, *FILTERED_PRESETS),
    *ELM_REGRESSORS,
)
REGRESSORS.update({learner.name: learner for learner in _REGRESSORS})
for _learner in (*_CLASSIFIERS, *_REGRESSORS):
    LEARNERS.setdefault(_learner.name, _learner)


def learner_of(setting: Setting) -> Learner:
    """The learner that a setting names: a built-in one, or else a user's."""
    return built_in(setting) or KNOWN.get(setting["learner"]) or load_learner(setting["learner"])


def load_learner(given: object) -> Learner:
    """The learner that a user asks for, by its name or its class. A user's class is looked up afresh."""
    if isinstance(given, Learner):
        return given
    learner = (LEARNERS.get(given) if isinstance(given, str) else None) or load_plugin(given)
    if learner:
        return learner
    raise InputError(f"There is no learner {given!r}. {suggest(given, [*LEARNERS, *registered()])}")
