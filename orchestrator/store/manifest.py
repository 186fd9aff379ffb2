"""The record of which cells a run consists of. With the parts, it is all that the results are built from."""

import gzip
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from cluster.files import read_bytes
from grids.identity import digest, to_json
from learners.schema import CLASSIFICATION
from learners.tasks import Task, find_task
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring import SCORERS
from orchestrator.evaluation.scoring.scorer import ExtraScorers, usual_positive
from orchestrator.store.archive import extra_scorers_in
from orchestrator.store.migrations import MANIFEST

# As with parameters, a later option of the schedule is no part of a key while it is at its default.
_ALWAYS_HASHED = ("rows", "seed", "labelled", "delay", "holdout", "periods", "drifts")


@dataclass(frozen=True)
class Case:
    """One stream under one seed. A cell is a case and a setting."""

    stream: str
    key: str  # a hash of the content and the schedule
    content_hash: str
    schedule: Schedule
    grown_from: Sequence[str] = ()  # the cases of earlier sweeps that hold its first rows, and whose states it can use
    # Of a growing stream with labels by the clock, whose state is kept before the first label that may be filled in:
    settled_rows: int = 0
    settled_hash: str = ""

    @property
    def kept_rows(self) -> int:
        """After how many rows its state is kept, if it grows."""
        return self.settled_rows if self.schedule.clock else self.schedule.rows


def case_key(content_hash: str, schedule: Schedule) -> str:
    defaults = {field.name: field.default for field in fields(schedule)}
    hashed = {n: value for n, value in asdict(schedule).items() if n in _ALWAYS_HASHED or value != defaults[n]}
    return digest(to_json([content_hash, hashed]))


@dataclass(frozen=True)
class Manifest:
    sweep: dict[str, Any]  # as the tables of a sweep file
    streams: dict[
        str, dict[str, Any]
    ]  # rows, features and classes; any task, positive, times, notices, or growing columns
    cases: list[Case]  # stream by stream, and within each seed by seed
    settings: list[str]  # as JSON
    keys: list[str]  # of the settings
    learner_versions: list[str]  # of the settings, as `version_of` gave them
    baselines: dict[str, str]  # the keys of the baseline settings, by learner
    versions: dict[str, str]  # of the packages
    # Each path of its streams as seen from the run folder. None in a folder of a release that did not keep its sweep.
    relative_paths: dict[str, str] | None = None
    code: str = ""  # the name of the folder under code/ that holds the user's own learners
    names: dict[str, str] = field(default_factory=dict)  # of the settings that named grids hold, by their JSON
    metric: str = ""  # by which the run ranks, if it has chosen one

    @property
    def periods(self) -> int:
        """Of the stream that has most."""
        return self.sweep["evaluation"]["periods"] or max(case.schedule.periods for case in self.cases)

    @property
    def period_rows(self) -> int | None:
        return self.sweep["evaluation"].get("period_rows")

    @property
    def spacing(self) -> str:
        """How streams are cut into periods, as a sweep file says it."""
        return f"period_rows = {self.period_rows}" if self.period_rows else f"periods = {self.periods}"

    @property
    def task(self) -> Task:
        """The one task of its streams."""
        return find_task(next(iter(self.streams.values())).get("task", CLASSIFICATION))

    @property
    def extra_scorers(self) -> ExtraScorers:
        """The optional scorers that the sweep asks for."""
        return extra_scorers_in(self.sweep["evaluation"])

    @property
    def scorers(self) -> tuple[str, ...]:
        return (*self.task.scorers, *self.extra_scorers)

    def positive_of(self, stream: str) -> int | None:
        """The position of a stream's positive class. Where a manifest names none, that is the second of two."""
        shape = self.streams[stream]
        return shape.get("positive", usual_positive(len(shape["classes"])))

    def extra_scorers_of(self, case: str) -> ExtraScorers:
        """The optional scorers as they run on a case, whose positive class may be a part of their value."""
        stream = self.stream_of(case)
        if stream is None or self.positive_of(stream) == usual_positive(len(self.streams[stream]["classes"])):
            return self.extra_scorers
        positive = self.positive_of(stream)
        return {name: SCORERS[name].option_for(value, positive) for name, value in self.extra_scorers.items()}

    def is_served_by(self, extra_scorers: ExtraScorers, case: str) -> bool:
        """Whether a case's part or checkpoint with these optional scorers has all that the sweep asks for."""
        return self.extra_scorers_of(case).items() <= extra_scorers.items()

    def stream_of(self, case: str) -> str | None:
        """The name of the stream that has this case, or has grown from it."""
        return self._streams_by_case.get(case)

    @cached_property
    def _streams_by_case(self) -> dict[str, str]:
        return {key: case.stream for case in self.cases for key in (*case.grown_from, case.key)}

    def to_bytes(self) -> bytes:
        return self._bytes

    @cached_property
    def _bytes(self) -> bytes:
        """Kept, since a million settings take seconds."""
        content = {field.name: getattr(self, field.name) for field in fields(self)}
        content |= {"cases": [asdict(case) for case in self.cases], "format_version": MANIFEST.version}
        return gzip.compress(json.dumps(content).encode(), compresslevel=1, mtime=0)

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        content = json.loads(gzip.decompress(read_bytes(path)))
        content = MANIFEST.upgrade(content, content.pop("format_version"), path)
        content["cases"] = [Case(**case | {"schedule": Schedule(**case["schedule"])}) for case in content["cases"]]
        return cls(**content)
