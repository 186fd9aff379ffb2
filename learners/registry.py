"""Every learner, by name."""

from learners.baselines import MAJORITY, NO_CHANGE
from learners.bayes import NAIVE_BAYES
from learners.declaration import LEARNERS, Learner
from learners.elm import ELMS
from learners.ensembles import ADWIN_BAGGING, ARF, BAGGING, LEVERAGING_BAGGING
from learners.errors import InputError, suggest
from learners.filters import FILTERED, STACKED
from learners.knn import KNN
from learners.plugins import KNOWN, load_plugin, registered
from learners.presets import PRESETS
from learners.rpl import RPL, RPL_ADAPTIVE
from learners.sgd import SGD
from learners.trees import HT

_ALL = (
    *(NO_CHANGE, MAJORITY, RPL, RPL_ADAPTIVE, NAIVE_BAYES, SGD, KNN, HT),
    *(BAGGING, ADWIN_BAGGING, LEVERAGING_BAGGING, ARF, FILTERED, STACKED),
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
    if learner := (LEARNERS.get(given) if isinstance(given, str) else None) or load_plugin(given):
        return learner
    raise InputError(f"There is no learner {given!r}. {suggest(given, [*LEARNERS, *registered()])}")
