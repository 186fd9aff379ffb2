"""Every learner, by name."""

from learners.baselines import MAJORITY, NO_CHANGE
from learners.bayes import NAIVE_BAYES
from learners.committee import COMMITTEE
from learners.declaration import LEARNERS, Learner
from learners.drift import DRIFT_RESET
from learners.elm import ELMS
from learners.ensembles import ADWIN_BAGGING, ARF, BAGGING, LEVERAGING_BAGGING, OOB, ROSE, SRP, UOB
from learners.errors import InputError, suggest
from learners.filters import FILTERED, STACKED
from learners.knn import KNN, SAM_KNN
from learners.plugins import KNOWN, load_plugin, registered
from learners.presets import PRESETS
from learners.rpl import RPL, RPL_ADAPTIVE
from learners.sgd import SGD
from learners.temporal import TEMPORAL
from learners.trees import EFDT, HAT, HT

_ALL = (
    COMMITTEE,
    *(NO_CHANGE, MAJORITY, RPL, RPL_ADAPTIVE, NAIVE_BAYES, SGD, KNN, SAM_KNN, HT, HAT, EFDT),
    *(BAGGING, ADWIN_BAGGING, LEVERAGING_BAGGING, ARF, SRP, OOB, UOB, ROSE),
    *(DRIFT_RESET, TEMPORAL, FILTERED, STACKED),
    *PRESETS,
    *ELMS,
)
LEARNERS.update({learner.name: learner for learner in _ALL})


def find_learner(name: str) -> Learner:
    """The learner that a setting names: a built-in one, or else a user's."""
    return LEARNERS.get(name) or KNOWN.get(name) or load_learner(name)


def load_learner(given: object) -> Learner:
    """The learner that a user asks for, by its name or its class. A user's class is looked up afresh."""
    if isinstance(given, Learner):
        return given
    learner = (LEARNERS.get(given) if isinstance(given, str) else None) or load_plugin(given)
    if learner:
        return learner
    raise InputError(f"There is no learner {given!r}. {suggest(given, [*LEARNERS, *registered()])}")
