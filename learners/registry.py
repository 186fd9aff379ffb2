"""Every learner, by name."""

from learners.baselines import MAJORITY, NO_CHANGE
from learners.bayes import NAIVE_BAYES
from learners.declaration import Learner
from learners.elm import ELMS
from learners.ensembles import ADWIN_BAGGING, ARF, BAGGING, LEVERAGING_BAGGING
from learners.errors import InputError, suggest
from learners.filters import FILTERED, STACKED
from learners.knn import KNN
from learners.presets import PRESETS
from learners.rpl import RPL
from learners.sgd import SGD
from learners.trees import HT

_ALL = (
    *(NO_CHANGE, MAJORITY, RPL, NAIVE_BAYES, SGD, KNN, HT),
    *(BAGGING, ADWIN_BAGGING, LEVERAGING_BAGGING, ARF, FILTERED, STACKED),
    *PRESETS,
    *ELMS,
)
LEARNERS: dict[str, Learner] = {learner.name: learner for learner in _ALL}


def find_learner(name: object) -> Learner:
    if not isinstance(name, str) or name not in LEARNERS:
        raise InputError(f"There is no learner {name!r}. {suggest(name, LEARNERS)}")
    return LEARNERS[name]
