"""A learner that goes wrong on request. Workers import this module to register it."""

import os
import time

from learners.baselines import NoChange
from learners.declaration import Cost, Learner
from learners.params import Param
from learners.registry import LEARNERS


class Faulty(NoChange):
    rows = 0

    def advance(self, chunk):
        self.rows += len(chunk)
        faults = {setting["fault"] for setting in self.settings} if self.rows > 50 else ()
        if "raise" in faults:
            raise ZeroDivisionError("as ordered")
        if "die" in faults:
            os._exit(1)
        if "dawdle" in faults:
            time.sleep(len(chunk) / 1000)
        predictions = super().advance(chunk)
        chunk.x[:], chunk.y[:] = 0, 0  # which must not reach any other bank
        return predictions + 99 * ("nonsense" in faults)


FAULTY = Learner(
    "faulty",
    "",
    f"{__name__}:Faulty",
    lambda setting, schema: Cost(1),
    (
        Param("fault", str, "none", "", choices=("none", "raise", "die", "nonsense", "dawdle")),
        Param("tag", int, 0, ""),
    ),
)


def register():
    LEARNERS["faulty"] = FAULTY
