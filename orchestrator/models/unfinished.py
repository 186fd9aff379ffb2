"""What an export takes over from its run: a kept state, and the rows whose labels have not come."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from grids.identity import setting_key
from learners.bank import Chunk, unprefixed
from learners.targets import is_labelled
from orchestrator.evaluation.clock import awaited_rows
from orchestrator.evaluation.conformal import Conformal
from orchestrator.evaluation.loop import Evaluation
from orchestrator.evaluation.scoring.intervals.tally import CONFORMAL
from orchestrator.models.encoding import Encoder, Features
from orchestrator.models.held import HeldLabel
from orchestrator.models.trained import Trained
from orchestrator.models.waiting import MOST_LAG, Waiting, WaitingRow, name_of
from orchestrator.store.checkpoints import Checkpoint
from orchestrator.store.folder import RunFolder
from orchestrator.streams.data import StreamData
from orchestrator.streams.texts import texts_at
from orchestrator.streams.times import label_times


def from_kept_state(evaluation: Evaluation, conformal: Conformal | None, results_file: str | None) -> Evaluation:
    """The evaluation of one setting at the row where its run folder has kept it, or else as it is.

    A regressor's `conformal` is restored too. Its state serves only if its run had intervals, and so has the errors.
    """
    folder = RunFolder(Path(results_file).parent) if results_file else None
    if folder is None or not folder.kept.is_dir():
        return evaluation
    key = setting_key(evaluation.bank.settings[0])
    for case in folder.read_manifest().cases:
        schedule = replace(
            evaluation.schedule, drifts=case.schedule.drifts, periods=case.schedule.periods, growing=True
        )
        if case.content_hash != evaluation.data.content_hash or case.schedule != schedule:
            continue
        for path, checkpoint in folder.read_kept({case.key}):
            if key not in checkpoint.keys:
                continue
            state = Checkpoint.read(path).states[checkpoint.keys.index(key)]
            errors = unprefixed(CONFORMAL, state)
            if conformal and not errors:
                continue
            if conformal:
                conformal.set_state([errors])
            resumed = Evaluation(evaluation.bank, evaluation.data, case.schedule)
            resumed.set_state([state])
            return resumed
    return evaluation


def labels_on_their_way(evaluation: Evaluation) -> tuple[Chunk, np.ndarray]:
    """The events of the labels that were due after the last row, in their order, and the rows that they show."""
    schedule = evaluation.schedule
    data = evaluation.data
    if evaluation.timetable:
        rows = evaluation.timetable.arrivals.between(data.rows - 1, data.rows).rows
    else:
        rows = np.arange(max(data.rows - schedule.delay, 0), data.rows)
    labels = schedule.shown_labels(data.y, 0, data.rows)
    rows = rows[is_labelled(labels[rows])]
    neither = np.zeros(len(rows), bool)
    lags = schedule.first_held - 1 - rows
    x = np.asarray(data.x[rows])
    return Chunk(x, labels[rows], neither, neither, lags, data.rows, texts_at(data.texts, rows)), rows


def waiting_rows(evaluation: Evaluation, encoder: Encoder, first_row: int, on_their_way: np.ndarray) -> Waiting:
    """Those that can get feedback under their ids, in a stream with a clock. `first_row` is where it was taken up."""
    waiting = Waiting()
    data = evaluation.data
    ids = data.beside("id")
    if ids is None or not evaluation.schedule.clock:
        return waiting
    seen = evaluation.schedule.first_held
    awaited = awaited_rows(data, evaluation.schedule)
    rows = np.union1d(awaited[awaited >= first_row], on_their_way)
    rows = rows[(rows < seen) & (rows >= seen - MOST_LAG)]
    features = _features(data, encoder, rows)
    for t, (row, id) in enumerate(zip(rows.tolist(), ids.take(rows).to_pylist(), strict=True)):
        if id:
            waiting.add(name_of(id), WaitingRow(row, features.row(t)))
    return waiting


def hold_labels(trained: Trained, evaluation: Evaluation, on_their_way: np.ndarray) -> None:
    """Give a model the labels that were due after the last row, to learn once later rows have reached their times."""
    if not evaluation.schedule.clock:
        return
    data = evaluation.data
    rows = np.sort(on_their_way)
    due = label_times(data, evaluation.schedule.label_after).due
    ids = {row.number: id for id, row in trained.waiting.rows.items()}
    features = _features(data, trained.encoder, rows)
    for t, row in enumerate(rows.tolist()):
        trained.held.add(row, HeldLabel(features.row(t), data.y[row], float(due[row]), ids.get(row)))


def _features(data: StreamData, encoder: Encoder, rows: np.ndarray) -> Features:
    """Some rows of a stream, as a model would have read them."""
    return Features(encoder.unscaled(np.asarray(data.x[rows])), texts_at(data.texts, rows))
