"""Timing a bank on the first rows of its stream."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cluster.pool import Context
from grids.partition import families
from orchestrator.runs.jobs.clock import timed
from orchestrator.runs.jobs.job import BankJob
from orchestrator.store.checkpoints import Checkpoint
from orchestrator.streams import StreamData


class Timing(NamedTuple):
    seconds: float  # for the whole stream
    state_bytes: float  # at its end, if it grows as it did


@dataclass(frozen=True, eq=False)
class Pilot:
    """A job that stores nothing. Its outcome is a Timing, or else the error as text."""

    job: BankJob
    seconds: float
    saved = None
    alone = True

    @property
    def gpu(self) -> bool:
        return self.job.gpu

    @property
    def folder(self) -> Path:
        return self.job.folder

    def run(self, context: Context) -> Timing | str:
        try:
            with timed(self.gpu, context) as clock:
                evaluation = self.job.evaluation(StreamData(context.folder))
                marks: list[tuple[int, float]] = []  # the first pays for loading kernels
                while not evaluation.done and (len(marks) < 2 or marks[-1][1] - marks[0][1] < self.seconds):
                    evaluation.step()
                    evaluation.backlog.wait()
                    marks.append((evaluation.row, clock.read()))
                states = evaluation.get_state()
            size = float(len(Checkpoint("", 0, "", self.job.keys, self.job.costs, states).to_bytes()))
            if not evaluation.done:
                schema = evaluation.data.schema.weighing(self.job.case.schedule.rows)
                most = sum(family.memory for family in families(self.job.settings, schema))
                size = max(size, min(most, size * schema.weight / evaluation.row))
        except Exception as error:
            return repr(error)
        # The later half is nearer to the speed of a grown model.
        row, then = marks[(len(marks) - 1) // 2]
        last, now = marks[-1]
        so_far = now - marks[0][1] if self.gpu else now  # a GPU's clock has counted its compiling
        return Timing(so_far + (self.job.case.schedule.rows - last) * (now - then) / max(last - row, 1), size)
