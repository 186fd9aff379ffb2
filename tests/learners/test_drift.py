import numpy as np

from learners.bank import Record
from orchestrator.evaluation.schedule import Schedule
from orchestrator.evaluation.scoring.bins import Bins
from orchestrator.evaluation.scoring.drift import around_drifts
from orchestrator.evaluation.traces import Traces
from orchestrator.results.drift import alarms_around_drifts

SCHEDULE = Schedule(10_000, seed=0, periods=7, drifts=[3000, 3250, 7000])
STARTS = SCHEDULE.bin_starts


def test_the_loss_of_a_worked_case():
    right = np.ones((2, 10_000), int)
    right[0, 7000:7200] = 0  # down for 200 rows after the last drift
    right[1, 3000:] = 0  # never back after the first, with nothing left to lose
    bins = Bins(SCHEDULE, np.diff([*STARTS, 10_000])[:, None], SCHEDULE.periods)
    found = around_drifts(np.add.reduceat(right, STARTS, axis=1), bins)
    np.testing.assert_allclose(found.before - found.soon_after, [[0, 0, 0.4], [1, 0, 0]])
    np.testing.assert_array_equal(found.windows[0, 0, :4], [1, 1, 1, np.nan])


def test_detections_misses_and_false_alarms_of_a_worked_case():
    rows = np.array([500, 3049, 3100, 7009, 7500, 9500])
    traces = Traces(3, STARTS)
    traces.add(Record("alarms", rows, np.tile([1, 0, np.nan], (6, 1))), np.arange(10_000))
    found = alarms_around_drifts(SCHEDULE, STARTS, traces.series["alarms"])
    np.testing.assert_allclose(found["drift_detection_delay"], [(50 + 3750 + 10) / 3, 7000 / 3, np.nan])
    np.testing.assert_array_equal(found["missed_drifts"], [1, 3, np.nan])
    np.testing.assert_array_equal(found["false_alarms"], [2, 0, np.nan])
