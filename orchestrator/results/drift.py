"""How learners' alarms fall around the rows where a stream is known to change."""

import numpy as np

from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring import ECHO_ROWS
from orchestrator.evaluation.traces import COUNT, FIRST, TOTAL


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
