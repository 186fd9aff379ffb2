"""Every learner, by name."""

from learners.baselines import MAJORITY, NO_CHANGE
from learners.declaration import Learner
from learners.errors import InputError, suggest
from learners.rpl import RPL

LEARNERS = {learner.name: learner for learner in (NO_CHANGE, MAJORITY, RPL)}


def find_learner(name: object) -> Learner:
    if not isinstance(name, str) or name not in LEARNERS:
        raise InputError(f"There is no learner {name!r}. {suggest(name, LEARNERS)}")
    return LEARNERS[name]
