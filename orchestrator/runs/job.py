"""The work that a worker is given: one bank over one case."""

import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cluster.errors import GpuError
from cluster.pool import Context
from grids.partition import families
from learners.gpu import context_works, free_bytes
from learners.params import Setting
from learners.registry import find_learner
from learners.schema import Schema
from orchestrator.runs.manifest import Case
from orchestrator.runs.parts import Part, Status
from orchestrator.streams import StreamData

GPU_SHARE = 0.7  # of the free memory that a bank may plan to use; chunks and scores need the rest


@dataclass(frozen=True, eq=False)
class BankJob:
    case: Case
    folder: Path  # of the stream's arrays
    settings: list[Setting]
    keys: list[str]
    costs: np.ndarray  # each setting's estimated seconds
    gpu: bool = False
    deaths: int = 0  # of workers that were running it

    @property
    def cost(self) -> float:
        return float(self.costs.sum())

    def halves(self) -> list["BankJob"]:
        parts = slice(len(self.keys) // 2), slice(len(self.keys) // 2, None)
        return [replace(self, settings=self.settings[p], keys=self.keys[p], costs=self.costs[p]) for p in parts]

    def run(self, context: Context) -> list[bytes]:
        """The content of its part files. Reports the share that is done, and sentences for the user."""
        return [part.to_bytes() for part in self._parts(StreamData(context.folder), context.report)]

    def _parts(self, data: StreamData, report: Callable[[Any], None]) -> Iterator[Part]:
        """A bank that raises, or finds too little memory, is halved until it runs or one setting is to blame."""
        try:
            if self._fits(data.schema):
                yield self._evaluate(data, report)
                return
        except Exception as cause:
            error = traceback.format_exc()
            if self.gpu and not context_works():
                raise GpuError(f"Its CUDA context is dead: {cause}.") from None
        if len(self.keys) == 1:
            yield Part.failure(self.case.key, self.keys, "gpu" if self.gpu else "cpu", error)
        else:
            for half in self.halves():
                yield from half._parts(data, report)

    def _fits(self, schema: Schema) -> bool:
        if not self.gpu:
            return True
        free = free_bytes()
        return (
            len(self.keys) == 1 or sum(family.memory for family in families(self.settings, schema)) < GPU_SHARE * free
        )

    def _evaluate(self, data: StreamData, report: Callable[[Any], None]) -> Part:
        from learners.compiled.watch import watch_compiler
        from orchestrator.evaluation.loop import Evaluation

        schedule = self.case.schedule
        with watch_compiler(lambda: report("Compiling kernels, which later runs will reuse.")) as compiler:
            began = time.perf_counter()
            bank = find_learner(self.settings[0]["learner"]).build(self.settings, data.schema, schedule.seed, self.gpu)
            evaluation = Evaluation(bank, data, schedule)
            while not evaluation.done:
                evaluation.step()
                report(evaluation.row / schedule.rows)
            arrays = evaluation.counts()  # which waits for a GPU to finish
            seconds = time.perf_counter() - began - compiler.seconds
        arrays["seconds"] = seconds * self.costs / self.cost
        status = np.where(bank.diverged(), Status.DIVERGED, Status.OK).astype(np.int8)
        return Part(self.case.key, self.keys, status, bank.device, arrays=arrays)
