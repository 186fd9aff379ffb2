"""Progress is only for show: it tells how far a run has come, and never ends one."""

import io
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from orchestrator.runs.monitoring import progress
from orchestrator.runs.monitoring.activity import Activity
from orchestrator.runs.status import _seconds_left
from streamsweep import Grid
from tests.runs.support import SEA, quick


class Job:
    first_row, last_row, case = 0, 1000, SimpleNamespace(schedule=SimpleNamespace(rows=1000))

    def __init__(self, cells, cost):
        self.keys, self.cost, self.settings = [""] * cells, cost, [{"learner": "arf"}]


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "BankJob", Job)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_round_off_is_no_progress(clock):
    shown, job = progress.Progress(), Job(200, 0.3)
    shown.begin([job])
    for _ in range(3):
        clock.now += 10
        shown.ended(job, [job := Job(200, job.cost - 1e-16)])
    assert shown.snapshot().speed is None


@pytest.mark.parametrize("speed", [1e-300, 1e-17, float("nan"), -1.0])
def test_status_gives_no_time_for_a_speed_that_means_nothing(speed):
    assert _seconds_left([Activity("host", 1, None, None, 1, 5.0, speed)], []) is None
    assert _seconds_left([Activity("host", 1, None, None, 1, 5.0, one) for one in (1e-300, 0.5)], []) == 20


def test_rows_show_before_any_cell_is_done(clock, capsys):
    shown, job = progress.Progress(), Job(1, 3.0)
    shown.begin([job, Job(30, 1.0)])
    for share in 0.2, 0.6:
        clock.now += 6
        shown.listen(job, share)
    assert capsys.readouterr().err.splitlines() == [
        " 15%  running 1 cell, arf at row 200 of 1,000",
        " 45%  running 1 cell, arf at row 600 of 1,000, 0:00:11 left",
    ]


def test_a_run_outlives_its_display(monkeypatch):
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr(sys, "stderr", closed)
    monkeypatch.setattr(progress.Progress, "snapshot", lambda self: 1 / 0)
    assert (quick(SEA, Grid("knn"), progress=True).status == "ok").all()


@pytest.mark.slow
def test_a_run_outlives_the_reader_of_its_output(tmp_path):
    (tmp_path / "s.toml").write_text('streams.s = { generator = "sea", rows = 500 }\ngrid = [{ learner = "knn" }]')
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([sys.executable, "-m", "streamsweep", "run", "s.toml"], cwd=tmp_path, stdout=writer, stderr=writer)
    os.close(writer)
    assert (tmp_path / "runs/s/results.nc").exists()
