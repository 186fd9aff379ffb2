"""Every learner, by name."""

from learners.baselines import MAJORITY, NO_CHANGE
from learners.bayes import NAIVE_BAYES
from learners.declaration import Learner
from learners.elm import ELMS
from learners.ensembles import ADWIN_BAGGING, ARF, BAGGING, LEVERAGING_BAGGING
from learners.errors import InputError, suggest
from learners.filters import FILTERED, STACKED
from learners.knn import KNN
from learners.plugins import find_plugin, registered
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
LEARNERS: dict[str, Learner] = {learner.name: learner for learner in _ALL}


def find_learner(name: object) -> Learner:
    """A built-in learner, or else a user's."""
    if learner := (LEARNERS.get(name) if isinstance(name, str) else None) or find_plugin(name):
        return learner
    raise InputError(f"There is no learner {name!r}. {suggest(name, [*LEARNERS, *registered()])}")
