"""`streamsweep.verify`: computing a sample of a run's cells again, and comparing them with its results."""

import itertools
import json
import os
import secrets
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from grids.grid import with_defaults
from learners.errors import InputError
from learners.params import Param
from learners.plugins import KNOWN
from orchestrator.results.dataset import build_dataset
from orchestrator.results.netcdf import outdated, read_folder
from orchestrator.runs.api import choose_pool
from orchestrator.runs.execution.execute import Options, Run
from orchestrator.runs.monitoring.progress import Progress, count
from orchestrator.runs.plan import Plan, package_versions
from orchestrator.runs.planning.stored import StoredSweep
from orchestrator.store.code import restore_learners
from orchestrator.store.folder import RunFolder
from orchestrator.store.manifest import Case, Manifest
from orchestrator.store.migrations import with_first_committees

CELLS = Param("cells", int, 10, "How many cells to compute again.", low=1)
SAMPLE_SEED = Param("seed", int, None, "Which sample to take.", low=0)
_ROUND_OFF = 1e-6  # relative
_UNCOMPARED = ("seconds", "model_bytes", "device", "drift_recovery")  # the last depends on all of the settings


class _Cell(NamedTuple):
    """Positions in the results."""

    stream: int
    config: int
    seed: int


@dataclass(frozen=True)
class Verification:
    """What `verify` has found. It is true if every cell of the sample agrees with the results.

    `table` has a row for each cell, with its `stored` and `computed` score, and the variables that `differ`.
    """

    table: pd.DataFrame
    metric: str
    seed: int
    notes: list[str]

    def __bool__(self) -> bool:
        return not self.table["differ"].any()

    def __repr__(self) -> str:
        differing = sum(map(bool, self.table["differ"]))
        sample = f"a sample of {count(len(self.table), 'cell')}"
        verdict = f"Not verified: {differing} of {sample} came out differently" if differing else f"Verified: {sample}"
        shown = self.table.rename(columns={"stored": f"stored {self.metric}"})
        shown["differ"] = [_some(names) for names in shown["differ"]]
        table = shown.drop(columns=[] if differing else ["differ"]).to_string(index=False)
        return "\n".join([f"{verdict}, drawn with the seed {self.seed}.", "", table, *self.notes])


def verify(
    folder: str | os.PathLike[str],
    *,
    cells: int = CELLS.default,
    seed: int | None = None,
    data: Mapping[str, Any] | None = None,
    trust: bool = False,
    workers: int | None = None,
    progress: bool = True,
) -> Verification:
    """Compute a sample of a run's finished cells again on the CPU, and compare all their scores with the stored ones.

    Args:
        folder: The run folder, in which nothing changes.
        cells: The size of the sample, which is spread over the learners and streams.
        seed: Which sample to take; by default another each time.
        data: By their names, the rows of streams that came from memory, or whose files are elsewhere.
        trust: Run the code of the user's own learners that the folder holds. Give it only if you trust its author.
        workers: As for `run`, and so is `progress`.

    >>> bool(verify("runs/first", workers=0, progress=False))
    True
    """
    size = CELLS.check(cells, "verify")
    seed = secrets.randbelow(10**6) if seed is None else SAMPLE_SEED.check(seed, "verify")
    pool = choose_pool(workers)
    stored = StoredSweep(RunFolder(folder, read_only=True), {} if data is None else data)
    manifest = stored.manifest
    results = read_folder(stored.folder, detail=True)
    notes: list[str] = []
    sample = _sample(results, _streams_at_hand(stored, notes.append), size, seed)
    if not sample:
        raise InputError(f"{folder} has no finished cell to verify. Carry on with `streamsweep run {folder}`.")
    configs = sorted({cell.config for cell in sample})
    narrowed = _narrowed(manifest, configs)
    settings = [
        with_first_committees(with_defaults(json.loads(text)), version)[0]
        for text, version in zip(narrowed.settings, narrowed.learner_versions, strict=True)
    ]
    has_code = stored.check_trust([*manifest.sweep["grid"], *settings], trust)
    cases = {cell: _case_of(manifest, cell) for cell in sample}
    rows = {case.key: stored.rows_of(case) for case in cases.values()}
    wanted = {key: np.zeros(len(configs), bool) for key in rows}
    for cell, case in cases.items():
        wanted[case.key][configs.index(cell.config)] = True
    Progress(progress).say(f"Computing {count(len(sample), 'cell')} again.")
    with (
        tempfile.TemporaryDirectory(prefix="streamsweep-") as path,
        _copied_learners(stored.code, Path(path, "code")) if has_code else nullcontext(),
    ):
        scratch = RunFolder(Path(path, "run"))
        plan = Plan(replace(narrowed, cases=[case for case in manifest.cases if case.key in rows]), settings, rows)
        run = Run(plan, scratch, pool, Progress(False), Options("cpu"))
        run.work(run.begin(), wanted)
        computed = build_dataset(narrowed, scratch.read_parts(rows))
    metric = manifest.task.metric
    pairs = [(_at(results, cell), _at(computed, cell._replace(config=configs.index(cell.config)))) for cell in sample]
    table = pd.DataFrame([_compared(old, new, metric) for old, new in pairs])
    notes += _possible_causes([pair for pair, differ in zip(pairs, table["differ"], strict=True) if differ], manifest)
    return Verification(table, metric, seed, notes)


def _streams_at_hand(stored: StoredSweep, note: Callable[[str], None]) -> list[int]:
    """The positions of the streams whose data is found. There must be one."""
    found = []
    errors = []
    for position, name in enumerate(stored.manifest.streams):
        try:
            stored.stream(name)
            found.append(position)
        except InputError as error:
            if name in stored.data:
                raise
            errors.append(error)
            note(f"Left out: {error}")
    if not found:
        raise errors[0]
    return found


def _sample(results: xr.Dataset, streams: list[int], size: int, seed: int) -> list[_Cell]:
    """Finished cells at random. The learners take turns, and so do each learner's streams."""
    random = np.random.default_rng(seed)
    finished = results["status"].isin(["ok", "diverged"]).transpose(*_Cell._fields).values
    learners = np.array([json.loads(text)["learner"] for text in results["setting"].values])
    by_learner = defaultdict(list)
    for learner in random.permutation(np.unique(learners)):
        configs = np.flatnonzero(learners == learner)
        for stream in random.permutation(streams).tolist():
            drawn = random.permutation(np.argwhere(finished[stream, configs]))[:size]
            by_learner[learner].append([_Cell(stream, int(configs[i]), int(j)) for i, j in drawn])
    return sorted(_in_turn([_in_turn(lists) for lists in by_learner.values()])[:size])


def _in_turn(lists: list[list[_Cell]]) -> list[_Cell]:
    return [cell for turn in itertools.zip_longest(*lists) for cell in turn if cell]


def _narrowed(manifest: Manifest, configs: list[int]) -> Manifest:
    """The manifest with only some settings, each of which runs to the end."""
    kept = {name: [getattr(manifest, name)[i] for i in configs] for name in ("settings", "keys", "learner_versions")}
    return replace(manifest, sweep=manifest.sweep | {"halving": False}, **kept)  # type: ignore[arg-type]


def _case_of(manifest: Manifest, cell: _Cell) -> Case:
    return manifest.cases[cell.stream * len(manifest.sweep["seeds"]) + cell.seed]


@contextmanager
def _copied_learners(code: Path, copy: Path) -> Iterator[None]:
    """Load a folder's learners from a copy, where they may leave their caches, and forget them afterwards."""
    known = dict(KNOWN)
    try:
        if code.is_dir():
            shutil.copytree(code, copy, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile)
        restore_learners(copy if code.is_dir() else code)
        yield
    finally:
        KNOWN.clear()
        KNOWN.update(known)
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(copy)):
                del sys.modules[name]


def _at(results: xr.Dataset, cell: _Cell) -> xr.Dataset:
    return results.isel(cell._asdict())


def _compared(stored: xr.Dataset, computed: xr.Dataset, metric: str) -> dict[str, Any]:
    """A row of the table, from one cell of each of the results."""
    names = [str(name) for name in computed.data_vars if name in stored and name not in _UNCOMPARED]
    of_the_cell = [name for name in names if "cause" not in computed[name].dims and name != "options"]
    return {
        "stream": stored["stream"].item(),
        "config": stored["config"].item(),
        "learner": json.loads(stored["setting"].item())["learner"],
        "seed": stored["seed"].item(),
        "stored": stored[metric].item(),
        "computed": computed[metric].item(),
        "differ": [name for name in of_the_cell if not _agree(stored[name].values, computed[name].values)],
    }


def _agree(stored: np.ndarray, computed: np.ndarray) -> bool:
    if stored.shape != computed.shape:
        return False
    if computed.dtype.kind == "f":
        return np.allclose(stored, computed, rtol=_ROUND_OFF, atol=0, equal_nan=True)
    return stored.tolist() == computed.tolist()


def _possible_causes(differing: list[tuple[xr.Dataset, xr.Dataset]], manifest: Manifest) -> list[str]:
    """What may explain why these stored and computed cells differ."""
    causes = []
    for stored, computed in differing:
        if computed["error"].item():
            causes.append(f"A cell failed here: {computed['error'].item()}")
        if stored["device"].item() != "cpu":
            causes.append("The run used a GPU, where some learners round differently.")
        causes.append(outdated(stored) or "")
    versions = package_versions()
    changed = [f"{name} {then}" for name, then in manifest.versions.items() if versions.get(name) != then]
    if differing and changed:
        causes.append(f"The run had other versions: {', '.join(changed)}.")
    return [cause for cause in dict.fromkeys(causes) if cause]


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more"
