"""A learner that goes wrong on request. Workers import this module to register it."""

import os
import time
from dataclasses import replace

from learners.bank import Forecast
from learners.baselines import NoChange
from learners.declaration import Cost, Learner
from learners.params import Param
from learners.registry import LEARNERS
from learners.rpl import RPL


class Faulty(NoChange):
    rows = 0

    def forecasts(self, chunk, probabilities=False):
        self.rows += len(chunk)
        faults = {setting["fault"] for setting in self.settings} if self.rows > 50 else ()
        if "raise" in faults:
            raise ZeroDivisionError("as ordered")
        if "die" in faults:
            os._exit(1)
        if "dawdle" in faults:
            time.sleep(len(chunk) / 1000)
        if "sleep in a kernel" in faults:
            _sleep_in_a_kernel()
        for forecast in super().forecasts(chunk, probabilities):
            yield Forecast(forecast.events, forecast.predictions + 99 * ("nonsense" in faults), forecast.probabilities)
        chunk.x[:], chunk.y[:] = 0, 0  # which must not reach any other bank


def _sleep_in_a_kernel():
    import numba

    from learners.compiled.jit import kernel

    sleep = numba.types.ExternalFunction("sleep", numba.uint32(numba.uint32))
    with open(os.environ["KERNEL_LOG"], "a") as file:
        file.write("began\n")
    kernel(lambda: sleep(16))()


FAULTY = Learner(
    "faulty",
    "",
    f"{__name__}:Faulty",
    lambda setting, schema: Cost(1),
    (
        Param("fault", str, "none", "", choices=("none", "raise", "die", "nonsense", "dawdle", "sleep in a kernel")),
        Param("tag", int, 0, ""),
    ),
)
DAWDLER = replace(RPL, name="dawdler", bank="tests.runs.dawdler:Dawdler", gpu=lambda setting: None)


def register():
    LEARNERS.update(faulty=FAULTY, dawdler=DAWDLER)
