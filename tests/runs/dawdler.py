"""The random projection learner, slowed down without using the processor, so that tests can interrupt it."""

import os
import signal
import time
from pathlib import Path

from learners.rpl.bank import RplBank


class Dawdler(RplBank):
    """Takes a millisecond a row if DAWDLER_LOG names a file, and notes there the process and rows of each chunk."""

    def forecasts(self, chunk, probabilities=False):
        if log := os.environ.get("DAWDLER_LOG"):
            time.sleep(chunk.new.sum() / 1000)
            with open(log, "a") as file:
                file.write(f"{os.getpid()} {chunk.new.sum()}\n")
        return super().forecasts(chunk, probabilities)

    def get_state(self):
        trap = Path(os.environ.get("DAWDLER_LOG", "") + ".die-while-saving")
        if trap.exists():
            trap.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().get_state()
