"""How learners fare around the rows where a stream is known to change. Each figure is a mean over the drifts."""

import numpy as np

from orchestrator.evaluation.metrics import ECHO_ROWS, LOSS_ROWS, ratio
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.traces import COUNT, FIRST, TOTAL

RECOVERED = 0.05  # a window this close to the accuracy before the drift has recovered


def accuracy_around_drifts(
    schedule: Schedule, starts: np.ndarray, right: np.ndarray, rows: np.ndarray
) -> dict[str, np.ndarray]:
    """Loss and recovery, from hits as cells by bins. No recovery counts all rows to the next drift."""
    running_right = np.insert(right.cumsum(1), 0, 0, axis=1)
    running_rows = np.insert(rows.cumsum(), 0, 0)
    losses = []
    recoveries = []
    for edges in schedule.drift_windows:
        at = np.searchsorted(starts, edges)
        hits = np.diff(running_right[:, at])
        scored = np.diff(running_rows[at])
        accuracy = ratio(hits, scored)
        soon = edges[1:-1] < edges[1] + LOSS_ROWS
        losses.append(accuracy[:, 0] - ratio(hits[:, 1:][:, soon].sum(1), scored[1:][soon].sum()))
        back = np.insert(accuracy[:, 1:] >= accuracy[:, :1] - RECOVERED, len(edges) - 2, True, axis=1)
        recoveries.append(edges[1:][back.argmax(1)] - edges[1])
    return {"drift_loss": np.mean(losses, axis=0), "drift_recovery": np.mean(recoveries, axis=0)}


def alarms_around_drifts(schedule: Schedule, starts: np.ndarray, alarms: np.ndarray) -> dict[str, np.ndarray]:
    """Detection figures, from the table of alarms. A missed drift counts all rows to the next."""
    first = alarms[..., FIRST]
    counts = alarms[..., TOTAL]
    delays = []
    missed = []
    false = counts[:, starts < schedule.drifts[0]].sum(1)
    for drift, following in zip(schedule.drifts, [*schedule.drifts[1:], schedule.rows], strict=True):
        within = (drift <= starts) & (starts < following)
        detected = first[:, within].min(1)
        delays.append(np.minimum(detected + 1, following) - drift)
        missed.append(np.isinf(detected))
        false = false + (counts[:, within] * (first[:, within] > detected[:, None] + ECHO_ROWS)).sum(1)
    found = {
        "drift_detection_delay": np.mean(delays, axis=0),
        "missed_drifts": np.sum(missed, axis=0),
        "false_alarms": false,
    }
    return {name: np.where(alarms[..., COUNT].any(1), values, np.nan) for name, values in found.items()}
