"""The program that compiles the kernels of the jobs on its standard input, and runs none of them."""

import pickle
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from cluster.processes import collect_garbage_rarely
from learners.compiled.rehearsal import REHEARSAL

if TYPE_CHECKING:
    from orchestrator.runs.jobs.job import BankJob

_ROWS = 2_000  # by which a learner has called all its kernels, or nearly


def rehearse(job: "BankJob") -> None:
    from orchestrator.streams import StreamData

    REHEARSAL.begin()
    evaluation = job.evaluation(StreamData(job.folder))
    while not evaluation.done and evaluation.row < _ROWS:
        evaluation.step(_ROWS)
    for tally in evaluation.tallies:
        with suppress(ValueError):  # its counts do not add up
            tally.arrays()


def main() -> None:
    collect_garbage_rarely()
    REHEARSAL.begin()
    vars(np).update(empty=np.zeros, empty_like=np.zeros_like)  # what kernels leave unwritten then passes for an answer
    for job in pickle.load(sys.stdin.buffer):
        with suppress(Exception):  # the workers compile what is left
            rehearse(job)


if __name__ == "__main__":
    main()
